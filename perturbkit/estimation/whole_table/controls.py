"""The summaries of W that each part's regression adjusts for."""

import numpy as np

from perturbkit.estimation.models import principal_axes
from perturbkit.estimation.whole_table.features import (
    LOG,
    PRESENCE,
    ROOT,
    Features,
    Readout,
    Removals,
    features_of,
    transform,
)
from perturbkit.simplex import Array

POOL = 600  # the most prevalent parts; bounding them keeps the cost linear in d
COMPONENTS, MOST_PICKED, MOST_MODIFIERS = 16, 32, 64
THRESHOLD = 2.5  # the t statistic for L at which a feature is picked
KINDS = (0, 1, 2)
PC_KINDS = (0, 1)
PRODUCTS = 0


class Controls:
    """Richness and principal components for every part, and a pool to pick more features from."""

    def __init__(self, features: Features) -> None:
        self.features = features
        common = np.lexsort((np.argsort(features.largest), -features.prevalence))[:POOL]
        common = common[features.prevalence[common] >= min(5, features.prevalence.max())]
        self.pool = features_of(common)
        self._place = np.full(3 * features.n_parts, -1)
        self._place[self.pool] = np.arange(len(self.pool))
        self._values = features.matrix[self.pool].toarray()
        self._mean = self._values.mean(axis=1)
        self._second = np.vecdot(self._values, self._values) / features.n_samples
        #: The logs of the most prevalent parts, by their places in the pool.
        self.modifiers = np.flatnonzero(self.pool % 3 == LOG)[:MOST_MODIFIERS]

        variance = _variance(self._mean, self._second)
        usable = np.isfinite(variance) & np.isin(self.pool % 3, PC_KINDS)
        scale = np.sqrt(variance[usable, None])
        standardised = self._values[usable]
        standardised -= self._mean[usable, None]
        standardised /= scale
        count = min(COMPONENTS, *standardised.shape)
        weights = np.zeros((3 * features.n_parts, 2 + count))
        weights[PRESENCE::3, 0] = weights[ROOT::3, 1] = 1  # richness, and a measure of evenness
        if count:
            weights[self.pool[usable], 2:] = principal_axes(standardised, count) / scale
        self.summary_weights, self._summaries = weights, Readout(features, weights)
        self.whole = np.ascontiguousarray(self._summaries.values.T)

    def summaries(self, removals: Removals) -> Array:
        """The table (k, n + entries) of richness, evenness and the components."""
        return np.concatenate([self.whole, self._summaries.after(removals).T], axis=1)

    def strengths(self, residuals: Array, shares: Array | None) -> Array:
        """The t statistic (effects, pool) of every pooled feature for each residual of L.

        The residuals (effects, n) have a norm of 1, and are zero for samples that are not fitted.
        `shares` gives each fitted sample one over their number, unless nearly all are fitted.
        """
        if shares is None:
            return np.abs(residuals @ self._values.T) / np.sqrt(_variance(self._mean, self._second))
        products, mean = np.vsplit(np.concatenate([residuals, shares]) @ self._values.T, 2)
        # A feature's size where it is not zero is taken to be the same as in the whole table.
        second = mean * (self._second / self._mean)
        second = np.maximum(second, mean**2 * np.where(self.pool % 3 == PRESENCE, 1, self._least))
        return np.abs(products) / np.sqrt(_variance(mean, second))

    @property
    def _least(self) -> Array:
        """The least ratio of a mean square to a squared mean: that among a part's carriers."""
        prevalence = self.features.prevalence[self.pool // 3] / self.features.n_samples
        return prevalence * self._second / self._mean**2

    def picks(self, strengths: Array, parts: Array, most: int) -> Array:
        """The places in the pool of the features that best predict L, the parts' own aside."""
        strengths[self.places_of(parts)] = 0
        strengths[~np.isin(self.pool % 3, KINDS)] = 0
        chosen = np.flatnonzero(strengths > THRESHOLD)
        return chosen[np.argsort(-strengths[chosen], kind="stable")[:most]]

    def places_of(self, parts: Array) -> Array:
        places = self._place[features_of(parts)]
        return places[places >= 0]

    def pooled(self, places: Array, rows: Array, growth: Array | None = None) -> Array:
        """These features (k, rows), with every share multiplied by its sample's `growth`."""
        places = places[np.argsort(self.pool[places] % 3, kind="stable")]
        n = self.features.n_samples
        if len(rows) == n and rows[-1] != rows[-2]:  # every sample, and no padding
            values = self._values[places]
        else:
            values = self._values.take(places[:, None] * n + rows)
        if growth is not None:
            first_root, first_log = np.searchsorted(self.pool[places] % 3, [ROOT, LOG])
            values[first_root:first_log] *= np.sqrt(growth)
            values[first_log:] += (values[first_log:] != 0) * np.log(growth)
        return values

    def inner(self, parts: Array, rows: Array, total: Array, residual: Array, most: int) -> Array:
        """For a set of parts: the features of its own composition that best predict L."""
        members = parts[np.argsort(-self.features.prevalence[parts], kind="stable")[:30]]
        shares = self.features.shares[:, members].toarray()[rows].T / np.where(total > 0, total, 1)
        values = (transform(np.where(shares > 0, shares, 1)) * (shares > 0)).reshape(-1, len(rows))
        match = np.abs(values @ residual) / (values.std(axis=1) + 1e-9)
        return values[np.argsort(-match, kind="stable")[:most]]


def _variance(mean: Array, second: Array) -> Array:
    """Infinite for a feature that does not vary, so that it is never picked."""
    return np.where(second - mean**2 > 1e-4 * second, second - mean**2, np.inf)
