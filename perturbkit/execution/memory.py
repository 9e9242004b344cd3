"""The memory that this process may still use."""

import contextlib
from pathlib import Path

import psutil

from perturbkit.errors import InputError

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
