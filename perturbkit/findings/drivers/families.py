"""Sets that are fixed before the outcome is seen: clades, and parts that rise and fall together."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from perturbkit.findings.community import Community
from perturbkit.simplex import Array

#: A set with more of the parts than this says little that the overall test does not.
LARGEST_SHARE = 0.5


class Families:
    """The candidate sets of a community.

    Attributes:
        members: The parts of each set.
        prior: The sum of its members' shares of the error rate.
    """

    def __init__(self, community: Community, clades: Iterable[list[int]]) -> None:
        self.community = community
        self._correlations = community.pooled @ community.pooled.T
        usable = set(np.flatnonzero(community.prior).tolist())
        most = LARGEST_SHARE * len(usable)
        distinct = dict.fromkeys(tuple(sorted(parts)) for parts in [*clades, *self._co_abundant()])
        self.members = [parts for parts in distinct if 1 < len(usable.intersection(parts)) <= most]
        starts = np.cumsum([0, *map(len, self.members)])
        columns = np.array([part for parts in self.members for part in parts], dtype=int)
        shape = len(self.members), community.n_parts
        membership = sparse.csr_array((np.ones(len(columns), np.float32), columns, starts), shape)
        self.prior = membership @ community.prior
        self._pooled = membership[:, community.pool]
        variances = (self._pooled * (self._pooled @ self._correlations)).sum(axis=1)
        self._lengths = np.sqrt(np.maximum(variances, 1e-3))

    def scores(self, residual: Array) -> Array:
        """Roughly, the z statistic of each set's summed levels for a residual."""
        products = self._pooled @ (self.community.pooled @ residual)
        return products / (self._lengths * np.sqrt(np.mean(residual**2)))

    def _co_abundant(self) -> list[list[int]]:
        """Every cluster of Ward's tree of the common parts."""
        clusters = [[part] for part in self.community.pool.tolist()]
        if len(clusters) > 1:
            distances = np.sqrt(np.maximum(1 - self._correlations, 0), dtype=float)
            tree = hierarchy.ward(squareform(distances, checks=False))
            for first, second in tree[:, :2].astype(int):
                clusters.append(clusters[first] + clusters[second])
        return clusters
