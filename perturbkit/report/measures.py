"""The one number that each row is shown by, in words that a reader of any result can follow.

The page, its sentences and the plots all start from `measured`, so they cannot disagree.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from perturbkit import registry
from perturbkit.report import rows as naming
from perturbkit.report.rows import FOUND, capitalised, outcome_words, part_labels

#: What stands for the effect in the rows of `differential`.
FOLD_CHANGE = "log2_fold_change"
#: What a row is called that is about no one part.
WHOLE = "whole composition"
_ENDS = {"value": "", "low": "_low", "high": "_high"}


def measured(frame: pd.DataFrame, description: Any) -> pd.DataFrame:
    """A result's table, whatever its kind or age, with these columns added.

    `value`, `low` and `high` are the change for the stated `step`, or where `is_ratio`, its
    exponential. `measure` names that number, `label` the part, `doing` the effect, and `where` the
    subgroup. `found` marks the findings, and `is_weighted` the weighted averages.
    """
    rows = _completed(naming.with_tests_of_changes(frame)).reset_index(drop=True)
    ratios = rows.reindex(columns=["ratio", "ratio_low", "ratio_high"])
    rows["is_ratio"] = ratios["ratio"].notna().groupby(rows["outcome"]).transform("any")
    for name, end in _ENDS.items():
        rows[name] = ratios[f"ratio{end}"].where(rows["is_ratio"], rows[f"change{end}"])
    words = _fold_change_words if is_fold_change(rows) else _effect_words
    return rows.assign(
        label=part_labels(rows),
        found=rows["q_value"] <= FOUND,
        is_weighted=_is_weighted(rows, description),
        where=subgroup_words(rows, description),
        **words(rows, description),
    )


def is_fold_change(rows: pd.DataFrame) -> bool:
    return bool((rows["effect"] == FOLD_CHANGE).any())


def effect_names(effects: Any, description: Any) -> dict[str, str]:
    """Each effect by the first clause of its step, such as "Removing the part"."""
    names = {}
    for effect in dict.fromkeys(effects):
        clause = description.steps.get(effect, "").partition(",")[0]
        clause = clause.replace(" ({part})", "").replace(" of {part}", "")
        names[effect] = capitalised(clause.replace("{part}", "the part")) or effect
    uses = Counter(names.values())
    return {e: name if uses[name] == 1 else f"{name} ({e})" for e, name in names.items()}


def subgroup_words(rows: pd.DataFrame, description: Any) -> Any:
    """Each row's subgroup with its column, as in "sex = 0"."""
    if "subgroup" not in rows:
        return ""
    return f"{description.subgroup or 'subgroup'} = " + rows["subgroup"].astype(str)


def registered(kind: str, name: str) -> Any:
    """The registry's entry, or None: a saved result may come from a plugin that is not here."""
    return registry.current().entries[kind].get(name)


def _completed(frame: pd.DataFrame) -> pd.DataFrame:
    """With the columns of a screen that the other results, and files of format 1, lack."""
    if "exposure" in frame:
        frame = frame.assign(
            effect=FOLD_CHANGE, outcome=frame["exposure"], estimate=frame[FOLD_CHANGE]
        )
    if "source" in frame:
        pair = frame["source"].astype(str) + " → " + frame["target"].astype(str)
        frame = frame.assign(effect="reallocate", part=pair, name=pair)
    if "change" not in frame:
        ends = {"change_low": frame["ci_low"], "change_high": frame["ci_high"]}
        frame = frame.assign(change=frame["estimate"], **ends)
    words = frame.reindex(columns=["name", "step", "note", "level"]).astype(object).fillna("")
    if "note_code" in frame:  # no caution, and every sentence says it anyway
        words["note"] = words["note"].mask(frame["note_code"] == "at_point", "")
    return frame.assign(**words)


def _is_weighted(rows: pd.DataFrame, description: Any) -> Any:
    if "average" in rows:
        return rows["average"] == "weighted"
    entry = registered("estimator", description.settings.get("estimator", ""))
    is_own = entry is not None and "method" not in description.settings
    return (rows["status"] == "ok") & (is_own and not entry.factory.aims_at_plain_average)


def _effect_words(rows: pd.DataFrame, description: Any) -> dict[str, Any]:
    has_steps = "amount" in rows or "p_change" in rows or (rows["step"] != "").any()
    levels_shown = set(zip(rows["outcome"], rows["level"], strict=True))

    def measure(outcome: str, level: str, is_ratio: bool) -> str:
        # Unordered levels are each set against the rest, unless one is the reference of all.
        first = (description.outcomes.get(outcome) or [""])[0]
        has_reference = level and (outcome, first) not in levels_shown
        against = f" rather than {first}" if has_reference else ""
        if not (has_steps or is_ratio):
            return f"Estimate for {outcome_words(description, outcome, level)}"
        if not is_ratio:
            return f"Change in {outcome_words(description, outcome, level)}{against}"
        ratio = naming.scale_of(description, outcome).removeprefix("log ") + " ratio"
        return f"{capitalised(ratio)} {naming.event_words(description, outcome, level)}{against}"

    words = {
        "measure": _each(measure, rows[["outcome", "level", "is_ratio"]]),
        "doing": rows["effect"].map(effect_names(rows["effect"], description)),
    }
    if "source" in rows:
        words["doing"] = rows["amount"].map("Moving {:g}".format)
        moves = rows[["amount", "source", "target"]]
        words["step"] = _each("moving {:g} from {} to {}".format, moves)
    return words


def _fold_change_words(rows: pd.DataFrame, description: Any) -> dict[str, Any]:
    def comparison(exposure: str, level: str) -> str:
        levels = description.outcomes.get(exposure)
        if levels and level in levels:
            return f"{exposure} = {level} against {levels[0]}"
        return f"{exposure} {level}"  # one unit or one level higher

    return {"measure": "log2 fold change", "doing": _each(comparison, rows[["outcome", "level"]])}


def _each(words: Callable[..., str], columns: pd.DataFrame) -> Any:
    cells = list(columns.itertuples(index=False, name=None))
    distinct = {key: words(*key) for key in set(cells)}
    return np.array([distinct[key] for key in cells], dtype=object)
