"""Effects, estimators, families, readers, learners and augmenters by name."""

import functools
from importlib.metadata import entry_points
from typing import Any

from perturbkit import garbage
from perturbkit.errors import InputError, unknown
from perturbkit.perturbations import Perturbation
from perturbkit.registry import files
from perturbkit.registry.discovery import HOOKS, SESSION, Entry, PluginWarning, Registry
from perturbkit.registry.hookspecs import hookimpl

__all__ = [
    "PluginWarning",
    "augmenter",
    "current",
    "estimator",
    "family",
    "hookimpl",
    "learner",
    "name_of",
    "names_in",
    "perturbation",
    "register",
    "resolve",
]

_NOT_TEXT = {"float": "a number", "int": "a whole number", "bool": "True or False"}


@functools.cache
def current() -> Registry:
    """The installed plugins, found on first use."""
    with garbage.collected_seldom():
        return Registry(entry_points(group="perturbkit"))


def register(name: str, factory: Any, kind: str = "effect") -> None:
    """Register a class by name, with no packaging.

    `kind` is effect, estimator, family, reader, learner or augmenter.
    """
    if kind not in HOOKS:
        raise unknown("kind", kind, HOOKS)
    current().add(kind, name, factory, SESSION)


def names_in(target: str) -> list[str]:
    """The effects that a name, `FILE.py` or `FILE.py:CLASS` stands for. A file's are registered."""
    if not files.names_a_file(target):
        return [target]
    classes = files.classes_in(target)
    for name, cls in classes.items():
        register(name, cls)
    return list(classes)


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
    # A default such as `part = 0` is a placeholder: it must not keep a screen to one column.
    first = next((p for key, p in entry.parameters.items() if key in cls.part_fields), None)
    if first is not None and isinstance(first.default, int):
        unset[first.name] = None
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


def estimator(name: str, /, **parameters: Any) -> Any:
    """Make the estimator with this name."""
    return _make(current().find("estimator", name), parameters)


def family(scale: str) -> Any:
    """The subclass of `Outcome` for this scale."""
    return current().find("family", scale.replace("-", "_")).factory


def name_of(thing: object, kind: str = "effect") -> str:
    """The name that its class is registered under, or else the name of the class."""
    entries = current().entries[kind].values()
    return next((e.name for e in entries if e.factory is type(thing)), type(thing).__name__)


def _make(entry: Entry, parameters: dict[str, Any]) -> Any:
    known, labels = entry.parameters, getattr(entry.factory, "part_fields", ())
    if not any(p.kind is p.VAR_KEYWORD for p in known.values()):
        for key in parameters.keys() - known.keys():
            raise unknown(f"{entry.name} parameter", key, known)
    for key, p in known.items():
        variadic = p.kind in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
        if p.default is p.empty and key not in parameters and not variadic:
            raise InputError(f"{entry.name} needs a value for its parameter {key!r}.")
        wanted = _NOT_TEXT.get(getattr(p.annotation, "__name__", str(p.annotation)))
        if wanted and isinstance(parameters.get(key), str) and key not in labels:
            raise InputError(f"{key!r} of {entry.name} takes {wanted}, not {parameters[key]!r}.")
    try:
        return entry.factory(**parameters)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        reason = error.args[0] if error.args else type(error).__name__
        raise InputError(f"{entry.name} could not be made: {reason}") from error
