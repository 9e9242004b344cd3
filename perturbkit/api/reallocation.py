"""`reallocate`: what the user asked for, as moves for the engine."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, Unpack

import attrs
import numpy as np

from perturbkit import defaults
from perturbkit.api.jobs import position_finder
from perturbkit.api.keywords import OptionKeywords, takes_options
from perturbkit.api.options import Options
from perturbkit.api.plan import Plan, make_plan
from perturbkit.api.reallocation_result import Reallocation
from perturbkit.api.result import Result
from perturbkit.errors import InputError, listing
from perturbkit.estimation import reallocation as engine
from perturbkit.estimation.moves import Substitution
from perturbkit.execution import memory
from perturbkit.perturbations import TowardSet, labelled
from perturbkit.perturbations.base import as_list
from perturbkit.simplex import REST, Array
from perturbkit.study import Table, as_table, oriented

#: One regression holds several terms for every part, which suits a narrow table only.
MOST_PARTS, MOST_MOVES = 60, 5000
#: Totals whose logs vary by more than this, as wear times do, are adjusted for.
VARYING_TOTALS = 0.005
_NOT_TAKEN = [
    *["estimator", "nuisances", "learner", "repeats"],
    *["workers", "progress", "checkpoint", "scheduler"],
]


@takes_options(without=_NOT_TAKEN)
def reallocate(
    table: Any,
    outcome: Any,
    amounts: float | Sequence[float] | None = None,
    *,
    source: Any = None,
    target: Any = None,
    at: Any = defaults.AT,
    log_ratio: bool = False,
    **options: Unpack[OptionKeywords],
) -> Reallocation:
    """The change in the outcome when a fixed amount moves from one part to another.

    Args:
        table: Minutes, percentages or other amounts of a few parts, with samples in rows.
        outcome: Numbers, levels or a `Survival`; a DataFrame for several outcomes.
        amounts: In the table's own units; a negative one moves the other way. By default, three
            round steps that suit the smallest part.
        source: The part that gives, or a list of parts to try in turn. "the rest" is all the
            others, in their own proportions. By default, every part and the rest.
        target: The same for the part that gains.
        at: "everyone" averages over the samples that have the amount. "mean" evaluates at the
            geometric mean, and a Series, mapping or sequence at that composition.
        log_ratio: Whether to add the usual log-ratio regression's answers, as further columns.
    """
    for name in options.keys() & _NOT_TAKEN:
        raise InputError(f"`reallocate` fits one regression of its own, and takes no `{name}`.")
    if outcome is None:
        raise InputError("No outcome was given.")
    table = as_table(oriented(table, outcome))
    if len(table.parts) > MOST_PARTS:
        raise InputError(
            f"`reallocate` takes at most {MOST_PARTS} parts, and the table has "
            f"{len(table.parts):,}. Sum them to a coarser rank, or use dose_response with cai_unit."
        )
    origin_of, plan = _origin(at, table), _plan(table, outcome, Options.of(options))
    steps = _default_amounts(plan) if amounts is None else _checked(amounts)
    labels, moves = _moves(table, source, target, steps)
    memory.require(
        4 * len(moves) * len(plan.outcomes) * len(plan.rows), "Name fewer parts, or fewer amounts."
    )
    origins = [origin_of(*engine.compositions(p), p.design) for p in plan.problems]

    def result(log_ratio: bool) -> Result:
        answers = [
            engine.estimate_moves(problem, origin, moves, log_ratio)
            for problem, origin in zip(plan.problems, origins, strict=True)
        ]
        return Result.assemble(plan, labels, answers)

    changes = result(log_ratio=False)
    settings = {key: changes.description.settings[key] for key in ("folds", "seed", "level")}
    settings |= {"method": "reallocation", "at": at if isinstance(at, str) else "given"}
    description = attrs.evolve(changes.description, settings=settings)
    usual = result(log_ratio=True) if log_ratio else None
    return Reallocation(attrs.evolve(changes, description=description), usual)


def _plan(table: Table, outcome: Any, options: Options) -> Plan:
    totals = table.values.sum(axis=1)
    if options.depth is None and np.log(totals[totals > 0]).std() > VARYING_TOTALS:
        options = attrs.evolve(options, depth=True)
    return make_plan(table, outcome, options)


def _origin(at: Any, table: Table) -> Callable[..., engine.Origin]:
    named: dict[str, Callable[..., engine.Origin]]
    named = {"everyone": engine.Everyone, "mean": engine.Mean}
    if isinstance(at, str):
        if at not in named:
            raise InputError(f'`at` is "everyone", "mean" or a composition, not {at!r}.')
        return named[at]
    by_position = labelled.by_position("at", at, position_finder(table))
    if isinstance(by_position, dict) and len(by_position) < len(table.parts):
        missing = listing(table.parts.delete(list(by_position)))
        raise InputError(f"`at` gives no amount of {missing}.")
    composition = labelled.as_vector("at", by_position, 0.0, len(table.parts))
    if composition.ndim > 1 or composition.min() < 0 or not composition.any():
        raise InputError("`at` must be one composition, with no negative amount.")
    return lambda z, totals, design: engine.Point(z, totals, design, composition)


def _checked(amounts: Any) -> list[float]:
    try:
        steps = np.ravel(np.array(as_list(amounts), dtype=float))
    except (TypeError, ValueError):
        steps = np.array([np.nan])
    if not steps.any() or not np.isfinite(steps).all():
        raise InputError(
            f"`amounts` takes numbers in the table's units, such as [10, 30], not {amounts!r}."
        )
    return np.unique(steps[steps != 0]).tolist()


def _default_amounts(plan: Plan) -> list[float]:
    """One, two and three steps of 1, 2 or 5 × 10ᵏ, up to a quarter of the smallest usual amount."""
    amounts: Array = plan.table.values[plan.rows].toarray().T
    limit = min(np.median(part[part > 0]) for part in amounts if part.any()) / 4
    power = 10.0 ** math.floor(math.log10(limit))
    step = max(digit for digit in (1, 2, 5) if digit * power <= limit * 1.001) * power
    return [float(f"{k * step:.3g}") for k in (1, 2, 3)]


def _moves(
    table: Table, source: Any, target: Any, amounts: list[float]
) -> tuple[list[dict[str, Any]], list[Substitution]]:
    """A label and a move for each pair of sides and each amount. None stands for the rest."""
    pairs = itertools.product(_sides(table, source), _sides(table, target))
    distinct = [(giver, gainer) for giver, gainer in pairs if giver != gainer]
    if not distinct:
        raise InputError("The source and the target must differ.")
    if len(distinct) * len(amounts) > MOST_MOVES:
        raise InputError(
            f"{len(distinct):,} pairs at {len(amounts):,} amounts are more than the {MOST_MOVES:,} "
            "rows that one table may have. Name a source or a target, or fewer amounts."
        )
    parts = {None: REST} | dict(enumerate(table.parts.tolist()))
    names = {None: REST} | dict(enumerate(table.names))
    labels, moves = [], []
    for (giver, gainer), amount in itertools.product(distinct, amounts):
        name = f"{names[giver]} → {names[gainer]}"
        labels.append(
            {"effect": "reallocate", "part": name, "name": name}
            | {"source": parts[giver], "target": parts[gainer], "amount": amount}
        )
        giver, gainer = (giver, gainer) if amount > 0 else (gainer, giver)
        moves.append(Substitution(TowardSet(giver, gainer), abs(amount), names[giver]))
    return labels, moves


def _sides(table: Table, given: Any) -> list[int | None]:
    """Column positions, and None for the rest. A part that is called so keeps the name."""
    position, is_free = position_finder(table), REST not in table.names
    if given is None:
        rest = [None] if is_free and len(table.parts) > 2 else []
        return [*range(len(table.parts)), *rest]
    found = [None if is_free and label == REST else position(label) for label in as_list(given)]
    return list(dict.fromkeys(found))
