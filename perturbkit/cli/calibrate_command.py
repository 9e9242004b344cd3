from typing import Annotated

from perturbkit.cli.analysis_options import (
    AdjustmentOptions,
    EffectOptions,
    EngineOptions,
    Sets,
    option,
)
from perturbkit.cli.output_options import TableOutput, show_frame
from perturbkit.cli.screen_inputs import load_screen
from perturbkit.cli.study_options import StudyOptions
from perturbkit.cli.terminal import say


def run(
    files: StudyOptions,
    effects: EffectOptions,
    adjustment: AdjustmentOptions,
    engine: EngineOptions,
    output: TableOutput,
    draws: Annotated[int, option("--draws", "N", "How many outcomes to simulate.")] = 24,
    sets: Sets = None,
) -> None:
    """Can I trust this on my data? Simulate outcomes with known effects on the table."""
    from perturbkit.api import calibrate
    from perturbkit.report.text import analysed

    study, request, inputs = load_screen(files, effects, sets, output)
    found = calibrate(
        study.table, draws=draws, **request, **adjustment.keywords(study), **engine.keywords()
    )
    output.write(found.parts(), found.description.settings | {"draws": draws}, inputs)
    say("\n".join(analysed(found.description)))
    show_frame(found.to_frame(), text_columns=1)
    say(
        "The smallest effects are those that 80% of studies would detect for the median part, in "
        "standard deviations of the outcome: tested alone, and as the only real effect in a screen."
    )
    say(found.verdict(), "bold")
