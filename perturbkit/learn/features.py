"""What the default model's ridge regressions see of a sample."""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np
from scipy import sparse

from perturbkit.perturbations.augmenter import usual_detection_limit
from perturbkit.simplex import Array
from perturbkit.study.lineage import clades_of
from perturbkit.study.table import compressed

# A zero lies this many times below the detection limit, so that presence itself counts. It
# was chosen on microbiome tables; results change little around it.
_ZERO_GAP = 30


def distinct_clades(lineages: Sequence[str]) -> list[list[int]]:
    """The parts in each distinct clade, at any rank, that has several parts but not all."""
    members = clades_of(lineages)
    distinct = {tuple(parts) for parts in members.values() if 1 < len(parts) < len(lineages)}
    return [list(parts) for parts in sorted(distinct)]


@attrs.frozen(eq=False)
class Features:
    """Two views of the shares of parts and clades. Both are 0 where a share is 0.

    One is log(1 + share / `unit`). The other is the share's rank among the training samples, of
    which those that lack the part come first. Each sample is scaled to unit length in each view,
    so that a richer or deeper one does not get a more extreme score.
    """

    #: (parts, parts + clades): 1 where a part counts toward a column.
    membership: sparse.csr_array
    unit: float
    #: The sorted `_keys` of the training samples.
    seen: Array
    n_samples: int

    @classmethod
    def fit(cls, z: Array, clades: list[list[int]]) -> tuple[Self, list[sparse.csc_array]]:
        """The features, and their `views` of these samples."""
        d = z.shape[1]
        members = np.concatenate([np.arange(d), *clades])
        starts = np.cumsum([0] + [1] * d + [len(clade) for clade in clades])
        cells = np.ones(len(members)), members, starts
        membership = sparse.csc_array(cells, shape=(d, d + len(clades))).tocsr()
        shares = _sums(z, membership)
        unit = usual_detection_limit(z) / _ZERO_GAP
        features = cls(membership, unit, np.sort(_keys(shares)), len(z))
        return features, features._views_of(shares)

    def views(self, z: Array) -> list[sparse.csc_array]:
        return self._views_of(_sums(z, self.membership))

    def _views_of(self, shares: sparse.csc_array) -> list[sparse.csc_array]:
        keys = _keys(shares)
        ends = self.seen.searchsorted(np.arange(1, shares.shape[1] + 1) << 32)
        at_least_as_large = ends[keys >> 32] - self.seen.searchsorted(keys)
        ranks = self.n_samples + 1.0 - at_least_as_large
        return [_unit_rows(shares, values) for values in (np.log1p(shares.data / self.unit), ranks)]


def _sums(z: Array, membership: sparse.csr_array) -> sparse.csc_array:
    """By column, so that looking up the ranks of one part stays within the processor's cache."""
    has_clades = membership.shape[1] > z.shape[1]
    return (compressed(z) @ membership if has_clades else compressed(z)).tocsc()


def _keys(shares: sparse.csc_array) -> Array:
    """For each stored share, a whole number that sorts by column and then by size.

    Positive floats sort as their bits do. Single precision also keeps the rounding of closure
    from breaking ties.
    """
    columns = np.repeat(np.arange(shares.shape[1], dtype=np.int64), np.diff(shares.indptr))
    return columns << 32 | shares.data.astype(np.float32).view(np.int32)


def _unit_rows(like: sparse.csc_array, values: Array) -> sparse.csc_array:
    lengths = np.sqrt(np.bincount(like.indices, values**2))
    return sparse.csc_array((values / lengths[like.indices], like.indices, like.indptr), like.shape)
