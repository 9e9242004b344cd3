"""Plots of many effects at once.

Each effect and outcome has a panel of its own. A function returns the axes of the first, whose
`figure` holds them all. Further keywords choose rows by a column of the result, as in
`effect="cke"` or `part=[...]`.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import betaincinv

from perturbkit.errors import InputError
from perturbkit.report import drawing, panels, style
from perturbkit.report.measures import effect_names, measured
from perturbkit.report.rows import ResultLike, select, strongest_first

__all__ = ["plot_forest", "plot_pairs", "plot_parts", "plot_qq", "plot_volcano"]

_NO_TESTS = "There are no p-values to show."
_INCHES_PER_ROW = 0.2


def plot_forest(
    result: ResultLike, *, top: int = 20, ax: Axes | None = None, **labels: Any
) -> Axes:
    """The `top` effects with the strongest evidence, and their intervals."""
    rows = chosen(result, labels)
    forests = panels.forests(rows.loc[top_rows(rows, top).index.sort_values()], result.description)
    if not forests:
        return style.nothing(style.axes(ax))
    every = drawing.stacked([_INCHES_PER_ROW * (len(own.points) + 1) for own in forests], ax)
    for own, panel in zip(every, forests, strict=False):
        drawing.forest(own, panel)
    return every[0]


def plot_volcano(
    result: ResultLike, *, named: int = 8, ax: Axes | None = None, **labels: Any
) -> Axes:
    """Evidence against size, with a line at q = 0.05. The first `named` parts are labelled."""
    everything = chosen(result, {})
    if not (volcanoes := panels.volcanoes(select(everything, labels), everything)):
        return style.nothing(style.axes(ax), _NO_TESTS)
    return drawing.scatters(volcanoes, ax, named)


def plot_parts(
    result: ResultLike, *, named: int = 8, ax: Axes | None = None, **labels: Any
) -> Axes:
    """For a screen: how much each part differs, against its own effect, by its verdict."""
    if (parts := result.tables().get("parts")) is None:
        raise InputError("This plot needs the result of `screen`, with its three answers.")
    both = panels.differences_against_effects(parts, chosen(result, labels), result.description)
    if not both:
        return style.nothing(style.axes(ax), "No part has both estimates.")
    return drawing.scatters(both, ax, named)


def plot_pairs(
    result: ResultLike,
    x: str | None = None,
    y: str | None = None,
    *,
    named: int = 8,
    ax: Axes | None = None,
    **labels: Any,
) -> Axes:
    """One effect against another, part by part: by default, the result's second against its first.

    For a default screen that is knock-out against feature influence.
    """
    rows = chosen(result, labels)
    others = [effect for effect in rows["effect"].unique() if effect not in (x, y)]
    if len(others) < (x is None) + (y is None):
        raise InputError("This plot needs a result with two effects for each part.")
    x = others.pop(0) if x is None else x
    y = others.pop(0) if y is None else y
    if not (both := panels.pairs(select(rows, {"effect": [x, y]}), x, y)):
        return style.nothing(style.axes(ax), "No part has both estimates.")
    return drawing.scatters(both, ax, named)


def plot_qq(result: ResultLike, *, ax: Axes | None = None, **labels: Any) -> Axes:
    """The p-values against those expected if no part had any effect."""
    return draw_qq(chosen(result, labels), result.description, ax)


def chosen(result: ResultLike, labels: dict[str, Any]) -> pd.DataFrame:
    """The rows of `measured` that have these labels."""
    return select(measured(result.to_frame(), result.description), labels)


def draw_qq(
    frame: pd.DataFrame, description: Any, ax: Axes | None, notes: dict[str, str] | None = None
) -> Axes:
    """`notes` adds words to each effect's entry in the legend."""
    rows, ax = frame.dropna(subset="p_value"), style.axes(ax, (drawing.FULL_WIDTH, 4.2))
    if rows.empty:
        return style.nothing(ax, _NO_TESTS)
    entries = []
    for k, (effect, name) in enumerate(effect_names(rows["effect"], description).items()):
        own = rows[rows["effect"] == effect]
        count = len(own)
        ranks = np.arange(1, count + 1)
        expected = panels.height(ranks / (count + 1))
        # The k-th smallest of n uniform values follows a beta distribution.
        low, high = (panels.height(betaincinv(ranks, count + 1 - ranks, q)) for q in (0.975, 0.025))
        band = ax.fill_between(
            expected, low, high, color="black", alpha=0.07, linewidth=0, zorder=0
        )
        points = ax.scatter(expected, panels.height(np.sort(own["p_value"])), 12, **style.series(k))
        entries.append((points, style.shortened(name) + (notes or {}).get(effect, "")))
    ax.axline((0, 0), slope=1, color=style.GREY, linewidth=0.8)
    style.label_axes(ax, "Expected −log₁₀ p, with no effects", "Observed −log₁₀ p")
    style.legend(ax, [*entries, (band, "95% band if independent")], beside=True)
    return ax


def top_rows(frame: pd.DataFrame, top: int) -> pd.DataFrame:
    if top < 1:
        raise InputError(f"`top` must be at least 1, not {top}.")
    return strongest_first(frame).head(top)
