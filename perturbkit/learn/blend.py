"""From held-out scores of several models to one calibrated prediction."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Self

import attrs
import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from perturbkit.simplex import Array

# The prior standard deviation of a slope on standardised scores. It keeps separable classes
# from getting probabilities of exactly 0 and 1.
_PRIOR_SD = 3.0
# The first term always keeps a little weight, so that samples are ranked even with no signal.
_LEAST_SLOPE = 0.01

#: Models whose standardised scores share one slope, and their fixed proportions.
Term = dict[str, float]


@attrs.frozen(eq=False)
class Blend(ABC):
    """A linear predictor with an intercept per target, and a slope ≥ 0 per model and target."""

    models: list[str]
    spread: Array
    slopes: Array
    intercepts: Array
    loss: float

    @staticmethod
    @abstractmethod
    def misfit(linear: Array, targets: Array) -> tuple[float, Array]:
        """Minus the log likelihood, and its derivative in the linear predictor."""

    @classmethod
    def select(
        cls, scores: Mapping[str, Array], targets: Array, units: int, always: list[Term]
    ) -> tuple[Self, list[str]]:
        """Start from the terms in `always`, and add models while they clearly lower the loss.

        With a few hundred samples, choosing freely among models loses more to noise than it
        gains, so each addition must pay for its slopes as in Schwarz's criterion, doubled, over
        `units` independent samples. Gives the blend, and the models that were added.
        """
        n, k = targets.shape
        price = max(k - 1, 1) * np.log(units) * np.sqrt(n / units)
        best, added = cls.fit(scores, targets, always), list[str]()
        while rest := [name for name in scores if name not in added]:
            terms = always + [{name: 1.0} for name in added]
            trials = {name: cls.fit(scores, targets, [*terms, {name: 1.0}]) for name in rest}
            name = min(trials, key=lambda name: trials[name].loss)
            if best.loss - trials[name].loss < price:
                break
            best, added = trials[name], [*added, name]
        return best, added

    @classmethod
    def fit(cls, scores: Mapping[str, Array], targets: Array, terms: list[Term]) -> Self:
        """The blend of these terms with the least penalised loss."""
        models, k = [*dict.fromkeys(name for term in terms for name in term)], targets.shape[1]
        proportions = np.array([[term.get(name, 0) for name in models] for term in terms])
        stacked = np.stack([scores[name] for name in models])
        spread = stacked.std(axis=1, keepdims=True)
        spread[spread < 1e-9] = np.inf
        x = np.tensordot(proportions, stacked / spread, axes=1)

        def loss(theta: Array) -> tuple[float, Array]:
            intercepts, slopes = theta[:k], theta[k:].reshape(-1, 1, k)
            value, error = cls.misfit(intercepts + (slopes * x).sum(axis=0), targets)
            gradient = np.concatenate([error.sum(axis=0), (x * error).sum(axis=1).ravel()])
            prior = theta / _PRIOR_SD**2
            return value + theta @ prior / 2, gradient + prior

        lowest = np.repeat([-np.inf, _LEAST_SLOPE] + [0] * (len(terms) - 1), k)
        bounds = [(low, np.inf) for low in lowest]
        found = minimize(loss, np.maximum(lowest, 0), jac=True, method="L-BFGS-B", bounds=bounds)
        slopes = proportions.T @ found.x[k:].reshape(-1, k)
        return cls(models, spread, slopes[:, None], found.x[:k], float(found.fun))

    def predict(self, scores: Array) -> Array:
        """The prediction from the scores of `models`, in that order."""
        return self.intercepts + (self.slopes * scores / self.spread).sum(axis=0)


@attrs.frozen(eq=False)
class ClassBlend(Blend):
    """A multinomial logit."""

    @staticmethod
    def misfit(linear: Array, targets: Array) -> tuple[float, Array]:
        logs = log_softmax(linear, axis=1)
        return -(targets * logs).sum(), np.exp(logs) - targets

    def predict(self, scores: Array) -> Array:
        return softmax(super().predict(scores), axis=1)


@attrs.frozen(eq=False)
class NumberBlend(Blend):
    """Least squares on a standardised outcome, with the normal variance at its best value."""

    @staticmethod
    def misfit(linear: Array, targets: Array) -> tuple[float, Array]:
        error = linear - targets
        variance = np.mean(error**2) + 1e-9  # finite for a perfect fit
        return len(error) * np.log(variance) / 2, error / variance
