from pathlib import Path
from typing import Annotated

import typer

from perturbkit.cli.bundles import option
from perturbkit.cli.output_options import PAGE_SUFFIXES
from perturbkit.cli.terminal import say


def run(
    result: Annotated[
        Path, typer.Argument(metavar="RESULT", help="An --output file, or a checkpoint's folder.")
    ],
    output: Annotated[
        Path | None, option("--output", "FILE", "The page; by default, RESULT with .html.")
    ] = None,
    pool: Annotated[bool, option("--pool", None, "Pool the subgroups as cohorts.")] = False,
) -> None:
    """Make the HTML report of a saved result, with no need for its data."""
    from perturbkit.api import load
    from perturbkit.io import check_output

    saved = load(result)
    page = output or result.expanduser().absolute().with_suffix(".html")
    check_output(page, [result], PAGE_SUFFIXES)
    saved.to_html(page, pooled=pool)
    say(f"Wrote {page}.")
