"""Each sample's total: its shares, whether it is a sequencing depth, and when it is too small."""

import numpy as np
from scipy import sparse

from perturbkit.simplex import Array

#: A handful of reads measures no composition, so nothing else is held fixed for such a sample,
#: and failed libraries follow the batch. They are left out where a usual sample has USUAL_READS.
FEWEST_READS, USUAL_READS = 10, 100


def shares_of(values: sparse.csr_array) -> sparse.csr_array:
    """Each row over its total, still sparse."""
    shares = values.data / np.repeat(values.sum(axis=1), np.diff(values.indptr))
    return sparse.csr_array((shares, values.indices, values.indptr), values.shape)


def nearly_empty(values: sparse.csr_array) -> Array:
    """Which samples of a table of read counts are failed libraries."""
    totals = values.sum(axis=1)
    few = totals < FEWEST_READS
    if not few.any() or values.data.min() < 0 or (values.data % 1).any():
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
        whole = (values.data == np.rint(values.data)).all()
        estimated = (
            np.median(totals) > 200 and depth.std() > 0.1 and values.nnz < np.prod(values.shape)
        )
        wanted = depth.std() > 0.005 and not percentages and (whole or estimated)
    # Rounded, so that the order in which a row was summed leaves no trace.
    return depth.round(10) if wanted and depth.std() > 1e-9 else None
