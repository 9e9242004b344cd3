"""Declaring options. Those that several commands share are the fields of one dataclass."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

import typer


def option(
    name: str, metavar: str | None, help: str, panel: str | None = None, least: int | None = None
) -> Any:
    """An option, for `Annotated`. `panel` is its heading in the help."""
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel=panel, min=least)


def with_bundles(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter, and hand the command the instance."""
    parameters = inspect.signature(command).parameters.values()
    bundles = {
        p.name: p.annotation
        for p in parameters
        if isinstance(p.annotation, type) and dataclasses.is_dataclass(p.annotation)
    }
    flat: list[inspect.Parameter] = []
    for p in parameters:
        flat += inspect.signature(p.annotation).parameters.values() if p.name in bundles else [p]

    @functools.wraps(command)
    def run(**values: Any) -> None:
        for name, bundle in bundles.items():
            own = {field.name: values.pop(field.name) for field in dataclasses.fields(bundle)}
            values[name] = bundle(**own)
        command(**values)

    keywords = [p.replace(kind=inspect.Parameter.KEYWORD_ONLY) for p in flat]
    run.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in flat}
    return run
