from typing import Annotated, Any

from perturbkit import defaults
from perturbkit.cli.analysis_options import (
    AdjustmentOptions,
    Folds,
    Level,
    OutcomeOptions,
    Repeats,
    Seed,
    Workers,
)
from perturbkit.cli.bundles import option
from perturbkit.cli.output_options import ResultOutput
from perturbkit.cli.printing import show_frame
from perturbkit.cli.study_options import StudyOptions
from perturbkit.cli.terminal import say
from perturbkit.errors import InputError

_METHODS = (
    "marginal_abundance, marginal_presence, naive_diversity, naive_diversity_given_z, "
    "permutation_importance, log_contrast or log_contrast_l1."
)


def run(
    files: StudyOptions,
    outcome: OutcomeOptions,
    method: Annotated[str, option("--method", "NAME", _METHODS)],
    adjustment: AdjustmentOptions,
    output: ResultOutput,
    part: Annotated[
        list[str] | None, option("--part", "PART", "Report only this part. Repeat for several.")
    ] = None,
    pseudocount: Annotated[
        list[float] | None,
        option("--pseudocount", "SHARE", "By default, half the smallest. Repeat for a path."),
    ] = None,
    pseudocount_path: Annotated[
        bool, option("--pseudocount-path", None, "Refit under a range of pseudocounts.")
    ] = False,
    learner: Annotated[
        str | None,
        option("--learner", "NAME", "One from `perturbkit list`; by default, forest.", "Fitting"),
    ] = None,
    shuffles: Annotated[
        int | None, option("--shuffles", "N", "Shuffles of each part; by default, 5.", "Fitting")
    ] = None,
    folds: Folds = defaults.FOLDS,
    repeats: Repeats = defaults.REPEATS,
    seed: Seed = defaults.SEED,
    level: Level = defaults.LEVEL,
    workers: Workers = None,
) -> None:
    """Run one of the usual analyses, for comparison."""
    from perturbkit import api
    from perturbkit.report.summary import ROWS

    as_path = pseudocount_path or len(pseudocount or ()) > 1
    if as_path and (output.report or output.simultaneous or output.contrast or shuffles):
        raise InputError(
            "A pseudocount path takes no --report, --simultaneous, --contrast or --shuffles."
        )
    output.check(files.paths)
    study = files.load()
    settings = {"method": method, "folds": folds, "repeats": repeats, "seed": seed, "level": level}
    keywords: dict[str, Any] = adjustment.keywords(study, **outcome.keywords(study)) | settings
    keywords |= {"parts": part, "learner": learner, "workers": workers}
    if not as_path:
        single = pseudocount[0] if pseudocount else None
        result = api.baseline(study.table, pseudocount=single, shuffles=shuffles, **keywords)
        output.deliver(result, files.paths)
        return
    path = api.pseudocount_path(study.table, pseudocounts=pseudocount, **keywords)
    output.write(path, settings | path.attrs, files.paths)
    say("The coefficients that move the most with the pseudocount:")
    moving = api.baselines.pseudocount_ranges(path).head(ROWS if output.top is None else output.top)
    show_frame(moving, text_columns=len(moving.columns) - 2)
