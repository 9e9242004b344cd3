from typing import Annotated

from perturbkit.cli.analysis_options import AdjustmentOptions, EngineOptions, OutcomeOptions
from perturbkit.cli.bundles import option
from perturbkit.cli.effect_options import EffectOptions
from perturbkit.cli.output_options import ResultOutput
from perturbkit.cli.study_options import StudyOptions


def run(
    files: StudyOptions,
    outcome: OutcomeOptions,
    effects: EffectOptions,
    adjustment: AdjustmentOptions,
    engine: EngineOptions,
    output: ResultOutput,
    dose: Annotated[
        list[float] | None, option("--dose", "STEP", "Repeat for several. By default, a grid.")
    ] = None,
) -> None:
    """Estimate the mean outcome after finite steps along a perturbation."""
    from perturbkit.api import dose_response

    output.check(files.paths)
    chosen = effects.perturbations(aimed=True)
    study = files.load(chosen)
    keywords = adjustment.keywords(study, **outcome.keywords(study)) | engine.keywords()
    output.deliver(
        dose_response(study.table, effect=chosen, doses=dose or None, **keywords), files.paths
    )
