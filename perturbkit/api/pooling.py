"""One row for each effect from the rows of several cohorts."""

import numpy as np
import pandas as pd

from perturbkit.api.columns import LABELS, Columns, change_columns, ratio_columns
from perturbkit.errors import InputError
from perturbkit.inference import intervals, pooling
from perturbkit.simplex import Array

_INFERENCE = ["estimate", "std_error", "ci_low", "ci_high", "p_value", "q_value"]


def pooled_frame(frame: pd.DataFrame, by: str, level: float) -> pd.DataFrame:
    """Pool the rows that differ only in the column `by`."""
    if by not in frame or frame[by].nunique() < 2:
        raise InputError("Pooling needs two or more cohorts: name them with `subgroups`.")
    keys = [key for key in LABELS if key in frame and key not in (by, "name")]
    effect = frame[keys].astype(str).groupby(keys, sort=False).ngroup().to_numpy()
    cohort = pd.factorize(frame[by])[0]
    if pd.MultiIndex.from_arrays([effect, cohort]).has_duplicates:
        raise InputError("Two rows of one cohort have the same labels, so they cannot be matched.")
    usable = ((frame["status"] == "ok") & (frame["std_error"] > 0)).to_numpy()

    def by_cohort(column: pd.Series) -> Array:
        cells = np.full((effect.max() + 1, cohort.max() + 1), np.nan)
        cells[effect[usable], cohort[usable]] = column[usable]
        return cells

    first = frame.iloc[np.unique(effect, return_index=True)[1]].reset_index(drop=True)
    estimates = by_cohort(frame["estimate"])
    n_cohorts = (~np.isnan(estimates)).sum(axis=1)
    enough = np.flatnonzero(n_cohorts >= 2)
    found = pooling.pool(estimates[enough], by_cohort(frame["std_error"])[enough], level)
    numbers = pd.DataFrame(found.columns, enough)
    numbers["q_value"] = intervals.q_values(found.columns["p_value"])
    if "change" in frame:
        dilution = by_cohort((frame["estimate"] / frame["change"]).fillna(1.0))[enough]
        numbers = numbers.assign(**_changes(numbers, np.nansum(found.weights * dilution, axis=1)))
    numbers = numbers.reindex(first.index)
    if "ratio" in frame:
        has_ratio = frame["ratio"].notna().groupby(effect).any().to_numpy()
        # A reallocation's estimate is its change already.
        as_changes = {"estimate": "change", "ci_low": "change_low", "ci_high": "change_high"}
        changes = numbers if "change" in frame else numbers.rename(columns=as_changes)
        numbers = numbers.assign(**ratio_columns(changes, has_ratio))
    counts = {
        name: np.nansum(by_cohort(frame[name]), axis=1).astype(int)
        for name in ("n", "n_moving")
        if name in frame
    }
    alone = "Pooling needs an estimate from two or more cohorts."
    verdict = {
        "n_cohorts": n_cohorts,
        "status": np.where(n_cohorts >= 2, "ok", "too_few_cohorts"),
        "note": np.where(n_cohorts >= 2, "", alone),
    }
    if "average" in frame:
        is_weighted = np.nansum(by_cohort(frame["average"] == "weighted"), axis=1) > 0
        verdict["average"] = np.where(n_cohorts < 2, "", np.where(is_weighted, "weighted", "plain"))
    labels = first[[key for key in LABELS if key in frame and key != by]]
    ordered = numbers[_INFERENCE + [name for name in numbers if name not in _INFERENCE]]
    return pd.concat([labels, ordered.assign(**counts, **verdict), first.filter(["step"])], axis=1)


def _changes(pooled: pd.DataFrame, mean_dilution: Array) -> Columns:
    """An estimate is a change diluted by the samples that cannot move, and each cohort has its own
    share of those. Undoing the mean dilution lets one p-value serve the estimate and the change."""
    margin = pooled["ci_high"] - pooled["estimate"]
    return change_columns(pooled["estimate"], margin, 1 / mean_dilution)
