"""Everything that is fitted once for the whole table."""

import functools
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from perturbkit.estimation.learners import suits
from perturbkit.estimation.linearisation import Linearised, linearise
from perturbkit.estimation.nuisances import Modifiers
from perturbkit.estimation.problem import Problem
from perturbkit.estimation.sources import Map, one_by_one
from perturbkit.estimation.whole_table.controls import Controls
from perturbkit.estimation.whole_table.features import Features, Removals
from perturbkit.estimation.whole_table.outcome_model import OutcomeModel, fit_fold
from perturbkit.estimation.whole_table.shared_learner import SharedLearner, fit_learner
from perturbkit.simplex import Array
from perturbkit.study.depth import shares_of

#: Richness, evenness and the first few components are offered as modifiers.
SUMMARY_MODIFIERS = 8


class Predictions(Protocol):
    """Out-of-fold predictions of one outcome."""

    whole: Array  # (k, n), at the samples as they are

    def table(self, removals: Removals) -> Array: ...


class SharedFits:
    """The features, the controls, and each outcome's predictions under each split.

    Attributes:
        problem: The samples in the order of everything here, in which groups are neighbours.
        given: The problem as it was given, and `order` the places of the samples in it.
        column: The number here of each column of the table.
        working: Each outcome under each split, linearised at its fit to the whole table.
    """

    def __init__(self, given: Problem, parallel: Map = one_by_one) -> None:
        keys = [codes for codes in (given.design.within, given.design.groups) if codes is not None]
        self.given, self.order = given, np.lexsort([np.arange(given.n_samples), *keys])
        self.problem = problem = given.among(self.order)
        self.column = np.argsort(problem.part_order)
        values = problem.values[:, problem.part_order].sorted_indices()
        self.features = features = Features(shares_of(values))
        self.covariates = np.ascontiguousarray(problem.covariates.T, dtype=np.float32)

        targets = [outcome.target(problem.design)[0] for outcome in problem.outcomes]
        n_folds = problem.folds.max() + 1
        tasks = [
            (y, folds != k) for y in targets for folds in problem.folds for k in range(n_folds)
        ]
        fit = functools.partial(_fit, problem, features, features.matrix.power(2))
        fitted = iter(parallel(fit, [None, *tasks], slow=problem.learner is not None))
        self.controls: Controls = next(fitted)
        self.predictions = [
            [self._assemble(y, [next(fitted) for _ in range(n_folds)], f) for f in problem.folds]
            for y in targets
        ]
        self.working = [
            [self._linearised(outcome, model) for model in models]
            for outcome, models in enumerate(self.predictions)
        ]
        logs = self.controls.pooled(self.controls.modifiers, np.arange(problem.n_samples))
        others = np.concatenate([self.controls.whole[:SUMMARY_MODIFIERS], logs])
        self.modifiers = Modifiers.of(problem.features.T, others)

    def _assemble(self, y: Array, models: list[Any], folds: Array) -> Predictions:
        if suits(self.problem.learner, y):
            return SharedLearner(self.problem, self.features, models, folds)
        return OutcomeModel(self.features, models, folds)

    def _linearised(self, outcome: int, model: Predictions) -> Linearised:
        columns = np.concatenate([self.covariates, model.whole])
        return linearise(self.problem.outcomes[outcome], self.problem.design, columns)


def _fit(
    problem: Problem,
    features: Features,
    squares: sparse.csr_array,
    task: tuple[Array, Array] | None,
) -> object:
    """One fold's model or, given no fold, the controls, which can be made at the same time."""
    if task is None:
        return Controls(features)
    if suits(problem.learner, task[0]):
        return fit_learner(problem, features, *task)
    return fit_fold(problem, features, squares, *task)
