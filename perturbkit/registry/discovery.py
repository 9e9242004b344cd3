"""Finding plugins, and keeping one plugin's fault away from the others."""

import difflib
import inspect
from collections.abc import Callable, Iterable, Mapping
from importlib.metadata import EntryPoint
from typing import Any

import attrs
import pluggy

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


class Registry:
    """What the plugins offer, by kind and name. `problems` lists what could not be loaded."""

    def __init__(self, entry_points: Iterable[EntryPoint]) -> None:
        self.entries: dict[str, dict[str, Entry]] = {kind: {} for kind in HOOKS}
        self.problems: list[str] = []
        self._manager = pluggy.PluginManager("perturbkit")
        self._manager.add_hookspecs(hookspecs)
        named = [(point.dist.name if point.dist else point.module, point) for point in entry_points]
        # Our own distribution goes first, so that installing a plugin never changes a built-in.
        for origin, point in sorted(named, key=lambda p: (p[0] != "perturbkit", p[0], p[1].name)):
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
        taken = self.entries[kind].get(name)
        # Running a notebook's cell again replaces what that cell registered.
        if taken and not taken.origin == origin == SESSION:
            raise InputError(f"The {kind} name {name!r} is already taken by {taken.origin}.")
        is_perturbation = isinstance(factory, type) and issubclass(factory, Perturbation)
        if not isinstance(name, str) or not (
            is_perturbation if kind == "effect" else callable(factory)
        ):
            wanted = "a subclass of Perturbation" if kind == "effect" else "a class or a function"
            raise InputError(
                f"The {kind} {name!r} must be {wanted} under a text name, not {factory!r}."
            )
        if inspect.isabstract(factory):
            missing = ", ".join(sorted(factory.__abstractmethods__))
            raise InputError(f"The {kind} {name!r} does not declare {missing}.")
        self.entries[kind][name] = Entry(name, factory, origin)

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
        others = self._manager.get_plugins() - {plugin}
        for kind, hook in HOOKS.items():
            for name, factory in self._offers(hook, others, origin).items():
                try:
                    self.add(kind, name, factory, origin)
                except InputError as error:
                    self._report(origin, f"was loaded in part. {error}")

    def _offers(self, hook: str, skipped: set[Any], origin: str) -> dict[str, Any]:
        caller = self._manager.subset_hook_caller(hook, skipped)
        try:
            answers = caller()
        except Exception as error:
            self._report(origin, f"failed in {hook}: {type(error).__name__}: {error}")
            return {}
        mappings = [answer for answer in answers if isinstance(answer, Mapping)]
        if len(mappings) < len(caller.get_hookimpls()):
            self._report(origin, f"must return a mapping by name from {hook}.")
        return {name: factory for mapping in mappings for name, factory in mapping.items()}

    def _report(self, origin: str, problem: str) -> None:
        self.problems.append(f"The plugin {origin} {problem}")


def _unknown_hook(name: str) -> str:
    """The nearest hook, if one is near, and all that exist."""
    nearest = difflib.get_close_matches(name, HOOKS.values(), n=1, cutoff=0.85)
    guess = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return f"There is no hook {name!r}.{guess} The hooks are {', '.join(HOOKS.values())}."
