"""Running tasks on a Dask cluster."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any

from perturbkit.errors import InputError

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


def completed(
    client: Any, function: Callable[..., Any], shared: Any, tasks: Sequence[Any]
) -> Iterator[Any]:
    """Yield function(shared, task) as the tasks finish. Each worker gets `shared` once."""
    import dask
    from distributed import KilledWorker, as_completed
    from distributed.client import ClosedClientError
    from distributed.comm import CommClosedError

    lost, futures = (CancelledError, ClosedClientError, CommClosedError), []
    try:
        # A task, not scattered data: the scheduler can then make it again if its workers die.
        futures.append(data := client.compute(dask.delayed(shared, traverse=False)))
        futures += [client.submit(function, data, task, pure=False) for task in tasks]
        for future in as_completed(futures[1:], loop=client.loop):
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
                client.cancel(futures)
