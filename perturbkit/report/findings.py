"""Estimates as plain sentences, in the outcome's units."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from perturbkit.report.measures import FOLD_CHANGE
from perturbkit.report.rows import FOUND, percent, scale_of
from perturbkit.report.text import counted, number

_POINTS_OF_ORIGIN = {"mean": "at the mean composition", "given": "at the given composition"}


def signed(value: float) -> str:
    digits = "∞" if math.isinf(value) else _digits(abs(value))
    return ("+" if value > 0 else "−" if value < 0 else "") + digits


def probability(value: float) -> str:
    """A p-value that underflows is tiny, not zero."""
    return "< 1e−300" if value == 0 else _digits(value)


def _digits(value: float) -> str:
    """With a real minus in an exponent, since a line may break at a hyphen."""
    return number(value).replace("-", "−")


def value_words(row: Any) -> tuple[str, str]:
    """The value and the interval of a row of `measured`. A change has a sign, and a ratio none."""
    write = _digits if row.is_ratio else signed
    return write(row.value), "" if pd.isna(row.low) else f"{write(row.low)} to {write(row.high)}"


def sentence(row: Any, description: Any) -> str:
    """One row of `measured`, for a reader who knows the study but not the method."""
    if row.status != "ok":
        return "No estimate."
    value, interval = value_words(row)
    level = percent(description.settings["level"])
    evidence = [f"{level} interval {interval}"] if interval else []
    if pd.notna(row.q_value):
        evidence.append(f"q {'= ' if row.q_value else ''}{probability(row.q_value)}")
    bracket = f" ({'; '.join(evidence)})" if evidence else ""
    clauses = [_claim(row, value, description), *_setting(row, description)]
    return ", ".join(clauses) + f"{bracket}."


def _claim(row: Any, value: str, description: Any) -> str:
    if row.effect == FOLD_CHANGE:
        return f"{row.label} has a log2 fold change of {value} for {row.doing}"
    measure = row.measure[0].lower() + row.measure[1:]
    if not row.step:
        subject = f"{row.doing} of {row.label}" if row.label else row.doing
        return f"For {subject}, the {measure} is {value}"
    if description.outcomes.get(row.outcome) and not scale_of(description, row.outcome):
        value += f", or {signed(100 * row.value)} percentage points"
    return f"On {row.step}, the {measure} is {value}"


def _setting(row: Any, description: Any) -> Iterator[str]:
    """Whom the number is about."""
    average = "as a weighted average" if row.is_weighted else "on average"
    if not row.step:
        if row.is_weighted:
            yield average
    elif point := _POINTS_OF_ORIGIN.get(description.settings.get("at")):
        yield point
    elif hasattr(row, "dose") or row.n_moving == row.n:
        yield f"{average} over all {row.n:,.0f} samples"
    else:
        yield f"{average} over the {row.n_moving:,.0f} samples that this changes"
    if description.within:
        yield f"within each {description.within}"
    if description.weight:
        yield f"with {description.weight} as sampling weights"
    if row.where:
        yield f"where {row.where}"
    if hasattr(row, "n_cohorts"):
        yield f"pooled over {row.n_cohorts} cohorts"


def dose_scale(result: Any) -> str:
    """What the size of a dose means, where the perturbation is at hand and says."""
    if not hasattr(result, "rows") or "wording" not in vars(type(result.rows[0].effect)):
        return ""
    phrase, size = result.rows[0].effect.wording()
    step = phrase.replace("{part}", result.rows[0].labels["name"])
    return f"A dose of {signed(size)} means {step}"


def headline(rows: pd.DataFrame, noun: str) -> list[str]:
    """How many of the rows, each of which is a `noun`, are findings, and then any caveat."""
    tested, found, rate = rows["q_value"].count(), rows["found"].sum(), percent(FOUND)
    if not (answered := (rows["status"] == "ok").sum()):
        return [f"No {noun} could be estimated from these data.", "Nothing is known either way."]
    if not tested:
        return [
            f"This method gives {counted(answered, 'estimate')} but no test.",
            "Any may be chance.",
        ]
    if not found and (banded := is_found_by_band(rows).sum()):
        return [
            f"{_standing_out(banded, tested, noun)} (adjusted p ≤ {FOUND}).",
            f"None has q ≤ {FOUND}, but q does not allow for how alike the rows are.",
        ]
    if tested == 1:
        stands = "stands" if found else "does not stand"
        verdict = f"The {noun} {stands} out from chance at the {rate} level."
    else:
        verdict = f"{_standing_out(found, tested, noun)}, at a false discovery rate of {rate}."
    caveat = (
        f"That does not show that there is no {noun}; the intervals say how large one could be."
    )
    return [verdict] if found else ["Nothing was found.", f"{verdict} {caveat}"]


def is_found_by_band(rows: pd.DataFrame) -> pd.Series:
    """Among strongly correlated rows, the simultaneous test can find what the q-values do not."""
    return rows.get("p_adjusted", pd.Series(1.0, rows.index)) <= FOUND


def _standing_out(found: int, tested: int, noun: str) -> str:
    count, stand = f"{found:,}" if found else "None", "stand" if found > 1 else "stands"
    return f"{count} of the {tested:,} {noun}s tested {stand} out from chance"
