"""The answers to the three questions in words and short tables.

They are read from a result's description and tables alone, so a saved result prints the same.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from perturbkit.report.rows import ABOUT, FOUND, capitalised, part_labels, percent, varying
from perturbkit.report.text import Block, Heading, TextTable, counted, number, spans

Tables = Mapping[str, pd.DataFrame]

#: The smallest p-value that the usual number of sign flips can give.
_SMALLEST_P = 0.001
_SHORT_VERDICTS = {
    "drives": "drives it",
    "opposite": "drives it, the other way",
    "in_set": "in a set that does",
    "unconfirmed": "may drive it",
    "accounted_for": "follows the drivers",
    "differs": "no own effect shown",
}


def answers(tables: Tables, description: Any, most: int) -> Iterator[Block]:
    """The three answers in order, with no table longer than `most` rows."""
    each = [
        does_it_matter(tables["overall"], description, most),
        which_differ(tables["parts"], description, most),
        which_drive(tables, description, most),
    ]
    for position, (heading, *rest) in enumerate(each, 1):
        assert isinstance(heading, Heading)
        yield heading._replace(title=f"{position}. {heading.title}")
        yield from rest


def conclusion(tables: Tables, effects: pd.DataFrame) -> str:
    """A sentence for the cases where the answers are empty, or disagree; else nothing."""
    overall = tables["overall"]
    any_part = (tables["parts"]["q_differs"] <= FOUND).any() or (effects["q_value"] <= FOUND).any()
    if overall["p_value"].isna().all() or len(tables["drivers"]):
        return ""
    if (overall["q_value"] <= FOUND).any():
        if (effects["q_value"] <= FOUND).any():
            return ""
        alone = "has an effect that can be told from the others'" if any_part else "stands out"
        return f"The signal is spread over many parts: together they matter, but none {alone}."
    if any_part:
        return "The overall test finds nothing, so the parts that stand out may do so by chance."
    return (
        "Nothing was found, overall or in any part. That does not show that there is no effect; "
        "the intervals say how large one could be."
    )


def goes_with(rows: pd.DataFrame, description: Any) -> list[str]:
    """For each row, what more of its part goes with, by its `direction`."""
    words = []
    for row in rows.itertuples():
        levels, up = description.outcomes.get(row.outcome), row.direction > 0
        if pd.notna(level := getattr(row, "level", None)) and level:
            words.append(f"{'more' if up else 'less'} often {level}")
        elif levels and len(levels) == 2:
            words.append(f"{row.outcome} = {levels[up]}")
        else:
            quantity = "hazard" if row.outcome in description.events else row.outcome
            words.append(f"{'higher' if up else 'lower'} {quantity}")
    return words


def does_it_matter(overall: pd.DataFrame, description: Any, most: int) -> Iterator[Block]:
    question, level = "Does the composition matter?", percent(description.settings["level"])
    tested = overall[overall["status"] == "ok"]
    if tested.empty:
        yield Heading(question, f"That cannot be tested. {overall['note'].iloc[0]}")
    elif len(overall) == 1:
        row = overall.iloc[0]
        p = f"p {'≤' if row.p_value <= _SMALLEST_P else '='} {number(row.p_value)}"
        yield Heading(
            question, f"{'Yes' if row.p_value <= FOUND else 'No evidence that it does'} ({p})."
        )
        is_adjusted = description.covariates or description.depth_adjusted
        adjusted = ", after adjustment" if is_adjusted else ""
        yield (
            f"Out of sample{adjusted}: {row.measure} {row.explained:z.2f} "
            f"({level} interval {row.ci_low:z.2f} to {row.ci_high:z.2f}). {row.note}"
        ).strip()
    else:
        found, untested = (tested["q_value"] <= FOUND).sum(), len(overall) - len(tested)
        rest = f" {untested:,} could not be tested." if untested else ""
        yield Heading(
            question, f"In {found:,} of {counted(len(tested), 'test')} (q ≤ {FOUND}).{rest}"
        )
        rows = tested.sort_values(["p_value", "explained"], ascending=[True, False]).head(most)
        measures = ["explained", "ci_low", "ci_high"]
        rows = rows.assign(**(rows[measures].round(2) + 0.0))  # adding zero turns −0 into 0
        numbers = {
            "out of sample": [f"{r.measure} {number(r.explained)}" for r in rows.itertuples()],
            f"{level} interval": spans(rows["ci_low"], rows["ci_high"]),
            "p": rows["p_value"].map(number),
            "q": rows["q_value"].map(number),
        }
        yield TextTable.of(_keys(overall, rows), numbers)


def which_differ(parts: pd.DataFrame, description: Any, most: int) -> Iterator[Block]:
    question, tested = "Which parts differ?", parts["q_differs"].count()
    found = parts[parts["q_differs"] <= FOUND]
    among = f"of {tested:,} {'comparisons' if varying(parts, *ABOUT) else 'tested'}"
    if found.empty:
        yield Heading(question, f"None {among}." if tested else "None could be tested.")
        return
    up = (found["log2_fold_change"] > 0).sum()
    yield Heading(
        question,
        f"{len(found):,} {among} (q ≤ {FOUND}): {up:,} up and {len(found) - up:,} down, "
        f"{contrast(parts, description)}.",
    )
    rows = found.sort_values("p_differs", kind="stable").head(most)
    labels = {"part": part_labels(parts)[rows.index], **_keys(parts, rows)}
    labels["verdict"] = rows["code"].map(_SHORT_VERDICTS)
    numbers = {"log2 fold change": rows["log2_fold_change"], "q": rows["q_differs"]}
    yield TextTable.of(labels, {name: column.map(number) for name, column in numbers.items()})


def contrast(parts: pd.DataFrame, description: Any) -> str:
    """What a fold change compares."""
    (name, levels), *others = description.outcomes.items()
    if others:
        return "for each unit or level of the outcome"
    if "level" in parts:
        return "in each level"
    if name in description.events:
        return "in those with the event, or an earlier one"
    if levels and len(levels) == 2:
        return f"where {name} is {levels[1]} rather than {levels[0]}"
    return f"for each {'level' if levels else 'unit'} of {name}"


def which_drive(tables: Tables, description: Any, most: int) -> Iterator[Block]:
    question, drivers = "Which parts drive it?", tables["drivers"]
    if drivers.empty:
        yield Heading(question, "None can be singled out.")
        return
    alone = int((drivers["size"] == 1).sum())
    kinds = [counted(alone, "part")] if alone else []
    if sets := len(drivers) - alone:
        which = f"each of {sets:,} sets" if sets > 1 else "1 set"
        kinds.append(f"at least one part in {which}")
    answer = ", and ".join(kinds)
    if several := varying(tables["parts"], *ABOUT):
        answer += f", counted for each {' and '.join(several)}"
    yield Heading(question, f"{capitalised(answer)} (q ≤ {FOUND}).")
    rows = drivers.sort_values(["q_value", "p_value"], kind="stable").head(most)
    labels = {"driver": rows["name"], **_keys(tables["parts"], rows)}
    labels["more of it goes with"] = goes_with(rows, description)
    yield TextTable.of(labels, {"q": rows["q_value"].map(number)})


def _keys(everything: pd.DataFrame, rows: pd.DataFrame) -> dict[str, Any]:
    return {key: rows[key].fillna("") for key in varying(everything, *ABOUT)}
