"""Out-of-fold predictions of an outcome from the whole table, with any parts taken out."""

from collections.abc import Sequence

import attrs
import numpy as np
from scipy import sparse

from perturbkit.estimation.least_squares import LeastSquares
from perturbkit.estimation.models import KernelRidge, Lasso
from perturbkit.estimation.problem import Problem
from perturbkit.estimation.whole_table.features import Features, Readout, Removals
from perturbkit.estimation.whole_table.subcomposition import choose_parts, roots
from perturbkit.simplex import Array

#: The subcomposition is sought among the lasso's favourite parts and the largest ones, which
#: matter as denominators even where they predict nothing themselves.
FAVOURITES, LARGEST = 30, 10
BUMPS = 100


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
    problem: Problem, features: Features, squares: sparse.csr_array, y: Array, train: Array
) -> FoldModel:
    # Each part's own regression has the covariates' straight lines, so these fits leave them out.
    covariates = problem.covariates[train].T.astype(np.float32)
    adjustment = LeastSquares(covariates, problem.design.among(np.flatnonzero(train)))
    y, from_covariates = y[train], np.zeros(len(train))
    if n_features := problem.features.shape[1]:
        points = problem.features / (problem.features.std(axis=0) + 1e-30)
        bends = KernelRidge(
            points[train], points[train, :0], y, min(20 * n_features, 80), adjustment
        )
        from_covariates[~train] = bends.predict(points[~train], points[~train, :0])
        y = y - bends.fitted
    lasso = Lasso(features.matrix, squares, train, adjustment)
    first, importance = lasso.fit(y)
    importance = importance.reshape(-1, 3).sum(axis=1) + 1e-12 * features.prevalence
    candidates = [np.argsort(-importance, kind="stable")[:FAVOURITES], features.largest[:LARGEST]]
    parts = np.array(list(dict.fromkeys(np.concatenate(candidates))))
    shares = features.shares[:, parts].toarray()[train].astype(np.float32)
    chosen = choose_parts(shares, adjustment.residuals(y[None])[0])
    smooth = KernelRidge(*_views(shares[:, chosen]), y, BUMPS, adjustment)
    slopes = np.column_stack([first, lasso.fit(y - smooth.fitted)[0]])
    return FoldModel(slopes, lasso.mean @ slopes, parts[chosen], smooth, from_covariates)


def _views(shares: Array) -> tuple[Array, Array]:
    points = roots(shares)
    return points, np.hstack([2 * points, np.float32(0.4) * (points > 0)])


class OutcomeModel:
    """Every sample takes its predictions, four of them, from the fold that did not see it."""

    def __init__(self, features: Features, models: Sequence[FoldModel], folds: Array) -> None:
        self._models, self._folds = models, folds
        self._lassos = Readout(features, np.hstack([model.slopes for model in models]))
        self._offsets = np.concatenate([model.offsets for model in models])
        self._shares = [features.shares[:, m.parts].toarray().astype(np.float32) for m in models]
        self._using: dict[int, set[int]] = {}
        self.whole = np.empty((4, len(folds)), np.float32)
        self.whole[:2] = self._own_fold(self._lassos.values, folds)
        for fold, model in enumerate(models):
            held_out = folds == fold
            self.whole[2, held_out] = model.from_subcomposition(self._shares[fold][held_out])
            for part in model.parts:
                self._using.setdefault(part, set()).add(fold)
        self.whole[3] = sum(model.from_covariates for model in models)

    def table(self, removals: Removals) -> Array:
        """The predictions (4, n + entries), the latter with the parts taken out."""
        after, folds = self.whole[:, removals.rows], self._folds[removals.rows]
        after[:2] = self._own_fold(self._lassos.after(removals), folds)
        # A subcomposition is blind to every part outside it, so most parts need nothing more.
        for removal, parts in enumerate(removals.parts):
            entries = removals.entries(removal)
            for fold in set().union(*(self._using.get(part, ()) for part in parts)):
                model = self._models[fold]
                own = entries.start + np.flatnonzero(folds[entries] == fold)
                kept = (model.parts[:, None] != parts).all(axis=1)
                shares = self._shares[fold][removals.rows[own]] * kept
                after[2, own] = model.from_subcomposition(shares)
        return np.concatenate([self.whole, after], axis=1)

    def _own_fold(self, values: Array, folds: Array) -> Array:
        columns = 2 * folds + np.arange(2)[:, None]
        return values[np.arange(len(folds)), columns] - self._offsets[columns]
