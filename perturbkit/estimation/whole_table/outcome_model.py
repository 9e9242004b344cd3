"""Out-of-fold predictions of an outcome from the whole table, with any parts taken out."""

import attrs
import numpy as np
from scipy import sparse

from perturbkit.estimation.least_squares import LeastSquares
from perturbkit.estimation.models import KernelRidge, Lasso
from perturbkit.estimation.whole_table.features import Features, Readout, Removal
from perturbkit.estimation.whole_table.subcomposition import choose_parts, roots
from perturbkit.simplex import Array


@attrs.frozen(eq=False)
class FoldModel:
    """What one training set says: a lasso, a kernel fit to a subcomposition, a second lasso on
    what that leaves, and a kernel fit to the covariates."""

    slopes: Array  # (3d, 2), of the two lassos
    offsets: Array
    parts: Array
    smooth: KernelRidge
    from_covariates: Array

    def from_subcomposition(self, shares: Array) -> Array:
        return self.smooth.predict(*_views(shares))


def fit_fold(
    features: Features, squares: sparse.csr_array, covariates: Array, y: Array, train: Array
) -> FoldModel:
    y = (y[train] - y[train].mean()) / (y.std() or 1)
    from_covariates = np.zeros(len(train))
    if covariates.shape[1]:
        # Only the part that a straight line misses: each part's own regression has the line.
        y = LeastSquares(covariates[train].T.copy()).residuals(y[None])[0]
        bumps = min(20 * covariates.shape[1], 80)
        bends = KernelRidge(covariates[train], covariates[train], y, bumps)
        from_covariates[~train] = bends.predict(covariates[~train], covariates[~train])
        y = y - bends.fitted
    lasso = Lasso(features.matrix, squares, train)
    first, importance = lasso.fit(y)
    importance = importance.reshape(-1, 3).sum(axis=1) + 1e-12 * features.prevalence
    # The largest parts matter as denominators, even where they predict nothing themselves.
    candidates = [np.argsort(-importance, kind="stable")[:30], features.largest[:10]]
    parts = np.array(list(dict.fromkeys(np.concatenate(candidates))))
    shares = features.shares[:, parts].toarray()
    chosen = choose_parts(shares[train], y)
    smooth = KernelRidge(*_views(shares[train][:, chosen]), y, bumps=100)
    slopes = np.column_stack([first, lasso.fit(y - smooth.fitted)[0]])
    return FoldModel(slopes, lasso.mean @ slopes, parts[chosen], smooth, from_covariates)


def _views(shares: Array) -> tuple[Array, Array]:
    points = roots(shares)
    return points, np.hstack([2 * points, 0.4 * (points > 0)])


class OutcomeModel:
    """Every sample takes its predictions, four of them, from the fold that did not see it."""

    def __init__(self, features: Features, models: list[FoldModel], folds: Array) -> None:
        self._models, self._folds = models, folds
        self._lassos = Readout(features, np.hstack([model.slopes for model in models]))
        self._offsets = np.concatenate([model.offsets for model in models])
        self._shares = [features.shares[:, model.parts].toarray() for model in models]
        self._using: dict[int, set[int]] = {}
        self.predictions = np.empty((4, len(folds)), np.float32)
        self.predictions[:2] = self._own_fold(self._lassos.values, folds)
        for fold, model in enumerate(models):
            self.predictions[2, folds == fold] = model.from_subcomposition(
                self._shares[fold][folds == fold]
            )
            for part in model.parts:
                self._using.setdefault(part, set()).add(fold)
        self.predictions[3] = sum(model.from_covariates for model in models)

    def without(self, removal: Removal) -> Array:
        """The predictions (4, n) once the parts are taken out and the rest closed again."""
        predictions, folds = self.predictions.copy(), self._folds[removal.rows]
        predictions[:2, removal.rows] = self._own_fold(self._lassos.after(removal), folds)
        # A subcomposition is blind to every part outside it, so most parts need nothing more.
        for fold in set().union(*(self._using.get(part, ()) for part in removal.parts)):
            model, rows = self._models[fold], removal.rows[folds == fold]
            shares = self._shares[fold][rows] * (model.parts[:, None] != removal.parts).all(axis=1)
            predictions[2, rows] = model.from_subcomposition(shares)
        return predictions

    def _own_fold(self, values: Array, folds: Array) -> Array:
        columns = 2 * folds + np.arange(2)[:, None]
        return values[np.arange(len(folds)), columns] - self._offsets[columns]
