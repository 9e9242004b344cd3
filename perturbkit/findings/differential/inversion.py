"""Fold changes: how far a part must be thinned where it is higher, for its scores to balance.

A score is bent to be powerful, so its difference is no fold change. Thinning undoes a fold change
exactly, zeros and all, so the amount that balances the scores is one, whatever their shape.
"""

import numpy as np
from scipy import sparse

from perturbkit.findings.differential.regression import Regression
from perturbkit.findings.differential.scores import Ladder, with_cells
from perturbkit.findings.differential.thinning import above_lowest
from perturbkit.simplex import Array

# In natural logs. After a Newton step this short, what is left is a few thousandths.
_TOLERANCE = 0.05
_LONGEST_STEP = 2.0
_MOST_STEPS = 30


def balance(
    reads: sparse.csc_array,
    exposure: Array,
    regression: Regression,
    ladder: Ladder,
    weights: Array,
    start: Array,
) -> tuple[Array, Array]:
    """Each part's log fold change, with the sign of `start`, and its standard error.

    Both sides get half a read first (as in Haldane's and Firth's estimates), which matters only
    where one side has next to none, and keeps that estimate finite.
    """
    h, falls = regression.contrast, (start < 0).astype(int)
    sign, levers = 1 - 2 * falls, np.array([above_lowest(exposure), above_lowest(-exposure)])
    low_side = np.array([h[side] @ h[side] / np.abs(h[side]).sum() for side in (h < 0, h > 0)])
    half_read = 0.5 * low_side[falls] * (weights @ ladder.rungs.mean(axis=1))

    amount, steepness = np.minimum(np.abs(start), _LONGEST_STEP), np.empty(len(start))
    low, high = np.zeros(len(start)), np.full(len(start), np.inf)
    balanced, carriers = np.empty(reads.nnz), np.diff(reads.indptr)
    moving = np.ones(len(start), dtype=bool)
    for _ in range(_MOST_STEPS):
        some, now = reads[:, moving], amount[moving]
        lever = levers[np.repeat(falls[moving], carriers[moving]), some.indices]
        further = np.exp(-lever * np.repeat(now, carriers[moving]))
        scores, slopes = ladder.score(some, weights[moving], further)
        balanced[np.repeat(moving, carriers)] = scores.data
        gap = sign[moving] * (h @ scores) + half_read[moving] * np.expm1(-now)
        fall = sign[moving] * (h @ with_cells(some, lever * slopes.data))
        steepness[moving] = np.maximum(fall + half_read[moving] * np.exp(-now), 1e-12)
        low[moving] = np.where(gap > 0, now, low[moving])
        high[moving] = np.where(gap > 0, high[moving], now)
        amount[moving] = _inside(now, gap / steepness[moving], low[moving], high[moving])
        moving[moving] = np.abs(amount[moving] - now) > _TOLERANCE
        if not moving.any():
            break
    variances = regression.variances(with_cells(reads, balanced)) + 2 * half_read**2
    return sign * amount, np.sqrt(variances) / steepness


def _inside(now: Array, step: Array, low: Array, high: Array) -> Array:
    """Newton's step, or bisection where that would leave the bracket."""
    after = now + step.clip(-_LONGEST_STEP, _LONGEST_STEP)
    return np.where((low <= after) & (after <= high), after, (low + high) / 2)
