"""`perturbkit train`."""

import dataclasses
from pathlib import Path
from typing import Annotated

from perturbkit import defaults
from perturbkit.cli.bundles import option
from perturbkit.cli.learning_options import LearningOptions
from perturbkit.cli.output_options import record
from perturbkit.cli.study_options import StudyOptions
from perturbkit.cli.terminal import say, show_notes
from perturbkit.errors import listing


def run(
    files: StudyOptions,
    learning: LearningOptions,
    output: Annotated[Path, option("--output", "FILE", "The model: a .skops file.")],
    repeats: Annotated[
        int, option("--repeats", "N", "How often to draw the folds.")
    ] = defaults.REPEATS,
    jobs: Annotated[int | None, option("--jobs", "N", "Processes; -1 is one per core.")] = None,
) -> None:
    """Train a classifier or a regressor, score it by cross-validation, and save it."""
    import attrs
    import pandas as pd

    from perturbkit.api import model_file
    from perturbkit.api.model import train
    from perturbkit.io import check_output

    check_output(output, files.paths, [model_file.SUFFIX])
    study = files.load()
    model = train(study.table, **learning.keywords(study), repeats=repeats, n_jobs=jobs)
    settings = dataclasses.asdict(learning) | {"repeats": repeats} | dataclasses.asdict(files)
    attrs.evolve(model, record=record(settings, files.paths)).save(output)

    learning.show_plan(model.classes, pd.DataFrame(model.folds))
    say(model)
    names = dict(zip(model.parts.labels, model.parts.names, strict=True))
    say(f"It leans most on {listing(names[label] for label in model.importance.index[:5])}.")
    show_notes(model.notes)
    say(f"Wrote {output}. Apply it with `perturbkit predict TABLE --model {output}`.")
