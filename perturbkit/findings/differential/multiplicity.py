"""Many parts, and many comparisons of each."""

import numpy as np

from perturbkit.inference.intervals import q_values
from perturbkit.simplex import Array

# The share of true nulls is estimated from the p-values above this.
_NULL_ABOVE = 0.5
# The typical part is taken to be unchanged, so no fewer than this share are.
_FEWEST_NULL = 0.5


def adaptive_q_values(p: Array) -> Array:
    """Benjamini-Hochberg times the estimated share of true nulls (Storey), and never below p."""
    nulls = (1 + np.sum(p > _NULL_ABOVE)) / (1 - _NULL_ABOVE) / max(np.isfinite(p).sum(), 1)
    return np.maximum(q_values(p) * np.clip(nulls, _FEWEST_NULL, 1), p)


def simes(p: Array) -> Array:
    """For each column of p, the test that all of its nulls hold: the least m p_(k) / k."""
    ranks = np.arange(1, len(p) + 1)[:, None]
    return np.fmin.reduce(np.sort(p, axis=0) * np.isfinite(p).sum(axis=0) / ranks, axis=0)
