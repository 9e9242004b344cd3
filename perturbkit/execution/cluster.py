"""Running tasks on a Dask cluster."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any, NamedTuple

from perturbkit.errors import InputError
from perturbkit.execution.workers import on_one_core

_SECONDS_TO_CONNECT = 10
_RESUME = "With a `checkpoint`, the same run goes on from its finished work."


@contextlib.contextmanager
def connected(scheduler: str | None) -> Iterator[Any]:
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

        client = Client(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except ImportError:
        raise InputError(
            "A scheduler needs Dask: install perturbkit with its `dask` extra."
        ) from None
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler!r}: {error}") from None
    with client:
        yield client


class Stage(NamedTuple):
    """Tasks that each run `finish(shared, task)`.

    With `prepare`, that runs first and once, and they run `finish(shared, prepare(shared), task)`.
    """

    finish: Callable[..., Any]
    tasks: Sequence[Any]
    prepare: Callable[[Any], Any] | None = None


def completed(client: Any, shared: Any, stages: Sequence[Stage]) -> Iterator[Any]:
    """Yield the tasks' results as they finish. A worker gets each input once, if it needs it."""
    from distributed import KilledWorker, as_completed
    from distributed.client import ClosedClientError
    from distributed.comm import CommClosedError

    lost, waiting = (CancelledError, ClosedClientError, CommClosedError), set()
    try:
        data = _sent(client, shared)
        for rank, stage in enumerate(stages):
            # Earlier stages first, so that few are in memory at a time.
            submit = functools.partial(client.submit, on_one_core, priority=-rank, pure=False)
            inputs = [data, submit(stage.prepare, data)] if stage.prepare else [data]
            waiting |= {submit(stage.finish, *inputs, task) for task in stage.tasks}
        for future in as_completed(waiting, loop=client.loop):
            waiting.remove(future)
            yield future.result()
    except lost as error:
        raise InputError(f"The connection to the Dask scheduler was lost. {_RESUME}") from error
    except KilledWorker as error:
        raise InputError(
            f"Every Dask worker that tried one task died, likely for want of memory. {_RESUME}"
        ) from error
    finally:
        if client.status == "running":
            with contextlib.suppress(*lost):
                client.cancel(list(waiting))


def map_from_task(
    function: Callable[[Any], Any], tasks: Sequence[Any], slow: bool = False
) -> list[Any]:
    """Like `map`, inside a task. `slow` steps, such as a learner's folds, go to other workers."""
    if not slow:
        return [function(task) for task in tasks]
    from distributed import worker_client

    with worker_client() as client:
        # Ahead of every stage, so that a task that has begun ends before another begins.
        submit = functools.partial(client.submit, on_one_core, priority=1, pure=False)
        sent = _sent(client, function)
        return client.gather([submit(sent, task) for task in tasks])


def _sent(client: Any, value: Any) -> Any:
    """A task, not scattered data: the scheduler can then make it again if its workers die."""
    import dask

    return client.compute(dask.delayed(value, traverse=False, pure=False))
