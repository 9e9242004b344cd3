"""Plots of many effects at once.

Further keywords choose rows by a column of the result, as in `effect="cke"` or `part=[...]`.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import betaincinv

from perturbkit.errors import InputError
from perturbkit.report import style
from perturbkit.report.rows import FOUND, ResultLike, percent, select, strongest_first, varying

__all__ = ["plot_forest", "plot_pairs", "plot_qq", "plot_volcano"]

_NO_TESTS = "There are no p-values to show."


def plot_forest(
    result: ResultLike, *, top: int = 20, ax: Axes | None = None, **labels: Any
) -> Axes:
    """The `top` effects with the strongest evidence, and their intervals."""
    frame = select(result.to_frame(), labels)
    rows = top_rows(frame, top)
    ax = style.axes(ax, (7, 1.3 + 0.24 * max(len(rows), 2)))
    if rows.empty:
        return style.nothing(ax)
    heights = pd.Series(range(len(rows)), rows.index)
    entries = [
        (style.intervals(ax, own, heights[own.index], k), name)
        for k, name, own in _by_effect(frame, rows)
    ]
    style.zero_lines(ax, "x")
    style.label_rows(ax, row_names(rows))
    level = percent(result.description.settings["level"])
    interval = f"\nwith {level} interval" if rows["ci_low"].notna().any() else ""
    style.label_axes(ax, style.measure(result.description, rows) + interval)
    style.legend(ax, entries)
    return ax


def plot_volcano(
    result: ResultLike, *, named: int = 8, ax: Axes | None = None, **labels: Any
) -> Axes:
    """Evidence against size. Findings are filled, and the first `named` of them are labelled."""
    frame, ax = select(result.to_frame(), labels), style.axes(ax)
    rows = strongest_first(frame).dropna(subset="p_value")
    if rows.empty:
        return style.nothing(ax, _NO_TESTS)
    rows = rows.assign(height=_height(rows["p_value"]), found=rows["q_value"] <= FOUND)
    entries = [
        (_points(ax, own["estimate"], own["height"], own["found"], k), name)
        for k, name, own in _by_effect(frame, rows)
    ]
    style.zero_lines(ax, "x")
    ax.set_ylim(np.multiply([-0.02, 1.08], max(rows["height"].max(), 1)))
    style.label_axes(ax, style.measure(result.description, rows), f"−log₁₀ p (filled: q ≤ {FOUND})")
    style.legend(ax, entries)
    best = rows[rows["found"] | (len(rows) <= named)].head(named)
    style.name_points(ax, best["estimate"], best["height"], row_names(best))
    return ax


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
    frame = select(result.to_frame(), labels)
    others = [effect for effect in frame["effect"].unique() if effect not in (x, y)]
    if len(others) < (x is None) + (y is None):
        raise InputError("This plot needs a result with two effects for each part.")
    x = others.pop(0) if x is None else x
    y = others.pop(0) if y is None else y
    keys = ["label", *varying(frame, "outcome", "subgroup")]
    first, second = (strongest_first(select(frame, {"effect": effect})) for effect in (x, y))
    both, ax = first.merge(second, on=keys, suffixes=("", "_y")), style.axes(ax, (6.4, 5.2))
    if both.empty:
        return style.nothing(ax, "No part has both estimates.")
    both = both.assign(best=np.fmin(both["p_value"], both["p_value_y"])).sort_values("best")
    kind = (both["q_value"] <= FOUND) + 2 * (both["q_value_y"] <= FOUND)
    entries: list[tuple[Any, str]] = []
    for k, name in enumerate(["neither", style.shortened(x, 20), style.shortened(y, 20), "both"]):
        if len(own := both[kind == k]):
            look = style.series(k - 1) if k else {"color": style.GREY, "marker": ".", "alpha": 0.5}
            lead = "" if entries else f"q ≤ {FOUND} for "
            entries.append(
                (ax.scatter(own["estimate"], own["estimate_y"], 24, **look), lead + name)
            )
    style.zero_lines(ax, "xy")
    measure = style.measure(result.description, both)
    style.label_axes(ax, f"{measure}\n{style.shortened(x)}", f"{style.shortened(y)}\n{measure}")
    style.legend(ax, entries)
    best = both[(kind > 0) | (len(both) <= named)].head(named)
    style.name_points(ax, best["estimate"], best["estimate_y"], best["label"])
    return ax


def plot_qq(result: ResultLike, *, ax: Axes | None = None, **labels: Any) -> Axes:
    """The p-values against those expected if no part had any effect."""
    return draw_qq(select(result.to_frame(), labels), ax)


def draw_qq(frame: pd.DataFrame, ax: Axes | None, notes: dict[str, str] | None = None) -> Axes:
    """`notes` adds words to each effect's entry in the legend."""
    rows, ax = frame.dropna(subset="p_value"), style.axes(ax, (7 if notes else 5.6, 4.6))
    if rows.empty:
        return style.nothing(ax, _NO_TESTS)
    entries = []
    for k, name, own in _by_effect(frame, rows):
        count = len(own)
        ranks = np.arange(1, count + 1)
        expected = _height(ranks / (count + 1))
        # The k-th smallest of n uniform values follows a beta distribution.
        low, high = (_height(betaincinv(ranks, count + 1 - ranks, q)) for q in (0.975, 0.025))
        band = ax.fill_between(
            expected, low, high, color="black", alpha=0.07, linewidth=0, zorder=0
        )
        points = ax.scatter(expected, _height(np.sort(own["p_value"])), 12, **style.series(k))
        entries.append((points, name + (notes or {}).get(own["effect"].iloc[0], "")))
    ax.axline((0, 0), slope=1, color=style.GREY, linewidth=0.8)
    style.label_axes(ax, "Expected −log₁₀ p, with no effects", "Observed −log₁₀ p")
    style.legend(ax, [*entries, (band, "95% band if independent")])
    return ax


def top_rows(frame: pd.DataFrame, top: int) -> pd.DataFrame:
    if top < 1:
        raise InputError(f"`top` must be at least 1, not {top}.")
    return strongest_first(frame).head(top)


def row_names(rows: pd.DataFrame, *also: str) -> list[str]:
    """Each row's part, and whatever else is needed to tell the rows apart."""
    names = [style.shortened(a or b) for a, b in zip(rows["label"], rows["effect"], strict=True)]
    for key in varying(rows, *also, "outcome", "subgroup", "dose"):
        names = [f"{a} · {style.shortened(b, 18)}" for a, b in zip(names, rows[key], strict=True)]
    return names


def _by_effect(frame: pd.DataFrame, rows: pd.DataFrame) -> list[tuple[int, str, pd.DataFrame]]:
    """Numbered as in the whole frame, so that an effect keeps its colour from plot to plot."""
    return [
        (k, style.shortened(effect, 30), own)
        for k, effect in enumerate(frame["effect"].unique())
        if len(own := rows[rows["effect"] == effect])
    ]


def _points(ax: Axes, x: pd.Series, y: pd.Series, filled: pd.Series, k: int) -> Any:
    colour, marker = style.series(k).values()
    hollow = {"facecolors": "none", "edgecolors": colour, "alpha": 0.5, "linewidths": 0.7}
    ax.scatter(x[~filled], y[~filled], 14, marker=marker, **hollow)
    return ax.scatter(x[filled], y[filled], 24, color=colour, marker=marker, zorder=3)


def _height(p: Any) -> Any:
    return -np.log10(np.maximum(p, 1e-300))
