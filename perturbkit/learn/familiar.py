"""Whether a new sample is like any that a model was trained on."""

from typing import Self

import attrs
import numpy as np
from scipy import sparse

from perturbkit.simplex import Array

#: About this share of new samples from the training population is marked as unlike it.
FALSE_ALARMS = 0.01
#: More would make the file large and the search slow, and hardly change who is marked.
_MOST_KEPT = 1000


@attrs.frozen(eq=False)
class Familiar:
    """Training samples, with no IDs or outcomes, and how far from them a like sample may lie.

    The distance is Hellinger's, √(1 − Σ √(z z′)), to the nearest one: 0 for the same shares, and
    1 for no part in common. It needs no pseudocount.
    """

    roots: sparse.csr_array
    limit: float

    @classmethod
    def fit(cls, z: Array, groups: Array | None, rng: np.random.Generator) -> Self:
        """The limit is a quantile of each sample's distance from those of other groups."""
        groups = np.arange(len(z)) if groups is None else groups
        kept = rng.permutation(len(z))[:_MOST_KEPT]
        roots = sparse.csr_array(np.sqrt(z[kept], dtype=np.float32))
        overlap = _overlap(z, roots) * (groups[:, None] != groups[kept])
        return cls(roots, float(np.quantile(_nearest(overlap), 1 - FALSE_ALARMS)))

    def distances(self, z: Array) -> Array:
        """Rows may sum to less than one: the rest is in parts that no training sample had."""
        return _nearest(_overlap(z, self.roots))


def _overlap(z: Array, roots: sparse.csr_array) -> Array:
    return np.sqrt(z, dtype=np.float32) @ roots.T.toarray()


def _nearest(overlap: Array) -> Array:
    return np.sqrt(np.maximum(1 - overlap.max(axis=1).astype(float), 0))
