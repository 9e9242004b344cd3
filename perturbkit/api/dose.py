"""`dose_response`."""

import functools
from collections.abc import Sequence
from typing import Any, Unpack

import attrs
import numpy as np

from perturbkit.api import jobs as building
from perturbkit.api.analysis import job_labels, set_up, split_keywords
from perturbkit.api.checkpoints import checkpoint_for, earlier_labels, label_jobs
from perturbkit.api.effect_rows import EffectRow
from perturbkit.api.keywords import EffectKeywords, takes_options
from perturbkit.api.plan import Plan
from perturbkit.api.result import Result
from perturbkit.errors import InputError
from perturbkit.estimation.dose import DoseResponse
from perturbkit.estimation.estimates import Estimate
from perturbkit.estimation.problem import Job
from perturbkit.execution import footprint, workers
from perturbkit.perturbations import DirectionalPerturbation


@takes_options(without=["estimator", "nuisances", "scheduler"])
def dose_response(
    table: Any,
    outcome: Any,
    effect: Any,
    *,
    doses: Sequence[float] | None = None,
    **options: Unpack[EffectKeywords],
) -> Result:
    """The mean outcome after every sample moves by γ along a directional perturbation.

    The result has a row for each dose. `estimate` is the change in the mean, `mean_outcome` the
    mean itself, and `mean_low` and `mean_high` a band that covers it at all doses at once. The
    estimator is always nonparametric.

    Args:
        table: Counts, shares or percentages, with samples in rows.
        outcome: As in `estimate`.
        effect: A directional perturbation, or its name.
        doses: Values of γ. By default, a grid that goes as far as the data support.
    """
    effects, settings = split_keywords(effect, {**options, "estimator": "nonparametric"})
    if len(effects) != 1 or not isinstance(effects[0], DirectionalPerturbation):
        raise InputError(
            "A dose-response needs one directional effect. For a jump, use `estimate`."
        )
    if doses is not None and not (np.size(doses) and np.isfinite(doses).all()):
        raise InputError("`doses` must hold at least one number, and only finite ones.")
    with workers.using(settings.workers):
        plan, (job,) = set_up(table, outcome, effects, settings, building.single_jobs)
        footprint.check_fits(plan.problems, [job], workers.cores(), dense=True)
        changes = _changes(
            plan, job, [] if doses is None else np.unique(doses).astype(float).tolist()
        )
    if not all(outcome.is_linear for outcome in plan.outcomes):
        return changes.simultaneous()  # odds and hazards have no mean to add the change to
    means = attrs.evolve(
        changes, rows=[_as_mean(changes, row) for row in changes.rows]
    ).simultaneous()
    band = {
        "mean_outcome": means.to_frame()["estimate"].to_numpy(),
        "mean_low": means.extra["band_low"],
        "mean_high": means.extra["band_high"],
    }
    return attrs.evolve(changes, extra=band)


def _changes(plan: Plan, job: Job, grid: list[float]) -> Result:
    """A row for each dose. A problem is fitted only if the checkpoint lacks its rows."""

    @functools.lru_cache(1)
    def fitted(position: int) -> DoseResponse:
        return DoseResponse(plan.problems[position], job, workers.parallel_map)

    if store := checkpoint_for(plan, [job, grid]):
        grid = grid or [own["dose"] for own in earlier_labels(store)]
    grid = grid or fitted(0).supported_doses()
    labels = [job_labels(plan.table, job) | {"dose": dose} for dose in grid]
    effects, batch, answers = [job.effect] * len(grid), range(len(grid)), []
    if store:
        label_jobs(store, plan, labels, effects)
    for position in range(len(plan.problems)):
        if not (own := store.load(position, batch) if store else None):
            own = [fitted(position).estimates(dose) for dose in grid]
            if store:
                store.save(position, batch, own)
        answers.append(own)
    return Result.assemble(plan, labels, answers, effects)


def _as_mean(result: Result, row: EffectRow) -> EffectRow:
    """From the change in the mean outcome to the mean itself, whose own error then counts too."""
    if row.estimate.contributions is None or row.y is None:
        return row
    design = result.design.among(row.places)
    mean = float(design.mean(row.y))
    contributions = np.asarray(row.estimate.contributions) + design.weigh(row.y - mean) / len(row.y)
    numbers = row.estimate.numbers | {
        "estimate": row.estimate.numbers["estimate"] + mean,
        "std_error": np.sqrt(design.variance(contributions)),
    }
    return attrs.evolve(row, estimate=Estimate(numbers, contributions=contributions))
