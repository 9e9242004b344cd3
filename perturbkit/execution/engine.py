"""Running many jobs: which path each takes, in what batches, and where."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np

from perturbkit.estimation.estimates import Estimate
from perturbkit.estimation.per_part.source import estimate_job
from perturbkit.estimation.problem import Job, Problem
from perturbkit.estimation.sources import Map, is_shared
from perturbkit.estimation.stack import evenly
from perturbkit.estimation.whole_table.shared_fits import SharedFits
from perturbkit.estimation.whole_table.source import estimate_jobs
from perturbkit.execution import cluster, workers

#: A batch reads the pool of controls once, so it should be large; but there should be enough of
#: them to keep several cores busy.
_CELLS_PER_BATCH, _EFFECTS_PER_BATCH = 200_000, (80, 160)
#: With fewer samples than the first, threads gain little, since they queue for the GIL between
#: NumPy's short calls. With more than the second, processes would only copy the table.
_FEW_SAMPLES, _MANY_SAMPLES = 2000, 20_000
#: So many estimates repay the start of processes. One that is in no stack counts several times.
_MANY_ESTIMATES, _COST_ALONE = 4000, 6

Batch = list[int]  # positions of jobs
Answers = list[list[Estimate]]  # by job, then by outcome


class Store(Protocol):
    """Where finished batches are kept between runs."""

    def load(self, problem: int, jobs: Batch) -> Answers | None: ...

    def save(self, problem: int, jobs: Batch, answers: Answers) -> None: ...


def run(
    problems: Sequence[Problem],
    jobs: Sequence[Job],
    advance: Callable[[int], None],
    store: Store | None = None,
    client: object = None,
) -> list[Answers]:
    """The answers for each problem. `advance` is told how many jobs have just finished."""
    results: list[Answers] = [[[] for _ in jobs] for _ in problems]

    def record(problem: int, batch: Batch, answers: Answers) -> None:
        for job, estimates in zip(batch, answers, strict=True):
            results[problem][job] = estimates
        advance(len(batch))

    def waiting(problem: int, batches: list[Batch]) -> Iterator[Batch]:
        for batch in batches:
            if store and (saved := store.load(problem, batch)):
                record(problem, batch, saved)
            else:
                yield batch

    fast, slow = batches_of(problems[0], jobs)
    left = {p: list(waiting(p, fast)) for p in range(len(problems))}
    screens = [(p, batches) for p, batches in left.items() if batches]
    singles = [(p, batch) for p in range(len(problems)) for batch in waiting(p, slow)]
    where = _here if client is None else functools.partial(_on_cluster, client)
    for problem, batch, answers in where((problems, jobs), screens, singles):
        if store:
            store.save(problem, batch, answers)
        record(problem, batch, answers)
    return results


def batches_of(problem: Problem, jobs: Sequence[Job]) -> tuple[list[Batch], list[Batch]]:
    """The batches that share the whole table's fits, and one for each other job.

    Parts of about one prevalence go together, so that their arrays need little padding, and the
    slowest go first. Batches depend on the data alone, so neither column order nor workers changes
    a digit.
    """
    place = np.argsort(problem.part_order).tolist()
    prevalence = np.bincount(problem.table.indices, minlength=problem.n_parts).tolist()

    def rank(job: int) -> tuple[int, list[int]]:
        parts = jobs[job].focus
        return -sum(prevalence[part] for part in parts), sorted(place[part] for part in parts)

    shared = sorted((k for k, job in enumerate(jobs) if is_shared(problem, job)), key=rank)
    size = int(np.clip(_CELLS_PER_BATCH // problem.n_samples, *_EFFECTS_PER_BATCH))
    alone = sorted(set(range(len(jobs))) - set(shared))
    return evenly(shared, size), [[k] for k in alone]


_Work = tuple[Sequence[Problem], Sequence[Job]]
_Screen = tuple[int, list[Batch]]  # a problem, and the batches that share its fits
_Task = tuple[int, Batch]
_Done = tuple[int, Batch, Answers]


def _on_cluster(
    client: object, work: _Work, screens: list[_Screen], singles: list[_Task]
) -> Iterator[_Done]:
    """One task makes a problem's shared fits, and each batch is a task that depends on it."""
    stages = []
    for position, batches in screens:
        fits = functools.partial(_fits, position, parallel=cluster.map_from_task)
        stages.append(cluster.Stage(_with_fits, [(position, batch) for batch in batches], fits))
    return cluster.completed(client, work, [*stages, cluster.Stage(_alone, singles)])


def _here(work: _Work, screens: list[_Screen], singles: list[_Task]) -> Iterator[_Done]:
    """Several small screens take a core each. Otherwise one screen's batches run side by side."""
    if len(screens) >= max(workers.cores(), 2) and work[0][0].n_samples < _FEW_SAMPLES:
        whole = functools.partial(_whole_screen, work)
        size = sum(_size(work[0][position], batches) for position, batches in screens)
        patience = 0 if size > _MANY_ESTIMATES else workers.START_UP
        for _, finished in workers.completed(whole, screens, processes_after=patience):
            yield from finished
    else:
        for position, batches in screens:
            for batch, answers in _screen(_fits(position, work), work[1], batches):
                yield position, batch, answers
    alone = functools.partial(_alone, work)
    yield from (done for _, done in workers.completed(alone, singles, workers.START_UP))


def _size(problem: Problem, batches: list[Batch]) -> int:
    """The work in a screen, counted in estimates that are made in stacks."""
    each = 1 if problem.estimator.has_shortcut else _COST_ALONE
    return each * sum(map(len, batches)) * len(problem.outcomes) * len(problem.folds)


def _fits(position: int, work: _Work, parallel: Map = workers.parallel_map) -> SharedFits:
    return SharedFits(work[0][position], parallel)


def _with_fits(work: _Work, fits: SharedFits, task: _Task) -> _Done:
    return *task, estimate_jobs(fits, [work[1][job] for job in task[1]])


def _whole_screen(work: _Work, screen: _Screen) -> list[_Done]:
    position, batches = screen
    fits = _fits(position, work)
    return [_with_fits(work, fits, (position, batch)) for batch in batches]


def _alone(work: _Work, task: _Task) -> _Done:
    (problems, jobs), (position, (job,)) = work, task
    return *task, [estimate_job(problems[position], jobs[job], workers.parallel_map)]


def _screen(
    fits: SharedFits, jobs: Sequence[Job], batches: list[Batch]
) -> Iterator[tuple[Batch, Answers]]:
    """Processes get a few large tasks, since each task carries the shared fits."""
    n, is_large = fits.problem.n_samples, _size(fits.problem, batches) > _MANY_ESTIMATES
    in_processes = workers.cores() > 1 and n < _MANY_SAMPLES and is_large
    count = min(len(batches), 3 * workers.cores()) if in_processes else len(batches)
    shares = [batches[first::count] for first in range(count)]
    tasks = [[[jobs[k] for k in batch] for batch in share] for share in shares]
    estimate = functools.partial(_estimate_batches, fits)
    for k, answers in workers.completed(estimate, tasks, 0 if in_processes else None):
        yield from zip(shares[k], answers, strict=True)


def _estimate_batches(fits: SharedFits, batches: list[list[Job]]) -> list[Answers]:
    return [estimate_jobs(fits, batch) for batch in batches]
