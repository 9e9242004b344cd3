"""The estimates for a batch of parts, from the fits that the whole table shares."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from perturbkit.estimation import identification
from perturbkit.estimation.estimates import Estimate, counts, refusal
from perturbkit.estimation.nuisances import Nuisances
from perturbkit.estimation.problem import Job
from perturbkit.estimation.sources import WHOLE_TABLE, estimate_from, finished
from perturbkit.estimation.stack import evenly
from perturbkit.estimation.summary import summarise
from perturbkit.estimation.whole_table.batch import Batch
from perturbkit.estimation.whole_table.patched_samples import PatchedSamples
from perturbkit.estimation.whole_table.picking import pick
from perturbkit.estimation.whole_table.regressions import Single, Stack
from perturbkit.estimation.whole_table.samples import Member, Samples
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
    stacked = list(_stacked(batch, members))
    for samples, picks in zip(stacked, pick(stacked), strict=True):
        stack = Stack(samples, picks)
        for outcome in range(len(problem.outcomes)):
            by_repeat = [_estimates(stack, outcome, repeat) for repeat in range(len(problem.folds))]
            for member, *repeats in zip(samples.members, *by_repeat, strict=True):
                answers[member.job].append(finished(problem, repeats, WHOLE_TABLE))
    return answers


def _stacked(batch: Batch, members: list[Member]) -> Iterator[Samples]:
    """Jumps apart from smooth effects, and each with others of about its size."""
    alike: dict[tuple[type[Samples], bool], list[Member]] = defaultdict(list)
    for member in sorted(members, key=lambda member: len(member.rows)):
        kind = PatchedSamples if PatchedSamples.suits(batch, member) else Samples
        alike[kind, member.coordinates.is_jump].append(member)
    for (kind, _), waiting in alike.items():
        while waiting:
            largest = 2 * len(waiting[0].rows) + _CHEAP_PADDING
            count = sum(len(member.rows) <= largest for member in waiting)
            for together in evenly(
                waiting[:count], kind.MOST_CELLS // len(waiting[count - 1].rows)
            ):
                yield kind(batch, together)
            waiting = waiting[count:]


def _estimates(stack: Stack, outcome: int, repeat: int) -> list[Estimate]:
    """The estimator's shortcut for all the effects at once, and its full score for the rest."""
    fits, settled = stack.batch.fits, {}
    if fits.given.estimator.has_shortcut:
        # Effects that cannot be estimated divide by zero here. They get their status when alone.
        with np.errstate(all="ignore"):
            settled = _shortcut(stack, outcome, repeat)
    return [
        settled.get(place) or estimate_from(fits.given, Single(stack, place), outcome, repeat)
        for place in range(len(stack.picks))
    ]


def _shortcut(stack: Stack, outcome: int, repeat: int) -> dict[int, Estimate]:
    fits, samples = stack.batch.fits, stack.samples
    problem = fits.given
    try:
        nuisances = stack.nuisances(outcome, repeat)
        found = problem.estimator.shortcut(nuisances)
    except Exception:  # one effect's failure must not touch the others, so each is tried alone
        found = None
    if found is None:
        return {}
    score, stands = found
    family, own_rows = fits.problem.outcomes[outcome], [m.rows for m in samples.members]
    stands = stands & identification.has_room(*nuisances.room())
    stands &= identification.has_overlap(nuisances.left_of_ell, nuisances.is_jump)
    stands &= identification.varies(family.observations[samples.fitted], samples.design)
    stands &= identification.count_events(family, own_rows) >= identification.FEWEST_EVENTS
    stands &= ~_needs_its_own_fit(nuisances, score)
    own = [counts(member.coordinates, problem.n_samples) for member in samples.members]
    estimates = summarise(problem, problem.outcomes[outcome], own, samples.rows, nuisances, score)
    return {place: estimates[place] for place in np.flatnonzero(stands).tolist()}


def _needs_its_own_fit(nuisances: Nuisances, score: Score) -> Array:
    if nuisances.precision is None:
        return np.array(False)
    step = np.abs(score.value) * np.abs(nuisances.ell_residual).max(axis=-1)
    error = np.sqrt(np.vecdot(score.weights / nuisances.precision, score.weights))
    return (step > LONG_STEP) & (np.abs(score.value) > NOTABLE * error)
