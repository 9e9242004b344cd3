"""From a result's rows to the columns of its table."""

from collections.abc import Sequence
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


def frame_of(rows: Sequence[EffectRow], level: float) -> pd.DataFrame:
    """The labels, the estimates with intervals at `level`, their changes, and the diagnostics."""
    frame = pd.DataFrame([row.estimate.numbers for row in rows], dtype=float)
    standard = _FIRST + _THEN + _DIAGNOSTICS
    own = [name for name in frame if name not in standard and frame[name].notna().any()]
    frame = frame.reindex(columns=standard + own)
    estimate, error, df = (frame[name].to_numpy() for name in ("estimate", "std_error", "df"))
    margin = error * intervals.t_quantile(1 - level, df)
    p = intervals.p_values(estimate, np.where(error > 0, error, np.nan), df)
    frame = frame.assign(
        ci_low=estimate - margin,
        ci_high=estimate + margin,
        p_value=p,
        q_value=intervals.q_values(p),
        status=[row.estimate.status for row in rows],
        note=[row.estimate.note for row in rows],
        step=[row.step.phrase for row in rows],
    )
    frame = frame.astype({name: int for name in _COUNTS if frame[name].notna().all()})
    changes = _changes(frame, np.array([row.step.size for row in rows], dtype=float))
    if of_changes := [row.of_changes for row in rows if row.of_changes is not None]:
        tests = {"p_value": "p_change", "q_value": "q_change"}
        changes = frame_of(of_changes, level)[[*changes, *tests]].rename(columns=tests)
    if (is_log := np.array([row.scale.startswith("log_") for row in rows])).any():
        changes = changes.assign(**ratio_columns(changes, is_log))
    labels = pd.DataFrame([row.labels for row in rows], columns=None if rows else _ALWAYS)
    methods = pd.DataFrame([row.estimate.method for row in rows]).fillna("")
    methods["note_code"] = [" ".join(row.estimate.codes) for row in rows]
    return pd.concat([labels, frame[_FIRST], changes, frame.drop(columns=_FIRST), methods], axis=1)


def _changes(frame: pd.DataFrame, size: Array) -> pd.DataFrame:
    """The change for one step among the samples that move: size × estimate / share moving.

    That is a ratio, so it gets Fieller's interval, which excludes zero just when the estimate's
    own does. With margins m for the estimate, and a for it if the share were known, the margin is
    a / √(1 − g), where g = (m² − a²) / max(estimate², m²) allows for the share's error.
    """
    estimate, whole = frame["estimate"], frame["ci_high"] - frame["estimate"]
    share = (estimate / frame["estimate_among_moving"]).where(~np.isnan(size))
    known = (whole * share * frame["std_error_among_moving"] / frame["std_error"]).fillna(whole)
    g = ((whole**2 - known**2) / np.maximum(estimate**2, whole**2)).fillna(0.0)
    return change_columns(estimate, known / np.sqrt(1 - g), (size / share).fillna(1.0))


def change_columns(estimate: pd.Series, margin: pd.Series, factor: Any) -> pd.DataFrame:
    """An estimate and its interval, times a factor."""
    change, reach = estimate * factor, (margin * factor).abs()
    return pd.DataFrame(
        {"change": change, "change_low": change - reach, "change_high": change + reach}
    )


def ratio_columns(changes: pd.DataFrame, is_log: Array) -> dict[str, pd.Series]:
    """The odds or hazard ratio for one step, in the rows whose scale is its logarithm."""
    with np.errstate(over="ignore"):
        return {
            f"ratio{end}": np.exp(changes[f"change{end}"].where(is_log))
            for end in ("", "_low", "_high")
        }
