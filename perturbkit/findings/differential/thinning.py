"""How far to thin each sample, so that depth no longer goes with the exposure."""

import numpy as np
from scipy import sparse

from perturbkit.findings.differential.regression import Regression
from perturbkit.simplex import Array

# Thinning goes down to this quantile of the exposure's values, so that no outlier sets the depth.
_OUTLYING = 0.02
# Beyond this z, the depths differ in spread as well. Below it, matching them only wastes reads.
_UNEQUAL_SPREAD = 2


def log_kept(log_sizes: Array, regression: Regression) -> Array:
    """The log of each sample's share of reads to keep.

    First the trend of the sizes with the exposure goes. If their spread still differs, each sample
    is thinned to the other side's size at the same quantile, where that is smaller.
    """
    h = regression.contrast
    kept = -np.maximum(above_lowest((h @ log_sizes) * regression.exposure), 0)
    sizes = (log_sizes + kept).round(9)  # so that rounding breaks no tie
    spread = np.abs(sizes - np.median(sizes))
    variance = regression.variances(sparse.csc_array(spread[:, None]))[0]
    if (h @ spread) ** 2 <= _UNEQUAL_SPREAD**2 * variance:
        return kept
    for side, other in [(h > 0, h < 0), (h < 0, h > 0)]:
        ranks = np.interp(sizes[side], *_distribution(sizes[side], h[side]))
        matched = np.interp(ranks, *_distribution(sizes[other], h[other])[::-1])
        kept[side] += np.minimum(matched - sizes[side], 0)
    return kept


def above_lowest(values: Array) -> Array:
    """The values less the lowest that is no outlier. Of two levels, neither is one."""
    return values - np.quantile(np.unique(values), _OUTLYING, method="lower")


def _distribution(values: Array, weights: Array) -> tuple[Array, Array]:
    """The distinct values, and the share of the weight below the middle of each."""
    distinct, codes = np.unique(values, return_inverse=True)
    shares = np.bincount(codes, weights) / weights.sum()
    return distinct, np.cumsum(shares) - shares / 2
