"""The cohorts behind pooled rows."""

from collections import defaultdict
from typing import Any

import attrs
import pandas as pd

from perturbkit.report.diagnostics import rounded
from perturbkit.report.panels import KEYS, Axis


def cohort_forests(pooled: pd.DataFrame, cohorts: pd.DataFrame) -> dict[int, dict[str, Any]]:
    """For each pooled row, its cohorts' values above its own. Both are rows of `measured`."""
    cohorts = cohorts[cohorts["status"] == "ok"]
    names = cohorts.get("cohort", cohorts["where"])
    both = pd.concat([cohorts.assign(name=names, group=1), pooled.assign(name="Pooled", group=0)])
    keys = [key for key in ("part", "dose", *KEYS) if key in pooled]
    ends = (rounded(both[column]) for column in ("value", "low", "high"))
    points = defaultdict(list)
    for key, *cells in zip(_labels(both, keys), both["name"], both["group"], *ends, strict=True):
        points[key].append(dict(zip(("name", "group", "x", "low", "high"), cells, strict=True)))
    return {
        row.Index: {
            "cohorts": points[key],
            "axis": attrs.asdict(Axis(row.measure, row.is_ratio, float(row.is_ratio))),
        }
        for row, key in zip(pooled.itertuples(), _labels(pooled, keys), strict=True)
    }


def _labels(rows: pd.DataFrame, keys: list[str]) -> list[tuple[str, ...]]:
    return list(rows[keys].astype(str).itertuples(index=False, name=None))
