"""A whole result within a screenful, for a terminal, a notebook or `repr`."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from perturbkit.report import answers, text
from perturbkit.report.rows import FOUND, with_tests_of_changes
from perturbkit.report.text import Block, Heading

#: The rows of each table, unless more are asked for. A screen prints up to four tables.
ROWS, ROWS_IN_SCREEN = 10, 5
#: A screen of this few effects shows them even if none stands out.
FEW_EFFECTS = 24


def blocks(result: Any, most: int | None = None) -> Iterator[Block]:
    """What was analysed, a screen's three answers, and the strongest effects."""
    description, frame, tables = result.description, result.to_frame(), result.tables()
    yield from text.analysed(description)
    yield ""
    if "overall" not in tables:
        yield from effects(frame, description, most)
        return
    yield from answers.answers(tables, description, ROWS_IN_SCREEN if most is None else most)
    yield Heading("Effects, with the rest held fixed:", " ".join(text.tally(frame, brief=True)))
    if most is not None or len(frame) <= FEW_EFFECTS or (frame["q_value"] <= FOUND).any():
        yield from _strongest(frame, description, ROWS_IN_SCREEN if most is None else most)
    if conclusion := answers.conclusion(tables, frame):
        yield Heading(conclusion, "")


def effects(frame: pd.DataFrame, description: Any, most: int | None = None) -> Iterator[Block]:
    """The strongest rows, and why any have no estimate."""
    frame = frame if "p_adjusted" in frame else with_tests_of_changes(frame)
    yield from _strongest(frame, description, ROWS if most is None else most)
    yield from text.tally(frame)


def _strongest(frame: pd.DataFrame, description: Any, most: int) -> Iterator[Block]:
    table = text.top_rows(frame, description.settings["level"], most, text.ratio_name(description))
    if len(table.cells):
        yield table
        yield from text.steps(frame, table, description)


def summary(result: Any) -> str:
    """The whole summary as plain text."""
    return "\n".join(map(str, blocks(result))).strip()
