"""Effects, learners and augmenters by name."""

import functools
import warnings
from importlib.metadata import entry_points
from typing import Any

from perturbkit.errors import InputError, unknown
from perturbkit.perturbations import Perturbation
from perturbkit.registry.discovery import SESSION, Entry, Registry
from perturbkit.registry.hookspecs import hookimpl

__all__ = [
    "PluginWarning",
    "augmenter",
    "current",
    "hookimpl",
    "learner",
    "name_of",
    "perturbation",
    "register",
    "resolve",
]


class PluginWarning(UserWarning):
    """A plugin could not be loaded in full. The others still work."""


@functools.cache
def current() -> Registry:
    """The installed plugins, found on first use."""
    registry = Registry(entry_points(group="perturbkit"))
    for problem in registry.problems:
        warnings.warn(problem, PluginWarning, stacklevel=2)
    return registry


def register(name: str, factory: Any, kind: str = "effect") -> None:
    """Register a class by name, with no packaging. `kind` is effect, learner or augmenter."""
    if kind not in current().entries:
        raise unknown("kind", kind, current().entries)
    current().add(kind, name, factory, SESSION)


def perturbation(name: str, /, **parameters: Any) -> Perturbation:
    """Make the effect with this name. Leave its part out to have a screen fill it in.

    >>> perturbation("cai_mult", source=["a", "b"], target=["c"]).target
    ['c']
    """
    return _with_parts_unset(current().find("effect", name), parameters)


def _with_parts_unset(entry: Entry, parameters: dict[str, Any]) -> Perturbation:
    cls: Any = entry.factory
    required = [key for key, p in entry.parameters.items() if p.default is p.empty]
    unset = dict.fromkeys(key for key in required if key in cls.part_fields + cls.set_fields)
    return _make(entry, unset | parameters)


def resolve(effect: Any) -> Perturbation:
    """A perturbation from itself, its name or its class."""
    if isinstance(effect, str):
        return perturbation(effect)
    if isinstance(effect, type) and issubclass(effect, Perturbation):
        return _with_parts_unset(Entry(effect.__name__, effect, SESSION), {})
    if not isinstance(effect, Perturbation):
        raise InputError(f"An effect is a name or a perturbation, not {effect!r}.")
    return effect


def learner(name: str, /, **parameters: Any) -> Any:
    """Make the scikit-learn estimator with this name."""
    return _make(current().find("learner", name), parameters)


def augmenter(name: str, /, **parameters: Any) -> Any:
    """Make the augmenter with this name."""
    return _make(current().find("augmenter", name), parameters)


def name_of(effect: Perturbation) -> str:
    """The name that its class is registered under, or else the name of the class."""
    entries = current().entries["effect"].values()
    return next((e.name for e in entries if e.factory is type(effect)), type(effect).__name__)


def _make(entry: Entry, parameters: dict[str, Any]) -> Any:
    known = entry.parameters
    if not any(p.kind is p.VAR_KEYWORD for p in known.values()):
        for key in parameters.keys() - known.keys():
            raise unknown(f"{entry.name} parameter", key, known)
    for key, p in known.items():
        variadic = p.kind in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
        if p.default is p.empty and key not in parameters and not variadic:
            raise InputError(f"{entry.name} needs a value for its parameter {key!r}.")
    return entry.factory(**parameters)
