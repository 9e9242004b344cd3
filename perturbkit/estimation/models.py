"""The models that both the default learner and the shared fits are built from.

Each takes an `adjustment`: a regression of the training samples, which holds their weights and
whatever is to be taken out of the target and the features alike.
"""

import attrs
import numpy as np
from scipy import sparse
from sklearn.linear_model import lasso_path
from sklearn.utils.extmath import randomized_svd

from perturbkit.estimation.least_squares import LeastSquares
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
        self,
        features: Array | sparse.csr_array,
        squares: Array | sparse.csr_array,
        train: Array,
        adjustment: LeastSquares,
    ) -> None:
        self.features, self.train, self._adjustment = features, np.flatnonzero(train), adjustment
        weights = adjustment.design.weigh(np.ones(len(self.train)))
        self._root_weights = np.sqrt(weights)
        share = self._on_all_samples(weights / len(weights))
        self.mean, second = features @ share, squares @ share
        variance = second - self.mean**2
        self.scale = np.where(variance > 1e-5 * second, np.sqrt(np.abs(variance)), np.inf)

    def fit(self, y: Array) -> tuple[Array, Array]:
        """Coefficients (p,) for the training values y, and each feature's importance."""
        y = self._adjustment.whitened_residuals(y[None])[0].astype(np.float32)
        residual, active, slopes = y, np.empty(0, dtype=int), np.empty(0, np.float32)
        rows = np.empty((0, len(y)), np.float32)
        for _ in range(self.ROUNDS):
            match = self.features @ self._on_all_samples(residual * self._root_weights)
            match = np.abs(match) / self.scale
            penalty = self.THRESHOLD * float(np.sqrt(residual @ residual)) / len(y)
            match[active] = 0
            new = np.flatnonzero(match > 0.8 * penalty * len(y))
            new = new[np.argsort(-match[new], kind="stable")[: self.NEW_PER_ROUND]]
            if not len(new) and not len(active):
                break
            active, rows = np.append(active, new), np.concatenate([rows, self._standardised(new)])
            slopes = _solve(rows, y, penalty, np.append(slopes, np.zeros(len(new), np.float32)))
            active, rows, slopes = (a[slopes != 0] for a in (active, rows, slopes))
            residual = y - slopes @ rows
        importance = np.zeros(len(self.scale))
        importance[active] = slopes
        return importance / self.scale, np.abs(importance)

    def _on_all_samples(self, values: Array) -> Array:
        everyone = np.zeros(self.features.shape[1], self.features.dtype)
        everyone[self.train] = values
        return everyone

    def _standardised(self, which: Array) -> Array:
        rows = self.features[which]
        rows = (rows.toarray() if sparse.issparse(rows) else rows).take(self.train, axis=1)
        rows /= self.scale[which, None]
        return self._adjustment.whitened_residuals(rows).astype(np.float32, copy=False)


def _solve(rows: Array, y: Array, penalty: float, start: Array) -> Array:
    path = lasso_path(
        rows.T, y, alphas=[penalty], precompute=rows @ rows.T, Xy=rows @ y, coef_init=start,
        tol=3e-3, max_iter=5000, check_input=False,
    )  # fmt: skip
    return path[1][:, 0]


def principal_axes(centred: Array, count: int) -> Array:
    """The loadings (p, at most count) of the leading principal components of the rows (p, m)."""
    # A component of next to no size is rounding error, in which L could be read.
    return principal_components(centred, count, least=1e-3)[0]


def principal_components(centred: Array, count: int, least: float) -> tuple[Array, Array, Array]:
    """The loadings, sizes and scores of the leading components above `least` times the first."""
    count = min(count, *centred.shape)
    loadings, sizes, scores = randomized_svd(centred, count, n_iter=2, random_state=0)
    kept = sizes > least * sizes[0]
    return loadings[:, kept], sizes[kept], scores[kept]


