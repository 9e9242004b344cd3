"""Running tasks on this machine's cores, or on a Dask cluster.

Every task does its linear algebra on one thread. Cores are then never oversubscribed, and the
results do not depend on how many there are.
"""

import contextlib
import contextvars
import functools
import itertools
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import joblib
from threadpoolctl import ThreadpoolController

from perturbkit.errors import InputError

# Starting processes takes about this long. Shorter work stays in threads, which share the GIL.
_WORTH_PROCESSES = 1.5

_cores = contextvars.ContextVar("cores", default=1)


class _OneBlasThread(contextlib.ContextDecorator):
    """The BLAS limit is global to the process: the first one in sets it, the last one out lifts it."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = _thread_pools().limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


_one_blas_thread = _OneBlasThread()


@functools.cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextlib.contextmanager
def using(workers: int | None) -> Iterator[None]:
    """Let the work inside use this many cores; by default all that the process is allowed."""
    if workers is not None and workers < 1:
        raise InputError(
            f"`workers` must be at least 1, not {workers}. Leave it out for all cores."
        )
    token = _cores.set(min(workers or sys.maxsize, joblib.cpu_count()))
    try:
        # The OpenMP limit, unlike that of BLAS, belongs to the calling thread.
        with _one_blas_thread, _thread_pools().select(user_api="openmp").limit(limits=1):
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
    may_use_processes: bool = False,
    client: Any = None,
) -> Iterator[tuple[int, Any]]:
    """Yield (position, function(shared, task)) as the tasks finish."""
    if client is not None:
        yield from _on_cluster(client, function, shared, tasks)
        return
    if cores() == 1 or len(tasks) <= 1:
        yield from enumerate(function(shared, task) for task in tasks)
        return
    calls = (joblib.delayed(_alone)(function, shared, *task) for task in enumerate(tasks))
    if may_use_processes:
        start = time.perf_counter()
        yield from _in_threads(list(itertools.islice(calls, cores())))
        if (time.perf_counter() - start) * (len(tasks) / cores() - 1) > _WORTH_PROCESSES:
            yield from joblib.Parallel(cores(), return_as="generator_unordered", batch_size=1)(
                calls
            )
    yield from _in_threads(list(calls))


def map_fits(
    function: Callable[[Any, Any], Any], shared: Any, tasks: Sequence[Any], **options: Any
) -> list[Any]:
    """The results of `completed`, in the order of the tasks."""
    results = dict(completed(function, shared, tasks, **options))
    return [results[position] for position in range(len(tasks))]


def _in_threads(calls: list[tuple[Callable[..., Any], tuple[Any, ...], Any]]) -> Iterator[Any]:
    from concurrent.futures import ThreadPoolExecutor, as_completed

    pool = ThreadPoolExecutor(cores())
    try:
        for future in as_completed([pool.submit(call, *arguments) for call, arguments, _ in calls]):
            yield future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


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
    from distributed import as_completed

    # A task, not scattered data: the scheduler can then make it again if its workers die, and a
    # worker that joins late fetches it from another, once.
    data = client.compute(dask.delayed(shared, traverse=False))
    futures = [
        client.submit(_alone, function, data, *task, pure=False) for task in enumerate(tasks)
    ]
    try:
        for future in as_completed(futures, loop=client.loop):
            yield future.result()
    finally:
        client.cancel([data, *futures])
