"""The shared options as real keywords, for editors, type checkers and `help()`."""

import inspect
import re
import typing
from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from typing import Any, TypedDict, TypeVar

import attrs

from perturbkit.api.options import Options

_Function = TypeVar("_Function", bound=Callable[..., Any])


class OptionKeywords(TypedDict, total=False):
    """The fields of `Options`, which has their defaults and meanings."""

    covariates: Any
    groups: Any
    within: Any
    weights: Any
    scale: str | None
    subgroups: Any
    reference: Any
    compare: Sequence[Any] | None
    depth: bool | None
    estimator: Any
    nuisances: str | None
    learner: Any
    folds: Any
    repeats: int
    seed: int
    level: float
    workers: int | None
    progress: bool
    checkpoint: str | PathLike[str] | None
    scheduler: str | None


class EffectKeywords(OptionKeywords, total=False):
    """With the commonest parameters of an effect that is given by name. It may have others."""

    part: Any
    source: Any
    target: Any


def takes_options(*, without: Iterable[str] = ()) -> Callable[[_Function], _Function]:
    """Spell out `**options: Unpack[OptionKeywords]` in a function's signature and docstring."""

    def spell_out(function: _Function) -> _Function:
        signature = inspect.signature(function)
        *own, packed = signature.parameters.values()
        (keywords,) = typing.get_args(packed.annotation)
        types = {k: v for k, v in typing.get_type_hints(keywords).items() if k not in without}
        defaults = {field.name: field.default for field in attrs.fields(Options)}
        own += [
            inspect.Parameter(
                name, packed.KEYWORD_ONLY, default=defaults.get(name), annotation=kind
            )
            for name, kind in types.items()
        ]
        if keywords is EffectKeywords:
            own.append(packed.replace(name="parameters", annotation=Any))
        function.__signature__ = signature.replace(parameters=own)  # type: ignore[attr-defined]
        meanings = "".join(text for name, text in _meanings().items() if name in types)
        function.__doc__ = f"{inspect.getdoc(function)}\n\nKeyword Args:\n{meanings}"
        return function

    return spell_out


def _meanings() -> dict[str, str]:
    """Each option's lines in the docstring of `Options`."""
    entries = re.finditer(
        r"^    (\w+): .*\n(?:        .*\n)*", f"{inspect.getdoc(Options)}\n", re.M
    )
    return {entry[1]: entry[0] for entry in entries}
