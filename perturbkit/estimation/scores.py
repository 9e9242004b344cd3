"""The estimators: from fitted regressions to a score."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, logit

from perturbkit.errors import NotEstimableError
from perturbkit.estimation.least_squares import LeastSquares
from perturbkit.inference.influence import Score
from perturbkit.simplex import Array
from perturbkit.study import Design


def partially_linear(ell_residual: Array, y_residual: Array) -> Score:
    """θ = Σ r_L r_Y / Σ r_L²."""
    weights = ell_residual / (ell_residual @ ell_residual)
    value = float(weights @ y_residual)
    return Score(value, weights, y_residual - value * ell_residual)


def binary_one_step(
    y: Array,
    ell: Array,
    predicted_ell: Array,
    basis: Array,
    design: Design,
    penalised: slice = slice(0),
) -> tuple[Score, float]:
    """The mean change among the movers, and the share of them that have no counterpart.

    The samples that already sit at ψ(z, 1) stand in for the movers, weighted by the odds of
    moving. The outcome is then regressed on `basis`, which holds the fitted g(W), so the weights
    are tilted until they balance it exactly.
    """
    staying = ell == 1
    stayers, n_moving = np.flatnonzero(staying), int((~staying).sum())
    chance = _calibrated(predicted_ell, ell)
    odds = (1 / chance - 1)[stayers]
    odds /= odds.sum()
    # In a random order, 1 / (stayers + 1) of the movers would rank below every stayer.
    unmatched = float((predicted_ell[~staying] < predicted_ell[stayers].min()).mean())
    unmatched = max(
        unmatched - 1 / (len(stayers) + 1), 0.0, float((chance[~staying] < 0.01).mean())
    )
    if unmatched > 0.25 or 1 / (odds @ odds) < 5:
        raise NotEstimableError(
            "no_overlap",
            f"{unmatched:.0%} of the samples that would move resemble none that is already in the "
            f"changed state, and the comparison rests on about {1 / (odds @ odds):.0f}. The "
            "partially linear estimator averages over the samples where both states occur.",
        )
    fit = LeastSquares(basis.take(stayers, axis=1)).shrunk(penalised, 0.1)
    movers = basis[:, ~staying] - fit.mean[:, None]
    weights, errors = np.full(len(y), -1 / n_moving), np.empty(len(y))
    weights[stayers] = odds + fit.weights(movers.mean(axis=1) - fit.features @ odds)
    value = float(weights @ y)
    slopes = fit.slopes(y[None, stayers])[0]
    centred = y - y[stayers].mean()
    errors[~staying] = centred[~staying] - slopes @ movers + value
    residuals = centred[stayers] - fit.combine(slopes)
    errors[stayers] = fit.restored(residuals, weights[stayers], design.among(stayers))
    return Score(value, weights, errors), unmatched


def _calibrated(predicted: Array, ell: Array) -> Array:
    """Probabilities from any score, by a logistic fit. A score of 0 or below is never clipped to
    a convenient weight: it is given the chance that samples with such scores really have."""
    terms = np.stack([np.ones(len(ell)), logit(0.05 + 0.9 * np.clip(predicted, 0, 1))])
    terms[1] -= terms[1].mean()
    slopes = np.array([logit(ell.mean()), 0.0])
    for _ in range(25):
        chance = expit(slopes @ terms)
        # The prior on the slope keeps it finite when the two sides are separated.
        prior = np.diag([1e-9, 0.1])
        curvature = (terms * (chance * (1 - chance))) @ terms.T + prior
        step = np.linalg.solve(curvature, terms @ (ell - chance) - prior @ slopes)
        slopes += step / max(1.0, np.abs(step).max())
        if np.abs(step).max() < 1e-6:
            break
    return expit(slopes @ terms)


class Curve:
    """A basis for the outcome as a function of ℓ given W, and the one-step estimates that it gives.

    Given W, ℓ has mean `centre` and spread `scale`. The basis holds shapes in the standardised
    residual, and slopes that vary with `modifiers`, as many as the sample size affords. Least
    squares on it is Riesz regression: its weights are the best approximation to α in the basis.
    """

    def __init__(
        self,
        y: Array,
        ell: Array,
        centre: Array,
        scale: Array,
        modifiers: Array,
        controls: LeastSquares,
        design: Design,
    ) -> None:
        self.y, self.residual, self.design = y, ell - centre, design
        typical = np.abs(self.residual).mean()
        self.scale = 1.25 * np.clip(scale, typical / 3, 3 * typical)
        modifiers = np.vstack([centre, modifiers])[: int(np.clip(design.n_units // 40, 1, 24))]
        modifiers = modifiers - modifiers.mean(axis=1, keepdims=True)
        # Bounded, so that one odd sample does not get a slope of its own.
        self.modifiers = 3 * np.tanh(modifiers / (3 * modifiers.std(axis=1, keepdims=True) + 1e-30))
        self.n_shapes = int(np.clip(design.n_units // 60, 1, 7))
        self.ell, self.knots = (
            ell,
            np.linspace(-1.3, 1.3, int(np.clip(design.n_units // 100, 0, 4)))[:, None],
        )
        terms = self.terms(0.0)
        self.n_terms = len(terms)
        means = [(centre - centre.mean()) ** 2, self.scale] if self.n_shapes > 1 else []
        self.fit = controls.extended(
            np.vstack([self.modifiers, *means, self._bends(centre), terms])
        )

    def terms(self, shift: Array | float) -> Array:
        residual = self.residual + shift
        t = residual / self.scale
        shapes: list[Callable[[], Array]] = [
            lambda: residual,
            lambda: t / self.scale,
            lambda: np.sqrt(4 + t**2) * self.scale,
            lambda: np.tanh(t) / self.scale,
            lambda: np.tanh(t - 1.5) / self.scale,
            lambda: np.tanh(t + 1.5) / self.scale,
            lambda: residual**2,
        ]
        return np.vstack(
            [
                *(shape() for shape in shapes[: self.n_shapes]),
                residual * self.modifiers,
                self._bends(self.ell + shift),
            ]
        )

    def _bends(self, ell: Array) -> Array:
        """Curvature in ℓ itself. The same bends at the centre absorb what they owe to W."""
        return np.tanh((ell - self.ell.mean()) / self.ell.std() - self.knots)

    def derivative(self, fitted_slope: Array | float = 0.0) -> Score:
        """The mean derivative. `fitted_slope` is that of whatever was already taken out of y."""
        step = 1e-4 * self.scale
        return self._score((self.terms(step) - self.terms(-step)) / (2 * step), fitted_slope)

    def change(self, shift: Array, fitted_change: Array | float = 0.0) -> Score:
        """The mean change when each ℓ rises by its `shift`."""
        return self._score(self.terms(shift) - self.terms(0.0), fitted_change)

    def _score(self, responses: Array, fitted: Array | float) -> Score:
        functional = np.zeros(len(self.fit.mean))
        functional[-self.n_terms :] = responses.mean(axis=1)
        weights, slopes = self.fit.weights(functional), self.fit.slopes(self.y[None])[0]
        each = fitted + slopes[-self.n_terms :] @ responses
        residuals = self.y - self.y.mean() - self.fit.combine(slopes)
        errors = self.fit.restored(residuals, weights, self.design)
        return Score(float(each.mean()), weights, errors, (each - each.mean()) / len(each))
