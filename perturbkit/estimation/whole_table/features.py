"""Features of a sparse table, and their exact values once some parts are taken out.

Each part has three features, all zero where it is absent: its presence, the square root of its
share, and its log share. Taking parts out multiplies every other share by one factor per sample,
so any linear combination of features can be updated without going through the table again.
"""

import functools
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
    taken: sparse.csr_array  # the features taken out, (entries, 3d)

    @property
    def growth(self) -> Array:
        """The factor on the other shares."""
        return 1 / np.where(self.outside > 0, self.outside, 1)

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
        values, first = transform(self.shares.data), self.shares.indptr
        # Each part's entries three times over, once for each kind.
        owner = np.repeat(np.arange(self.n_parts), self.prevalence)
        places = np.arange(len(owner)) + 2 * first[owner] + np.c_[KINDS] * self.prevalence[owner]
        data, rows = (
            np.empty(values.size, np.float32),
            np.empty(values.size, self.shares.indices.dtype),
        )
        data[places], rows[places] = values, self.shares.indices
        starts = np.append(0, np.repeat(self.prevalence, 3).cumsum()).astype(first.dtype)
        self.matrix = sparse.csr_array((data, rows, starts), (3 * self.n_parts, self.n_samples))

    @functools.cached_property
    def squares(self) -> sparse.csr_array:
        matrix = self.matrix
        return sparse.csr_array((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)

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
        values = transform(shares).T.astype(np.float32, order="C").ravel()
        columns = features_of(np.repeat(members, sizes)[order])
        taken = sparse.csr_array((values, columns, 3 * bounds), (len(rows), 3 * self.n_parts))
        starts = np.searchsorted(changed, n * np.arange(len(sets) + 1))
        outside = np.where(has_others, np.maximum(1 - inside, 1e-16), 0)
        return Removals(sets, cells, starts, rows, inside, outside, taken)


def features_of(parts: Array) -> Array:
    """The numbers of these parts' features."""
    return (3 * np.asarray(parts)[:, None] + np.array(KINDS)).ravel()


class FeatureSums:
    """k linear combinations of the features, with `weights` (3d, k) and `values` (k, n)."""

    def __init__(self, features: Features, weights: Array) -> None:
        # Three sums: what a removal leaves alone, scales by √growth, and shifts by log growth.
        three = np.zeros((len(weights), 3, weights.shape[1]), np.float32)
        three[PRESENCE::3, 0], three[LOG::3, 0] = weights[PRESENCE::3], weights[LOG::3]
        three[ROOT::3, 1], three[PRESENCE::3, 2] = weights[ROOT::3], weights[LOG::3]
        self._weights = three.reshape(len(weights), -1)
        used = np.flatnonzero(self._weights.any(axis=1))
        self._sums = features.matrix[used].T @ self._weights[used]
        fixed, roots, _ = np.hsplit(self._sums, 3)
        self.values = np.ascontiguousarray((fixed + roots).T)

    def after(self, removals: Removals) -> Array:
        """The values (k, entries) once the parts are taken out and the rest is closed again."""
        sums = self._sums.take(removals.rows, axis=0)
        sums -= removals.taken @ self._weights
        fixed, roots, logs = np.vsplit(sums.T.copy(), 3)
        growth = removals.growth.astype(np.float32)
        return fixed + np.sqrt(growth) * roots + np.log(growth) * logs
