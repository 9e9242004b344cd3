"""From a linear score to influence values, a standard error and degrees of freedom."""

import attrs
import numpy as np

from perturbkit.simplex import Array
from perturbkit.study import Design

#: The pooled variance counts for this many degrees of freedom beside the sandwich's own. It
#: counts for more where a family's likelihood says what each error's variance should be.
PRIOR_DF, LIKELIHOOD_DF = 10.0, 80.0
#: A unit that fits itself exactly would otherwise get an infinite error.
MOST_LEVERAGE = 0.9
_TINY = 1e-300


@attrs.frozen(eq=False)
class Score:
    """An estimate whose error is about Σ weights × errors + Σ spread, over the fitted samples.

    Every estimator reduces to this. The arrays run over the samples; with a stacked design they
    have a row for each effect.

    Attributes:
        value: The estimate.
        weights: How much it changes with each sample's outcome.
        errors: What the fitted model leaves of each outcome.
        spread: Each sample's part in the variation of the effect between samples.
        is_weighted: Whether the estimate is an average weighted by Var(L | W), and no plain one.
        unmatched: For a jump, the share of the movers whose outcome after it is extrapolated.
    """

    value: Array | float
    weights: Array
    errors: Array
    spread: Array | float = 0.0
    is_weighted: Array | bool = False
    unmatched: float = np.nan

    def leverage(self, design: Design, precision: Array | None = None) -> Array:
        """Each unit's share of the squared weights."""
        squares = design.total(
            self.weights**2 if precision is None else self.weights**2 / precision
        )
        return squares / squares.sum(axis=-1, keepdims=True)

    def robustness_value(self, precision: Array | None = None) -> Array:
        """The share of the remaining variance of both Y and L that an unmeasured confounder
        would have to explain, to bring the estimate to zero (Cinelli and Hazlett, 2020)."""
        relative = 1.0 if precision is None else precision
        noise = np.vecdot(self.weights / relative, self.weights)
        noise = noise * np.vecdot(self.errors * relative, self.errors)
        size = np.abs(self.value)
        return 2 * size / (size + np.sqrt(size**2 + 4 * noise) + _TINY)

    def contributions(self, design: Design, precision: Array | None = None) -> tuple[Array, Array]:
        """Each sample's part in the error, corrected for small samples; degrees of freedom.

        A rare part's estimate rests on a few samples. Their errors are too small, because they
        helped to fit themselves, and may by chance all be alike: ten carriers, none of them ill.
        So undo the leverage, and moderate the variance toward that of the pooled errors.
        `precision` is what the family expects of each error, as one over its variance.
        """
        leverage, most_df = self.leverage(design, precision), design.n_units - 1
        errors = self.errors / design.spread(np.sqrt(1 - np.minimum(leverage, MOST_LEVERAGE)))
        noise = self.weights * errors
        sandwich = design.variance(noise)
        # Heavy-tailed errors make the sandwich noisier than normal ones, whose kurtosis is 3.
        squares = (self.errors if precision is None else self.errors * precision) ** 2
        kurtosis = design.n_samples * np.vecdot(squares, squares)
        kurtosis = kurtosis / np.maximum(squares.sum(axis=-1) ** 2, _TINY)
        df = 2 / (np.vecdot(leverage, leverage) * (np.maximum(kurtosis, 3) - 1))
        df = np.minimum(df, most_df)
        pooled = _pooled_variance(self.weights, errors, design, precision)
        prior = PRIOR_DF if precision is None else LIKELIHOOD_DF
        moderated = (df * sandwich + prior * pooled) / (df + prior)
        noise *= np.sqrt(moderated / np.maximum(sandwich, _TINY))[..., None]
        return noise + self.spread, np.minimum(df + prior, most_df)


def _pooled_variance(
    weights: Array, errors: Array, design: Design, precision: Array | None
) -> Array:
    """Var Σ weights × errors, if the errors had the variances that the family expects, up to one
    factor, and one correlation within groups."""
    # Weights may follow the outcome, so the factor is measured where the weight is.
    errors, expected = design.weigh(errors), design.weigh(np.ones(errors.shape))
    if precision is not None:
        expected = expected * np.sqrt(precision)
        weights, errors = weights / np.sqrt(precision), errors * precision
    squares, size = np.vecdot(errors, errors), np.vecdot(expected, expected)
    variance, weight = squares / size, np.vecdot(weights, weights)
    if design.within is not None:
        return variance * weight / (1 - design.reweighted(precision).share_absorbed)
    if design.groups is None:
        return variance * weight
    pairs = np.maximum(design.variance(expected) - size, 1e-9 * size)
    shared = np.clip((design.variance(errors) - squares) / pairs, 0, variance)
    return (variance - shared) * weight + shared * design.variance(weights)
