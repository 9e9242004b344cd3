"""The estimates for a batch of parts, from the fits that the whole table shares."""

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np

from perturbkit.errors import NotEstimableError
from perturbkit.estimation import identification
from perturbkit.estimation.estimates import Estimate, counts, refusal
from perturbkit.estimation.nuisances import Nuisances
from perturbkit.estimation.problem import Job
from perturbkit.estimation.sources import WHOLE_TABLE, estimate_from, finished
from perturbkit.estimation.summary import summarise
from perturbkit.estimation.whole_table.batch import Batch
from perturbkit.estimation.whole_table.regressions import Member, Single, Stack
from perturbkit.estimation.whole_table.shared_fits import SharedFits
from perturbkit.inference.influence import Score
from perturbkit.simplex import Array

#: One step from the fit to the whole table serves a family, unless the effect moves the linear
#: predictor of some sample this far and has this t statistic. It is then fitted for itself.
LONG_STEP, NOTABLE = 0.5, 1.5
#: A stack is split where padding would more than double an effect's samples, plus this many.
_CHEAP_PADDING = 300


def estimate_jobs(fits: SharedFits, jobs: Sequence[Job]) -> list[list[Estimate]]:
    """For each job, one estimate for each outcome. Jobs with one focus should be neighbours."""
    problem, batch = fits.given, Batch(fits, jobs)
    answers: list[list[Estimate]] = [[] for _ in jobs]
    members = []
    for job in range(len(jobs)):
        coordinates = None
        try:
            coordinates = batch.coordinates(job)
            rows = identification.fitted_rows(coordinates, fits.problem.design)
            problem.estimator.check(coordinates.among(rows))
            members.append(Member(job, coordinates, rows))
        except Exception as error:
            refused = refusal(error, coordinates, problem.n_samples)
            answers[job] = [finished(problem, [refused], WHOLE_TABLE)] * len(problem.outcomes)
    stacks = [Stack(batch, alike) for alike in _stackable(members)]
    for outcome in range(len(problem.outcomes)):
        by_repeat = [
            [estimate for stack in stacks for estimate in _estimates(stack, outcome, repeat)]
            for repeat in range(len(problem.folds))
        ]
        in_order = (member for stack in stacks for member in stack.members)
        for member, *repeats in zip(in_order, *by_repeat, strict=True):
            answers[member.job].append(finished(problem, repeats, WHOLE_TABLE))
    return answers


def _stackable(members: list[Member]) -> Iterator[list[Member]]:
    """Jumps apart from smooth effects, and each with others of about its size."""
    for is_jump in (False, True):
        waiting = [member for member in members if member.coordinates.is_jump == is_jump]
        waiting.sort(key=lambda member: len(member.rows))
        while waiting:
            largest = 2 * len(waiting[0].rows) + _CHEAP_PADDING
            count = sum(len(member.rows) <= largest for member in waiting)
            yield waiting[:count]
            waiting = waiting[count:]


def _estimates(stack: Stack, outcome: int, repeat: int) -> list[Estimate]:
    """The estimator's shortcut for all the effects at once, and its full score for the rest."""
    problem = stack.batch.fits.given
    settled: dict[int, Estimate] = {}
    # A failure of one effect must not touch the others, so they are then all tried alone.
    with contextlib.suppress(Exception), np.errstate(all="ignore"):
        settled = _shortcut(stack, outcome, repeat)
    return [
        settled.get(place) or estimate_from(problem, Single(stack, place), outcome, repeat)
        for place in range(len(stack.members))
    ]


def _shortcut(stack: Stack, outcome: int, repeat: int) -> dict[int, Estimate]:
    fits = stack.batch.fits
    problem, nuisances = fits.given, stack.nuisances(outcome, repeat)
    if (found := problem.estimator.shortcut(nuisances)) is None:
        return {}
    score, stands = found
    left = nuisances.share_left(nuisances.ell, nuisances.ell_residual)
    stands = stands & identification.has_room(*nuisances.room())
    stands &= identification.has_overlap(left, nuisances.is_jump)
    stands &= ~_needs_its_own_fit(nuisances, score)
    own = [counts(member.coordinates, problem.n_samples) for member in stack.members]
    estimates = summarise(problem, problem.outcomes[outcome], own, stack.rows, nuisances, score)
    settled = {}
    for place in np.flatnonzero(stands).tolist():
        with contextlib.suppress(NotEstimableError):  # it gets its status row when tried alone
            rows = stack.members[place].rows
            identification.check_outcome(fits.problem.outcomes[outcome], rows, fits.problem.design)
            settled[place] = estimates[place]
    return settled


def _needs_its_own_fit(nuisances: Nuisances, score: Score) -> Array:
    if nuisances.precision is None:
        return np.array(False)
    step = np.abs(score.value) * np.abs(nuisances.ell_residual).max(axis=-1)
    error = np.sqrt(np.vecdot(score.weights / nuisances.precision, score.weights))
    return (step > LONG_STEP) & (np.abs(score.value) > NOTABLE * error)
