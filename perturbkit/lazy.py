"""Public names that load on first use, so that no program waits for what it does not call."""

import contextlib
import gc
import importlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any


def exports(package: str, homes: Mapping[str, str]) -> tuple[list[str], Callable[[str], Any]]:
    """A package's names and its `__getattr__`, given each module's names with spaces between."""
    home_of = {name: home for home, names in homes.items() for name in names.split()}

    def load(name: str) -> Any:
        if name not in home_of:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        with loading():
            return getattr(importlib.import_module(f"{package}.{home_of[name]}"), name)

    return list(home_of), load


@contextlib.contextmanager
def loading() -> Iterator[None]:
    """Pause the garbage collector, which would search new modules again and again for nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
