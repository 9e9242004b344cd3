"""The default learner: a lasso, a smooth kernel fit and boosted trees, each on what is left."""

import numpy as np
from sklearn.ensemble import GradientBoostingRegressor

from perturbkit.estimation.models import KernelRidge, Lasso
from perturbkit.simplex import Array

_MOST_COLUMNS = 16  # with more, the lasso picks the ones that the other two models see


class DefaultLearner:
    """Fitted when made. `predict` gives its stages apart, for cross-fitting to weigh."""

    def __init__(self, x: Array, y: Array, seed: int) -> None:
        self._mean = y.mean()
        size = np.abs(x)
        # The log flattens out below the smaller non-zero values, so that zeros need no special case.
        self._unit = np.where(size > 0, size, np.inf).min(axis=0, initial=np.inf)
        self._unit = np.clip(self._unit, 1e-4 * size.mean(axis=0), size.max(axis=0)) + 1e-30
        self._columns, self._slopes = np.arange(x.shape[1]), None
        y, linear = y - self._mean, np.zeros(len(y))
        if x.shape[1] > _MOST_COLUMNS:
            features = self._expanded(x, slice(None)).T
            lasso = Lasso(features, features**2, np.ones(len(y), dtype=bool))
            self._slopes, importance = lasso.fit(y)
            self._offset = self._slopes @ lasso.mean
            linear = self._slopes @ features - self._offset
            importance = importance.reshape(3, -1).sum(axis=0) + 1e-9 * (x != 0).mean(axis=0)
            self._columns = np.argsort(-importance, kind="stable")[:_MOST_COLUMNS]
        features = self._expanded(x[:, self._columns], self._columns)
        self._centre, self._scale = features.mean(axis=0), features.std(axis=0) + 1e-30
        self._range = features.min(axis=0), features.max(axis=0)
        self._smooth = KernelRidge(*self._views(x), (y - linear)[None])
        left = y - linear - self._smooth.fitted[0]
        self._trees = None
        if len(y) >= 100 and left.std() > 0:
            self._left_scale = left.std()
            self._trees = GradientBoostingRegressor(
                learning_rate=0.25,
                n_estimators=80,
                max_depth=4,
                min_samples_leaf=10,
                max_features=0.5 if len(self._columns) > 3 else None,
                n_iter_no_change=3,
                tol=2e-3,
                validation_fraction=0.2,
                random_state=seed,
            ).fit(x[:, self._columns], left / self._left_scale)

    def predict(self, x: Array) -> Array:
        """The mean, then the three stages: (4, m)."""
        stages = np.zeros((4, len(x)))
        stages[0] = self._mean
        if self._slopes is not None:
            stages[1] = self._expanded(x, slice(None)) @ self._slopes - self._offset
        stages[2] = self._smooth.predict(*self._views(x))[0]
        if self._trees is not None:
            stages[3] = self._left_scale * self._trees.predict(x[:, self._columns])
        return stages

    def _expanded(self, x: Array, columns: Array | slice) -> Array:
        """Each column as it is, as a signed square root and as a signed log."""
        size, unit = np.abs(x), self._unit[columns].astype(x.dtype)
        return np.hstack([x, np.copysign(np.sqrt(size), x), np.copysign(np.log1p(size / unit), x)])

    def _views(self, x: Array) -> tuple[Array, Array]:
        features = self._expanded(x[:, self._columns], self._columns)
        # A little past the training range, but not so far that one odd sample gets a wild value.
        low, high = self._range
        features = np.clip(features, 1.25 * low - 0.25 * high, 1.25 * high - 0.25 * low)
        features = ((features - self._centre) / self._scale).astype(float)
        return np.hsplit(features, 3)[1], 0.5 * features
