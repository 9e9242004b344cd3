"""A curve that assumes as little as the sample size affords, whatever the data seem to call for."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, logit

from perturbkit.estimation import terms as dictionary
from perturbkit.estimation.curve import Curve
from perturbkit.estimation.identification import FEWEST_EACH_SIDE
from perturbkit.estimation.nuisances import Nuisances
from perturbkit.estimation.selection import select
from perturbkit.estimation.terms import Term
from perturbkit.simplex import Array

#: Each shape in ℓ, and each modifier with its two companions, needs this many independent units.
UNITS_PER_SHAPE, UNITS_PER_MODIFIER = 50, 80
MOST_MODIFIERS = 16


def flexible_curve(nuisances: Nuisances) -> Curve:
    """The selected terms, and beside them a basis for the weights that would remove all bias.

    For a derivative those are −∂ log p(ℓ | W): shapes in the standardised residual of L.
    """
    units = nuisances.design.n_units
    shapes = [*_shapes(nuisances), *dictionary.bends(nuisances)][: 1 + units // UNITS_PER_SHAPE]
    terms = [*shapes, *_varying_slopes(nuisances, units)]
    return select(nuisances).curve.with_terms(terms, dictionary.curvature_controls(nuisances))


def flexible_jump(nuisances: Nuisances, chance: Array) -> Curve:
    """The same for a jump, whose weights are the odds of moving, given each `chance` of staying."""
    units = min(nuisances.design.n_units, 4 * int(nuisances.ell.sum()))
    # The basis is flat where next to no sample stays, or a handful would decide its slope.
    least = np.sort(chance[nuisances.ell == 1])[:FEWEST_EACH_SIDE][-1]
    odds = dictionary.interaction(nuisances, 1 / np.maximum(chance, least))
    return select(nuisances).curve.with_terms([odds, *_varying_slopes(nuisances, units)])


def _varying_slopes(nuisances: Nuisances, units: int) -> list[Term]:
    features = nuisances.modifiers.values[: min(units // UNITS_PER_MODIFIER, MOST_MODIFIERS)]
    return [dictionary.interaction(nuisances, feature.astype(float)) for feature in features]


def _shapes(nuisances: Nuisances) -> list[Term]:
    centre, scale = nuisances.centre, spread_of_ell(nuisances)

    def of_residual(shape: Callable[[Array], Array], *companions: Array) -> Term:
        return Term(lambda position: shape((position.ell - centre) / scale), companions)

    return [
        of_residual(lambda t: t / scale, 1 / scale),
        of_residual(lambda t: np.sqrt(4 + t**2) * scale, scale),
        of_residual(lambda t: np.tanh(t) / scale),
        of_residual(lambda t: np.tanh(t - 1.5) / scale),
        of_residual(lambda t: np.tanh(t + 1.5) / scale),
    ]


def spread_of_ell(nuisances: Nuisances) -> Array:
    """The standard deviation of L given W, from a shrunk fit to the size of its residuals."""
    distance = np.abs(nuisances.ell_residual)
    # No person gets a spread of their own: the two residuals of a pair are always alike in size.
    centred = nuisances.controls.design.absorb(distance)
    fitted = distance.mean() + centred - nuisances.controls.shrunk(0.5).residuals(distance[None])[0]
    # A normal's standard deviation is 1.25 times its mean distance.
    return 1.25 * np.clip(fitted, distance.mean() / 3, 3 * distance.mean())


def chance_of_staying(nuisances: Nuisances) -> Array:
    """P(L = 1 | W), from any score by a logistic fit. A score of 0 or below is never clipped to a
    convenient weight: it is given the chance that samples with such scores really have."""
    ell, design = nuisances.ell, nuisances.design
    held_out, fitted = logit(
        0.05 + 0.9 * np.clip([ell - nuisances.ell_residual, nuisances.centre], 0, 1)
    )
    columns = np.stack([np.ones(len(ell)), held_out - held_out.mean()])
    slopes = np.array([logit(design.mean(ell)), 0.0])
    prior = np.diag([1e-9, 0.1])  # it keeps the slope finite when the two sides are separated
    for _ in range(25):
        chance = expit(slopes @ columns)
        curvature = design.weigh(columns * chance * (1 - chance)) @ columns.T + prior
        step = np.linalg.solve(curvature, columns @ design.weigh(ell - chance) - prior @ slopes)
        slopes += step / max(1.0, np.abs(step).max())
        if np.abs(step).max() < 1e-6:
            break
    return np.maximum(expit(slopes[0] + slopes[1] * (fitted - held_out.mean())), 1e-4)
