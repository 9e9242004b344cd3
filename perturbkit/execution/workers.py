"""Running tasks on this machine's cores, or on a Dask cluster.

Every task does its linear algebra on one thread. Cores are then never oversubscribed, and the
results do not depend on how many there are.
"""

import contextlib
import contextvars
import functools
import math
import operator
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool
from typing import Any

import joblib
from threadpoolctl import ThreadpoolController

from perturbkit.errors import InputError

#: Starting processes takes about this many seconds. Threads start at once, but share the GIL.
START_UP = 1.2

_cores = contextvars.ContextVar("cores", default=1)


class _ProcessWideLimit:
    """Holds BLAS to one thread from the first user's entry to the last one's exit.

    OpenBLAS has one setting for the whole process, and threadpoolctl lets only the thread that
    changed it change it back. So a thread of its own does both.
    """

    def __init__(self) -> None:
        self._lock, self._users, self._held = threading.Lock(), 0, contextlib.ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._keeper = ThreadPoolExecutor(1)
                self._keeper.submit(
                    lambda: self._held.enter_context(_thread_pools().limit(limits=1))
                ).result()
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._keeper.submit(self._held.close)
                self._keeper.shutdown()


_process_wide_limit = _ProcessWideLimit()


@functools.cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextlib.contextmanager
def using(workers: int | None) -> Iterator[None]:
    """Let the work inside use this many cores; by default all that the process is allowed."""
    token = _cores.set(min(workers or sys.maxsize, joblib.cpu_count()))
    try:
        # OpenMP, and some builds of BLAS, have a limit for each calling thread instead.
        with _process_wide_limit, _thread_pools().limit(limits=1):
            yield
    finally:
        _cores.reset(token)


def cores() -> int:
    """The cores that the current work may use."""
    return _cores.get()


def _alone(
    function: Callable[[Any, Any], Any], shared: Any, index: int, task: Any
) -> tuple[int, Any]:
    with using(1):
        return index, function(shared, task)


def completed(
    function: Callable[[Any, Any], Any],
    shared: Any,
    tasks: Sequence[Any],
    *,
    processes_after: float | None = None,
    client: Any = None,
) -> Iterator[tuple[int, Any]]:
    """Yield (position, function(shared, task)) as the tasks finish.

    They run in threads, unless the work looks set to take longer than `processes_after` seconds.
    """
    if client is not None:
        yield from _on_cluster(client, function, shared, tasks)
        return
    if cores() == 1 or len(tasks) <= 1:
        yield from enumerate(function(shared, task) for task in tasks)
        return
    calls = [(function, shared, *task) for task in enumerate(tasks)]
    in_processes = processes_after is not None
    if processes_after and not _processes.running():
        # The first few tasks show whether the rest are worth starting processes for.
        start, first, calls = time.perf_counter(), calls[: cores()], calls[cores() :]
        yield from _in_threads(first)
        in_processes = (time.perf_counter() - start) * len(calls) / cores() > processes_after
    yield from _processes.run(calls) if in_processes else _in_threads(calls)


class _Processes:
    """joblib's worker processes, which stay up for five minutes after their last task."""

    _last_used = -math.inf

    def running(self) -> bool:
        return time.monotonic() - self._last_used < 280

    def run(self, calls: list[tuple[Any, ...]]) -> Iterator[Any]:
        parallel = joblib.Parallel(
            cores(),
            return_as="generator_unordered",
            batch_size=1,
            # At start-up, not with the first task: the parent may die before a worker gets one.
            initializer=_exit_with,
            initargs=(os.getpid(),),
        )
        yield from parallel(joblib.delayed(_alone)(*call) for call in calls)
        self._last_used = time.monotonic()


_processes = _Processes()


def _exit_with(parent: int) -> None:
    """A worker process would otherwise outlive a parent that is killed outright."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def map_fits(
    function: Callable[[Any, Any], Any], shared: Any, tasks: Sequence[Any], **options: Any
) -> list[Any]:
    """The results of `completed`, in the order of the tasks."""
    results = dict(completed(function, shared, tasks, **options))
    return [results[position] for position in range(len(tasks))]


def parallel_map(
    function: Callable[[Any], Any], tasks: Sequence[Any], slow: bool = False
) -> list[Any]:
    """Like `map`. Tasks that may be `slow` move to processes once that pays."""
    return map_fits(operator.call, function, tasks, processes_after=START_UP if slow else None)


def _in_threads(calls: list[tuple[Any, ...]]) -> Iterator[Any]:
    # This pool's threads are daemons, so Ctrl-C does not wait for a long fit to end.
    with ThreadPool(min(cores(), len(calls) or 1)) as pool:
        yield from pool.imap_unordered(lambda call: _alone(*call), calls)


@contextlib.contextmanager
def cluster(scheduler: str | None) -> Iterator[Any]:
    """A client for this address, or else the Dask client that is active, or else None."""
    if scheduler is None:
        client = None
        if "distributed" in sys.modules:
            with contextlib.suppress(ValueError):
                client = sys.modules["distributed"].default_client()
        yield client
        return
    try:
        from distributed import Client

        client = Client(scheduler, timeout=10, set_as_default=False)
    except ImportError:
        raise InputError(
            "A scheduler needs Dask: install perturbkit with its `dask` extra."
        ) from None
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler!r}: {error}") from None
    with client:
        yield client


def _on_cluster(
    client: Any, function: Callable[[Any, Any], Any], shared: Any, tasks: Sequence[Any]
) -> Iterator[tuple[int, Any]]:
    import dask
    import distributed

    # A task, not scattered data: the scheduler can then make it again if its workers die, and a
    # worker that joins late fetches it from another, once.
    data = client.compute(dask.delayed(shared, traverse=False))
    futures = [
        client.submit(_alone, function, data, *task, pure=False) for task in enumerate(tasks)
    ]
    try:
        for future in distributed.as_completed(futures, loop=client.loop):
            yield future.result()
    finally:
        client.cancel([data, *futures])
