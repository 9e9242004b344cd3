"""The `perturbkit` command. Commands import what they need when they run, so help is instant."""

import importlib
import io
import sys
import warnings

import typer

from perturbkit.cli.bundles import with_bundles
from perturbkit.cli.terminal import say
from perturbkit.cli.usage import CheckedCommand
from perturbkit.errors import InputError, explaining_memory_errors

app = typer.Typer(
    help="What happens to the outcome if this composition is changed in this way?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


_COMMANDS = {
    "Effects": [
        "screen",
        "differential",
        "estimate",
        "dose",
        "reallocate",
        "pool",
        "report",
        "demo",
    ],
    "Checks on an analysis": ["inspect", "calibrate", "stability", "baseline"],
    "Prediction": ["train", "predict", "explain", "evaluate", "augment"],
    "Plugins": ["list", "check", "new-plugin"],
}
for panel, names in _COMMANDS.items():
    for name in names:
        module = importlib.import_module(f"perturbkit.cli.{name.replace('-', '_')}_command")
        app.command(name, cls=CheckedCommand, rich_help_panel=panel)(with_bundles(module.run))


def main() -> None:
    """Run the command. Unusable input gives its message and exit status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(
            errors="backslashreplace"
        )  # for terminals that lack a name's letters
    try:
        with warnings.catch_warnings(), explaining_memory_errors():
            warnings.showwarning = lambda text, *_: say(f"Warning: {text}", "yellow", error=True)
            app()
    except InputError as error:
        say(f"Error: {error}", "red", error=True)
        sys.exit(2)
