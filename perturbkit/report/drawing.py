"""Panels, drawn with Matplotlib at the size of a journal's columns."""

import math
import textwrap
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase

from perturbkit.errors import InputError
from perturbkit.io import atomic, check_output
from perturbkit.report import style
from perturbkit.report.panels import CROWD, Axis, Panel

__all__ = ["save_figure"]

#: Inches: 120 mm for one panel, and the 183 mm of a full page for two.
ONE_PANEL, FULL_WIDTH = 4.7, 7.2
#: No more than fit on a page.
MOST_PANELS = 8
_DOTS_PER_INCH = 600
_LETTERS_PER_LINE, _LETTERS_IN_FOREST = 48, 64


def save_figure(plot: Any, path: str | PathLike[str]) -> None:
    """Write a plot's whole figure as journals ask: text that can be edited, or 600 dots per inch.

    Args:
        plot: What a plot function returned, or a Matplotlib figure.
        path: Its extension, such as .pdf, .svg, .png or .tiff, gives the format.
    """
    check_output(path, suffixes=[f".{end}" for end in FigureCanvasBase.get_supported_filetypes()])
    figure, kind = np.ravel(plot)[0].figure, Path(path).suffix[1:].lower()
    editable: Any = {"pdf.fonttype": 42, "ps.fonttype": 42, "svg.fonttype": "none"}
    with matplotlib.rc_context(editable), atomic(path) as draft:
        figure.savefig(draft, format=kind, dpi=_DOTS_PER_INCH)


def side_by_side(panels: Sequence[Panel], ax: Axes | None, draw: Callable[..., None]) -> list[Axes]:
    """Draw the panels two abreast."""
    shown = panels[:MOST_PANELS]
    across, down = min(len(shown), 2), math.ceil(len(shown) / 2)
    ax = style.axes(ax, (FULL_WIDTH if across > 1 else ONE_PANEL, 3.8 if down == 1 else 2.9 * down))
    every = _divided(ax, len(panels), [1] * down, across)
    for own, panel in zip(every, shown, strict=True):
        draw(own, panel)
    return every


def scatters(panels: Sequence[Panel], ax: Axes | None, named: int) -> Axes:
    """Draw the panels, label the first `named` notable points of each, and return the first."""
    every = side_by_side(panels, ax, _scatter)
    figure: Any = every[0].figure
    figure.draw_without_rendering()  # settles the limits and the layout
    for own, panel in zip(every, panels, strict=False):
        points = panel.points[panel.points["is_notable"] | (len(panel.points) <= named)].head(named)
        style.name_points(own, points["x"], points["y"], points["name"])
    return every[0]


def stacked(heights: Sequence[float], ax: Axes | None) -> list[Axes]:
    """Axes above one another, whose data take these heights in inches."""
    shown = heights[:MOST_PANELS]
    ax = style.axes(ax, (FULL_WIDTH, sum(shown) + 0.95 * len(shown)))
    return _divided(ax, len(heights), shown)


def _divided(ax: Axes, count: int, heights: Sequence[float], across: int = 1) -> list[Axes]:
    """`ax`, shrunk to make room for as many more axes as are needed and fit."""
    if count == 1:
        return [ax]
    if (place := ax.get_subplotspec()) is None:
        raise InputError("These rows need several panels. Choose one with `effect=` or `outcome=`.")
    grid = place.subgridspec(len(heights), across, height_ratios=heights)
    ax.set_subplotspec(grid[0])
    others = [
        style.unboxed(ax.figure.add_subplot(grid[k])) for k in range(1, min(count, MOST_PANELS))
    ]
    if count > MOST_PANELS:
        note = f"The first {MOST_PANELS} of {count:,} panels. Choose others with `outcome=`."
        ax.figure.supxlabel(note, fontsize="small", color=style.GREY)
    return [ax, *others]


def _scatter(ax: Axes, panel: Panel) -> None:
    entries = []
    for k, own in panel.points.groupby("group"):
        look = _look(panel, k)
        size = 8 if len(own) > CROWD else 12 if look["color"] == style.GREY else 24
        points = ax.scatter(own["x"], own["y"], size, linewidths=0, alpha=0.8, zorder=9 - k, **look)
        entries.append((points, panel.groups[k]))
    if panel.threshold is not None:
        ax.axhline(panel.threshold, color="black", linestyle="--", linewidth=0.7, gid="threshold")
        top = max(panel.points["y"].max(), panel.threshold)
        ax.set_ylim(-0.02 * top, 1.1 * top)
    frame(ax, panel, entries)


