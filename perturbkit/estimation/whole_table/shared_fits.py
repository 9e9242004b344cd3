"""Everything that is fitted once for the whole table."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Protocol

import attrs
import numpy as np

from perturbkit.estimation.learners import suits
from perturbkit.estimation.least_squares import LeastSquares
from perturbkit.estimation.linearisation import Linearised, linearise
from perturbkit.estimation.nuisances import Modifiers
from perturbkit.estimation.problem import Problem
from perturbkit.estimation.sources import Map, one_by_one
from perturbkit.estimation.whole_table.backgrounds import Backgrounds
from perturbkit.estimation.whole_table.controls import Controls
from perturbkit.estimation.whole_table.features import Features
from perturbkit.estimation.whole_table.held_out import HeldOut
from perturbkit.estimation.whole_table.outcome_model import OutcomeModel, TrainingSet
from perturbkit.estimation.whole_table.shared_learner import SharedLearner, fit_learner
from perturbkit.simplex import Array
from perturbkit.study import Outcome
from perturbkit.study.depth import shares_of

#: An effect may vary with the first few summaries, and with the logs of the commonest parts.
SUMMARY_MODIFIERS, LOG_MODIFIERS = 8, 48
#: If the community explains this much of what a few parts leave of the outcome, each part is a
#: proxy for it. Controls are shrunk in full below the first share, and not at all above the last.
FOLLOWS_COMMUNITY = (0.02, 0.06)
#: With fewer samples, the default's fits are mostly Python, and threads would slow them.
FEWEST_FOR_THREADS = 1000
MOST_HINGES, UNITS_PER_HINGE = 4, 100


class Predictions(Protocol):
    """Out-of-fold predictions of one outcome."""

    whole: Array  # (k, n), at the samples as they are
    local: Array  # those of them that rest on a few parts, or on the covariates
    broad: Array  # those that rest on the community's type

    def table(self, held_out: HeldOut) -> Array: ...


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
    """

    def __init__(self, given: Problem, parallel: Map = one_by_one) -> None:
        keys = [codes for codes in (given.design.within, given.design.groups) if codes is not None]
        self.given = given
        self.order = np.lexsort([np.arange(given.n_samples), *keys]).astype(np.int32)
        self.problem = problem = given.among(self.order)
        self.column = np.argsort(problem.part_order)
        values = problem.values[:, problem.part_order].sorted_indices()
        self.features = features = Features(shares_of(values))
        self.covariates = np.vstack([problem.covariates.T, *_hinges(problem)], dtype=np.float32)
        self.controls = controls = Controls(features)
        logs = controls.pooled(controls.commonest_logs(LOG_MODIFIERS), np.arange(problem.n_samples))
        others = np.concatenate([controls.whole[:SUMMARY_MODIFIERS], logs])
        self.modifiers = Modifiers.of(problem.features, problem.depth_column, others)

        targets = [outcome.target(problem.design)[0] for outcome in problem.outcomes]
        n_folds = problem.folds.max() + 1
        training = [folds != k for folds in problem.folds for k in range(n_folds)]
        fit = functools.partial(_fit, problem, features, controls.whole, targets)
        is_slow = problem.learner is not None
        if not is_slow and problem.n_samples < FEWEST_FOR_THREADS:
            parallel = one_by_one
        by_training_set = parallel(fit, training, slow=is_slow)
        self._outcomes: dict[tuple[int, int], SharedOutcome | Exception] = {}
        for repeat, folds in enumerate(problem.folds):
            by_fold = by_training_set[repeat * n_folds : (repeat + 1) * n_folds]
            for k, models in enumerate(zip(*by_fold, strict=True)):
                self._outcomes[k, repeat] = _or_error(
                    self._assemble, problem.outcomes[k], targets[k], models, folds
                )
        features.forget_matrices()
        blocks: dict[Hashable, Array] = {"covariates": self.covariates, "summaries": controls.whole}
        for key, found in self._outcomes.items():
            if isinstance(found, SharedOutcome):
                blocks[key] = np.vstack([found.predictions.whole, found.working.y])
        self.backgrounds = Backgrounds(blocks, controls.pool, problem.design)

    def outcome(self, outcome: int, repeat: int) -> SharedOutcome:
        """One outcome's fits under one split. If they failed, each row that asks gets the error."""
        if isinstance(found := self._outcomes[outcome, repeat], Exception):
            raise found.with_traceback(None)
        return found

    def _assemble(
        self, outcome: Outcome, y: Array, models: Sequence[Any], folds: Array
    ) -> SharedOutcome:
        problem, summaries = self.problem, self.controls.whole
        if errors := [model for model in models if isinstance(model, Exception)]:
            raise errors[0]
        predictions: Predictions
        if suits(problem.learner, y):
            predictions = SharedLearner(problem, self.features, models, folds)
        else:
            predictions = OutcomeModel(self.features, summaries, models, folds)
        columns = np.vstack([self.covariates, predictions.whole])
        working = linearise(outcome, problem.design, columns)
        return SharedOutcome(predictions, working, self._locality(y, predictions))

    def _locality(self, y: Array, predictions: Predictions) -> float:
        def variance_left(fit: LeastSquares) -> Array:
            return np.mean(fit.whitened_residuals(y[None]) ** 2) / fit.share_left

        local = LeastSquares(np.vstack([self.covariates, predictions.local]), self.problem.design)
        broad = local.extended(np.vstack([self.controls.whole, predictions.broad]))
        gain = 1 - variance_left(broad) / (variance_left(local) + 1e-30)
        return float(np.interp(gain, FOLLOWS_COMMUNITY, [1, 0]))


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
    """Each outcome's model on one training set, or the error that its fit raised."""
    training_set = functools.cache(lambda: TrainingSet(problem, features, summaries, train))

    def model_of(y: Array) -> object:
        if suits(problem.learner, y):
            return fit_learner(problem, features, train, y)
        return training_set().fit(y)

    return [_or_error(model_of, y) for y in targets]


def _or_error(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except Exception as error:
        return error
