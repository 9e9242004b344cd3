"""Finding plugins, and keeping one plugin's fault away from the others."""

import difflib
import functools
import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping
from importlib.metadata import EntryPoint
from typing import Any

import attrs
import pluggy

from perturbkit import garbage
from perturbkit.errors import InputError, unknown
from perturbkit.perturbations import Perturbation
from perturbkit.registry import hookspecs

HOOKS = {
    "effect": "perturbkit_perturbations",
    "learner": "perturbkit_learners",
    "augmenter": "perturbkit_augmenters",
    "reader": "perturbkit_readers",
    "estimator": "perturbkit_estimators",
    "family": "perturbkit_families",
}
SESSION = "this session"


@attrs.frozen
class Entry:
    """Something registered, and the distribution that it came from."""

    name: str
    factory: Callable[..., Any]
    origin: str

    @property
    def summary(self) -> str:
        """The first line of its own docstring."""
        return inspect.cleandoc(self.factory.__doc__ or "").partition("\n")[0]

    @property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.factory).parameters

    @property
    def usage(self) -> list[str]:
        """Each parameter, with its default if that is a plain value."""
        return [
            f"{name}={p.default!r}" if isinstance(p.default, str | float | int | tuple) else name
            for name, p in self.parameters.items()
        ]


class PluginWarning(UserWarning):
    """A plugin could not be loaded in full. The others still work."""


class _OnFirstUse(dict[str, dict[str, Entry]]):
    """Entries by kind and name. A kind's hooks are called when it is first asked for."""

    def __init__(self, collect: Callable[[str], dict[str, Entry]]) -> None:
        self._collect = collect

    def __missing__(self, kind: str) -> dict[str, Entry]:
        with garbage.collected_seldom():
            return self.setdefault(kind, self._collect(kind))


class Registry:
    """What the plugins offer, by kind and name. `problems` lists what could not be loaded."""

    def __init__(self, entry_points: Iterable[EntryPoint]) -> None:
        self.entries: dict[str, dict[str, Entry]] = _OnFirstUse(self._collect)
        self.problems: list[str] = []
        self._manager = pluggy.PluginManager("perturbkit")
        self._manager.add_hookspecs(hookspecs)
        self._plugins: list[tuple[str, Any]] = []
        for origin, point in _by_origin(entry_points):
            try:
                self._load(point, origin)
            except (Exception, SystemExit) as error:
                self._report(origin, f"could not be loaded: {type(error).__name__}: {error}")

    def find(self, kind: str, name: str) -> Entry:
        if name not in self.entries[kind]:
            message = str(unknown(kind, name, self.entries[kind]))
            raise InputError(" ".join([message, *self.problems]))
        return self.entries[kind][name]

    def add(self, kind: str, name: str, factory: Any, origin: str) -> None:
        _add(self.entries[kind], kind, Entry(name, factory, origin))

    def _load(self, point: EntryPoint, origin: str) -> None:
        plugin = point.load()
        self._manager.register(plugin, f"{origin}:{point.name}")
        used = {caller.name for caller in self._manager.get_hookcallers(plugin) or []}
        for name in sorted(used - set(HOOKS.values())):
            self._report(origin, f"misspells a hook. {_unknown_hook(name)}")
        for name in sorted(set(HOOKS.values()) - used):
            if hasattr(plugin, name):
                self._report(origin, f"does not mark {name} with @perturbkit.hookimpl.")
        if not used and not any(hasattr(plugin, name) for name in HOOKS.values()):
            self._report(origin, "has no function marked @perturbkit.hookimpl.")
        self._plugins.append((origin, plugin))

    def _collect(self, kind: str) -> dict[str, Entry]:
        entries: dict[str, Entry] = {}
        for origin, plugin in self._plugins:
            for name, factory in self._offers(HOOKS[kind], plugin, origin).items():
                try:
                    _add(entries, kind, Entry(name, factory, origin))
                except InputError as error:
                    self._report(origin, f"was loaded in part. {error}")
        return entries

    def _offers(self, hook: str, plugin: Any, origin: str) -> dict[str, Any]:
        caller = self._manager.subset_hook_caller(hook, self._manager.get_plugins() - {plugin})
        try:
            answers = caller()
        except (Exception, SystemExit) as error:
            self._report(origin, f"failed in {hook}: {type(error).__name__}: {error}")
            return {}
        mappings = [answer for answer in answers if isinstance(answer, Mapping)]
        if len(mappings) < len(caller.get_hookimpls()):
            self._report(origin, f"must return a mapping by name from {hook}.")
        return {name: factory for mapping in mappings for name, factory in mapping.items()}

    def _report(self, origin: str, problem: str) -> None:
        self.problems.append(f"The plugin {origin} {problem}")
        warnings.warn(self.problems[-1], PluginWarning, stacklevel=2)


def _by_origin(entry_points: Iterable[EntryPoint]) -> list[tuple[str, EntryPoint]]:
    """Our own distribution goes first, so that installing a plugin never changes a built-in."""
    name_of = functools.cache(lambda distribution: distribution.name)  # each reads a long file
    named = [(name_of(point.dist) if point.dist else point.module, point) for point in entry_points]
    return sorted(named, key=lambda pair: (pair[0] != "perturbkit", pair[0], pair[1].name))


def _add(entries: dict[str, Entry], kind: str, entry: Entry) -> None:
    name, taken = entry.name, entries.get(entry.name)
    factory: Any = entry.factory
    # Running a notebook's cell again replaces what that cell registered.
    if taken and not taken.origin == entry.origin == SESSION:
        raise InputError(f"The {kind} name {name!r} is already taken by {taken.origin}.")
    fits, wanted = callable(factory), "a class or a function"
    if kind == "effect":
        fits = isinstance(factory, type) and issubclass(factory, Perturbation)
        wanted = "a subclass of Perturbation"
    if not (fits and isinstance(name, str)):
        raise InputError(
            f"The {kind} {name!r} must be {wanted} under a text name, not {factory!r}."
        )
    if inspect.isabstract(factory):
        missing = ", ".join(sorted(factory.__abstractmethods__))
        raise InputError(f"The {kind} {name!r} does not declare {missing}.")
    entries[name] = entry


def _unknown_hook(name: str) -> str:
    """The nearest hook, if one is near, and all that exist."""
    nearest = difflib.get_close_matches(name, HOOKS.values(), n=1, cutoff=0.85)
    guess = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return f"There is no hook {name!r}.{guess} The hooks are {', '.join(HOOKS.values())}."
