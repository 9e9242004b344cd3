"""`perturbkit explain`."""

import dataclasses
from typing import Annotated

from perturbkit import defaults
from perturbkit.cli.bundles import option
from perturbkit.cli.effect_options import EffectOptions, Sets
from perturbkit.cli.learning_options import ModelFile, covariates_for
from perturbkit.cli.output_options import TableOutput
from perturbkit.cli.printing import show_frame
from perturbkit.cli.screen_inputs import load_screen
from perturbkit.cli.study_options import StudyOptions
from perturbkit.cli.terminal import say

_ROWS_SHOWN = 10


def run(
    files: StudyOptions,
    model: ModelFile,
    effects: EffectOptions,
    output: TableOutput,
    sets: Sets = None,
    top: Annotated[
        int, option("--top", "N", "Without --part or --sets, the N most important parts.")
    ] = defaults.EXPLAINED_PARTS,
) -> None:
    """Show how a saved model's prediction changes when each part is perturbed."""
    from perturbkit.api.explanation import explain
    from perturbkit.api.model import load_model

    output.check([model])
    trained = load_model(model)
    study, request, inputs = load_screen(files, effects, sets, output)
    frame = explain(
        trained, study.table, **request, covariates=covariates_for(trained, study), top=top
    )
    settings = dataclasses.asdict(effects) | {"sets": sets, "top": top} | dataclasses.asdict(files)
    output.write(frame, settings, [*inputs, model])
    say(trained)
    unit = "the probability of the class" if trained.classes else trained.outcome_name
    labels = ["name", "class"] if trained.classes else ["name"]
    for effect, rows in frame.groupby("effect", sort=False):
        first = rows.iloc[0]
        step = first["step"].replace(f" {first['name']},", " each part,")
        say(f"\n{effect}: the change in {unit} from {step}", "bold")
        shown = rows[[*labels, "change", "change_overall", "mean_absolute", "n_moving"]]
        show_frame(shown.head(_ROWS_SHOWN), text_columns=len(labels))
    say("This describes the model. For effects on the outcome, use `perturbkit screen`.")
