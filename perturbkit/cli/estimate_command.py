from perturbkit.cli.analysis_options import AdjustmentOptions, EngineOptions, OutcomeOptions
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
) -> None:
    """Estimate the effect of one perturbation, or of a few."""
    from perturbkit.api import estimate

    output.check(files.paths)
    chosen = effects.perturbations(aimed=True)
    study = files.load(chosen)
    result = estimate(
        study.table,
        effect=chosen,
        **adjustment.keywords(study, **outcome.keywords(study)),
        **engine.keywords(),
    )
    output.deliver(result, files.paths)
