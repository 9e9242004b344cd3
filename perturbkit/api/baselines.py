"""`baseline` and `pseudocount_path`: the usual analyses, in the format of `screen`."""

import numbers
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Unpack

import attrs
import numpy as np
import pandas as pd

from perturbkit.api.jobs import position_finder
from perturbkit.api.keywords import OptionKeywords, takes_options
from perturbkit.api.options import Options
from perturbkit.api.plan import Plan, make_plan
from perturbkit.api.progress import progress_bar
from perturbkit.api.result import Result
from perturbkit.baselines import log_contrast
from perturbkit.baselines.common import require_memory
from perturbkit.baselines.diversity import naive_diversity
from perturbkit.baselines.marginal import marginal
from perturbkit.baselines.permutation import permutation_importance
from perturbkit.errors import InputError, unknown
from perturbkit.estimation.estimates import Estimate
from perturbkit.estimation.problem import Problem
from perturbkit.execution import workers
from perturbkit.perturbations.base import as_list
from perturbkit.study import Design, as_table, oriented
from perturbkit.study.depth import shares_of


@attrs.frozen
class _Method:
    """How to fit a problem, which of the optional arguments apply, and what an estimate means."""

    fit: Callable[..., list[list[Estimate]]]
    takes: tuple[str, ...]
    meaning: str


_USE_DIFFERENTIAL = "To find the parts that differ, use `differential`, which allows for closure."
_NOT_TAKEN = ("estimator", "nuisances", "checkpoint", "scheduler", "weights", "within", "scale")
_METHODS = {
    "marginal_abundance": _Method(
        partial(marginal, presence=False),
        ("parts",),
        "Each estimate is the slope on one part's share, with no regard to the other parts. "
        + _USE_DIFFERENTIAL,
    ),
    "marginal_presence": _Method(
        partial(marginal, presence=True),
        ("parts",),
        "Each estimate is the outcome with a part minus that without it, with no regard to the "
        f"other parts. {_USE_DIFFERENTIAL}",
    ),
    "naive_diversity": _Method(
        partial(naive_diversity, given_composition=False),
        ("learner",),
        "The estimate is the slope on −G, the negated Gini coefficient.",
    ),
    "naive_diversity_given_z": _Method(
        partial(naive_diversity, given_composition=True),
        ("learner",),
        "The estimate is the slope on −G, the negated Gini coefficient, given all the shares.",
    ),
    "permutation_importance": _Method(
        permutation_importance,
        ("parts", "learner", "shuffles"),
        "Each estimate is the rise in held-out mean squared error when one share is shuffled. "
        "It describes the learner, and has no p-value.",
    ),
    "log_contrast": _Method(
        log_contrast.plain,
        ("parts", "pseudocount"),
        "Each estimate is the coefficient of a log share; the coefficients sum to zero.",
    ),
    "log_contrast_l1": _Method(
        log_contrast.penalised,
        ("parts", "pseudocount"),
        "Each estimate is the shrunken coefficient of a log share; the coefficients sum to zero. "
        "The data chose the parts, so there are no p-values.",
    ),
}


@takes_options(without=_NOT_TAKEN)
def baseline(
    table: Any,
    outcome: Any,
    method: str,
    *,
    parts: Any = None,
    pseudocount: float | None = None,
    shuffles: int | None = None,
    **options: Unpack[OptionKeywords],
) -> Result:
    """Run one of the usual analyses, for comparison with `screen` or `estimate`.

    Args:
        table: Counts, shares or percentages, with samples in rows.
        outcome: Numbers or two levels; a DataFrame for several outcomes.
        method: `marginal_abundance`, `marginal_presence`, `naive_diversity`,
            `naive_diversity_given_z`, `permutation_importance`, `log_contrast` or
            `log_contrast_l1`.
        parts: Report only these. The others stay in the composition, and in the model.
        pseudocount: Added to every share before a log-contrast regression. By default half the
            smallest non-zero share, or nothing if the table has no zeros.
        shuffles: How often permutation importance shuffles each part; 5 by default.
        **options: Methods that need a `learner` use a random forest by default.
    """
    own = {"parts": parts, "pseudocount": pseudocount, "shuffles": shuffles}
    method, plan = _set_up(table, outcome, method, own, dict(options))
    with workers.using(plan.options.workers):
        return _run(plan, method, own)


@takes_options(without=_NOT_TAKEN)
def pseudocount_path(
    table: Any,
    outcome: Any,
    method: str = "log_contrast",
    *,
    pseudocounts: Sequence[float] | None = None,
    parts: Any = None,
    **options: Unpack[OptionKeywords],
) -> pd.DataFrame:
    """The log-contrast coefficients under each of several pseudocounts.

    Args:
        table: Counts, shares or percentages, with samples in rows.
        outcome: Numbers or two levels; a DataFrame for several outcomes.
        method: `log_contrast` or `log_contrast_l1`.
        pseudocounts: On the scale of shares. By default nine, from a hundredth of half the
            smallest non-zero share to a hundred times it, as far as they stay below one.
        parts: Report only these.
        **options: As in `baseline`.

    Returns:
        A row for each pseudocount and part, with `pseudocount`, `part`, `name`, `estimate`,
        `ci_low`, `ci_high`, `p_value`, `q_value`, `status`, `note`, `outcome` and any `subgroup`.
        `attrs["default_pseudocount"]` is half the smallest non-zero share.
    """
    method, plan = _set_up(table, outcome, method, {"pseudocount": True}, dict(options))
    usual = _half_smallest_share(plan)
    if pseudocounts is None:
        pseudocounts = [value for value in usual * np.logspace(-2, 2, 9) if value < 1]
    tried = sorted({_checked_pseudocount(plan, value) for value in np.ravel(pseudocounts)})
    if not tried:
        raise InputError("`pseudocounts` is empty.")
    first = "pseudocount part name estimate ci_low ci_high p_value q_value status note outcome"
    frames = []
    with (
        workers.using(plan.options.workers),
        progress_bar("Pseudocounts", len(tried), plan.options.progress) as advance,
    ):
        for value in tried:
            frame = _run(plan, method, {"parts": parts, "pseudocount": value}).to_frame()
            frames.append(frame.assign(pseudocount=value).filter([*first.split(), "subgroup"]))
            advance(1)
    path = pd.concat(frames, ignore_index=True)
    if not (path["status"] == "ok").any():
        raise InputError(f"No coefficient can be estimated. {path['note'].iloc[0]}")
    path.attrs["default_pseudocount"] = usual
    return path