def forest(ax: Axes, panel: Panel) -> None:
    points, entries = panel.points.reset_index(drop=True), []
    for k, own in points.groupby("group"):
        dots = ax.plot(own["x"], own.index, linestyle="", markersize=4.5, **_look(panel, k))[0]
        if panel.groups:
            entries.append((dots, panel.groups[k]))
    ends = points[["low", "high"]].to_numpy(float)
    reach = np.r_[ends[np.isfinite(ends)], points["x"]]  # an open interval runs to the edge
    colours = [_look(panel, k)["color"] for k in points["group"]]
    low, high = ends.clip(reach.min(), reach.max()).T
    ax.hlines(points.index, low, high, colors=colours, linewidth=1.3)
    style.label_rows(ax, [style.shortened(name, 44) for name in points["name"]])
    frame(ax, panel, entries)


def bands(ax: Axes, panel: Panel) -> dict[int, Any]:
    """Draw each group's curve in its band, and return the lines by group."""
    lines = {}
    for k, own in panel.points.groupby("group"):
        look = style.series(k)
        ax.fill_between(own["x"], own["low"], own["high"], color=look["color"], alpha=0.15, lw=0)
        [lines[k]] = ax.plot(own["x"], own["y"], markersize=4, **look)
    return lines


def curves(ax: Axes, panel: Panel) -> None:
    lines, entries = bands(ax, panel), []
    if len(panel.groups) > 1:
        entries = [(line, style.shortened(panel.groups[k], 24)) for k, line in lines.items()]
    if len(refused := panel.points.loc[panel.points["y"].isna(), "x"]):
        along_axis: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "color": style.GREY}
        crosses = ax.plot(refused, [0.02] * len(refused), "x", **along_axis)[0]
        entries.append((crosses, "no estimate"))
    frame(ax, panel, entries)


def set_axis(ax: Axes, which: str, axis: Axis, letters: int = _LETTERS_PER_LINE) -> None:
    """The scale, the line of no effect and the label of the axis "x" or "y"."""
    own = ax.xaxis if which == "x" else ax.yaxis
    if axis.reference is not None:
        style.zero_line(ax, which, axis.reference)
    locator: ticker.Locator = ticker.MaxNLocator(6, steps=[1, 2, 5, 10])
    if axis.is_log:
        ax.set(**{f"{which}scale": "log"})
        low, high = own.get_data_interval()
        if high > 6 * low:  # most ratios span too little for logarithmic ticks
            locator = ticker.LogLocator(subs=[1, 2, 5] if high < 200 * low else [1])
        own.set_major_formatter("{x:g}")
        own.set_minor_locator(ticker.NullLocator())
    own.set_major_locator(locator)
    own.set_tick_params(labelsize="small")
    style.as_typed([own.set_label_text(wrapped(axis.label, letters), fontsize="small")])


def _set_title(ax: Axes, title: str, lines_between: int = 0) -> None:
    text = ax.set_title(
        wrapped(title), loc="left", fontsize="small", fontweight="bold", pad=5 + 12 * lines_between
    )
    style.as_typed([text])


def frame(ax: Axes, panel: Panel, entries: list[tuple[Any, str]]) -> None:
    """A panel's axes and title, and the legend between them."""
    if panel.y:
        set_axis(ax, "x", panel.x)
        set_axis(ax, "y", panel.y)
    else:
        set_axis(ax, "x", panel.x, _LETTERS_IN_FOREST)
    across = 3 if sum(len(name) for _, name in entries[:3]) < 30 else 2
    style.legend_above(ax, entries, across)
    _set_title(ax, panel.title, math.ceil(len(entries) / across))


def _look(panel: Panel, group: int) -> dict[str, Any]:
    is_background = group == len(panel.groups) - 1
    return {"color": style.GREY, "marker": "o"} if is_background else style.series(group)


def wrapped(text: str, letters: int = _LETTERS_PER_LINE) -> str:
    lines = (textwrap.fill(line, letters, max_lines=3) for line in text.splitlines())
    return "\n".join(lines)
