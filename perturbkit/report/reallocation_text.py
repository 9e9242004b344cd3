"""A reallocation in words and tables, for Python and for the terminal alike."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from perturbkit.report import text
from perturbkit.report.rows import ABOUT, outcome_words, percent
from perturbkit.report.text import Block, Heading, TextTable

HOW_TO_READ_BEST = (
    "The change is estimated on samples that had no say in the choice. Where its interval holds "
    "zero, the data do not show that this composition is any better."
)
MOST_PAIRS, MOST_AMOUNTS = 60, 3


def of_changes(result: Any) -> Iterator[Block]:
    """What was analysed, a table for each outcome, and how to read them."""
    frame, description = result.to_frame(), result.description
    yield from text.analysed(description)
    where = {"everyone": "in everyone who has it", "mean": "at the mean composition"}
    at = where.get(description.settings["at"], "at the given composition")
    level = percent(description.settings["level"])
    for about, rows in _by_outcome(frame, description):
        yield ""
        yield Heading(f"Change in {about}", f"when an amount moves, {at} ({level} interval)")
        yield TextTable(_pairs(rows), 2)
    yield ""
    yield "* differs from zero even under a band that covers all the rows at once."
    if _is_partial(frame).any():
        yield "† only the samples that have this much of the source; `n_moving` counts them."
    pairs = len(frame.drop_duplicates(["source", "target"]))
    if pairs > MOST_PAIRS or frame["amount"].nunique() > MOST_AMOUNTS:
        yield f"At most {MOST_AMOUNTS} amounts and the {MOST_PAIRS} strongest pairs are printed."
    if len(refused := frame[frame["status"] != "ok"]):
        first = refused.iloc[0]
        yield (
            f"{len(refused):,} of {len(frame):,} rows have no estimate, such as "
            f"{first['amount']:g} from {first['source']} to {first['target']}: {first['note']}"
        )
    if "best" in (tables := result.tables()):
        yield from _best(tables["best"], tables["composition"], description)


def of_best(best: Any) -> Iterator[Block]:
    yield from text.analysed(best.description)
    yield from _best(best.to_frame(), best.composition, best.description)


def is_outside_band(rows: pd.DataFrame) -> pd.Series:
    """Whether the band that covers all the rows at once excludes no change."""
    return rows["band_low"] * rows["band_high"] > 0


def _by_outcome(frame: pd.DataFrame, description: Any) -> Iterator[tuple[str, pd.DataFrame]]:
    """The rows of each outcome and subgroup, under words for what they measure."""
    keys = [key for key in ABOUT if key in frame]
    for values, rows in frame.groupby(keys, sort=False, dropna=False):
        own = {key: value for key, value in zip(keys, values, strict=True) if pd.notna(value)}
        about = outcome_words(description, own["outcome"], own.get("level"))
        yield about + (f", in {own['subgroup']}" if "subgroup" in own else ""), rows


def _pairs(rows: pd.DataFrame) -> pd.DataFrame:
    """A line for each pair, or the strongest of many, and a column for each of a few amounts."""
    amounts = sorted(set(rows["amount"]))
    has_usual = "log_ratio_estimate" in rows
    if len(amounts) > MOST_AMOUNTS:
        amounts = [amounts[0], amounts[len(amounts) // 2], amounts[-1]]
    columns = {}
    for amount in amounts:
        own = rows[rows["amount"] == amount].set_index(["source", "target"])
        marks = is_outside_band(own).map({True: "*", False: ""})
        marks += _is_partial(own).map({True: "†", False: ""})
        columns[f"{amount:g}"] = _cells(own, "estimate", "ci_low", "ci_high") + marks.str.ljust(2)
        if has_usual:
            usual = _cells(own, "log_ratio_estimate", "log_ratio_low", "log_ratio_high")
            columns[f"{amount:g}, by log-ratios"] = usual
    table = pd.DataFrame({name: cells.to_numpy() for name, cells in columns.items()}, own.index)
    strongest = own["p_value"].rank(method="first", na_option="bottom") <= MOST_PAIRS
    return table[strongest.to_numpy()].rename_axis(["from", "to"]).reset_index().astype(str)


def _best(frame: pd.DataFrame, composition: pd.DataFrame, description: Any) -> Iterator[Block]:
    both = zip(_by_outcome(frame, description), _by_outcome(composition, description), strict=True)
    for (about, rows), (_, parts) in both:
        superlative = {"lower": "lowest", "higher": "highest"}[rows["goal"].iloc[0]]
        yield ""
        yield Heading(
            "Best composition:", f"within the data, {about} is predicted {superlative} at"
        )
        amounts = {name: parts[name].map(text.number) for name in ("mean", "best")}
        yield TextTable.of({"part": parts["part"]}, amounts)
        steps = {"moved toward it": rows["amount"].map("{:g}".format)}
        yield TextTable.of({}, steps | {"change": _cells(rows, "estimate", "ci_low", "ci_high")})
        yield from dict.fromkeys(rows.loc[rows["status"] != "ok", "note"])
    yield HOW_TO_READ_BEST


def _is_partial(rows: pd.DataFrame) -> pd.Series:
    return (rows["status"] == "ok") & (rows["n_moving"] < rows["n"])


def _cells(rows: pd.DataFrame, *columns: str) -> pd.Series:
    """Estimates with intervals, all to the decimals that the median interval's width calls for."""
    numbers = rows[list(columns)].to_numpy(float)
    widths = numbers[:, 2] - numbers[:, 1]
    widths = widths[(widths > 0) & (widths < np.inf)]
    decimals = max(0, 1 - math.floor(math.log10(np.median(widths)))) if len(widths) else 0
    cells = [
        "none"
        if math.isnan(value)
        else f"{value:z.{decimals}f} ({low:z.{decimals}f}, {high:z.{decimals}f})"
        for value, low, high in numbers
    ]
    return pd.Series(cells, rows.index, object)
