"""Each sample's total: its shares, whether it is a sequencing depth, and when it is too small."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri

from perturbkit.simplex import Array
from perturbkit.study.design import Design
from perturbkit.study.outcomes import Outcome

#: A handful of reads measures no composition, so nothing else is held fixed for such a sample,
#: and failed libraries follow the batch. They are left out where a usual sample has USUAL_READS.
FEWEST_READS, USUAL_READS = 10, 100
_DEPTH_LEVEL = 0.01  # how often depth is said to differ with an outcome when it does not


def shares_of(values: sparse.csr_array) -> sparse.csr_array:
    """Each row over its total, still sparse."""
    shares = values.data / np.repeat(values.sum(axis=1), np.diff(values.indptr))
    return sparse.csr_array((shares, values.indices, values.indptr), values.shape)


def are_whole(values: sparse.csr_array) -> bool:
    """Whether every amount is a whole number."""
    return bool((values.data == np.rint(values.data)).all())


def nearly_empty(values: sparse.csr_array) -> Array:
    """Which samples of a table of read counts are failed libraries."""
    totals = values.sum(axis=1)
    few = totals < FEWEST_READS
    if not few.any() or values.data.min() < 0 or not are_whole(values):
        return np.zeros(len(totals), dtype=bool)
    is_sparse = values.nnz < 0.9 * np.prod(values.shape)  # as votes and minutes are not
    return few & is_sparse & (np.quantile(totals, 0.75) >= USUAL_READS)


def log_depth(values: sparse.csr_array, wanted: bool | None) -> Array | None:
    """The log totals, if asked for or, by default, if the table holds counts whose totals vary."""
    totals = values.sum(axis=1)
    if wanted is False or values.data.min() < 0:
        return None
    depth = np.log(totals)
    if wanted is None:
        # Rounded percentages are whole numbers too, and estimated read counts are not.
        percentages = totals.max() <= 110 and np.median(totals) >= 80
        estimated = (
            np.median(totals) > 200 and depth.std() > 0.1 and values.nnz < np.prod(values.shape)
        )
        wanted = depth.std() > 0.005 and not percentages and (estimated or are_whole(values))
    # Rounded, so that the order in which a row was summed leaves no trace.
    return depth.round(10) if wanted and depth.std() > 1e-9 else None


def depth_notes(values: sparse.csr_array, outcomes: Sequence[Outcome], design: Design) -> list[str]:
    """The range of the depths of a table of counts, and the first outcome that they differ with."""
    if log_depth(values, None) is None:
        return []
    totals = values.sum(axis=1)
    low, middle, high = (f"{depth:,.0f}" for depth in np.quantile(totals, [0, 0.5, 1]))
    notes = [f"Depth, a sample's total, runs from {low} to {high}, with a median of {middle}."]
    ranks = pd.Series(totals).rank().to_numpy()
    for outcome in outcomes:
        known = np.flatnonzero(~np.isnan(outcome.values))
        y, own = outcome.values[known], design.among(known)
        products = own.absorb(ranks[known]) * own.absorb(y)
        critical = -ndtri(_DEPTH_LEVEL / len(outcomes) / 2)
        if abs(products.sum()) > critical * np.sqrt(own.variance(products)) > 0:
            contrast = _depth_contrast(totals[known], y, outcome.levels)
            return [*notes, f"Depth differs with {outcome.name!r} ({contrast})."]
    return notes


def _depth_contrast(totals: Array, y: Array, levels: Sequence[str] | None) -> str:
    names = levels or ("its lower half", "its upper half")
    codes = y if levels else y > np.median(y)
    medians = pd.Series(totals).groupby(codes.astype(int)).median()
    return "medians: " + ", ".join(f"{m:,.0f} for {names[code]}" for code, m in medians.items())
