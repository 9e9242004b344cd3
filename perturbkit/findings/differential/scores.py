"""A score for each count whose expectation does not depend on depth, and needs no pseudocount.

If each of x reads is kept with chance u, the part is still seen with chance 1 − (1 − u)^x. A ladder
of depths, each a quarter of the one before, gives a row of such chances, and their sum is close to
log₄ x, with 0 at 0. Thinning the sample by p first only turns u into pu, so the expected score
after thinning is exact, and needs no random numbers.
"""

import itertools
from collections.abc import Iterator

import attrs
import numpy as np
from scipy import sparse

from perturbkit.simplex import Array

# Steps of 4 follow the logarithm to within a thousandth.
_LOG_STEP = np.log(4)
# The top rung is at this quantile of the sizes. Shallower samples use all of their reads there.
_TOP_QUANTILE = 0.6
# Keeps log(1 − u) finite.
_MOST_KEPT = 0.999
# Equal weights on the rungs count as much as this many samples.
_PRIOR_SAMPLES = 5
# No rung's weight falls below this share of the equal weight, so a score rises with every read.
_LEAST_WEIGHT = 0.1
_SWEEPS = 4
# Cells at a time: with all their rungs, they stay in the processor's cache.
_BLOCK = 8_000


@attrs.frozen(eq=False)
class Ladder:
    """`rungs` (k, n) holds u for each depth and sample, after thinning it by `kept` (n,)."""

    rungs: Array
    kept: Array

    @classmethod
    def of(cls, reads: sparse.csc_array, log_sizes: Array, log_kept: Array) -> "Ladder":
        """Rungs from a typical size down to where the largest count is half a read."""
        top = np.quantile(log_sizes + log_kept, _TOP_QUANTILE)
        largest = np.max(reads.data * np.exp(top - log_sizes)[reads.indices], initial=1)
        depths = top - np.arange(0, np.log(2 * largest) + _LOG_STEP, _LOG_STEP)
        rungs = np.exp(np.minimum(depths[:, None] - log_sizes, log_kept))
        return cls(rungs.astype(np.float32), np.exp(log_kept))

    def best_weights(self, reads: sparse.csc_array) -> Array:
        """Each part's weights (d, k) on the rungs, chosen without sight of the exposure.

        If the chances have covariance S, and rise by m for each unit of log abundance, the most
        powerful weights solve Sw = m. They are kept positive, and shrunk toward equal ones.
        """
        n = reads.shape[0]
        rise, covariance = self._moments(reads)
        equal = (rise.sum(axis=1) / (covariance.sum(axis=(1, 2)) + 1e-12))[:, None]
        ridge = _PRIOR_SAMPLES / n
        system, target = covariance + ridge * np.eye(len(self.rungs)), rise / equal + ridge
        weights = np.maximum(np.linalg.solve(system, target[..., None])[..., 0], _LEAST_WEIGHT)
        for rung in np.tile(np.arange(len(self.rungs)), _SWEEPS):  # coordinate descent
            step = (target[:, rung] - np.vecdot(system[:, rung], weights)) / system[:, rung, rung]
            weights[:, rung] = np.maximum(weights[:, rung] + step, _LEAST_WEIGHT)
        return weights

    def score(
        self, reads: sparse.csc_array, weights: Array, further: Array | None = None
    ) -> tuple[sparse.csc_array, sparse.csc_array]:
        """Each cell's score, and its slope in the log abundance.

        `further` thins each non-zero cell once more, by its own factor.
        """
        scores, slopes = np.empty(reads.nnz), np.empty(reads.nnz)
        by_rung, carriers = weights.T.astype(np.float32), np.diff(reads.indptr)
        for parts, cells, seen, rise in self._blocks(reads, further):
            own = np.repeat(by_rung[:, parts], carriers[parts], axis=1)
            scores[cells] = np.einsum("kc,kc->c", own, seen)
            slopes[cells] = np.einsum("kc,kc->c", own, rise)
        return with_cells(reads, scores), with_cells(reads, slopes)

    def _moments(self, reads: sparse.csc_array) -> tuple[Array, Array]:
        """For each part, its chances' mean slopes (d, k) and their covariance (d, k, k)."""
        (n, d), k = reads.shape, len(self.rungs)
        rise, mean, products = np.empty((d, k)), np.empty((d, k)), np.empty((d, k, k))
        for parts, cells, seen, slopes in self._blocks(reads, None):
            starts, seen = reads.indptr[parts] - cells.start, seen.astype(float)
            rise[parts] = np.add.reduceat(slopes, starts, axis=1).T / n
            mean[parts] = np.add.reduceat(seen, starts, axis=1).T / n
            bounds = itertools.pairwise([*starts.tolist(), seen.shape[1]])
            for part, (first, last) in enumerate(bounds, parts.start):
                products[part] = seen[:, first:last] @ seen[:, first:last].T
        return rise, products / n - mean[:, :, None] * mean[:, None]

    def _blocks(
        self, reads: sparse.csc_array, further: Array | None
    ) -> Iterator[tuple[slice, slice, Array, Array]]:
        """Some parts, their cells, and the cells' chances and slopes on each rung."""
        starts = np.flatnonzero(np.diff(reads.indptr[:-1] // _BLOCK, prepend=-1))
        by_sample = _for_one_read(self.rungs)
        for start, stop in itertools.pairwise([*starts, reads.shape[1]]):
            cells = slice(reads.indptr[start], reads.indptr[stop])
            x, samples = reads.data[cells].astype(np.float32), reads.indices[cells].astype(np.intp)
            if further is None:
                logs, slopes = (values.take(samples, axis=1) for values in by_sample)
            else:
                u = self.rungs.take(samples, axis=1) * further[cells].astype(np.float32)
                logs, slopes = _for_one_read(u)
            logs *= x
            missed = np.exp(logs, out=logs)  # (1 − u)^x
            slopes *= x
            slopes *= missed
            yield slice(start, stop), cells, 1 - missed, slopes


def _for_one_read(u: Array) -> tuple[Array, Array]:
    """log(1 − u) and u / (1 − u)."""
    u = np.minimum(u, _MOST_KEPT)
    rest = 1 - u
    # The second term undoes the rounding of 1 − u: log1p takes three times as long.
    return np.log(rest) + ((1 - rest) - u), u / rest


def with_cells(table: sparse.csc_array, cells: Array) -> sparse.csc_array:
    """Other values in the table's non-zero cells."""
    return sparse.csc_array((cells, table.indices, table.indptr), shape=table.shape)
