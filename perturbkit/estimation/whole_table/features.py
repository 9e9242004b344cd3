"""Features of a sparse table, and their exact values once some parts are taken out.

Each part has three features, all zero where it is absent: its presence, the square root of its
share, and its log share. Taking parts out multiplies every other share by one factor per sample,
so any linear combination of features can be updated without going through the table again.
"""

import functools
import itertools
from collections.abc import Iterable

import attrs
import numpy as np
from scipy import sparse

from perturbkit.simplex import Array

PRESENCE, ROOT, LOG = KINDS = range(3)
# A log share counts from here, so that it is positive for nearly every part that is present.
LOG_FLOOR = -11.5


def transform(shares: Array) -> Array:
    """The three features (3, ...) of positive shares."""
    return np.stack([np.ones_like(shares), np.sqrt(shares), np.log(shares) - LOG_FLOOR])


@attrs.frozen(eq=False)
class Removals:
    """Several sets of parts, each taken out in turn.

    An *entry* is one removal from one sample that has any of its parts. A *table* has a column for
    each sample as it is, and then one for each entry; `cells` finds the right one for any sample.
    """

    parts: list[Array]
    cells: Array  # (removals, n)
    starts: Array  # of each removal's entries, and their end
    rows: Array  # each entry's sample
    inside: Array  # the total share taken out
    outside: Array  # the total share left, exactly 0 if nothing is
    growth: Array  # the factor on the other shares
    taken: sparse.csr_array  # the features (entries, 3d) that the parts would have, had they grown

    @functools.cached_property
    def growing(self) -> sparse.csr_array:
        """Takes each entry's sample from (3n,) sums, with the factors 1, √growth and log growth."""
        growth = self.growth.astype(np.float32)
        factors = np.column_stack([np.ones_like(growth), np.sqrt(growth), np.log(growth)])
        stored = factors.ravel(), features_of(self.rows), 3 * np.arange(len(growth) + 1)
        return sparse.csr_array(stored, (len(growth), 3 * self.cells.shape[1]))

    def taken_by_fold(self, folds: Array) -> sparse.csr_array:
        """`taken`, with 3d columns for each fold, and each entry in those of its sample's fold."""
        taken, (count, width) = self.taken, self.taken.shape
        columns = taken.indices + width * np.repeat(folds[self.rows], np.diff(taken.indptr))
        stored = taken.data, columns, taken.indptr
        return sparse.csr_array(stored, (count, width * (folds.max() + 1)))

    def entries(self, removal: int) -> slice:
        return slice(*self.starts[removal : removal + 2])

    def table(self, unchanged: float, by_entry: Array) -> Array:
        """The table of a quantity that has one value for all the samples that lack the parts."""
        return np.concatenate([np.full(self.cells.shape[1], unchanged, by_entry.dtype), by_entry])


