"""Features of a sparse table, and their exact values once some parts are taken out.

Each part has three features, all zero where it is absent: its presence, the square root of its
share, and its log share. Taking parts out multiplies every other share by one factor per sample,
so any linear combination of features can be updated without going through the table again.
"""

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
class Removal:
    """Some parts taken out, as it concerns the samples that have any of them."""

    parts: Array
    rows: Array
    inside: Array  # the total share taken out
    outside: Array  # the total share left, exactly 0 if nothing is
    block: Array | sparse.csc_array  # the features taken out, (rows, 3 × parts)

    @property
    def growth(self) -> Array:
        """The factor on the other shares."""
        return 1 / np.where(self.outside > 0, self.outside, 1)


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
        data, rows = np.empty(values.size), np.empty(values.size, self.shares.indices.dtype)
        data[places], rows[places] = values, self.shares.indices
        starts = np.append(0, np.repeat(self.prevalence, 3).cumsum()).astype(first.dtype)
        self.matrix = sparse.csr_array((data, rows, starts), (3 * self.n_parts, self.n_samples))

    def without(self, parts: Array) -> Removal:
        if len(parts) == 1:
            own = slice(*self.shares.indptr[parts[0] : parts[0] + 2])
            rows, inside = self.shares.indices[own], self.shares.data[own]
            block = transform(inside).T
            found: Array = np.ones(len(rows))
        else:
            taken = self.shares[:, parts]
            found = np.bincount(taken.indices, minlength=self.n_samples)
            rows = np.flatnonzero(found)
            inside, found = taken.sum(axis=1)[rows], found[rows]
            block = self.matrix[features_of(parts)].T[rows]
        outside = np.where(found < self.richness[rows], np.maximum(1 - inside, 1e-16), 0)
        return Removal(parts, rows, inside, outside, block)


def features_of(parts: Array) -> Array:
    """The numbers of these parts' features."""
    return (3 * np.asarray(parts)[:, None] + np.array(KINDS)).ravel()


class Readout:
    """k linear combinations of the features, with `weights` of shape (3d, k)."""

    def __init__(self, features: Features, weights: Array) -> None:
        # Three sums: what a removal leaves alone, scales by √growth, and shifts by log growth.
        split = np.zeros((len(weights), 3, weights.shape[1]))
        split[PRESENCE::3, 0], split[LOG::3, 0] = weights[PRESENCE::3], weights[LOG::3]
        split[ROOT::3, 1], split[PRESENCE::3, 2] = weights[ROOT::3], weights[LOG::3]
        self._weights = split.reshape(len(weights), -1)
        used = np.flatnonzero(self._weights.any(axis=1))
        self._sums = features.matrix[used].T @ self._weights[used]
        fixed, roots, _ = np.hsplit(self._sums, 3)
        self.values = fixed + roots

    def after(self, removal: Removal) -> Array:
        """The values (rows, k) for the samples that the removal changes."""
        sums = self._sums[removal.rows]
        sums -= removal.block @ self._weights[features_of(removal.parts)]
        growth, k = removal.growth[:, None], self.values.shape[1]
        return (
            sums[:, :k] + np.sqrt(growth) * sums[:, k : 2 * k] + np.log(growth) * sums[:, 2 * k :]
        )
