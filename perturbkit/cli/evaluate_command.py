"""`perturbkit evaluate`."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from perturbkit.cli.study_options import StudyOptions
from perturbkit.cli.terminal import say, show_table

if TYPE_CHECKING:
    from perturbkit.learn import Evaluation


def run(
    study: StudyOptions,
    outcome: Annotated[str, typer.Option(metavar="COLUMN", help="The classes to predict.")],
    method: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="An augmenter or an effect; by default the built-ins."),
    ] = None,
    model: Annotated[
        str, typer.Option(metavar="NAME", help="default, forest or maml.")
    ] = "default",
    group: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Subjects, which no fold may split.")
    ] = None,
    compare: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="A B", help="Two classes out of more, the reference first."),
    ] = None,
    folds: Annotated[int, typer.Option(min=2, help="The number of folds.")] = 5,
    repeats: Annotated[int, typer.Option(min=1, help="How often to draw the folds.")] = 3,
    factor: Annotated[
        int, typer.Option(min=1, help="Synthetic samples per real one (forest).")
    ] = 3,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")] = 0,
    jobs: Annotated[int, typer.Option(help="The number of processes; -1 is one per core.")] = -1,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the scores to this table.")
    ] = None,
) -> None:
    """Cross-validate a classifier without and with each augmentation."""
    from perturbkit.io import check_output, run_record, write_table
    from perturbkit.learn.evaluation import METHODS, evaluate

    if output:
        check_output(output, study.paths)
    loaded = study.load()
    options: dict = {
        "methods": method or METHODS,
        "model": model,
        "compare": compare,
        "folds": folds,
        "repeats": repeats,
        "factor": factor,
        "seed": seed,
    }
    groups = None if group is None else loaded.column(group)
    result = evaluate(loaded.table, loaded.column(outcome), groups=groups, n_jobs=jobs, **options)
    _show(result)
    if output:
        options |= {"outcome": outcome, "group": group, **dataclasses.asdict(study)}
        write_table(result.to_frame(), output, run_record(options, study.paths))
        say(f"Wrote {output}.")


def _show(result: "Evaluation") -> None:
    classes = ", ".join(f"{name} ({size:,})" for name, size in result.classes.items())
    say(f"{result.outcome_name}: {classes}")
    folds, repeats = result.folds[["fold", "repeat"]].nunique()
    grouped = f", keeping each of {result.n_groups:,} groups whole" if result.n_groups else ""
    say(f"Cross-validation: {repeats} × {folds} folds{grouped}.")
    frame = result.to_frame()
    rows = [
        [row.method, f"{row.auc:.3f}", "", "", f"{row.brier:.3f}", f"{row.calibration_error:.3f}"]
        for row in frame.itertuples()
    ]
    changes = result.differences.query("metric == 'auc'")
    for cells, row in zip(rows[1:], changes.itertuples(), strict=True):
        cells[2:4] = f"{row.difference:+.3f}", f"{row.ci_low:+.3f} to {row.ci_high:+.3f}"
    show_table(["method", "AUC", "change", "95% interval", "Brier", "calibration error"], rows)
    for row in changes.itertuples():
        if row.ci_low > 0 or row.ci_high < 0:
            say(f"{row.method} {'raises' if row.ci_low > 0 else 'lowers'} the AUC.")
    if len(changes) and not (changes["ci_low"] > 0).any():
        say("No method clearly raises the AUC.")
    for note in result.notes:
        say(f"Note: {note}", "yellow")
