"""A table as reads, and how deeply each sample shows the parts that are unchanged."""

import numpy as np
from scipy import sparse

from perturbkit.simplex import Array

# Among this many parts, with most samples lacking some, the smallest share that a sample shows
# is its limit of detection. Among fewer it is just a part.
_MANY_PARTS = 15
# Measured amounts have no counting noise. With this many reads for the smallest, nor do ours.
_READS_OF_SMALLEST = 100
# A covariate that follows the totals this closely is the depth.
_SAME_AS_DEPTH = 0.99


def as_reads(values: sparse.csr_array) -> sparse.csr_array:
    """Counts as they are. Shares as the counts that would have the same limit of detection."""
    present, totals = np.diff(values.indptr), values.sum(axis=1)
    smallest = np.minimum.reduceat(values.data, values.indptr[:-1])
    n_parts = np.count_nonzero(np.bincount(values.indices))
    has_limit = n_parts >= _MANY_PARTS and np.median(present) < n_parts
    # Counts per million may be whole numbers too, but have one total and no single reads.
    rescaled = has_limit and np.ptp(totals) < 0.01 * totals.max() and np.median(smallest) > 1
    if not rescaled and np.array_equal(values.data, np.rint(values.data)):
        return values.astype(float, copy=False)
    limits = smallest if has_limit else totals * np.min(smallest / totals) / _READS_OF_SMALLEST
    reads = values.data / np.repeat(limits, present)
    return sparse.csr_array((reads, values.indices, values.indptr), shape=values.shape)


def without_depth(covariates: Array, reads: sparse.csr_array) -> Array:
    """The covariates that vary and are not the depth, which thinning has already made equal."""
    varying, totals = covariates[:, np.ptp(covariates, axis=0) > 0], reads.sum(axis=1)
    if totals.std() <= 1e-9 * totals.mean():
        return varying
    depths = np.c_[totals, np.log(totals)]
    standard = [(x - x.mean(axis=0)) / x.std(axis=0) for x in (depths, varying)]
    correlations = standard[0].T @ standard[1] / len(totals)
    return varying[:, (np.abs(correlations) < _SAME_AS_DEPTH).all(axis=0)]


def log_sizes(reads: sparse.csr_array, votes: Array) -> Array:
    """Each sample's log size: the mean of log(x + c) over the parts, weighted by their `votes`.

    The plain total would follow the few largest parts. c is half a read in a typical sample, and
    in proportion to a total that gives large parts less say. It only chooses the yardstick: no
    score or estimate holds it.
    """
    depths = reads.sum(axis=1)
    usual_shares = (1 / depths) @ reads / len(depths) + 1 / np.median(depths)
    totals = reads @ (votes / np.sqrt(usual_shares))
    half_read = 0.5 * totals / np.median(totals)
    logs = np.log1p(reads.data / np.repeat(half_read, np.diff(reads.indptr)))
    above = sparse.csr_array((logs, reads.indices, reads.indptr), shape=reads.shape)
    return np.log(half_read) + above @ votes / votes.sum()
