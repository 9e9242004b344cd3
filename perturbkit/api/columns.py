"""From a result's rows to the columns of its table."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from perturbkit.api.effect_rows import EffectRow
from perturbkit.inference import intervals
from perturbkit.simplex import Array

#: The columns that say what a row is about.
LABELS = [
    "effect",
    "part",
    "name",
    "source",
    "target",
    "amount",
    "dose",
    "outcome",
    "level",
    "subgroup",
]
_ALWAYS = ["effect", "part", "name", "outcome"]
_FIRST = ["estimate", "std_error", "ci_low", "ci_high", "p_value", "q_value"]
_THEN = ["n", "n_moving", "estimate_among_moving", "status", "note", "step"]
_DIAGNOSTICS = [
    "std_error_among_moving",
    "df",
    "n_undefined",
    "n_effective",
    "r2_outcome",
    "r2_l",
    "l_residual_sd",
    "robustness_value",
]
_COUNTS = ["n", "n_moving", "n_undefined"]

Columns = dict[str, Any]


def frame_of(rows: Sequence[EffectRow], level: float) -> pd.DataFrame:
    """The labels, the estimates with intervals at `level`, their changes, and the diagnostics."""
    numbers = _numbers(rows, level)
    changes = _changes(numbers, np.array([row.step.size for row in rows], dtype=float))
    if of_changes := [row.of_changes for row in rows if row.of_changes is not None]:
        own = frame_of(of_changes, level)
        changes = {name: own[name].to_numpy() for name in changes}
        changes |= {"p_change": own["p_value"], "q_change": own["q_value"]}
    if (is_log := np.array([row.scale.startswith("log_") for row in rows])).any():
        changes |= ratio_columns(changes, is_log)
    labels = _by_name([row.labels for row in rows], np.nan)
    labels = labels or dict.fromkeys(_ALWAYS, np.empty(0, dtype=object))
    methods = _by_name([row.estimate.method for row in rows], "")
    methods["note_code"] = [" ".join(row.estimate.codes) for row in rows]
    first = {name: numbers[name] for name in _FIRST}
    return pd.DataFrame(labels | first | changes | numbers | methods)


def _by_name(records: Sequence[Mapping[str, Any]], gap: Any) -> Columns:
    names = dict.fromkeys(itertools.chain.from_iterable(records))
    return {name: [record.get(name, gap) for record in records] for name in names}


def _numbers(rows: Sequence[EffectRow], level: float) -> Columns:
    """The standard columns in their order, and then those that an estimator filled of its own."""
    given = _by_name([row.estimate.numbers for row in rows], np.nan)
    columns: Columns = dict.fromkeys(_FIRST + _THEN + _DIAGNOSTICS, np.full(len(rows), np.nan))
    for name, cells in given.items():
        values = np.array(cells, dtype=float)
        if not np.isnan(values).all():
            is_count = name in _COUNTS and not np.isnan(values).any()
            columns[name] = values.astype(int) if is_count else values
    estimate, error, df = (columns[name] for name in ("estimate", "std_error", "df"))
    margin = error * intervals.t_quantile(1 - level, df)
    p = intervals.p_values(estimate, np.where(error > 0, error, np.nan), df)
    return columns | {
        "ci_low": estimate - margin,
        "ci_high": estimate + margin,
        "p_value": p,
        "q_value": intervals.q_values(p),
        "status": [row.estimate.status for row in rows],
        "note": [row.estimate.note for row in rows],
        "step": [row.step.phrase for row in rows],
    }


@np.errstate(divide="ignore", invalid="ignore")
def _changes(numbers: Columns, size: Array) -> Columns:
    """The change for one step among the samples that move: size × estimate / share moving.

    That is a ratio, so it gets Fieller's interval, which excludes zero just when the estimate's
    own does. With margins m for the estimate, and a for it if the share were known, the margin is
    a / √(1 − g), where g = (m² − a²) / max(estimate², m²) allows for the share's error.
    """
    estimate, whole = numbers["estimate"], numbers["ci_high"] - numbers["estimate"]
    share = np.where(np.isnan(size), np.nan, estimate / numbers["estimate_among_moving"])
    known = _or(whole * share * numbers["std_error_among_moving"] / numbers["std_error"], whole)
    g = _or((whole**2 - known**2) / np.maximum(estimate**2, whole**2), 0.0)
    return change_columns(estimate, known / np.sqrt(1 - g), _or(size / share, 1.0))


def _or(values: Array, otherwise: Array | float) -> Array:
    return np.where(np.isnan(values), otherwise, values)


def change_columns(estimate: Any, margin: Any, factor: Array) -> Columns:
    """An estimate and its interval, times a factor."""
    change, reach = estimate * factor, np.abs(margin * factor)
    return {"change": change, "change_low": change - reach, "change_high": change + reach}


@np.errstate(over="ignore")
def ratio_columns(changes: Columns | pd.DataFrame, is_log: Array) -> Columns:
    """The odds or hazard ratio for one step, in the rows whose scale is its logarithm."""
    return {
        f"ratio{end}": np.exp(np.where(is_log, changes[f"change{end}"], np.nan))
        for end in ("", "_low", "_high")
    }
