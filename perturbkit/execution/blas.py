"""Holding the numerical libraries to one thread."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import ThreadpoolController


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """OpenMP, and some builds of BLAS, have a limit for each calling thread; others have one."""
    with _process_wide_limit, _thread_pools().limit(limits=1):
        yield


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
