"""How much memory the engine will take, so that a job that cannot fit is refused at the start."""

from collections.abc import Sequence

from perturbkit.estimation.problem import Job, Problem
from perturbkit.estimation.sources import is_shared
from perturbkit.estimation.whole_table.controls import POOL
from perturbkit.execution import memory

#: A row's objects and its line of the table, whatever the number of samples.
_BYTES_PER_ROW = 2500


def needed(
    problems: Sequence[Problem], jobs: Sequence[Job], cores: int, dense: bool = False
) -> int:
    """A rough peak in bytes, beyond the table itself. With no cores, only that of the results."""
    first, n = problems[0], max(problem.n_samples for problem in problems)
    kept = len(jobs) * sum(
        len(p.outcomes) * (_BYTES_PER_ROW + 4 * p.n_samples * (1 + 4 * p.keep_details))
        for p in problems
    )
    fast = [is_shared(first, job) and not dense for job in jobs]
    shared = 80 * first.table.nnz + (20 * min(first.n_parts, POOL) + 12_000 * cores) * n
    whole = 60 * n * first.n_parts * cores
    if first.learner is not None:  # each fold's fit has a dense copy of the table
        shared += 12 * n * first.n_parts * cores
    return kept + (max(shared * any(fast), whole * (not all(fast))) if cores else 0)


def check_fits(
    problems: Sequence[Problem], jobs: Sequence[Job], cores: int, dense: bool = False
) -> None:
    memory.require(
        needed(problems, jobs, cores, dense),
        "Screen fewer parts or outcomes at a time, sum the parts to a coarser rank, use fewer "
        "workers, or use the default learner, which keeps the table sparse.",
    )
