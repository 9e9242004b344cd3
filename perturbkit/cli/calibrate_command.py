from typing import Annotated, Any

from perturbkit import defaults
from perturbkit.cli.analysis_options import AdjustmentOptions, EngineOptions
from perturbkit.cli.bundles import option
from perturbkit.cli.effect_options import EffectOptions, Sets
from perturbkit.cli.output_options import TableOutput
from perturbkit.cli.printing import show_frame
from perturbkit.cli.screen_inputs import load_screen
from perturbkit.cli.study_options import StudyOptions
from perturbkit.cli.terminal import say
from perturbkit.errors import InputError

_POWER = "Power"


def run(
    files: StudyOptions,
    effects: EffectOptions,
    adjustment: AdjustmentOptions,
    engine: EngineOptions,
    output: TableOutput,
    draws: Annotated[
        int, option("--draws", "N", "How many outcomes to simulate.")
    ] = defaults.CALIBRATION_DRAWS,
    sets: Sets = None,
    scale: Annotated[
        str | None, option("--scale", "NAME", "Simulate for log_odds or log_hazard.")
    ] = None,
    samples: Annotated[
        str | None, option("--samples", "N,N,N", "Give the power at these sizes.", _POWER)
    ] = None,
    fold_change: Annotated[
        float, option("--fold-change", "X", "How much parts differ between two arms.", _POWER)
    ] = defaults.FOLD_CHANGE,
    slope: Annotated[
        float, option("--slope", "X", "The effect of doubling a driver, in noise SDs.", _POWER)
    ] = defaults.SLOPE,
) -> None:
    """Can I trust this on my data? Simulate outcomes with known effects on the table."""
    from perturbkit.api import calibrate
    from perturbkit.report.text import analysed, ratio_name

    planted: dict[str, Any] = {
        "samples": _sizes(samples),
        "fold_change": fold_change,
        "slope": slope,
    }
    study, request, inputs = load_screen(files, effects, sets, output)
    options = adjustment.keywords(study) | engine.keywords()
    found = calibrate(study.table, draws=draws, scale=scale, **request, **planted, **options)

    tables = {"parts": found.parts(), "effects": found.to_frame(), "questions": found.questions()}
    settings = found.description.settings | {"draws": draws} | planted
    output.write(found.power if samples else tables.pop("parts"), settings, inputs, tables)

    ratio = ratio_name(found.description)
    unit = f"log {ratio}s" if ratio else "standard deviations"
    say("\n".join(analysed(found.description)))
    show_frame(found.to_frame(), text_columns=1)
    say(
        "The smallest effects are those that 80% of studies would detect for the median part, in "
        f"{unit}: tested alone, and as the only real effect in a screen."
    )
    if len(found.trials):
        show_frame(found.questions(), text_columns=1)
        say("Each error rate should be at most 0.05, give or take its margin.")
    if samples:
        show_frame(found.power, text_columns=0)
        say(
            f"The share of {draws} studies of each size that find: the difference between two arms "
            f"in which a tenth of the common parts change {fold_change:g}-fold (overall), such a "
            f"part (differs), and a part whose doubling adds {slope:g} {unit}, in a set (drives) "
            "or by itself (alone)."
        )
    say(found.verdict(), "bold")


def _sizes(text: str | None) -> list[int]:
    try:
        return [int(size) for size in text.split(",")] if text else []
    except ValueError:
        raise InputError(
            f"--samples takes whole numbers, as in 60,120,240, not {text!r}."
        ) from None
