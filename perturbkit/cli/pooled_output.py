"""Pooled effects in the terminal."""

from typing import TYPE_CHECKING

from perturbkit.cli.terminal import say, show_table

if TYPE_CHECKING:
    from perturbkit.api import SavedResult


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
