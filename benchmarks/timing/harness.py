"""What a timing case is. Each area's module yields its cases from `cases(scratch)`."""

import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Case:
    """One job, timed beside its peer. `target` is the least peer time over our time, if any."""

    job: str
    ours: Callable[[], object]
    peer_name: str
    peer: Callable[[], object]
    target: float | None = None
    peer_scale: float = 1.0  # for a peer that is timed on a fraction of the job
    runs: int = 3  # the best run counts
    peer_start: Callable[[], object] | None = None  # the part of the peer that is not scaled


def data_dir() -> Path:
    """The folder of public data sets."""
    if "PERTURBKIT_DATA" not in os.environ:
        raise SystemExit("Set PERTURBKIT_DATA to the folder of public data sets.")
    return Path(os.environ["PERTURBKIT_DATA"]).resolve()


def python(*arguments: object, folder: Path | None = None) -> Callable[[], object]:
    """A job that runs a fresh interpreter."""
    line = [sys.executable, *map(str, arguments)]
    return lambda: subprocess.run(line, check=True, capture_output=True, cwd=folder)


def command(*arguments: object, folder: Path | None = None) -> Callable[[], object]:
    """A job that runs `perturbkit ...`."""
    return python("-m", "perturbkit", *arguments, folder=folder)
