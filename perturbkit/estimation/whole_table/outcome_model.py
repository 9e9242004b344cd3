"""Out-of-fold predictions of an outcome from the whole table, with any parts taken out."""

from collections.abc import Sequence

import attrs
import numpy as np

from perturbkit.estimation.least_squares import LeastSquares
from perturbkit.estimation.models import BumpRidge, KernelFit, Lasso
from perturbkit.estimation.problem import Problem
from perturbkit.estimation.whole_table.controls import FIRST_COMPONENT
from perturbkit.estimation.whole_table.features import Features, FeatureSums
from perturbkit.estimation.whole_table.held_out import HeldOut
from perturbkit.estimation.whole_table.subcomposition import choose_parts, roots
from perturbkit.simplex import Array

#: The subcomposition is sought among the lasso's favourite parts and the largest ones, which
#: matter as denominators even where they predict nothing themselves.
FAVOURITES, LARGEST = 30, 10
#: The community's type is told by the first few principal components.
AXES = slice(FIRST_COMPONENT, FIRST_COMPONENT + 6)
SUBCOMPOSITION_BUMPS, COMMUNITY_BUMPS, BUMPS_PER_COVARIATE, COVARIATE_BUMPS = 80, 48, 20, 80
#: The rows of the predictions. A fit to the covariates follows, if there are any.
LASSOS, SUBCOMPOSITION, COMMUNITY = slice(0, 2), 2, 3


@attrs.frozen(eq=False)
class FoldModel:
    """What one training set says of one outcome: a lasso, a kernel fit to a subcomposition, a
    second lasso on what that leaves, and kernel fits to the community and to the covariates."""

    slopes: Array  # (3d, 2), of the two lassos
    offsets: Array
    parts: Array
    subcomposition: KernelFit
    community: KernelFit
    from_covariates: Array  # for the held-out samples

    def from_subcomposition(self, shares: Array) -> Array:
        return self.subcomposition.predict(*_views(shares))

    def heights(self, summaries: Array) -> Array:
        """The community's bumps at these summaries (k, m). All outcomes have the same bumps."""
        return self.community.bumps.basis(summaries[AXES].T)


class TrainingSet:
    """What every outcome's fit to one training set shares."""

    def __init__(
        self, problem: Problem, features: Features, summaries: Array, train: Array
    ) -> None:
        self._features, self._train = features, train
        # Each part's own regression has the covariates' straight lines, so they are left out here.
        covariates = problem.covariates[train].T.astype(np.float32)
        self._adjustment = LeastSquares(covariates, problem.design.among(np.flatnonzero(train)))
        self._lasso = Lasso(features.matrix, features.squares, train, self._adjustment)
        self._community = BumpRidge(summaries[AXES, train].T, COMMUNITY_BUMPS, self._adjustment)
        self._points = problem.features / (problem.features.std(axis=0) + 1e-30)
        self._bends = None
        if count := min(BUMPS_PER_COVARIATE * self._points.shape[1], COVARIATE_BUMPS):
            self._bends = BumpRidge(self._points[train], count, self._adjustment)

    def fit(self, y: Array) -> FoldModel:
        features, train, lasso = self._features, self._train, self._lasso
        y, from_covariates = y[train], np.empty(0)
        if self._bends is not None:
            bends, fitted = self._bends.fit(y)
            y, from_covariates = y - fitted, bends.predict(self._points[~train])
        first, importance = lasso.fit(y)
        importance = importance.reshape(-1, 3).sum(axis=1) + 1e-12 * features.prevalence
        favourites = np.argsort(-importance, kind="stable")[:FAVOURITES]
        parts = np.array(list(dict.fromkeys([*favourites, *features.largest[:LARGEST]])))
        shares = features.dense(parts)[:, train]
        chosen = choose_parts(shares, self._adjustment.residuals(y[None])[0])
        points, linear = _views(shares[chosen].T)
        smooth, fitted = BumpRidge(points, SUBCOMPOSITION_BUMPS, self._adjustment, linear).fit(y)
        slopes = np.column_stack([first, lasso.fit(y - fitted)[0]])
        community = self._community.fit(y)[0]
        return FoldModel(
            slopes, lasso.mean @ slopes, parts[chosen], smooth, community, from_covariates
        )


def _views(shares: Array) -> tuple[Array, Array]:
    points = roots(shares)
    return points, np.hstack([2 * points, np.float32(0.4) * (points > 0)])


class OutcomeModel:
    """Every sample takes its predictions from the fold that did not see it."""

    def __init__(
        self, features: Features, summaries: Array, models: Sequence[FoldModel], folds: Array
    ) -> None:
        self._models = models
        self._lassos = FeatureSums(features, np.array([model.slopes for model in models]), folds)
        self._shares = [features.dense(model.parts).T for model in models]
        self._using: dict[int, set[int]] = {}
        has_covariates = any(len(model.from_covariates) for model in models)
        self.whole = np.empty((COMMUNITY + 1 + has_covariates, len(folds)), np.float32)
        self._offsets = np.array([model.offsets for model in models], np.float32).T
        self.whole[LASSOS] = self._lassos.values - self._offsets[:, folds]
        for fold, model in enumerate(models):
            own = folds == fold
            self.whole[SUBCOMPOSITION, own] = model.from_subcomposition(self._shares[fold][own])
            self.whole[COMMUNITY, own] = model.community.at(model.heights(summaries[:, own]))
            if has_covariates:
                self.whole[-1, own] = model.from_covariates
            for part in model.parts:
                self._using.setdefault(part, set()).add(fold)
        self.local = np.vstack([self.whole[SUBCOMPOSITION], self.whole[COMMUNITY + 1 :]])
        self.broad = self.whole[[COMMUNITY]]

    def table(self, held_out: HeldOut) -> Array:
        """The predictions (k, n + entries), the latter with the parts taken out."""
        removals, folds = held_out.removals, held_out.folds
        table = np.hstack([self.whole, self.whole.take(removals.rows, axis=1)])
        after = table[:, self.whole.shape[1] :]
        lassos = self._lassos.after(removals, held_out.taken)
        after[LASSOS] = lassos - self._offsets.take(folds, axis=1)
        for fold, model in enumerate(self._models):
            heights = held_out.basis(fold, model.heights)
            after[COMMUNITY][held_out.entries[fold]] = model.community.at(heights)
        # A subcomposition is blind to every part outside it, so most parts need nothing more.
        for removal, parts in enumerate(removals.parts):
            entries = removals.entries(removal)
            for fold in set().union(*(self._using.get(part, ()) for part in parts.tolist())):
                model = self._models[fold]
                own = entries.start + np.flatnonzero(folds[entries] == fold)
                kept = (model.parts[:, None] != parts).all(axis=1)
                shares = self._shares[fold][removals.rows[own]] * kept
                after[SUBCOMPOSITION, own] = model.from_subcomposition(shares)
        return table
