"""The `perturbkit` command. Commands import what they need when they run, so help is instant."""

import atexit
import gc
import importlib
import io
import sys
import warnings
from typing import Annotated

import typer

import perturbkit
from perturbkit import garbage
from perturbkit.cli.bundles import with_bundles
from perturbkit.cli.terminal import say
from perturbkit.cli.usage import CheckedCommand
from perturbkit.errors import InputError, explaining_memory_errors

_COMMANDS = {
    "Effects": "screen differential estimate dose reallocate pool report demo",
    "Checks on an analysis": "inspect calibrate stability baseline",
    "Prediction": "train predict explain evaluate augment",
    "Plugins": "list check new-plugin",
}


def main() -> None:
    """Run the command. Unusable input gives its message and exit status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # For terminals that lack a name's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    atexit.register(gc.freeze)  # the last searches for garbage, as Python ends, are the longest
    try:
        with garbage.collected_seldom(), warnings.catch_warnings(), explaining_memory_errors():
            warnings.showwarning = lambda text, *_: say(f"Warning: {text}", "yellow", error=True)
            _app(sys.argv[1:])()
    except InputError as error:
        say(f"Error: {error}", "red", error=True)
        sys.exit(2)


def _app(arguments: list[str]) -> typer.Typer:
    """The command that is named. With none, all of them, for the help or a suggestion."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_overview)
    panels = {name: panel for panel, names in _COMMANDS.items() for name in names.split()}
    for name in panels.keys() & arguments[:1] or panels:
        module = importlib.import_module(f"perturbkit.cli.{name.replace('-', '_')}_command")
        register = app.command(name, cls=CheckedCommand, rich_help_panel=panels[name])
        register(with_bundles(module.run))
    return app


def _show_version(is_wanted: bool) -> None:
    if is_wanted:
        say(f"perturbkit {perturbkit.__version__}")
        raise typer.Exit


def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """What happens to the outcome if this composition is changed in this way?"""
