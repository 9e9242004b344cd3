"""The columns of `parts()` for one outcome. Each has an entry for every part of the table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from perturbkit.findings import naming
from perturbkit.findings.differential import Comparison
from perturbkit.findings.drivers.selection import Candidate
from perturbkit.findings.questions import SIGNIFICANT, Setting
from perturbkit.findings.verdicts import Verdict, verdicts
from perturbkit.simplex import Array
from perturbkit.study import Outcome
from perturbkit.study.lineage import Clades

_FROM_COMPARISON = {
    "log2_fold_change": "log2_fold_change",
    "ci_low": "ci_low",
    "ci_high": "ci_high",
    "p_differs": "p_value",
    "q_differs": "q_value",
}


def difference_columns(found: Comparison | None, n_parts: int) -> dict[str, Array]:
    """The fold changes and their tests, or gaps if no comparison could be made."""
    return {
        column: np.full(n_parts, np.nan) if found is None else getattr(found, name)
        for column, name in _FROM_COMPARISON.items()
    }


def single_parts(own: pd.DataFrame) -> pd.DataFrame:
    """The rows of `own_effects` that move one `part`, the strongest first."""
    rows = own[own["parts"].map(len) == 1]
    rows = rows.assign(part=[part for (part,) in rows["parts"]])
    return rows.sort_values("p_value", kind="stable")


def effect_columns(effects: pd.DataFrame, n_parts: int) -> dict[str, Array]:
    """Each effect's change and q-value, in the order in which the effects were asked for."""
    columns = {}
    for effect in effects["effect"].sort_index().unique():
        rows = _strongest(effects[effects["effect"] == effect], n_parts)
        columns[f"more_by_{effect}"] = rows["more"].to_numpy()
        columns[f"q_{effect}"] = rows["q_value"].to_numpy()
    return columns


def judge(
    setting: Setting,
    outcome: Outcome,
    sets: Sequence[Candidate],
    differences: dict[str, Array],
    effects: pd.DataFrame,
) -> list[Verdict]:
    """Every part's verdict, from the drivers, its difference and the strongest of its effects."""
    strength = -np.log(np.maximum(differences["p_differs"], 1e-300))
    is_different = differences["q_differs"] <= SIGNIFICANT
    differs = np.sign(differences["log2_fold_change"]) * strength * is_different
    strongest = _strongest(effects.dropna(subset="p_value"), len(differs))
    own = np.sign(strongest["more"]) * (strongest["q_value"] <= SIGNIFICANT)
    y = setting.community.projection.response(outcome)
    return verdicts(sets, differs, own.to_numpy(), setting.levels, y)


def verdict_columns(
    judged: Sequence[Verdict], sets: Sequence[Candidate], names: Sequence[str], clades: Clades
) -> dict[str, list[Any]]:
    """The verdicts in words and as codes, and the name of each part's set."""
    set_names = [naming.set_name(found.parts, names, clades) for found in sets]
    set_of = {part: set_names[k] for k, found in enumerate(sets) for part in found.parts}
    return {
        "verdict": [naming.in_words(verdict, names, set_names) for verdict in judged],
        "code": [str(verdict.code) for verdict in judged],
        "direction": [verdict.direction for verdict in judged],
        "set": [set_of.get(part, "") for part in range(len(judged))],
    }


def _strongest(effects: pd.DataFrame, n_parts: int) -> pd.DataFrame:
    """Each part's first row, or gaps. Two sets may hold the same single part."""
    return effects.drop_duplicates("part").set_index("part").reindex(range(n_parts))
