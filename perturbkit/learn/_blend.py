"""From held-out scores of several models to calibrated probabilities."""

from typing import Self

import attrs
import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from perturbkit.simplex import Array

# The prior standard deviation of a slope on standardised scores. It keeps separable classes
# from getting probabilities of exactly 0 and 1.
_PRIOR_SD = 3.0
# The first model always keeps a little weight, so that samples are ranked even with no signal.
_LEAST_SLOPE = 0.01


@attrs.frozen(eq=False)
class Blend:
    """A multinomial logit with an intercept per class, and a slope ≥ 0 per model and class."""

    models: list[int]
    spread: Array
    slopes: Array
    intercepts: Array
    loss: float

    @classmethod
    def select(cls, scores: Array, codes: Array, units: int) -> Self:
        """Start from the first model, and add others while they clearly lower the log loss.

        `scores` has shape (models, samples, classes). With a few hundred samples, choosing
        freely among models loses more to noise than it gains, so each addition must pay for
        its slopes as in Schwarz's criterion, doubled, over `units` independent samples.
        """
        price = (scores.shape[2] - 1) * np.log(units) * np.sqrt(len(codes) / units)
        best = cls.fit(scores, codes, [0])
        while rest := [m for m in range(len(scores)) if m not in best.models]:
            trials = [cls.fit(scores, codes, [*best.models, m]) for m in rest]
            trial = min(trials, key=lambda blend: blend.loss)
            if best.loss - trial.loss < price:
                break
            best = trial
        return best

    @classmethod
    def fit(cls, scores: Array, codes: Array, models: list[int]) -> Self:
        """The blend of these models with the least penalised log loss."""
        spread = scores[models].std(axis=1, keepdims=True)
        spread[spread < 1e-9] = np.inf
        x, n_classes = scores[models] / spread, scores.shape[2]
        truth = np.eye(n_classes)[codes]

        def loss(theta: Array) -> tuple[float, Array]:
            intercepts, slopes = theta[:n_classes], theta[n_classes:].reshape(-1, 1, n_classes)
            logs = log_softmax(intercepts + (slopes * x).sum(axis=0), axis=1)
            error = np.exp(logs) - truth
            gradient = np.concatenate([error.sum(axis=0), (x * error).sum(axis=1).ravel()])
            prior = theta / _PRIOR_SD**2
            return -(truth * logs).sum() + theta @ prior / 2, gradient + prior

        lowest = np.repeat([-np.inf, _LEAST_SLOPE] + [0] * (len(models) - 1), n_classes)
        bounds = [(low, np.inf) for low in lowest]
        found = minimize(loss, np.maximum(lowest, 0), jac=True, method="L-BFGS-B", bounds=bounds)
        slopes = found.x[n_classes:].reshape(-1, 1, n_classes)
        return cls(models, spread, slopes, found.x[:n_classes], found.fun)

    def probabilities(self, scores: Array) -> Array:
        """Class probabilities from the scores of `models`, in that order."""
        logits = self.intercepts + (self.slopes * scores / self.spread).sum(axis=0)
        return np.exp(log_softmax(logits, axis=1))
