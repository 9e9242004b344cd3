"""`perturbkit evaluate`."""

import dataclasses
from typing import TYPE_CHECKING, Annotated, Any

from perturbkit import defaults
from perturbkit.cli.bundles import option
from perturbkit.cli.learning_options import LearningOptions
from perturbkit.cli.output_options import TableOutput
from perturbkit.cli.printing import score_text
from perturbkit.cli.study_options import StudyOptions
from perturbkit.cli.terminal import say, show_notes, show_table

if TYPE_CHECKING:
    from perturbkit.learn import Evaluation


def run(
    files: StudyOptions,
    learning: LearningOptions,
    output: TableOutput,
    method: Annotated[
        list[str] | None,
        option("--method", "NAME", "An augmenter, an effect or none; by default the built-ins."),
    ] = None,
    model: Annotated[str, option("--model", "NAME", "default, forest or maml.")] = "default",
    repeats: Annotated[
        int, option("--repeats", "N", "How often to draw the folds.")
    ] = defaults.EVALUATION_REPEATS,
    factor: Annotated[
        int, option("--factor", "N", "Synthetic samples per real one (forest).")
    ] = defaults.FITTED_FACTOR,
    jobs: Annotated[int, option("--jobs", "N", "Processes; -1 is one per core.")] = -1,
) -> None:
    """Cross-validate a classifier or a regressor, without and with each augmentation."""
    from perturbkit.learn.evaluation import METHODS, evaluate

    output.check(files.paths)
    study = files.load()
    options: dict[str, Any] = {"methods": method or METHODS, "model": model}
    options |= {"repeats": repeats, "factor": factor}
    result = evaluate(study.table, **learning.keywords(study), n_jobs=jobs, **options)
    settings = options | dataclasses.asdict(learning) | dataclasses.asdict(files)
    by_cohort = {"cohorts": result.folds} if learning.cohort else {}
    output.write(result.to_frame(), settings, files.paths, by_cohort)
    learning.show_plan(result.classes, result.folds)
    _show(result)


def _show(result: "Evaluation") -> None:
    from perturbkit.learn.metrics import NAMES

    skill, error = result.metrics
    rows = [
        [row["method"], score_text(row[skill]), "", ""]
        + [score_text(row[name]) for name in (error, "calibration_error")]
        for row in result.scores.to_dict("records")
    ]
    changes = result.differences[result.differences["metric"] == skill]
    for cells, row in zip(rows[1:], changes.itertuples(), strict=True):
        cells[2:4] = f"{row.difference:+.3f}", f"{row.ci_low:+.3f} to {row.ci_high:+.3f}"
    name = NAMES[skill]
    show_table(["method", name, "change", "95% interval", NAMES[error], "calibration error"], rows)
    for row in changes.itertuples():
        if row.ci_low > 0 or row.ci_high < 0:
            say(f"{row.method} {'raises' if row.ci_low > 0 else 'lowers'} the {name}.")
    if len(changes) and not (changes["ci_low"] > 0).any():
        say(f"No method clearly raises the {name}.")
    show_notes(result.notes)
