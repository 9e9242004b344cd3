import shlex
from pathlib import Path
from typing import Annotated

import typer

from perturbkit.cli.bundles import option
from perturbkit.cli.terminal import say


def run(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="What users will call it, such as my_effect.")
    ],
    kind: Annotated[
        list[str] | None,
        option(
            "--kind",
            "KIND",
            "effect (the default), estimator, reader, family, learner or augmenter. Repeatable.",
        ),
    ] = None,
    folder: Annotated[
        Path | None, option("--folder", "DIR", "Where it goes. By default, a folder called NAME.")
    ] = None,
) -> None:
    """Write a package with a working example of each kind, its entry point and its tests."""
    from perturbkit.testing.scaffold import OPTIONS, write_plugin

    plugin = write_plugin(name, folder, kind or ["effect"])
    say(f"Wrote the package {plugin.distribution}. Edit", "bold")
    for own in plugin.kinds:
        say(f"  {plugin.folder / plugin.module / own}.py  ({OPTIONS[own]} {plugin.name})")
    say("Install it, and test it after each edit:", "bold")
    # An absolute path, because pip would look a bare folder name up on the index.
    where = str(plugin.folder.resolve())
    say(f"  python -m pip install --editable {shlex.quote(f'{where}[test]')}")
    say(f"  python -m pytest {shlex.quote(where)}")
