from pathlib import Path
from typing import Annotated

import typer

from perturbkit.cli.output_options import TableOutput, record
from perturbkit.cli.pooled_output import show_pooled
from perturbkit.cli.terminal import say


def run(
    results: Annotated[
        list[Path], typer.Argument(metavar="RESULT...", help="Each cohort's --output file.")
    ],
    output: TableOutput,
) -> None:
    """Pool the saved results of separate cohorts, part by part."""
    from perturbkit.api.cohorts import pool_cohorts

    output.check(results)
    pooled = pool_cohorts(results)
    if output.output:
        pooled.save(output.output, record(pooled.description.settings, results))
    say("\n".join(pooled.description.notes))
    show_pooled(pooled)
    say(f"Wrote {output.output}." if output.output else "Add --output FILE.csv for the full table.")
