"""Fold changes: how far a part must be thinned where it is higher, for its scores to balance.

A score is bent to be powerful, so its difference is no fold change. Thinning undoes a fold change
exactly, zeros and all, so the amount that balances the scores is one, whatever their shape.
"""

import numpy as np

from perturbkit.findings.differential.scored import ROUNDING, Scored
from perturbkit.findings.differential.scores import with_cells
from perturbkit.findings.differential.thinning import above_lowest
from perturbkit.findings.differential.yardsticks import Measured
from perturbkit.inference.intervals import t_quantile
from perturbkit.simplex import Array

# In natural logs. After a Newton step this short, what is left is a few thousandths.
_TOLERANCE = 0.05
_LONGEST_STEP = 2.0
_MOST_STEPS = 30


def fold_changes(measured: Measured, level: float) -> tuple[Array, Array, Array, Array]:
    """Log fold changes, their standard errors, and intervals that exclude 0 when the test does."""
    scored, changes, errors = measured.scored, measured.changes, measured.errors
    exact, exact_errors = _balance(scored)
    # The scores miss some of a large change. That counts as far as the change stands after the
    # yardstick's and chance's were taken from it.
    stands = np.clip(changes * scored.changes / (scored.changes**2 + ROUNDING), 0, 1)
    estimates = changes + stands * (exact - scored.changes)
    std_errors = exact_errors * errors / np.sqrt(scored.variances)

    # Toward zero, t leaves the estimate with a slope of 1 / std_error and bends so as to reach the
    # test's own value at zero.
    critical, t = t_quantile(1 - level, scored.regression.df), np.abs(changes) / errors + ROUNDING
    reach, to_zero = np.minimum(critical / t, 1), t / (np.abs(estimates) + ROUNDING * errors)
    inner, outer = critical / (reach * to_zero + (1 - reach) / std_errors), critical * std_errors
    below, above = np.where(estimates > 0, [inner, outer], [outer, inner])
    return estimates, std_errors, estimates - below, estimates + above


def _balance(scored: Scored) -> tuple[Array, Array]:
    """The log fold change that balances each part's scores, and its standard error.

    Both sides get half a read first (as in Haldane's and Firth's estimates), which matters only
    where one side has next to none, and keeps that estimate finite.
    """
    reads, ladder, weights, start = scored.reads, scored.ladder, scored.weights, scored.changes
    h, exposure = scored.regression.contrast, scored.regression.exposure
    falls = (start < 0).astype(int)
    sign, levers = 1 - 2 * falls, np.array([above_lowest(exposure), above_lowest(-exposure)])
    half_read = np.choose(falls, [_half_read(scored, side.clip(0)) for side in (-h, h)])

    amount, steepness = np.minimum(np.abs(start), _LONGEST_STEP), np.empty(len(start))
    # No count can show more than all of its reads in one sample against half a read in the rest.
    low, high = np.zeros(len(start)), np.log(2 * len(h) * reads.sum(axis=0)) + _LONGEST_STEP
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
        steepness[moving] = np.maximum(fall + half_read[moving] * np.exp(-now), ROUNDING)
        low[moving] = np.where(gap > 0, now, low[moving])
        high[moving] = np.where(gap > 0, high[moving], now)
        amount[moving] = _inside(now, gap / steepness[moving], low[moving], high[moving])
        moving[moving] = np.abs(amount[moving] - now) > _TOLERANCE
        if not moving.any():
            break
    variances = scored.regression.variances(with_cells(reads, balanced)) + 2 * half_read**2
    return sign * amount, np.sqrt(variances / steepness**2 + ROUNDING)


def _half_read(scored: Scored, say: Array) -> Array:
    """What half a read adds to one side's mean score, whose samples count by `say`.

    It adds next to nothing to a sample that has the part already.
    """
    present = say @ with_cells(scored.reads, np.ones(scored.reads.nnz)) / say.sum()
    first_read = scored.weights @ scored.ladder.rungs.mean(axis=1)
    return 0.5 * (1 - present).clip(0) * first_read * (say @ say) / say.sum()


def _inside(now: Array, step: Array, low: Array, high: Array) -> Array:
    """Newton's step, or bisection where that would leave the bracket."""
    after = now + step.clip(-_LONGEST_STEP, _LONGEST_STEP)
    return np.where((low <= after) & (after <= high), after, (low + high) / 2)
