"""The first steps of every command that screens."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from perturbkit.cli.effect_options import EffectOptions
from perturbkit.cli.output_options import TableOutput
from perturbkit.cli.study_options import StudyOptions

if TYPE_CHECKING:
    from perturbkit.io import Study


def load_screen(
    files: StudyOptions, effects: EffectOptions, sets: str | None, output: TableOutput
) -> "tuple[Study, dict[str, Any], list[Path]]":
    """Check the outputs, then read: the study, what to screen, and the files that were read."""
    from perturbkit.io.sets import read_sets

    # Anything else that `--sets` names is a taxonomic rank.
    sets_file = Path(sets) if sets and (Path(sets).suffix or Path(sets).is_file()) else None
    inputs = [*files.paths, *([sets_file] if sets_file else [])]
    output.check(inputs)
    chosen = read_sets(sets) if sets and sets_file else sets
    perturbations = effects.perturbations(aimed=False)
    request = {"effects": perturbations, "parts": effects.part, "sets": chosen}
    return files.load(perturbations), request, inputs
