"""The two sources of nuisances: which one an effect gets, and running an estimator on either."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import attrs

from perturbkit.estimation import identification
from perturbkit.estimation.coordinates import Coordinates
from perturbkit.estimation.estimates import Estimate, averaged, counts, refusal
from perturbkit.estimation.nuisances import Nuisances
from perturbkit.estimation.problem import Job, Problem
from perturbkit.estimation.summary import summarise
from perturbkit.simplex import Array

PER_PART, WHOLE_TABLE = "per_part", "whole_table"
#: Up to this many parts, fitting part by part is both quick and more flexible.
NARROW = 10


class Map(Protocol):
    """Like `map`, perhaps on several cores. `slow` marks tasks that may take seconds each."""

    def __call__(
        self, function: Callable[[Any], Any], tasks: Sequence[Any], slow: bool = False
    ) -> list[Any]: ...


def one_by_one(
    function: Callable[[Any], Any], tasks: Sequence[Any], slow: bool = False
) -> list[Any]:
    return [function(task) for task in tasks]


class Source(Protocol):
    """One effect's samples, ready to give its nuisances for any outcome and split into folds."""

    @property
    def coordinates(self) -> Coordinates: ...

    @property
    def rows(self) -> Array:
        """The fitted samples, by their places in the problem."""

    def nuisances(self, outcome: int, repeat: int) -> Nuisances: ...


def is_shared(problem: Problem, job: Job) -> bool:
    """Whether an effect's nuisances come from the whole table. Only this function chooses.

    They can if W is the composition without some parts, and do unless the table is narrow.
    """
    wanted = problem.nuisances or (WHOLE_TABLE if problem.n_parts > NARROW else PER_PART)
    can_share = job.changes_only_their_total and len(job.focus) < problem.n_parts
    return wanted == WHOLE_TABLE and can_share


def checked_nuisances(problem: Problem, source: Source, outcome: int, repeat: int) -> Nuisances:
    """The nuisances, or `NotEstimableError` if they leave nothing to estimate from."""
    identification.check_outcome(problem.outcomes[outcome], source.rows, problem.design)
    fit = source.nuisances(outcome, repeat)
    identification.check_fit(*fit.room(), fit.left_of_ell, fit.is_jump)
    return fit


def estimate_from(problem: Problem, source: Source, outcome: int, repeat: int) -> Estimate:
    """One effect's estimate for one outcome under one split, or its status row."""
    try:
        fit = checked_nuisances(problem, source, outcome, repeat)
        own = [counts(source.coordinates, problem.n_samples)]
        score = problem.estimator.score(fit)
        return summarise(problem, problem.outcomes[outcome], own, [source.rows], fit, score)[0]
    except Exception as error:
        return refusal(error, source.coordinates, problem.n_samples)


def finished(problem: Problem, repeats: Sequence[Estimate], source: str) -> Estimate:
    """The average over the splits, with the method that its row names."""
    estimate = averaged(repeats, problem.design)
    method = {"estimator": problem.estimator_name, "nuisances": source} | estimate.method
    return attrs.evolve(estimate, method=method)
