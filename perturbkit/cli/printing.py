"""Summaries, frames, scores and pooled effects, in the terminal."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

from rich.console import Console

from perturbkit.cli.terminal import plain, say, show_table

if TYPE_CHECKING:
    import pandas as pd

    from perturbkit.api import SavedResult
    from perturbkit.report.text import Block


def show_blocks(blocks: "Iterable[Block]") -> None:
    """Print a summary's headings, sentences and tables."""
    from perturbkit.report.text import Heading, TextTable

    for block in blocks:
        if isinstance(block, TextTable):
            columns, rows = list(block.cells.columns), block.cells.to_numpy().tolist()
            show_table(columns, rows, text_columns=block.n_labels, tight=True)
        elif isinstance(block, Heading):
            Console(soft_wrap=True).print(plain(block.title, "bold"), plain(block.rest))
        else:
            say(block)


def show_frame(frame: "pd.DataFrame", text_columns: int) -> None:
    """Print a table of labels, and then numbers to three digits."""
    from perturbkit.report.text import number

    rows = [
        [*row[:text_columns], *map(number, row[text_columns:])] for row in frame.to_numpy().tolist()
    ]
    show_table([name.replace("_", "\n") for name in frame.columns], rows, text_columns=text_columns)


def show_scores(frame: "pd.DataFrame", text_columns: int) -> None:
    """Print a table of labels, counts and scores."""
    from perturbkit.learn.metrics import NAMES

    rows = [[score_text(cell) for cell in row] for row in frame.itertuples(index=False)]
    headers = [NAMES.get(name, name) for name in frame.columns]
    show_table(headers, rows, text_columns=text_columns)


def score_text(value: object) -> str:
    """A score to three decimals, or to three digits where the outcome's unit makes it tiny."""
    if not isinstance(value, float):
        return str(value)
    if math.isnan(value):
        return ""
    return f"{value:.3g}" if 0 < abs(value) < 1e-3 else f"{value:.3f}"


def show_pooled(pooled: "SavedResult", most: int = 10) -> None:
    """The strongest rows, with how much the cohorts disagree."""
    from perturbkit.report import text

    frame = pooled.to_frame()
    level, ratio = pooled.description.settings["level"], text.ratio_name(pooled.description)
    table, n_labels = text.top_rows(frame, level, most, ratio)
    if len(table):
        shown = frame.loc[table.index]
        table["cohorts"] = shown["n_cohorts"]
        table["I²"] = shown["i_squared"].map("{:.0%}".format)
        show_table(list(table.columns), table.to_numpy().tolist(), text_columns=n_labels)
        say("I² is the share of the cohorts' disagreement that is more than chance.")
    say("\n".join(text.tally(frame)))
