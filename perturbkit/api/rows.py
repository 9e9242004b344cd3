"""The rows of a result, and comparisons between them."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from perturbkit.estimation.estimates import Estimate
from perturbkit.inference import intervals
from perturbkit.perturbations import Perturbation
from perturbkit.simplex import Array
from perturbkit.study import Design


@attrs.frozen(eq=False)
class Row:
    """One line of a result. `places` says where the estimate's samples are among all of them."""

    labels: dict[str, Any]
    estimate: Estimate
    places: Array
    effect: Perturbation | None = None
    y: Array | None = None
    folds: Array | None = None


def contributions_of(rows: Sequence[Row], design: Design) -> Array:
    """Each sample's share of each row's error: zero for the samples that a row does not use."""
    values = np.zeros((len(rows), design.n_samples), np.float32)
    for line, row in zip(values, rows, strict=True):
        if row.estimate.contributions is not None:
            line[row.places] = row.estimate.contributions
    return values


def difference(a: Row, b: Row, design: Design) -> Row:
    """a minus b, or a status row if that has no standard error."""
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
        return Row(labels, Estimate(numbers, "not_estimated", note), np.arange(design.n_samples))
    numbers |= {
        "estimate": np.subtract(*_column([a, b], "estimate")),
        "std_error": error,
        "df": _pooled_df([a, b], design),
    }
    return Row(labels, Estimate(numbers, contributions=contributions), np.arange(design.n_samples))


def p_all_equal(rows: Sequence[Row], design: Design) -> float:
    """The p-value for one common effect behind all the rows that have a standard error."""
    rows = [row for row in rows if row.estimate.contributions is not None]
    if len(rows) < 2:
        return np.nan
    totals = design.total(contributions_of(rows, design)).astype(float)
    return intervals.equality_p_value(_column(rows, "estimate"), totals, _pooled_df(rows, design))


def _column(rows: Sequence[Row], name: str) -> Array:
    return np.array([row.estimate.numbers[name] for row in rows])


def _pooled_df(rows: Sequence[Row], design: Design) -> float:
    """Welch and Satterthwaite's degrees of freedom."""
    variances = _column(rows, "std_error") ** 2
    return min(
        variances.sum() ** 2 / (variances**2 / _column(rows, "df")).sum(), design.n_units - 1
    )