class Bumps:
    """A basis for smooth functions: Gaussian bumps around some of the `points` (m, k)."""

    def __init__(self, points: Array, most: int) -> None:
        self._origin = points.mean(axis=0)
        self._width = float(np.sqrt(2 * points.var(axis=0).sum())) or 1.0
        # Evenly spaced rows, which come in an arbitrary but fixed order.
        rows = np.linspace(0, len(points) - 1, min(most, len(points) // 4)).astype(int)
        centres = (points[rows] - self._origin) / self._width
        # −‖x − c‖² is the product of (x, ‖x‖², 1) and (2c, −1, −‖c‖²).
        ends = [2 * centres.T, -np.ones(len(rows)), -np.vecdot(centres, centres)]
        self._centres = np.vstack(ends, dtype=points.dtype)

    def basis(self, points: Array, linear: Array | None = None) -> Array:
        """The bumps' heights at the points, and then any `linear` terms."""
        scaled = ((points - self._origin) / self._width).T
        lifted = [scaled, (scaled**2).sum(axis=0), np.ones(len(points), scaled.dtype)]
        heights = np.vstack(lifted).T @ self._centres
        np.exp(heights, out=heights)
        return heights if linear is None else np.concatenate([heights, linear], axis=1)


class RidgePath:
    """Ridge regression on a basis (m, p), at every one of the `PENALTIES`."""

    def __init__(self, basis: Array, adjustment: LeastSquares) -> None:
        self._adjustment, self.mean = adjustment, adjustment.design.mean(basis.T)
        self._basis = adjustment.whitened_residuals(basis.T).astype(float, copy=False)
        values, self._vectors = np.linalg.eigh(self._basis @ self._basis.T)
        self._values = np.maximum(values, 0)

    def slopes(self, y: Array) -> Array:
        """Coefficients (penalties, p) for the centred basis."""
        return self._slopes(self._basis @ self._adjustment.whitened_residuals(y[None])[0])

    def best_slopes(self, y: Array) -> Array:
        """The coefficients at the penalty that generalised cross-validation prefers."""
        y = self._adjustment.whitened_residuals(y[None])[0].astype(float)
        moments = self._basis @ y
        values, slopes = self._values, self._slopes(moments)
        explained = slopes @ moments + PENALTIES[:, 0] * (slopes**2).sum(axis=1)
        # Plain GCV overfits now and then in small samples; the 1.4 guards against that.
        used = 1.4 * (values / (values + PENALTIES)).sum(axis=1)
        freedom = np.maximum(1 - used / max(self._adjustment.design.n_informative, 1), 1e-3)
        return slopes[np.argmin(np.maximum(y @ y - explained, 0) / freedom**2)]

    def _slopes(self, moments: Array) -> Array:
        return (moments @ self._vectors / (self._values + PENALTIES)) @ self._vectors.T


@attrs.frozen(eq=False)
class KernelFit:
    """A smooth function, centred on zero and bounded by its range on the training samples."""

    bumps: Bumps
    slopes: Array
    offset: float
    bounds: tuple[float, float]

    def predict(self, points: Array, linear: Array | None = None) -> Array:
        return self.at(self.bumps.basis(points, linear))

    def at(self, basis: Array) -> Array:
        return (basis @ self.slopes - self.offset).clip(*self.bounds)


class BumpRidge:
    """Kernel ridge regression on `points` (m, k) and any `linear` terms (m, q), for any target."""

    def __init__(
        self, points: Array, bumps: int, adjustment: LeastSquares, linear: Array | None = None
    ) -> None:
        self._bumps = Bumps(points, bumps)
        self._basis = self._bumps.basis(points, linear)
        self._path = RidgePath(self._basis, adjustment)

    def fit(self, y: Array) -> tuple[KernelFit, Array]:
        """The function, and its values at the training samples."""
        slopes = self._path.best_slopes(y).astype(self._basis.dtype)
        offset = float(self._path.mean @ slopes)
        fitted = self._basis @ slopes - offset
        return KernelFit(self._bumps, slopes, offset, (fitted.min(), fitted.max())), fitted
