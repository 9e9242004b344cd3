"""The summaries of W that each part's regression adjusts for."""

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from perturbkit.estimation.whole_table.features import (
    LOG,
    PRESENCE,
    ROOT,
    Features,
    Readout,
    Removal,
    features_of,
    transform,
)
from perturbkit.simplex import Array

POOL = 600  # the most prevalent parts; bounding them keeps the cost linear in d
COMPONENTS, MOST_PICKED, SAMPLES_PER_CONTROL = 16, 32, 14
THRESHOLD = 2.5  # the t statistic for L at which a feature is picked


class Controls:
    """Richness and principal components for every part, and a pool to pick more features from."""

    def __init__(self, features: Features) -> None:
        self.features = features
        common = np.argsort(-features.prevalence, kind="stable")[:POOL]
        self.pool = features_of(
            np.sort(common[features.prevalence[common] >= min(5, features.prevalence.max())])
        )
        self._place = np.full(3 * features.n_parts, -1)
        self._place[self.pool] = np.arange(len(self.pool))
        pooled = features.matrix[self.pool].astype(np.float32)
        self._by_feature, self._by_sample = pooled.toarray(), pooled.T.tocsr().toarray()
        self._squares = self._by_sample**2
        self._variance = self._variances(
            np.full((1, features.n_samples), 1 / features.n_samples, np.float32)
        )[0]

        usable = (self._variance > 0) & (self.pool % 3 != LOG)
        scale = np.sqrt(self._variance[usable, None])
        standardised = self._by_feature[usable]
        standardised -= standardised.mean(axis=1, keepdims=True)
        standardised /= scale
        count = min(COMPONENTS, *standardised.shape)
        weights = np.zeros((3 * features.n_parts, 2 + count))
        weights[PRESENCE::3, 0] = weights[ROOT::3, 1] = 1  # richness, and a measure of evenness
        if count:
            weights[self.pool[usable], 2:] = (
                randomized_svd(standardised, count, n_iter=2, random_state=0)[0] / scale
            )
        self.summary_weights, self._summaries = weights, Readout(features, weights)
        self._whole = np.ascontiguousarray(self._summaries.values.T, dtype=np.float32)

    def summaries(self, removal: Removal) -> Array:
        """Richness, evenness and the components (k, n), at the composition without the parts."""
        summaries = self._whole.copy()
        summaries[:, removal.rows] = self._summaries.after(removal).T
        return summaries

    def strengths(self, residuals: list[Array], rows: list[Array]) -> Array:
        """The t statistic of every pooled feature for each residual of L, on its own rows."""
        n = self.features.n_samples
        strengths = np.empty((len(rows), len(self.pool)), np.float32)
        scaled = [(r / (np.sqrt(r @ r) + 1e-30)).astype(np.float32) for r in residuals]
        sizes = np.array([len(some) for some in rows])
        for which in map(np.flatnonzero, (sizes > 0.98 * n, sizes <= 0.98 * n)):
            if not len(which):
                continue
            layout = np.concatenate([rows[k] for k in which]), np.append(0, sizes[which].cumsum())
            weights = _rows_of(np.concatenate([scaled[k] for k in which]), *layout, n)
            variance = self._variance
            if sizes[which[0]] <= 0.98 * n:
                variance = self._variances(
                    _rows_of(np.repeat(1 / sizes[which], sizes[which]), *layout, n)
                )
            strengths[which] = np.abs(weights @ self._by_sample) / np.sqrt(
                np.where(variance > 0, variance, np.inf)
            )
        return strengths

    def picked(self, strengths: Array, removal: Removal, rows: Array, most: int) -> Array:
        """The features (k, rows) that best predict L, at the composition without the parts."""
        own = self._place[features_of(removal.parts)]
        strengths[own[own >= 0]] = 0
        chosen = np.flatnonzero(strengths > THRESHOLD)
        chosen = chosen[np.argsort(-strengths[chosen], kind="stable")[:most]]
        chosen = chosen[np.argsort(chosen % 3, kind="stable")]
        if len(rows) == self.features.n_samples:
            values = self._by_feature[chosen]
        else:
            values = self._by_feature.take(chosen[:, None] * self.features.n_samples + rows)
        growth = np.ones(self.features.n_samples, np.float32)
        growth[removal.rows] = removal.growth
        roots, logs = np.split(values, np.searchsorted(chosen % 3, [ROOT, LOG]))[1:]
        roots *= np.sqrt(growth[rows])
        logs += (logs != 0) * np.log(growth[rows])
        return values

    def within(self, removal: Removal, rows: Array, residual: Array, most: int) -> Array:
        """For a set of parts: the features of its own composition that best predict L."""
        members = removal.parts[
            np.argsort(-self.features.prevalence[removal.parts], kind="stable")[:30]
        ]
        total = np.ones(self.features.n_samples)
        total[removal.rows] = removal.inside
        shares = self._by_part(members)[:, rows] / total[rows]
        values = (transform(np.where(shares > 0, shares, 1)) * (shares > 0)).reshape(-1, len(rows))
        match = np.abs(values @ residual) / (values.std(axis=1) + 1e-9)
        return values[np.argsort(-match, kind="stable")[:most]]

    def _by_part(self, parts: Array) -> Array:
        return self.features.matrix[3 * parts + ROOT].toarray() ** 2

    def _variances(self, weights: Array | sparse.csr_array) -> Array:
        mean, second = weights @ self._by_sample, weights @ self._squares
        return np.where(second - mean**2 > 1e-4 * second, second - mean**2, 0)


def _rows_of(data: Array, columns: Array, starts: Array, width: int) -> Array | sparse.csr_array:
    """A matrix to multiply the pool by: dense, unless it is so empty that sparse is faster."""
    matrix = sparse.csr_array((data.astype(np.float32), columns, starts), (len(starts) - 1, width))
    return matrix.toarray() if matrix.nnz > 0.1 * np.prod(matrix.shape) else matrix
