"""Outcomes with known effects, made from a real table."""

from collections.abc import Callable

import attrs
import numpy as np
from scipy import sparse, special

from perturbkit.errors import InputError
from perturbkit.simplex import Array, closure
from perturbkit.study import Design, Outcome

#: The share of the samples at the higher of two levels, and the share that has the event.
CASES, EVENTS = 0.25, 0.6


@attrs.frozen
class Recipe:
    """How a linear predictor becomes an outcome: noise is added, and the sum is observed.

    Attributes:
        noise: Turns a standard normal variable into the noise.
        observe: Turns the sum into the outcome.
        keeps_slopes: Whether a slope that is added to the sum is the effect on the outcome's scale.
    """

    name: str
    noise: Callable[[Array], Array]
    observe: Callable[[Array], Outcome]
    keeps_slopes: bool = True

    def latent(self, signal: Array, design: Design, generator: np.random.Generator) -> Array:
        """The signal and the noise, of which a group shares half."""
        own = generator.normal(size=design.n_samples)
        shared = design.spread(generator.normal(size=design.n_units))
        if design.within is not None:  # the effect is then the one given the person's baseline
            return signal + self.noise(own) + shared
        return signal + self.noise((own + shared) / np.sqrt(2))


def _skewed(normal: Array) -> Array:
    return special.gammaincinv(1.5, special.ndtr(normal)) / np.sqrt(1.5)


def _logistic(normal: Array) -> Array:
    return special.logit(special.ndtr(normal))


def _gumbel(normal: Array) -> Array:
    return -np.log(-special.log_ndtr(normal))


def _quantity(latent: Array) -> Outcome:
    return Outcome("simulated", latent)


def _two_levels(latent: Array) -> Outcome:
    return Outcome("simulated", (latent > np.quantile(latent, 1 - CASES)) * 1.0, ("0", "1"))


def _times(latent: Array) -> Outcome:
    times = np.exp(-latent)
    end = np.quantile(times, EVENTS)
    return Outcome("simulated", np.minimum(times, end), events=times < end)


_RECIPES = {
    "difference": [
        Recipe("normal", np.positive, _quantity),
        Recipe("skewed", _skewed, _quantity),
        Recipe("two-level", np.positive, _two_levels, keeps_slopes=False),
    ],
    "log_odds": [Recipe("logistic", _logistic, _two_levels)],
    "log_hazard": [Recipe("exponential", _gumbel, _times)],
}


def recipes(scale: str, count: int) -> list[Recipe]:
    """That many recipes for outcomes on a scale, of each kind in turn."""
    if scale not in _RECIPES:
        raise InputError(f"Outcomes can be simulated on {', '.join(_RECIPES)}, but not on {scale}.")
    return [_RECIPES[scale][k % len(_RECIPES[scale])] for k in range(count)]


def standardised(values: Array) -> Array:
    return (values - values.mean(axis=0)) / np.where(
        np.ptp(values, axis=0) > 1e-9, values.std(axis=0), np.inf
    )


def choose_anchors(
    values: sparse.csr_array, part_order: Array, generator: np.random.Generator
) -> Array:
    """A few common parts. An outcome that depends on their ratios alone leaves all others null."""
    prevalence = np.bincount(values.indices, minlength=values.shape[1])[part_order]
    count = min(8, max(2, values.shape[1] // 3), values.shape[1] - 1)
    return generator.choice(
        part_order[np.argsort(-prevalence, kind="stable")[: 4 * count]], count, replace=False
    )


def anchor_ratios(values: sparse.csr_array, anchors: Array) -> Array:
    return closure(values[:, anchors].toarray())


def background(inputs: Array, generator: np.random.Generator) -> Array:
    """A random nonlinear function of the columns: a trend, a saturation and a step."""
    roots = standardised(np.sign(inputs) * np.sqrt(np.abs(inputs)))
    trend, bend, step = standardised(roots @ generator.normal(size=(inputs.shape[1], 3))).T
    return standardised(trend + np.tanh(1.5 * bend) + 0.7 * (step > 0.3))


def signal(inputs: Array, covariates: Array, generator: np.random.Generator) -> Array:
    """A function of the inputs, and less so of the covariates, with a standard deviation of 1."""
    return standardised(background(inputs, generator) + 0.5 * background(covariates, generator))


def scaled(
    values: sparse.csr_array, log2_changes: Array, arm: Array, generator: np.random.Generator
) -> sparse.csr_array:
    """The table with each part's amount multiplied by 2^change in the samples where `arm` is 1.

    Whichever arm is to have less loses reads at random, so that counts stay as noisy as real ones.
    """
    rows = np.repeat(np.arange(values.shape[0]), np.diff(values.indptr))
    change = log2_changes[values.indices]
    kept = 2.0 ** (arm[rows] * change - np.maximum(change, 0))
    are_counts = not (values.data % 1).any()
    data = generator.binomial(values.data.astype(int), kept) if are_counts else values.data * kept
    emptied = np.bincount(rows, data) == 0
    data = np.where(emptied[rows], values.data, data)
    changed = sparse.csr_array((data, values.indices, values.indptr), values.shape, copy=True)
    changed.eliminate_zeros()
    return changed
