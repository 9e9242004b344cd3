"""The summaries of W that each part's regression adjusts for."""

from collections.abc import Sequence

import attrs
import numpy as np

from perturbkit.estimation.models import principal_axes
from perturbkit.estimation.whole_table.features import (
    LOG,
    PRESENCE,
    ROOT,
    Features,
    FeatureSums,
    Removals,
    transform,
)
from perturbkit.simplex import Array

#: Controls come from this many of the most prevalent parts, which keeps the cost linear in d.
POOL, FEWEST_CARRIERS = 600, 5
#: The summaries are richness, evenness, and then the principal components of the log shares.
FIRST_COMPONENT, COMPONENTS = 2, 16
#: A pooled feature is picked if its t statistic for L reaches this, up to a number of them.
THRESHOLD, MOST_PICKED = 2.5, 32
#: A set's own composition is described by this many of its most prevalent members.
MOST_MEMBERS = 30


@attrs.frozen(eq=False)
class Picks:
    """One effect's places in the pool and, for a set, features (k, m) of its own composition."""

    places: Array
    inner: Array

    def __len__(self) -> int:
        return len(self.places) + len(self.inner)


class Controls:
    """Richness and principal components for every part, and a pool to pick more features from.

    Attributes:
        common: The pool's parts, the most prevalent first. Its features are their presences and
            then their logs, and are known by their places in that order.
        pool: Those features (2 × parts, n).
        whole: The summaries (k, n) of the samples as they are.
    """

    def __init__(self, features: Features) -> None:
        self.features, prevalence = features, features.prevalence
        common = np.lexsort((np.argsort(features.largest), -prevalence))[:POOL]
        self.common = common = common[prevalence[common] >= min(FEWEST_CARRIERS, prevalence.max())]
        self._owner = np.tile(common, 2)
        self.pool = features.matrix[np.r_[3 * common + PRESENCE, 3 * common + LOG]].toarray()
        self._mean = self.pool.mean(axis=1)
        self._second = np.vecdot(self.pool, self.pool) / features.n_samples
        self._spread = _spread(self._mean, self._second)

        logs = self.logs
        standardised = self.pool[logs] - self._mean[logs, None]
        standardised /= self._spread[logs, None]
        axes = principal_axes(standardised, COMPONENTS)
        weights = np.zeros((3 * features.n_parts, FIRST_COMPONENT + axes.shape[1]))
        weights[PRESENCE::3, 0] = weights[ROOT::3, 1] = 1
        weights[3 * common + LOG, FIRST_COMPONENT:] = axes / self._spread[logs, None]
        self.summary_weights, self._summaries = weights, FeatureSums(features, weights)
        # Far from zero, so that what rounding leaves of a removed part is seen to be no variation.
        self._origin = 10 * self._summaries.values.std(axis=1, keepdims=True)
        self.whole = self._summaries.values + self._origin

    @property
    def logs(self) -> slice:
        return slice(len(self.common), None)

    def summaries(self, removals: Removals) -> Array:
        """The table (k, n + entries) of the summaries."""
        return np.hstack([self.whole, self._summaries.after(removals) + self._origin])

    def strengths(self, residuals: Array, subsets: Sequence[Array | None]) -> Array:
        """The t statistic (effects, pool) of every pooled feature for each residual of L.

        The residuals (effects, n) have a norm of 1, and are zero for samples that are not fitted.
        `subsets` has each effect's fitted samples, or None where nearly all are fitted.
        """
        given = {effect: rows for effect, rows in enumerate(subsets) if rows is not None}
        averaging = np.zeros((len(given), self.features.n_samples), np.float32)
        for weights, rows in zip(averaging, given.values(), strict=True):
            weights[rows] = 1 / len(rows)
        products = np.concatenate([residuals, averaging]) @ self.pool.T
        products, means = np.vsplit(products, [len(residuals)])
        spreads = np.tile(self._spread, (len(residuals), 1))
        spreads[list(given)] = self._spreads_given(means)
        return np.abs(products) / spreads

    def _spreads_given(self, means: Array) -> Array:
        """Where a feature is not zero, it is taken to vary as much as in the whole table."""
        presences = slice(len(self.common))
        prevalence, overall = np.tile(means[:, presences], 2), np.tile(self._mean[presences], 2)
        inner_variance = self._second / overall - (self._mean / overall) ** 2
        return _spread(means, means**2 / np.maximum(prevalence, 1e-9) + prevalence * inner_variance)

    def picks(self, strengths: Array, parts: Sequence[Array], most: Array) -> list[Array]:
        """For each effect, the places of the features that best predict L, but its parts' own."""
        effects = np.repeat(np.arange(len(parts)), list(map(len, parts)))
        is_own = np.zeros((len(parts), self.features.n_parts), dtype=bool)
        is_own[effects, np.concatenate(parts)] = True
        strengths = np.where(is_own[:, self._owner], 0, strengths)
        count = min(most.max(), strengths.shape[1])
        best = np.sort(np.argpartition(-strengths, count - 1, axis=1)[:, :count], axis=1)
        leading = np.take_along_axis(strengths, best, axis=1)
        rank = np.argsort(-leading, axis=1, kind="stable").argsort(axis=1)
        chosen = (leading > THRESHOLD) & (rank < most[:, None])
        return [places[own] for places, own in zip(best, chosen, strict=True)]

    def commonest_logs(self, count: int, other_than: Array | None = None) -> Array:
        """The places of the logs of the most prevalent parts."""
        is_other = ~np.isin(self.common[:count], [] if other_than is None else other_than)
        return len(self.common) + np.flatnonzero(is_other)

    def pooled(self, places: Array, rows: Array, log_growth: Array | float = 0.0) -> Array:
        """These features (k, rows), in rising places, once every share has grown by a factor."""
        n = self.features.n_samples
        if len(rows) == n and (rows[1:] > rows[:-1]).all():  # every sample, once
            values = self.pool[places]
        else:
            values = self.pool.take(places[:, None] * n + rows)
        logs = values[np.searchsorted(places, len(self.common)) :]
        logs += (logs != 0) * log_growth
        return values

    def inner(self, parts: Array, rows: Array, total: Array, residual: Array, most: int) -> Array:
        """For a set of parts: the features of its own composition that best predict L."""
        members = parts[np.argsort(-self.features.prevalence[parts], kind="stable")[:MOST_MEMBERS]]
        shares = self.features.dense(members)[:, rows] / np.where(total > 0, total, 1)
        values = (transform(np.where(shares > 0, shares, 1)) * (shares > 0)).reshape(-1, len(rows))
        match = np.abs(values @ residual) / (values.std(axis=1) + 1e-9)
        return values[np.argsort(-match, kind="stable")[:most]]


def _spread(mean: Array, second: Array) -> Array:
    """The standard deviation; infinite for a feature that does not vary, so that it drops out."""
    variance = second - mean**2
    return np.sqrt(np.where(variance > 1e-4 * second, variance, np.inf))
