"""`perturbkit augment`."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

import typer

from perturbkit import defaults
from perturbkit.cli.learning_options import Numeric
from perturbkit.cli.output_options import record
from perturbkit.cli.study_options import StudyOptions
from perturbkit.cli.terminal import say, show_notes
from perturbkit.errors import listing


def run(
    study: StudyOptions,
    outcome: Annotated[str, typer.Option(metavar="COLUMN", help="The classes or numbers.")],
    output: Annotated[
        Path, typer.Option(metavar="FILE", help="A .csv, .tsv, .parquet, .xlsx or .json file.")
    ],
    method: Annotated[
        str, typer.Option(metavar="NAME", help="An augmenter or an effect: see `perturbkit list`.")
    ] = defaults.AUGMENTER,
    factor: Annotated[
        int, typer.Option(min=1, help="Synthetic samples per real one.")
    ] = defaults.WRITTEN_FACTOR,
    synthetic_share: Annotated[
        float, typer.Option(help="Their share of the weight.")
    ] = defaults.SYNTHETIC_SHARE,
    numeric: Numeric = None,
    seed: Annotated[
        int, typer.Option(min=0, help="The same seed gives the same samples.")
    ] = defaults.SEED,
) -> None:
    """Write a training table with synthetic samples added, labelled, weighted and marked."""
    from perturbkit.io import check_output, write_table
    from perturbkit.learn import augment
    from perturbkit.learn.synthesis import check_amounts

    check_amounts(factor, (0, 0), synthetic_share)  # before a large table is read
    check_output(output, study.paths)
    loaded = study.load()
    options: dict[str, Any] = {
        "method": method,
        "factor": factor,
        "synthetic_share": synthetic_share,
        "numeric": numeric,
        "seed": seed,
    }
    result = augment(loaded.table, loaded.column(outcome), **options)
    options |= {"outcome": outcome, **dataclasses.asdict(study)}
    write_table(result.to_frame(), output, record(options, study.paths))

    n_synthetic = result.details["synthetic"].sum()
    say(f"Wrote {output}: {len(result.table) - n_synthetic:,} real and {n_synthetic:,} synthetic.")
    if result.classes:
        say(f"Samples were made within the classes {listing(result.classes, 10)}.")
    elif result.outcome.dtype.kind == "f":
        say(f"{outcome!r} is taken as a quantity, and mixed along with the samples.")
    show_notes(result.notes)
    say("Train on it only: testing on any of these rows would flatter a model.")
