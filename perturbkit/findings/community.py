"""What the overall test and the search for drivers need of a table, whatever the outcome."""

import functools

import numpy as np
from scipy import sparse

from perturbkit.estimation.models import principal_components
from perturbkit.estimation.whole_table.features import (
    LOG,
    PRESENCE,
    ROOT,
    Features,
    FeatureSums,
)
from perturbkit.findings.projection import Projection, standardised
from perturbkit.simplex import Array
from perturbkit.study import Design
from perturbkit.study.depth import shares_of

#: A part in fewer samples cannot reach significance. It stays in the composition.
FEWEST_CARRIERS = 4
#: The commonest parts are held densely, as many as fit in this many cells, within these bounds.
POOL_CELLS, POOL_BOUNDS = 2_000_000, (400, 1500)
MOST_COMPONENTS = 40
#: Summaries of the whole composition that come before the principal components.
N_DIVERSITY = 2


class Community:
    """A table's parts, each reduced to one number for a sample, and their principal components.

    A part's *level* is the sum of its standardised root share and log share, both zero where it
    is absent. The first follows its blooms, the second its presence and its small amounts.

    Attributes:
        levels: The levels (d, n), sparse, scaled so that their residuals have length 1. Zero for
            a part that is too rare, or that the covariates fix.
        prior: Each part's share of the error rate, in proportion to its prevalence.
        pool: The commonest parts, whose residual levels are the rows of `pooled`.
        strengths: The singular values of `pooled`.
        components: Its right singular vectors (k, n).
        summaries: Richness, evenness and the components, which can be had without any parts.
    """

    def __init__(self, values: sparse.csr_array, covariates: Array, design: Design) -> None:
        self.projection = Projection(covariates, design)
        self.features = features = Features(shares_of(values.sorted_indices()))
        self.n_samples, self.n_parts = values.shape

        self.scales = _inverse_spreads(features)
        mixture = sparse.kron(sparse.eye_array(self.n_parts), [np.isin(range(3), [ROOT, LOG])])
        mixture = sparse.csr_array(mixture * self.scales)
        levels = sparse.csr_array(mixture @ features.matrix, dtype=np.float32)
        lengths = self._residual_lengths(levels)
        usable = (features.prevalence >= FEWEST_CARRIERS) & (lengths > 1e-2)
        to_unit = sparse.diags_array(usable / np.where(usable, lengths, 1))
        self.levels = sparse.csr_array(to_unit @ levels, dtype=np.float32)
        self.prior = usable * features.prevalence / max(features.prevalence @ usable, 1)

        most = np.clip(POOL_CELLS // self.n_samples, *POOL_BOUNDS)
        self.pool = np.argsort(-self.prior, kind="stable")[: min(most, usable.sum())]
        self.pooled = self.projection.residuals(self.levels[self.pool].toarray())
        loadings, self.strengths, self.components = _principal_components(self.pooled)
        weights = np.zeros((3 * self.n_parts, N_DIVERSITY))
        weights[PRESENCE::3, 0] = weights[ROOT::3, 1] = 1
        weights = np.hstack([weights, (to_unit @ mixture).tocsr()[self.pool].T @ loadings])
        self.summaries = FeatureSums(features, weights)

    def scores(self, parts: list[int], y: Array) -> Array:
        """About the z statistic of each part's level by itself, for a response."""
        return self.levels[parts] @ (y * self.projection.root_weights)

    def matches(self, residual: Array) -> Array:
        """For each part's three features (d, 3), the size of its product with a residual."""
        products = self.features.matrix @ (residual * self.projection.root_weights)
        return np.abs(products * self.scales).reshape(-1, 3) * (self.prior > 0)[:, None]

    @functools.cached_property
    def amounts(self) -> sparse.csr_array:
        """Each part's log share (d, n) about its mean where it is present, at length 1.

        It shows what a level hides: an effect of the amount, and none of the presence.
        """
        logs = self.features.matrix[LOG::3]
        owner = np.repeat(np.arange(self.n_parts), self.features.prevalence)
        centred = logs.data - (logs.sum(axis=1) / np.maximum(self.features.prevalence, 1))[owner]
        lengths = np.sqrt(np.bincount(owner, centred**2, self.n_parts)) + 1e-3
        data = (centred / lengths[owner]).astype(np.float32)
        return sparse.csr_array((data, logs.indices, logs.indptr), logs.shape)

    def design_effect(self, y: Array) -> float:
        """How many samples count as one, for a typical part's score."""
        return float(np.median(self.projection.design_effects(self.pooled[:30], y)))

    def _residual_lengths(self, levels: sparse.csr_array) -> Array:
        step = max(1, POOL_CELLS // self.n_samples)
        blocks = (levels[first : first + step] for first in range(0, self.n_parts, step))
        residuals = (self.projection.residuals(block.toarray()) for block in blocks)
        return np.sqrt(np.concatenate([np.vecdot(block, block) for block in residuals]))


def curvature(components: Array) -> Array:
    """Bounded squares and products of the first components, which tell community types apart."""
    bounded = np.tanh(standardised(components[:3]))
    first, second = np.triu_indices(len(bounded))
    return standardised(bounded[first] * bounded[second])


def _inverse_spreads(features: Features) -> Array:
    """One over each feature's standard deviation, and zero for a constant."""
    matrix = features.matrix.astype(float)
    mean = matrix.sum(axis=1) / features.n_samples
    second = matrix.power(2).sum(axis=1) / features.n_samples
    return 1 / np.sqrt(np.where(second - mean**2 > 1e-9 * second, second - mean**2, np.inf))


def _principal_components(pooled: Array) -> tuple[Array, Array, Array]:
    if not len(pooled):
        return np.empty((0, 0)), np.empty(0), pooled
    return principal_components(pooled, MOST_COMPONENTS, least=1e-2)
