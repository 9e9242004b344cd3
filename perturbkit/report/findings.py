"""Estimates as plain sentences, in the outcome's units."""

from typing import Any

import attrs
import numpy as np
import pandas as pd

from perturbkit.inference.intervals import t_quantile
from perturbkit.perturbations import BinaryPerturbation
from perturbkit.report.rows import FOUND, ResultLike, outcome_words, part_labels, percent
from perturbkit.report.text import number

_REST = "the rest"


@attrs.frozen
class Step:
    """One step of a perturbation: a phrase with room for `{part}`, and its size in ℓ."""

    phrase: str
    size: float

    def of(self, part: str) -> str:
        part = part.removeprefix(f"{_REST} → ").removesuffix(f" → {_REST}")
        return self.phrase.replace("{part}", part)


def step_of(row: Any) -> Step | None:
    """None for a row that is no perturbation's own effect: a contrast, or another method's."""
    effect, name = row.effect, row.labels["effect"]
    if effect is None:
        return None
    if "dose" in row.labels:
        return Step(f"a step of {signed(row.labels['dose'])} along {name}{_aim(row)}", 1.0)
    if declared := _declared(effect):
        return declared
    verb = "applying" if isinstance(effect, BinaryPerturbation) else "a unit step along"
    return Step(f"{verb} {name}{_aim(row)}", 1.0)


def dose_scale(row: Any) -> str:
    """What the size of a dose means, where the perturbation says."""
    if "dose" not in row.labels or not (step := _declared(row.effect)):
        return ""
    return f"For scale, a step of {signed(step.size)} means {step.of(row.labels['name'])}."


def _declared(effect: Any) -> Step | None:
    return Step(*effect.wording()) if "wording" in vars(type(effect)) else None


def _aim(row: Any) -> str:
    return " for {part}" if row.labels["name"] else ""


def worded(result: ResultLike) -> pd.DataFrame:
    """The result's table, with each row's `label`, `step`, `change`, `low` and `high`.

    The change is per step among the samples that move; at a dose, it is the mean over all.
    """
    frame, settings = result.to_frame(), result.description.settings
    steps = [None if "method" in settings else step_of(row) for row in result.rows]
    size = np.array([np.nan if step is None else step.size for step in steps])
    centre = size * frame["estimate_among_moving"]
    margin = size * frame["std_error_among_moving"]
    margin *= t_quantile(1 - settings["level"], frame["df"].to_numpy())
    converted = centre.notna() & ("dose" not in frame)
    return frame.assign(
        label=part_labels(frame),
        step=steps,
        change=centre.where(converted, frame["estimate"]),
        low=(centre - margin).where(converted, frame["ci_low"]),
        high=(centre + margin).where(converted, frame["ci_high"]),
    )


def signed(value: float) -> str:
    return ("+" if value > 0 else "") + number(value).replace("-", "−", int(value < 0))


def sentence(row: Any, description: Any) -> str:
    """One row of `worded`, for a reader who knows the study but not the method."""
    if row.status != "ok":
        return f"No estimate. {row.note}"
    outcome = outcome_words(description, row.outcome)
    points = row.step is not None and description.outcomes.get(row.outcome) is not None
    change, low, high = (
        signed(v * (100 if points else 1)) for v in (row.change, row.low, row.high)
    )
    level = percent(description.settings["level"])
    evidence = [f"{level} interval {low} to {high}"] * bool(low)
    evidence += [f"q = {probability(row.q_value)}"] * pd.notna(row.q_value)
    bracket = f" ({'; '.join(evidence)})" if evidence else ""
    within = f", in subgroup {row.subgroup}" if pd.notna(getattr(row, "subgroup", None)) else ""
    if row.step is None:
        subject = f"{row.effect} of {row.label}" if row.label else row.effect
        return f"For {row.outcome}{within}, {subject} is estimated at {change}{bracket}."
    action = row.step.of(row.label)
    action = action[0].upper() + action[1:] + "," * ("," in row.step.phrase)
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
