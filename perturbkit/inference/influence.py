"""From a linear score to influence values, a standard error and degrees of freedom."""

import attrs
import numpy as np

from perturbkit.simplex import Array
from perturbkit.study import Design

#: The pooled variance counts for this many degrees of freedom beside the sandwich's own.
PRIOR_DF = 10.0


@attrs.frozen(eq=False)
class Score:
    """An estimate whose error is about Σ weights × errors + Σ spread, over the fitted samples.

    Every estimator reduces to this. `spread` is the variation of the effect between samples.
    """

    value: float
    weights: Array
    errors: Array
    spread: Array | float = 0.0

    def leverage(self, design: Design) -> Array:
        """Each unit's share of the squared weights: its leverage on the estimate."""
        squares = design.total(self.weights**2)
        return squares / squares.sum()

    def robustness_value(self) -> float:
        """The share of the remaining variance of both Y and L that an unmeasured confounder
        would have to explain, to bring the estimate to zero (Cinelli and Hazlett, 2020)."""
        noise = float(self.weights @ self.weights) * float(self.errors @ self.errors)
        return 2 / (1 + np.sqrt(1 + 4 * noise / self.value**2)) if self.value else 0.0

    def contributions(self, design: Design) -> tuple[Array, float]:
        """Each sample's part in the error, corrected for small samples; degrees of freedom.

        A rare part's estimate rests on a few samples. Their errors are too small, because they
        helped to fit themselves, and may by chance all be alike: ten carriers, none of them ill.
        So undo the leverage, and moderate the variance toward that of the pooled errors.
        """
        share = self.leverage(design)
        squares = self.errors**2
        # Heavy-tailed errors make the sandwich noisier than normal ones, whose kurtosis is 3.
        kurtosis = len(squares) * float(squares @ squares) / max(squares.sum() ** 2, 1e-300)
        df = min(2 / (float(share @ share) * (max(kurtosis, 3) - 1)), design.n_units - 1)
        errors = self.errors / design.spread(1 - np.minimum(share, 0.9))
        noise = self.weights * errors
        sandwich = design.variance(noise)
        if sandwich > 0:
            pooled = _pooled_variance(self.weights, errors, design)
            moderated = (df * sandwich + PRIOR_DF * pooled) / (df + PRIOR_DF)
            noise *= np.sqrt(moderated / sandwich)
        return noise + self.spread, min(df + PRIOR_DF, design.n_units - 1)


def _pooled_variance(weights: Array, errors: Array, design: Design) -> float:
    """Var Σ weights × errors, if all errors had one variance, and one covariance within groups."""
    squares, weight = float(errors @ errors), float(weights @ weights)
    variance = squares / len(errors)
    if design.n_units == len(errors):
        return variance * weight
    pairs = design.variance(np.ones(len(errors))) - len(errors)
    shared = np.clip((design.variance(errors) - squares) / pairs, 0, variance)
    return (variance - shared) * weight + shared * design.variance(weights)
