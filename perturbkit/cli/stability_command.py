from typing import Annotated

from perturbkit.cli.analysis_options import AdjustmentOptions, EngineOptions, OutcomeOptions
from perturbkit.cli.bundles import option
from perturbkit.cli.effect_options import EffectOptions, Sets
from perturbkit.cli.output_options import TableOutput
from perturbkit.cli.printing import show_frame
from perturbkit.cli.screen_inputs import load_screen
from perturbkit.cli.study_options import StudyOptions


def run(
    files: StudyOptions,
    outcome: OutcomeOptions,
    effects: EffectOptions,
    adjustment: AdjustmentOptions,
    engine: EngineOptions,
    output: TableOutput,
    against: Annotated[
        list[str] | None,
        option("--against", "NAME", "A learner to compare with. By default, ridge and boosting."),
    ] = None,
    sets: Sets = None,
) -> None:
    """Screen with several learners, and report how their estimates and ranks agree."""
    from perturbkit.api import stability

    study, request, inputs = load_screen(files, effects, sets, output)
    keywords = adjustment.keywords(study, **outcome.keywords(study)) | engine.keywords()
    learners = [keywords.pop("learner") or "default", *(against or ["ridge", "boosting"])]
    found = stability(study.table, learners=learners, **request, **keywords)
    output.write(
        found.to_frame().reset_index(drop=True), engine.keywords() | {"learners": learners}, inputs
    )
    show_frame(found.agreement(), text_columns=3)
