from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from perturbkit import defaults
from perturbkit.cli.analysis_options import AdjustmentOptions, Folds, Level, OutcomeOptions, Seed
from perturbkit.cli.bundles import option
from perturbkit.cli.output_options import ReportOutput
from perturbkit.cli.printing import show_blocks
from perturbkit.cli.study_options import StudyOptions
from perturbkit.cli.terminal import say
from perturbkit.errors import InputError

if TYPE_CHECKING:
    from perturbkit.api import Reallocation


def run(
    files: StudyOptions,
    outcome: OutcomeOptions,
    adjustment: AdjustmentOptions,
    output: ReportOutput,
    amount: Annotated[
        list[float] | None,
        option("--amount", "N", "In the table's own units. Repeat for several."),
    ] = None,
    source: Annotated[
        list[str] | None,
        option("--source", "PART", "A part that gives, or 'the rest'. By default, each in turn."),
    ] = None,
    target: Annotated[
        list[str] | None,
        option("--target", "PART", "A part that gains, or 'the rest'. By default, each in turn."),
    ] = None,
    at: Annotated[
        str, option("--at", "WHERE", "everyone, mean, or a composition: sleep=480,sitting=600,...")
    ] = defaults.AT,
    log_ratio: Annotated[
        bool, option("--log-ratio", None, "Show the usual log-ratio regression beside it.")
    ] = False,
    best: Annotated[
        str | None,
        option(
            "--best", "GOAL", "Also find where the outcome is lower, or higher, than elsewhere."
        ),
    ] = None,
    plots: Annotated[
        Path | None, option("--plots", "FILE.pdf", "The heat maps and the curves.", "Output")
    ] = None,
    folds: Folds = defaults.FOLDS,
    seed: Seed = defaults.SEED,
    level: Level = defaults.LEVEL,
) -> None:
    """Estimate the change in the outcome when a fixed amount moves from one part to another."""
    from perturbkit.api import reallocate
    from perturbkit.io import check_output
    from perturbkit.report.reallocation_text import of_changes

    output.check(files.paths)
    if plots:
        check_output(plots, files.paths, (".pdf",))
    study = files.load()
    result = reallocate(
        study.table,
        amounts=amount or None,
        source=source or None,
        target=target or None,
        at=_composition(at) if "=" in at else at,
        log_ratio=log_ratio,
        folds=folds,
        seed=seed,
        level=level,
        **adjustment.keywords(study, **outcome.keywords(study)),
    )
    if best:
        result = result.with_best(result.best(best))
    output.save(result, files.paths)
    if plots:
        _write_plots(result, plots)
    show_blocks(of_changes(result))
    for path in filter(None, (output.output, output.report, plots)):
        say(f"Wrote {path}.")


def _composition(text: str) -> dict[str, float]:
    pairs = [item.rpartition("=") for item in text.split(",")]
    try:
        return {part.strip(): float(amount) for part, _, amount in pairs}
    except ValueError:
        raise InputError(
            f"--at takes PART=AMOUNT for each part, with commas, not {text!r}."
        ) from None


def _write_plots(result: "Reallocation", path: Path) -> None:
    """A page for each heat map and for each set of curves."""
    from matplotlib import pyplot
    from matplotlib.backends.backend_pdf import PdfPages

    from perturbkit.files import atomic
    from perturbkit.report.reallocation_plots import every_figure

    pyplot.switch_backend("pdf")
    with atomic(path) as draft, PdfPages(draft) as pages:
        for figure in every_figure(result):
            pages.savefig(figure)
            pyplot.close(figure)
