"""Public names that load on first use, so that no program waits for what it does not call."""

import importlib
from collections.abc import Callable, Mapping
from typing import Any

from perturbkit.garbage import collected_seldom


def exports(package: str, homes: Mapping[str, str]) -> tuple[list[str], Callable[[str], Any]]:
    """A package's names and its `__getattr__`, given each module's names with spaces between."""
    home_of = {name: home for home, names in homes.items() for name in names.split()}

    def load(name: str) -> Any:
        if name not in home_of:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        with collected_seldom():
            return getattr(importlib.import_module(f"{package}.{home_of[name]}"), name)

    return list(home_of), load
