"""Refusing, at the start, a job that cannot fit in memory."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import psutil

from perturbkit.errors import InputError
from perturbkit.estimation.problem import Job, Problem
from perturbkit.estimation.sources import is_shared
from perturbkit.estimation.whole_table.controls import POOL

_CONTAINER_LIMITS = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"]


def available() -> int:
    """Bytes that are free, within the container's limit and `ulimit -v` if they are set."""
    free, process = psutil.virtual_memory().available, psutil.Process()
    used = process.memory_info()
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # absent, or the word "max"
            free = min(free, int(Path(path).read_text()) - used.rss)
    if hasattr(psutil, "RLIMIT_AS"):  # Linux and FreeBSD
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        free = free if limit == psutil.RLIM_INFINITY else min(free, limit - used.vms)
    return max(free, 0)


def require(need: float, advice: str) -> None:
    """Refuse a job that needs more bytes than are available."""
    if need > (free := available()):
        raise InputError(
            f"This needs about {need / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. "
            f"{advice}"
        )


def needed(
    problems: Sequence[Problem], jobs: Sequence[Job], cores: int, dense: bool = False
) -> int:
    """A rough peak in bytes, beyond the table itself. With no cores, only that of the results."""
    first, n = problems[0], max(problem.n_samples for problem in problems)
    kept = sum(4 * len(jobs) * p.y.size * (1 + 4 * p.keep_details) for p in problems)
    fast = [is_shared(first, job) and not dense for job in jobs]
    shared = 170 * first.table.nnz + (50 * min(first.n_parts, POOL) + 12_000 * cores) * n
    whole = 60 * n * first.n_parts * cores
    return kept + (max(shared * any(fast), whole * (not all(fast))) if cores else 0)


def check_fits(
    problems: Sequence[Problem], jobs: Sequence[Job], cores: int, dense: bool = False
) -> None:
    require(
        needed(problems, jobs, cores, dense),
        "Screen fewer parts or outcomes at a time, sum the parts to a coarser rank, use fewer "
        "workers, or use the default learner, which keeps the table sparse.",
    )
