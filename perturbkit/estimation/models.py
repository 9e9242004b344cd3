"""The two models that both the default learner and the fast screen are built from."""

import numpy as np
from scipy import sparse
from sklearn.linear_model import lasso_path

from perturbkit.simplex import Array

PENALTIES = np.logspace(-3, 5, 17)[:, None]


class Lasso:
    """A lasso over very many features (p, n), sparse or dense, on the samples `train`.

    It works on a small set of features, which it extends with those that best match the residual.
    The penalty follows the noise level, so nothing needs cross-validating.
    """

    THRESHOLD = 2.0  # the t statistic at which a feature enters
    ROUNDS, NEW_PER_ROUND = 3, 60

    def __init__(
        self, features: Array | sparse.csr_array, squares: Array | sparse.csr_array, train: Array
    ) -> None:
        self.features, self.train = features, np.flatnonzero(train)
        share = (train / len(self.train)).astype(features.dtype)
        self.mean, second = features @ share, squares @ share
        variance = second - self.mean**2
        self.scale = np.where(variance > 1e-6 * second, np.sqrt(np.abs(variance)), np.inf)

    def fit(self, y: Array) -> tuple[Array, Array]:
        """Coefficients (p,) for the training values y, and each feature's importance."""
        y = y - y.mean()
        residual, active, slopes = y, np.empty(0, dtype=int), np.empty(0)
        spread = np.zeros(self.features.shape[1], self.features.dtype)
        rows = np.empty((0, len(y)), np.float32)
        for _ in range(self.ROUNDS):
            spread[self.train] = residual
            match = np.abs(self.features @ spread) / self.scale
            penalty = self.THRESHOLD * np.sqrt(residual @ residual) / len(y)
            match[active] = 0
            new = np.argsort(-match, kind="stable")[: self.NEW_PER_ROUND]
            new = new[match[new] > 0.8 * penalty * len(y)]
            if not len(new) and not len(active):
                break
            active, rows = np.append(active, new), np.concatenate([rows, self._standardised(new)])
            slopes = _solve(rows, y, penalty, np.append(slopes, np.zeros(len(new))))
            active, rows, slopes = (a[slopes != 0] for a in (active, rows, slopes))
            residual = y - slopes.astype(np.float32) @ rows
        importance = np.zeros(len(self.scale))
        importance[active] = slopes
        return importance / self.scale, np.abs(importance)

    def _standardised(self, which: Array) -> Array:
        rows = self.features[which].astype(np.float32)
        rows = (rows.toarray() if sparse.issparse(rows) else rows).take(self.train, axis=1)
        rows -= self.mean[which, None].astype(np.float32)
        rows /= self.scale[which, None].astype(np.float32)
        return rows


def _solve(rows: Array, y: Array, penalty: float, start: Array) -> Array:
    gram, moments = (rows @ rows.T).astype(float), (rows @ y.astype(np.float32)).astype(float)
    # With the Gram matrix given, scikit-learn reads only the shape and the type of X.
    shape = np.broadcast_to(0.0, rows.T.shape)
    path = lasso_path(
        shape, y, alphas=[penalty], precompute=gram, Xy=moments, coef_init=start,
        tol=3e-3, max_iter=5000, check_input=False,
    )  # fmt: skip
    return path[1][:, 0]


class Bumps:
    """A basis for smooth functions: Gaussian bumps around some of the `points` (m, k)."""

    def __init__(self, points: Array, most: int) -> None:
        self._origin = points.mean(axis=0)
        self._width = np.sqrt(2 * points.var(axis=0).sum()) or 1.0
        # Evenly spaced rows, which come in an arbitrary but fixed order.
        rows = np.linspace(0, len(points) - 1, min(most, len(points) // 4)).astype(int)
        self._centres = (points[rows] - self._origin) / self._width

    def basis(self, points: Array, linear: Array) -> Array:
        """The bumps' heights at the points, and then the `linear` terms."""
        points = (points - self._origin) / self._width
        exponent = points @ (2 * self._centres.T)
        exponent -= (points**2).sum(axis=1, keepdims=True)
        exponent -= (self._centres**2).sum(axis=1)
        return np.concatenate([np.exp(exponent, out=exponent), linear], axis=1)


class RidgePath:
    """Ridge regression on a basis (m, p), at every one of the `PENALTIES`."""

    def __init__(self, basis: Array) -> None:
        self.mean = basis.mean(axis=0)
        self.basis = basis - self.mean
        values, self._vectors = np.linalg.eigh(self.basis.T @ self.basis)
        self._values = np.maximum(values, 0)

    def slopes(self, y: Array) -> Array:
        """Coefficients (penalties, p) for the centred basis."""
        return (y @ self.basis @ self._vectors / (self._values + PENALTIES)) @ self._vectors.T

    def best_slopes(self, y: Array) -> Array:
        """The coefficients at the penalty that generalised cross-validation prefers."""
        values, slopes = self._values, self.slopes(y)
        explained = slopes @ (y @ self.basis) + PENALTIES[:, 0] * (slopes**2).sum(axis=1)
        # Plain GCV overfits now and then in small samples; the 1.4 guards against that.
        freedom = 1 - 1.4 * (values / (values + PENALTIES)).sum(axis=1) / len(y)
        left = np.maximum(len(y) * y.var() - explained, 0)
        return slopes[np.argmin(left / np.maximum(freedom, 1e-3) ** 2)]


class KernelRidge:
    """A smooth function of `points` (m, k) and `linear` terms (m, q), centred on zero."""

    def __init__(self, points: Array, linear: Array, y: Array, bumps: int) -> None:
        self._bumps = Bumps(points, bumps)
        path = RidgePath(self._bumps.basis(points, linear))
        self._slopes = path.best_slopes(y)
        self._offset = path.mean @ self._slopes
        self.fitted = path.basis @ self._slopes
        self._range = self.fitted.min(), self.fitted.max()

    def predict(self, points: Array, linear: Array) -> Array:
        return np.clip(
            self._bumps.basis(points, linear) @ self._slopes - self._offset, *self._range
        )
