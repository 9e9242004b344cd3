from typing import Annotated, Any

import typer

from perturbkit.cli.analysis_options import AdjustmentOptions, Level
from perturbkit.cli.bundles import option
from perturbkit.cli.columns import column, columns, in_order
from perturbkit.cli.output_options import ReportOutput
from perturbkit.cli.printing import show_blocks
from perturbkit.cli.study_options import StudyOptions
from perturbkit.defaults import LEVEL, RELATIVE_TO


def run(
    files: StudyOptions,
    exposure: Annotated[
        list[str],
        typer.Option(
            "--exposure", "--outcome", metavar="COLUMN", help="Levels or numbers. May be repeated."
        ),
    ],
    adjustment: AdjustmentOptions,
    output: ReportOutput,
    reference: Annotated[
        str | None, option("--reference", "LEVEL", "The level that the others are compared with.")
    ] = None,
    compare: Annotated[
        tuple[str, str] | None,
        option("--compare", "LEVEL LEVEL", "Two levels out of more, the reference first."),
    ] = None,
    order: Annotated[
        str | None, option("--order", "A,B,C", "The levels, lowest first, to fit a trend.")
    ] = None,
    subgroup: Annotated[
        str | None, option("--subgroup", "COLUMN", "Compare within each level.")
    ] = None,
    relative_to: Annotated[
        str, option("--relative-to", "WHAT", "What is unchanged: the typical part, or the total.")
    ] = RELATIVE_TO,
    level: Level = LEVEL,
    top: Annotated[int, option("--top", "N", "How many rows to print.", "Output", least=0)] = 10,
) -> None:
    """Find the parts that differ between groups, or with a number, and their fold changes."""
    from perturbkit.api import differential
    from perturbkit.report.fold_changes import blocks

    output.check(files.paths)
    study = files.load()
    exposures: Any = columns(study, exposure)
    keywords = adjustment.keywords(
        study,
        outcome=in_order(exposures, order) if order else exposures,
        subgroups=column(study, subgroup),
        reference=reference,
        compare=compare,
    )
    exposures = keywords.pop("outcome")
    result = differential(study.table, exposures, relative_to=relative_to, level=level, **keywords)
    output.save(result, files.paths)
    show_blocks(blocks(result, top))
    output.announce()
