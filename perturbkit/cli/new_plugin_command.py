import shlex
from pathlib import Path
from typing import Annotated

import typer

from perturbkit.cli.analysis_options import option
from perturbkit.cli.terminal import say


def run(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="The name of the effect, such as my_effect.")
    ],
    folder: Annotated[
        Path | None, option("--folder", "DIR", "Where it goes. By default, a folder called NAME.")
    ] = None,
) -> None:
    """Write a package with a working perturbation, its entry point and its tests."""
    from perturbkit.testing.scaffold import write_plugin

    plugin = write_plugin(name, folder)
    where = shlex.quote(str(plugin.folder.resolve()))
    say(f"Wrote the package {plugin.distribution}. Its perturbation is in", "bold")
    say(f"  {plugin.folder / plugin.module / 'effect.py'}")
    say("Install it, and check it after each edit:", "bold")
    # An absolute path, because pip would look a bare folder name up on the index.
    say(f"  python -m pip install --editable {where}\n  perturbkit check {plugin.effect}")
