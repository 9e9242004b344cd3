"""Everything that is fitted once for the whole table."""

import functools
from typing import Any, Protocol

import attrs
import numpy as np

from perturbkit.estimation.learners import suits
from perturbkit.estimation.least_squares import LeastSquares
from perturbkit.estimation.linearisation import Linearised, linearise
from perturbkit.estimation.nuisances import Modifiers
from perturbkit.estimation.problem import Problem
from perturbkit.estimation.sources import Map, one_by_one
from perturbkit.estimation.whole_table.controls import Controls
from perturbkit.estimation.whole_table.features import Features, Removals
from perturbkit.estimation.whole_table.outcome_model import COMMUNITY, OutcomeModel, TrainingSet
from perturbkit.estimation.whole_table.shared_learner import SharedLearner, fit_learner
from perturbkit.simplex import Array
from perturbkit.study import Outcome
from perturbkit.study.depth import shares_of

#: An effect may vary with the first few summaries, and with the logs of the commonest parts.
SUMMARY_MODIFIERS, LOG_MODIFIERS = 8, 48
#: If the community explains this much of what a few parts leave of the outcome, each part is a
#: proxy for it. Controls are shrunk in full below the first share, and not at all above the last.
FOLLOWS_COMMUNITY = (0.02, 0.06)
MOST_HINGES, UNITS_PER_HINGE = 4, 100


class Predictions(Protocol):
    """Out-of-fold predictions of one outcome."""

    whole: Array  # (k, n), at the samples as they are
    local: Array  # those of them that are no summary of the whole community

    def table(self, removals: Removals, summaries: Array) -> Array: ...


@attrs.frozen(eq=False)
class SharedOutcome:
    """One outcome under one split into folds.

    Attributes:
        working: The outcome, linearised at its fit to the whole table.
        locality: 1 if a few parts say all that the table does, 0 if it follows the community.
    """

    predictions: Predictions
    working: Linearised
    locality: float


class SharedFits:
    """The features, the controls, and each outcome's predictions under each split.

    Attributes:
        problem: The samples in the order of everything here, in which groups are neighbours.
        given: The problem as it was given, and `order` the places of the samples in it.
        column: The number here of each column of the table.
        outcomes: For each outcome, what each split says of it.
    """

    def __init__(self, given: Problem, parallel: Map = one_by_one) -> None:
        keys = [codes for codes in (given.design.within, given.design.groups) if codes is not None]
        self.given, self.order = given, np.lexsort([np.arange(given.n_samples), *keys])
        self.problem = problem = given.among(self.order)
        self.column = np.argsort(problem.part_order)
        values = problem.values[:, problem.part_order].sorted_indices()
        self.features = features = Features(shares_of(values))
        self.covariates = np.vstack([problem.covariates.T, *_hinges(problem)], dtype=np.float32)

        self.controls = controls = Controls(features)

        targets = [outcome.target(problem.design)[0] for outcome in problem.outcomes]
        n_folds = problem.folds.max() + 1
        training = [folds != k for folds in problem.folds for k in range(n_folds)]
        fit = functools.partial(_fit, problem, features, controls.whole, targets)
        by_fold = parallel(fit, training, slow=problem.learner is not None)
        self.outcomes = [
            [
                self._shared(outcome, y, [models[k] for models in by_fold[first:][:n_folds]], folds)
                for first, folds in zip(
                    range(0, len(training), n_folds), problem.folds, strict=True
                )
            ]
            for k, (outcome, y) in enumerate(zip(problem.outcomes, targets, strict=True))
        ]
        logs = controls.pooled(controls.commonest_logs(LOG_MODIFIERS), np.arange(problem.n_samples))
        others = np.concatenate([controls.whole[:SUMMARY_MODIFIERS], logs])
        self.modifiers = Modifiers.of(problem.features.T, others)

    def _shared(self, outcome: Outcome, y: Array, models: list[Any], folds: Array) -> SharedOutcome:
        problem, summaries = self.problem, self.controls.whole
        predictions: Predictions
        if suits(problem.learner, y):
            predictions = SharedLearner(problem, self.features, models, folds)
        else:
            predictions = OutcomeModel(self.features, summaries, models, folds)
        working = linearise(
            outcome, problem.design, np.vstack([self.covariates, predictions.whole])
        )
        local = LeastSquares(np.vstack([self.covariates, predictions.local]), problem.design)
        broad = local.extended(np.vstack([summaries, predictions.whole[COMMUNITY:][:1]]))
        left = [
            np.mean(fit.whitened_residuals(y[None]) ** 2) / fit.share_left for fit in (local, broad)
        ]
        locality = np.interp(1 - left[1] / (left[0] + 1e-30), FOLLOWS_COMMUNITY, [1, 0])
        return SharedOutcome(predictions, working, float(locality))


def _hinges(problem: Problem) -> list[Array]:
    """A bend at a few quantiles of each measured covariate.

    The outcome's fit follows any curve in a covariate. With these L's does too, so that only the
    product of their errors is left to confound them.
    """
    measured = [x for x in problem.features.T if len(np.unique(x)) > MOST_HINGES + 2]
    count = min(MOST_HINGES, problem.design.n_units // (UNITS_PER_HINGE * max(len(measured), 1)))
    quantiles = np.arange(1, count + 1) / (count + 1)
    return [np.maximum(x - knot, 0) for x in measured for knot in np.quantile(x, quantiles)]


def _fit(
    problem: Problem, features: Features, summaries: Array, targets: list[Array], train: Array
) -> list[object]:
    """Each outcome's model on one training set."""
    training_set = functools.cache(lambda: TrainingSet(problem, features, summaries, train))
    return [
        fit_learner(problem, features, train, y)
        if suits(problem.learner, y)
        else training_set().fit(y)
        for y in targets
    ]
