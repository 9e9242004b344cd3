from pathlib import Path
from typing import Any

from perturbkit.cli.analysis_options import (
    AdjustmentOptions,
    EffectOptions,
    EngineOptions,
    OutcomeOptions,
    Sets,
)
from perturbkit.cli.output_options import ResultOutput
from perturbkit.cli.study_options import StudyOptions


def run(
    files: StudyOptions,
    outcome: OutcomeOptions,
    effects: EffectOptions,
    adjustment: AdjustmentOptions,
    engine: EngineOptions,
    output: ResultOutput,
    sets: Sets = None,
) -> None:
    """Estimate the effect of every part: by default, of multiplying it and of removing it."""
    from perturbkit.api import screen

    inputs = input_paths(files, sets)
    output.check(inputs)
    request = screen_keywords(effects, sets)
    study = files.load(request["effects"])
    result = screen(
        study.table,
        **request,
        **outcome.keywords(study),
        **adjustment.keywords(study),
        **engine.keywords(),
    )
    output.deliver(result, inputs)


def input_paths(files: StudyOptions, sets: str | None) -> list[Path]:
    return [*files.paths, *([Path(sets)] if _names_a_file(sets) else [])]  # type: ignore[arg-type]


def screen_keywords(effects: EffectOptions, sets: str | None) -> dict[str, Any]:
    from perturbkit.io.sets import read_sets

    chosen = read_sets(sets) if sets and _names_a_file(sets) else sets
    return {"effects": effects.perturbations(aimed=False), "parts": effects.part, "sets": chosen}


def _names_a_file(sets: str | None) -> bool:
    return sets is not None and bool(Path(sets).suffix or Path(sets).is_file())
