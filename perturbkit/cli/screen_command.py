from typing import Annotated

from perturbkit.cli.analysis_options import AdjustmentOptions, EngineOptions, OutcomeOptions
from perturbkit.cli.bundles import option
from perturbkit.cli.effect_options import EffectOptions, Sets
from perturbkit.cli.output_options import ResultOutput
from perturbkit.cli.screen_inputs import load_screen
from perturbkit.cli.study_options import StudyOptions


def run(
    files: StudyOptions,
    outcome: OutcomeOptions,
    effects: EffectOptions,
    adjustment: AdjustmentOptions,
    engine: EngineOptions,
    output: ResultOutput,
    sets: Sets = None,
    answers: Annotated[
        bool,
        option("--answers", None, "Answer the three questions for many outcomes too.", "Output"),
    ] = False,
) -> None:
    """Does the composition matter, which parts differ, and which drive the outcome?"""
    from perturbkit.api import screen

    study, request, inputs = load_screen(files, effects, sets, output)
    result = screen(
        study.table,
        **request,
        **adjustment.keywords(study, **outcome.keywords(study)),
        **engine.keywords(),
    )
    output.deliver(result, inputs, answers)
