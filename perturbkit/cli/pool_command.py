from pathlib import Path
from typing import Annotated

import typer

from perturbkit.cli.output_options import ReportOutput
from perturbkit.cli.printing import show_pooled
from perturbkit.cli.terminal import say


def run(
    results: Annotated[
        list[Path], typer.Argument(metavar="RESULT...", help="Each cohort's --output file.")
    ],
    output: ReportOutput,
) -> None:
    """Pool the saved results of separate cohorts, part by part."""
    from perturbkit.api.cohorts import pool_cohorts

    output.check(results)
    pooled = pool_cohorts(results)
    output.save(pooled, results)
    say("\n".join(pooled.description.notes))
    show_pooled(pooled)
    output.announce()
