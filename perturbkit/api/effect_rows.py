"""The rows of a result, and comparisons between them."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from perturbkit.api.steps import NO_STEP, Step
from perturbkit.estimation.estimates import Estimate
from perturbkit.inference import intervals
from perturbkit.perturbations import Perturbation
from perturbkit.simplex import Array
from perturbkit.study import Design, Outcome


@attrs.frozen(eq=False)
class EffectRow:
    """One line of a result. `places` says where the estimate's samples are among all of them.

    A difference of two estimates also has `of_changes`, the difference of their changes.
    """

    labels: dict[str, Any]
    estimate: Estimate
    places: Array
    effect: Perturbation | None = None
    y: Array | None = None
    folds: Array | None = None
    scale: str = Outcome.scale
    step: Step = NO_STEP
    of_changes: "EffectRow | None" = None


def outcome_labels(outcome: Outcome, subgroup: str | None) -> dict[str, str]:
    return outcome.labels | ({} if subgroup is None else {"subgroup": subgroup})


def contributions_of(rows: Sequence[EffectRow], design: Design) -> Array:
    """Each sample's share of each row's error: zero for the samples that a row does not use."""
    values = np.zeros((len(rows), design.n_samples), np.float32)
    for line, row in zip(values, rows, strict=True):
        if row.estimate.contributions is not None:
            line[row.places] = row.estimate.contributions
    return values


def difference(a: EffectRow, b: EffectRow, design: Design) -> EffectRow:
    """a minus b, as estimates and as changes, or a status row if that has no standard error."""
    of_changes = _minus(as_change(a), as_change(b), design)
    return attrs.evolve(_minus(a, b, design), of_changes=of_changes)


def as_change(row: EffectRow) -> EffectRow:
    """The row with its change for one step, among the samples that move, as its estimate.

    Its contributions are scaled to that change's error, so it keeps the estimate's correlations.
    """
    numbers, contributions, size = row.estimate.numbers, row.estimate.contributions, row.step.size
    if size is None or contributions is None or "std_error_among_moving" not in numbers:
        return row.of_changes or row
    error = size * numbers["std_error_among_moving"]
    change = {"estimate": size * numbers["estimate_among_moving"], "std_error": abs(error)}
    scaled = np.asarray(contributions) * (error / numbers["std_error"])
    estimate = attrs.evolve(row.estimate, numbers=numbers | change, contributions=scaled)
    return attrs.evolve(row, estimate=estimate)


def _minus(a: EffectRow, b: EffectRow, design: Design) -> EffectRow:
    labels = {
        key: value if value == b.labels.get(key, value) else f"{value} − {b.labels[key]}"
        for key, value in a.labels.items()
    }
    numbers: dict[str, float] = {"n": len(np.union1d(a.places, b.places))}
    contributions = np.subtract(*contributions_of([a, b], design))
    error = np.sqrt(design.variance(contributions.astype(float)))
    missing = [row.estimate for row in (a, b) if row.estimate.contributions is None]
    if missing or error == 0:
        note = "The two effects are one and the same."
        note = f"One of the two has no standard error. {missing[0].note}" if missing else note
        return EffectRow(
            labels, Estimate(numbers, "not_estimated", note), np.arange(design.n_samples)
        )
    numbers |= {
        "estimate": np.subtract(*_column([a, b], "estimate")),
        "std_error": error,
        "df": _pooled_df([a, b], design),
    }
    averages = {row.estimate.method.get("average") for row in (a, b)}
    method = {"average": "weighted" if "weighted" in averages else "plain"}
    estimate = Estimate(
        numbers, contributions=contributions, method=method if any(averages) else {}
    )
    scale = a.scale if a.scale == b.scale else Outcome.scale
    return EffectRow(labels, estimate, np.arange(design.n_samples), scale=scale)


def families(rows: Sequence[EffectRow], varying: str) -> list[list[int]]:
    """The positions of the rows that differ only in this label."""
    found: dict[tuple[Any, ...], list[int]] = {}
    for position, row in enumerate(rows):
        if varying in row.labels:
            shared = tuple(value for key, value in row.labels.items() if key != varying)
            found.setdefault(shared, []).append(position)
    return list(found.values())


def p_all_equal(rows: Sequence[EffectRow], design: Design) -> float:
    """The p-value for one common effect behind all the rows that have a standard error."""
    rows = _with_errors(rows)
    if len(rows) < 2:
        return np.nan
    return _wald(rows, np.diff(np.eye(len(rows)), axis=0), design, _pooled_df(rows, design))


def p_joint(rows: Sequence[EffectRow], n_levels: int, design: Design) -> float:
    """The p-value for no effect on any level of an outcome, from each level's row.

    What one level gains the others lose, so a row for every level is one too many. Those rows are
    then all zero just when they are all equal.
    """
    if not (rows := _with_errors(rows)):
        return np.nan
    each = np.eye(len(rows))
    contrasts = np.diff(each, axis=0) if len(rows) == n_levels else each
    return _wald(rows, contrasts, design, _column(rows, "df").min())


def _with_errors(rows: Sequence[EffectRow]) -> list[EffectRow]:
    return [row for row in rows if row.estimate.contributions is not None]


def _wald(rows: Sequence[EffectRow], contrasts: Array, design: Design, df: float) -> float:
    totals = design.total(contributions_of(rows, design)).astype(float)
    return intervals.wald_p_value(contrasts @ _column(rows, "estimate"), contrasts @ totals, df)


def _column(rows: Sequence[EffectRow], name: str) -> Array:
    return np.array([row.estimate.numbers[name] for row in rows])


def _pooled_df(rows: Sequence[EffectRow], design: Design) -> float:
    """Welch and Satterthwaite's degrees of freedom."""
    variances = _column(rows, "std_error") ** 2
    return min(
        variances.sum() ** 2 / (variances**2 / _column(rows, "df")).sum(), design.n_units - 1
    )
