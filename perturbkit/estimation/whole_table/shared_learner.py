"""A user's learner, fitted once for each fold and asked about each removed composition."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from perturbkit.estimation.learners import fitted, suits
from perturbkit.estimation.least_squares import LeastSquares
from perturbkit.estimation.problem import Problem
from perturbkit.estimation.whole_table.features import Features
from perturbkit.estimation.whole_table.held_out import HeldOut
from perturbkit.simplex import Array

Predict = Callable[[Array], Array]
_CELLS_PER_CALL = 8_000_000


def fit_learner(problem: Problem, features: Features, train: Array, y: Array) -> Predict:
    rows = np.flatnonzero(train)
    design, y = problem.design.among(rows), y[rows]
    if problem.n_shifts or design.within is not None:  # fixed effects, which it could not learn
        shifts = problem.covariates[rows, problem.features.shape[1] :].T
        left = LeastSquares(shifts, design).residuals(y[None])[0].round(9)
        y = left if suits(problem.learner, left) else y
    x = _inputs(features.shares[rows].toarray(), problem.features[rows])
    return fitted(problem.learner, x, y, design.weights, problem.seed)


class SharedLearner:
    """Every sample takes its one prediction from the fold that did not see it."""

    def __init__(
        self, problem: Problem, features: Features, models: Sequence[Predict], folds: Array
    ) -> None:
        self._shares, self._covariates = sparse.csr_array(features.shares), problem.features
        self._models, self._folds = models, folds
        everyone = np.arange(len(folds))
        self.whole = self._predict(
            everyone, sparse.csr_array(self._shares.shape), np.ones(len(folds))
        )
        self.local, self.broad = self.whole, self.whole[:0]

    def table(self, held_out: HeldOut) -> Array:
        """The predictions (1, n + entries), the latter with the parts taken out."""
        removals = held_out.removals
        is_taken = removals.taken[:, ::3]  # the feature that marks presence
        after = self._predict(removals.rows, is_taken, removals.growth)
        return np.concatenate([self.whole, after], axis=1)

    def _predict(self, rows: Array, is_taken: sparse.csr_array, growth: Array) -> Array:
        predictions = np.empty((1, len(rows)), np.float32)
        size = max(1, _CELLS_PER_CALL // self._shares.shape[1])
        for fold, predict in enumerate(self._models):
            held_out = np.flatnonzero(self._folds[rows] == fold)
            for first in range(0, len(held_out), size):
                some = held_out[first : first + size]
                shares = self._shares[rows[some]].toarray()
                shares[is_taken[some].nonzero()] = 0
                shares *= growth[some, None]
                predictions[0, some] = predict(_inputs(shares, self._covariates[rows[some]]))
        return predictions


def _inputs(shares: Array, covariates: Array) -> Array:
    """Single precision, so that no learner can read a removed share in the last digits."""
    return np.hstack([shares, covariates], dtype=np.float32)
