"""From a linear score to influence values, a standard error and degrees of freedom."""

import functools

import attrs
import numpy as np
from scipy import sparse

from perturbkit.simplex import Array

#: The pooled variance counts for this many degrees of freedom beside the sandwich's own.
PRIOR_DF = 10.0


class Units:
    """The independent units among some samples: their groups, or else the samples themselves."""

    def __init__(self, groups: Array | None, n_samples: int) -> None:
        self.groups, self.n_samples = groups, n_samples
        if groups is not None:
            used = np.bincount(groups) > 0
            self.codes = (np.cumsum(used) - 1)[groups]
        self.count = n_samples if groups is None else int(used.sum())

    def among(self, rows: Array) -> "Units":
        return Units(None if self.groups is None else self.groups[rows], len(rows))

    def same_as(self, other: "Units") -> bool:
        mine, theirs = (units.spread(np.arange(units.count)) for units in (self, other))
        return np.array_equal(mine, theirs)

    def total(self, values: Array) -> Array:
        """Sum over each unit's samples, along the last axis."""
        if self.groups is None:
            return values
        if values.ndim == 1:
            return np.bincount(self.codes, values, self.count)
        return (self._membership @ values.T).T

    def spread(self, values: Array) -> Array:
        """Give each sample its unit's value."""
        return values if self.groups is None else values[self.codes]

    def variance(self, contributions: Array) -> float:
        totals = self.total(contributions)
        return float(totals @ totals)

    @functools.cached_property
    def _membership(self) -> sparse.csc_array:
        n = self.n_samples
        return sparse.csc_array((np.ones(n, np.float32), self.codes, np.arange(n + 1)))


@attrs.frozen(eq=False)
class Score:
    """An estimate whose error is about Σ weights × errors + Σ spread, over the fitted samples.

    Every estimator reduces to this. `spread` is the variation of the effect between samples.
    """

    value: float
    weights: Array
    errors: Array
    spread: Array | float = 0.0

    def shares(self, units: Units) -> Array:
        """Each unit's share of the squared weights: its leverage on the estimate."""
        squares = units.total(self.weights**2)
        return squares / squares.sum()

    def robustness_value(self) -> float:
        """The share of the remaining variance of both Y and L that an unmeasured confounder
        would have to explain, to bring the estimate to zero (Cinelli and Hazlett, 2020)."""
        noise = float(self.weights @ self.weights) * float(self.errors @ self.errors)
        return 2 / (1 + np.sqrt(1 + 4 * noise / self.value**2)) if self.value else 0.0

    def contributions(self, units: Units) -> tuple[Array, float]:
        """Each sample's part in the error, corrected for small samples; degrees of freedom.

        A rare part's estimate rests on a few samples. Their errors are too small, because they
        helped to fit themselves, and may by chance all be alike: ten carriers, none of them ill.
        So undo the leverage, and moderate the variance toward that of the pooled errors.
        """
        share = self.shares(units)
        squares = self.errors**2
        # Heavy-tailed errors make the sandwich noisier than normal ones, whose kurtosis is 3.
        kurtosis = len(squares) * float(squares @ squares) / max(squares.sum() ** 2, 1e-300)
        df = min(2 / (float(share @ share) * (max(kurtosis, 3) - 1)), units.count - 1)
        errors = self.errors / units.spread(1 - np.minimum(share, 0.9))
        noise = self.weights * errors
        sandwich = units.variance(noise)
        if sandwich > 0:
            pooled = _pooled_variance(self.weights, errors, units)
            moderated = (df * sandwich + PRIOR_DF * pooled) / (df + PRIOR_DF)
            noise *= np.sqrt(moderated / sandwich)
        return noise + self.spread, min(df + PRIOR_DF, units.count - 1)


def _pooled_variance(weights: Array, errors: Array, units: Units) -> float:
    """Var Σ weights × errors, if all errors had one variance, and one covariance within groups."""
    squares, weight = float(errors @ errors), float(weights @ weights)
    variance = squares / len(errors)
    if units.count == len(errors):
        return variance * weight
    pairs = units.variance(np.ones(len(errors))) - len(errors)
    shared = np.clip((units.variance(errors) - squares) / pairs, 0, variance)
    return (variance - shared) * weight + shared * units.variance(weights)
