"""Running tasks on this machine's cores.

Every task does its linear algebra on one thread. Cores are then never oversubscribed, and the
results do not depend on how many there are.
"""

import contextlib
import contextvars
import functools
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.pool import ThreadPool
from typing import Any

import joblib

from perturbkit import garbage
from perturbkit.errors import InputError, explaining_memory_errors
from perturbkit.execution import blas

#: Starting processes takes about this many seconds. Threads start at once, but share the GIL.
START_UP = 1.2
#: A task of fewer seconds than this is mostly Python, for which threads would only queue.
_TOO_SHORT_FOR_THREADS = 0.02

_cores = contextvars.ContextVar("cores", default=1)


@contextlib.contextmanager
def using(workers: int | None) -> Iterator[None]:
    """Let the work inside use this many cores; by default all that the process is allowed."""
    token = _cores.set(min(workers or sys.maxsize, joblib.cpu_count()))
    try:
        with blas.one_thread(), garbage.collected_seldom(), explaining_memory_errors():
            yield
    finally:
        _cores.reset(token)


def cores() -> int:
    """The cores that the current work may use."""
    return _cores.get()


def parallel_map(
    function: Callable[[Any], Any], tasks: Sequence[Any], slow: bool = False
) -> list[Any]:
    """Like `map`. Tasks that may be `slow` move to processes once that pays."""
    results = dict(completed(function, tasks, processes_after=START_UP if slow else None))
    return [results[position] for position in range(len(tasks))]


def completed(
    function: Callable[[Any], Any], tasks: Sequence[Any], processes_after: float | None = None
) -> Iterator[tuple[int, Any]]:
    """Yield (position, function(task)) as the tasks finish.

    They run in threads, unless the work looks set to take longer than `processes_after` seconds.
    """
    if cores() == 1 or len(tasks) <= 1:
        yield from enumerate(map(function, tasks))
        return
    call, left = functools.partial(_numbered, function), list(enumerate(tasks))
    run: Callable[..., Iterator[Any]] = _in_threads if processes_after is None else _in_processes
    if processes_after:
        # The first few tasks show what the rest are worth.
        start, first, left = time.perf_counter(), left[: cores()], left[cores() :]
        yield from _in_threads(call, first)
        each = time.perf_counter() - start
        if each * len(left) / cores() <= processes_after:
            run = _in_threads if each > _TOO_SHORT_FOR_THREADS else map
    yield from run(call, left)


def on_one_core(function: Callable[..., Any], *arguments: Any) -> Any:
    """How a worker calls a task, which then starts no workers of its own."""
    with using(1):
        return function(*arguments)


def _numbered(function: Callable[[Any], Any], task: tuple[int, Any]) -> tuple[int, Any]:
    return task[0], on_one_core(function, task[1])


def _in_threads(call: Callable[[Any], Any], tasks: list[Any]) -> Iterator[Any]:
    # joblib wraps this same pool, but polls it every 10 ms, which is longer than many maps take.
    with ThreadPool(cores()) as pool:
        yield from pool.imap_unordered(call, tasks)


def _in_processes(call: Callable[[Any], Any], tasks: list[Any]) -> Iterator[Any]:
    parallel = joblib.Parallel(
        cores(),
        return_as="generator_unordered",
        batch_size=1,
        # At start-up, not with the first task: the parent may die before a worker gets one.
        initializer=_exit_with,
        initargs=(os.getpid(),),
    )
    try:
        yield from parallel(map(joblib.delayed(call), tasks))
    except BrokenProcessPool as error:
        raise InputError(
            "A worker process died, most likely for want of memory. Use fewer `workers`."
        ) from error


def _exit_with(parent: int) -> None:
    """A worker process would otherwise outlive a parent that is killed outright."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
