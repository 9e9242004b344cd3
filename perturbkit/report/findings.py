"""Estimates as plain sentences, in the outcome's units."""

from typing import Any

import pandas as pd

from perturbkit.report.rows import FOUND, ResultLike, outcome_words, part_labels, percent
from perturbkit.report.text import number


def dose_scale(row: Any) -> str:
    """What the size of a dose means, where the perturbation says."""
    if "dose" not in row.labels or "wording" not in vars(type(row.effect)):
        return ""
    phrase, size = row.effect.wording()
    return (
        f"For scale, a step of {signed(size)} means {phrase.replace('{part}', row.labels['name'])}."
    )


def worded(result: ResultLike) -> pd.DataFrame:
    """The result's table, with each row's `label`, and its change's `low` and `high`."""
    frame = result.to_frame()
    if "change" not in frame:  # saved in format 1
        ends = {"change_low": frame["ci_low"], "change_high": frame["ci_high"]}
        frame = frame.assign(step="", change=frame["estimate"], **ends)
    return frame.assign(
        label=part_labels(frame), low=frame["change_low"], high=frame["change_high"]
    )


def signed(value: float) -> str:
    return ("+" if value > 0 else "") + number(value).replace("-", "−", int(value < 0))


def sentence(row: Any, description: Any) -> str:
    """One row of `worded`, for a reader who knows the study but not the method."""
    if row.status != "ok":
        return f"No estimate. {row.note}"
    outcome = outcome_words(description, row.outcome)
    points = bool(row.step) and description.outcomes.get(row.outcome) is not None
    change, low, high = (
        signed(v * (100 if points else 1)) for v in (row.change, row.low, row.high)
    )
    level = percent(description.settings["level"])
    evidence = [f"{level} interval {low} to {high}"] * bool(low)
    evidence += [f"q = {probability(row.q_value)}"] * pd.notna(row.q_value)
    bracket = f" ({'; '.join(evidence)})" if evidence else ""
    within = f", in subgroup {row.subgroup}" if pd.notna(getattr(row, "subgroup", None)) else ""
    if not row.step:
        subject = f"{row.effect} of {row.label}" if row.label else row.effect
        return f"For {row.outcome}{within}, {subject} is estimated at {change}{bracket}."
    action = row.step[0].upper() + row.step[1:] + "," * ("," in row.step)
    among = f"among the {row.n_moving:,.0f} samples that this changes"
    if hasattr(row, "dose") or row.n_moving == row.n:
        among = f"on average over all {row.n:,.0f} samples"
    unit = " percentage points" * points
    return f"{action} goes with a change of {change}{unit} in {outcome} {among}{within}{bracket}."


def probability(value: float) -> str:
    """A p-value that underflows is tiny, not zero."""
    return f"{max(value, 1e-300):.2g}"


def headline(frame: pd.DataFrame) -> str:
    """How much was found."""
    tested, found = frame["q_value"].notna().sum(), (frame["q_value"] <= FOUND).sum()
    if not (answered := (frame["status"] == "ok").sum()):
        return "No effect could be estimated from these data, so nothing is known either way."
    if not tested:
        return f"This method gives {answered:,} estimate(s) but no test: any of them may be chance."
    if not found:
        verdict = (
            f"the effect tested does not stand out from chance at the {percent(FOUND)} level"
            if tested == 1
            else f"none of the {tested:,} effects tested stands out from chance, once the number "
            "of tests is allowed for"
        )
        return (
            f"Nothing was found: {verdict}. That does not show that there is no effect; the "
            "intervals say how large one could be."
        )
    if tested == 1:
        return f"The effect tested stands out from chance at the {percent(FOUND)} level."
    return (
        f"{found:,} of the {tested:,} effects tested stand{'s' * int(found == 1)} out from chance, "
        f"at a false discovery rate of {percent(FOUND)}."
    )