def pseudocount_ranges(path: pd.DataFrame) -> pd.DataFrame:
    """Each coefficient's lowest and highest value along a path, the widest range first."""
    within = [key for key in ("outcome", "subgroup") if key in path and path[key].nunique() > 1]
    estimates = path[path["status"] == "ok"].groupby(["part", "name", *within], sort=False)
    ranges = estimates["estimate"].agg(lowest="min", highest="max").reset_index()
    widest = np.argsort((ranges["lowest"] - ranges["highest"]).to_numpy(), kind="stable")
    return ranges.iloc[widest].drop(columns="part")


def _set_up(
    table: Any, outcome: Any, method: str, own: dict[str, Any], options: dict[str, Any]
) -> tuple[str, Plan]:
    """Refuse arguments that the method would ignore, and match the samples."""
    if (name := str(method).replace("-", "_")) not in _METHODS:
        raise unknown("method", method, _METHODS)
    takes = _METHODS[name].takes
    optional = {key: options.get(key) for key in ("learner", *_NOT_TAKEN)}
    for key, value in (own | optional).items():
        if value is not None and key not in takes:
            raise InputError(f"`{key}` does not apply to the method {name}.")
    if "learner" in takes:
        learner = Options(learner=options.get("learner")).learner
        options = options | {"learner": "forest" if learner is None else learner}
    plan = make_plan(as_table(oriented(table, outcome)), outcome, Options.of(options))
    if curved := [outcome.name for outcome in plan.outcomes if not outcome.is_linear]:
        raise InputError(
            f"The usual analyses fit a mean, and {curved[0]!r} has only an order or censored "
            "times. Give numbers or two levels, or use `screen`."
        )
    return name, attrs.evolve(plan, problems=[_with_shifts(problem) for problem in plan.problems])


def _with_shifts(problem: Problem) -> Problem:
    """These methods absorb no means, so a covariate of many levels gets its columns back."""
    design = problem.design
    if design.within is None:
        return problem
    require_memory(8 * design.n_samples * design.n_absorbed)
    shifts = design.within[:, None] == np.arange(1, design.n_absorbed)
    return attrs.evolve(
        problem,
        covariates=np.hstack([problem.covariates, shifts]),
        n_shifts=problem.n_shifts + shifts.shape[1],
        design=Design(design.n_samples, design.groups),
    )


def _run(plan: Plan, name: str, own: dict[str, Any]) -> Result:
    method, table = _METHODS[name], plan.table
    chosen: dict[str, Any] = {}
    notes = [*plan.description.notes, method.meaning]
    if "pseudocount" in method.takes:
        chosen["pseudocount"] = value = _checked_pseudocount(plan, own["pseudocount"])
        if value > 0:
            notes.append(f"A pseudocount of {value:.3g} was added to every share.")
    if "shuffles" in method.takes:
        chosen["shuffles"] = shuffles = 5 if own["shuffles"] is None else own["shuffles"]
        if not isinstance(shuffles, int | np.integer) or shuffles < 1:
            raise InputError(f"`shuffles` must be a whole number, at least 1, not {shuffles!r}.")
    unused = {"estimator"} | ({"learner"} - set(method.takes))
    settings = {k: v for k, v in plan.description.settings.items() if k not in unused}
    description = attrs.evolve(
        plan.description, settings=settings | {"method": name} | chosen, notes=notes
    )
    labels = [{"effect": name, "part": "", "name": ""}]
    if "parts" in method.takes:
        chosen["parts"] = positions = _positions(plan, own["parts"])
        given = table.parts.tolist()
        labels = [{"effect": name, "part": given[k], "name": table.names[k]} for k in positions]
    answers = [method.fit(problem, **chosen) for problem in plan.problems]
    return Result.assemble(attrs.evolve(plan, description=description), labels, answers)


def _positions(plan: Plan, parts: Any) -> list[int]:
    if parts is None:
        return list(range(len(plan.table.parts)))
    if not (positions := list(dict.fromkeys(map(position_finder(plan.table), as_list(parts))))):
        raise InputError("`parts` is empty.")
    return positions


def _half_smallest_share(plan: Plan) -> float:
    # Twelve digits, so that the order of the columns leaves no trace.
    return float(f"{shares_of(plan.table.values[plan.rows]).data.min() / 2:.12g}")


def _checked_pseudocount(plan: Plan, value: Any) -> float:
    values = plan.table.values[plan.rows]
    has_zeros = values.nnz < len(plan.rows) * np.count_nonzero(np.bincount(values.indices))
    if value is None:
        return _half_smallest_share(plan) if has_zeros else 0.0
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < 1:
        raise InputError(
            f"A pseudocount is added to shares, so it must lie between 0 and 1, not {value}. "
            f"Half the smallest non-zero share is {_half_smallest_share(plan):.3g}."
        )
    if value == 0 and has_zeros:
        raise InputError("The table has zeros, whose logs need a pseudocount above 0.")
    return float(value)
