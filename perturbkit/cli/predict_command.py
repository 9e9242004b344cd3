"""`perturbkit predict`."""

import dataclasses
from typing import Annotated

from perturbkit.cli.bundles import option
from perturbkit.cli.learning_options import ModelFile, covariates_for
from perturbkit.cli.output_options import TableOutput
from perturbkit.cli.printing import score_text, show_scores
from perturbkit.cli.study_options import StudyOptions
from perturbkit.cli.terminal import say, show_notes

_ROWS_SHOWN = 10


def run(
    files: StudyOptions,
    model: ModelFile,
    output: TableOutput,
    outcome: Annotated[
        str | None, option("--outcome", "COLUMN", "The truth, where known: score the model on it.")
    ] = None,
) -> None:
    """Apply a saved model to new samples. Their parts are matched by label or lineage."""
    from perturbkit.api.model import load_model
    from perturbkit.learn.metrics import NAMES

    inputs = [*files.paths, model]
    output.check(inputs)
    trained, study = load_model(model), files.load()
    covariates = covariates_for(trained, study)
    truth = None if outcome is None else study.column(outcome)
    prediction = trained.predict(study.table, covariates)
    frame = prediction.to_frame()
    say(trained)
    output.write(frame, {"model": model, **dataclasses.asdict(files)}, inputs)
    if not output.output:
        show_scores(frame.head(_ROWS_SHOWN).reset_index(), text_columns=1)
        say(f"Add --output FILE.csv to keep all {len(frame):,} rows.")
    if prediction.known_share > 1 - 1e-9 and not prediction.missing_parts:
        say("The table has the model's parts, and no others.")
    show_notes(prediction.notes)
    if truth is not None:
        scores = trained.score(study.table, truth, covariates)
        n = scores.pop("n")
        found = ", ".join(f"{NAMES[k]} {score_text(v) or 'undefined'}" for k, v in scores.items())
        say(f"On the {n:,} samples whose {outcome} can be scored: {found}.")