class Features:
    """The features of a table of shares. Feature 3j + kind belongs to part j."""

    def __init__(self, shares: sparse.csr_array) -> None:
        self.shares = sparse.csc_array(shares)
        self.n_samples, self.n_parts = shares.shape
        self.prevalence = np.diff(self.shares.indptr)
        self.richness = np.diff(shares.indptr)
        self.largest = np.argsort(-self.shares.sum(axis=0), kind="stable")

    @functools.cached_property
    def matrix(self) -> sparse.csr_array:
        """The features (3d, n): each part's entries three times over, once for each kind."""
        first, data = self.shares.indptr, transform(self.shares.data.astype(np.float32))
        stored = [slice(*ends) for ends in itertools.pairwise(first.tolist())]
        data = np.concatenate([data[:, own].ravel() for own in stored])
        rows = np.concatenate([self.shares.indices[own] for own in stored for _ in KINDS])
        starts = np.append(0, np.repeat(self.prevalence, 3).cumsum()).astype(first.dtype)
        return sparse.csr_array((data, rows, starts), (3 * self.n_parts, self.n_samples))

    @functools.cached_property
    def squares(self) -> sparse.csr_array:
        matrix = self.matrix
        return sparse.csr_array((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)

    def forget_matrices(self) -> None:
        """Free the two largest arrays, which only fitting needs."""
        for name in ("matrix", "squares"):
            vars(self).pop(name, None)

    def dense(self, parts: Iterable[int]) -> Array:
        """The shares (k, n) of a few parts. This is far quicker than SciPy's indexing."""
        stored = [slice(*self.shares.indptr[part : part + 2]) for part in parts]
        rows = np.zeros((len(stored), self.n_samples), np.float32)
        for row, own in zip(rows, stored, strict=True):
            row[self.shares.indices[own]] = self.shares.data[own]
        return rows

    def without(self, sets: list[Array]) -> Removals:
        n, members = self.n_samples, np.concatenate(sets)
        # Where each member's non-zero shares are stored, and which removal and sample each is of.
        sizes = self.prevalence[members]
        stored = np.repeat(self.shares.indptr[members] - sizes.cumsum() + sizes, sizes)
        stored += np.arange(len(stored))
        removal = np.repeat(np.repeat(np.arange(len(sets)), list(map(len, sets))), sizes)
        cell = removal * n + self.shares.indices[stored]
        order = np.argsort(cell, kind="stable")
        cell, shares = cell[order], self.shares.data[stored[order]]
        first = np.flatnonzero(np.diff(cell, prepend=-1))  # of each entry's shares
        changed, bounds = cell[first], np.append(first, len(cell))

        cells = np.tile(np.arange(n), (len(sets), 1))
        cells.ravel()[changed] = n + np.arange(len(changed))
        rows, inside = changed % n, np.add.reduceat(shares, first)
        has_others = np.diff(bounds) < self.richness[rows]
        outside = np.where(has_others, np.maximum(1 - inside, 1e-16), 0)
        growth = 1 / np.where(has_others, outside, 1)
        grown = (shares * np.repeat(growth, np.diff(bounds))).astype(np.float32)
        values = transform(grown).T.ravel()
        columns = features_of(np.repeat(members, sizes)[order])
        taken = sparse.csr_array((values, columns, 3 * bounds), (len(rows), 3 * self.n_parts))
        starts = np.searchsorted(changed, n * np.arange(len(sets) + 1))
        return Removals(sets, cells, starts, rows, inside, outside, growth, taken)


def features_of(parts: Array) -> Array:
    """The numbers of these parts' features."""
    return np.column_stack([3 * parts + kind for kind in KINDS]).ravel()


class FeatureSums:
    """k linear combinations of the features, with `weights` (3d, k) and `values` (k, n).

    Given each sample's fold, the weights are (folds, 3d, k), and a sample takes its own fold's.
    """

    def __init__(self, features: Features, weights: Array, folds: Array | None = None) -> None:
        n, (width, k) = features.n_samples, weights.shape[-2:]
        self._weights = weights.reshape(-1, k).astype(np.float32)
        # Three sums: what a removal leaves alone, scales by √growth, and shifts by log growth.
        by_feature = self._weights.reshape(-1, width, k).swapaxes(0, 1)
        three = np.zeros((width, by_feature.shape[1], 3, k), np.float32)
        three[PRESENCE::3, :, 0], three[LOG::3, :, 0] = by_feature[PRESENCE::3], by_feature[LOG::3]
        three[ROOT::3, :, 1], three[PRESENCE::3, :, 2] = by_feature[ROOT::3], by_feature[LOG::3]
        used = np.flatnonzero(three.any(axis=(1, 2, 3)))
        sums = features.matrix[used].T @ three.reshape(width, -1)[used]
        sums = sums.reshape(n, -1, 3, k)[np.arange(n), 0 if folds is None else folds]
        self._sums = sums.reshape(3 * n, k)
        self.values = np.ascontiguousarray((sums[:, 0] + sums[:, 1]).T)

    def after(self, removals: Removals, taken: sparse.csr_array | None = None) -> Array:
        """The values (k, entries) once the parts are taken out and the rest is closed again.

        With folds, `taken` is that of `Removals.taken_by_fold`.
        """
        sums = removals.growing @ self._sums
        sums -= (removals.taken if taken is None else taken) @ self._weights
        return sums.T
