"""The pairs of a reallocation as a heat map, and its amounts as curves."""

import math
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from perturbkit.errors import InputError, unknown
from perturbkit.report import drawing, panels, style
from perturbkit.report.reallocation_text import is_outside_band
from perturbkit.report.rows import ABOUT, percent, varying
from perturbkit.report.screen_plots import chosen
from perturbkit.report.text import number

__all__ = ["plot_reallocation", "plot_reallocation_curves"]

#: Beyond this many parts, cells are too small for numbers, and curves too many to tell apart.
MOST_WRITTEN, MOST_PANELS = 12, 12
_LETTERS_UNDER_PANEL = 28


def plot_reallocation(
    result: Any, amount: float | None = None, *, ax: Axes | None = None, **labels: Any
) -> Axes:
    """The change for every source and target, at one amount: by default the first positive one.

    A bold number differs from no change under the simultaneous band. With several outcomes or
    subgroups, choose one with `outcome=` or `subgroup=`.
    """
    rows = _of_one_outcome(result, labels)
    amounts = sorted(set(rows["amount"]), key=lambda a: (a < 0, abs(a)))
    amount = amounts[0] if amount is None else amount
    if amount not in amounts:
        raise unknown("amount", f"{amount:g}", [f"{a:g}" for a in amounts])
    rows = rows[rows["amount"] == amount]
    sources, targets = (panels.in_table_order(rows, rows[side]) for side in ("source", "target"))
    down, across = rows["source"].map(sources.index), rows["target"].map(targets.index)
    cells = np.full((len(sources), len(targets)), np.nan)
    cells[down, across] = rows["estimate"]
    reach = np.nanmax(np.abs(cells), initial=0) or 1.0

    width, height = (min(0.75 * len(side), 11) for side in (targets, sources))
    ax = style.axes(ax, (max(width + 3, 6), height + 1.8))
    image = ax.imshow(cells, cmap="RdBu_r", vmin=-reach, vmax=reach, aspect="auto")
    first = rows.iloc[0]
    # A ratio is shaded by its log, so that a half is as strong as a double.
    in_ratios = ticker.FuncFormatter(lambda shade, _: f"{math.exp(shade):.3g}")
    bar = ax.figure.colorbar(image, ax=ax, format=in_ratios if first["is_ratio"] else None)
    style.as_typed([bar.ax.set_ylabel(drawing.wrapped(first["measure"], 36))])
    if max(cells.shape) <= MOST_WRITTEN:
        marked = rows.assign(is_bold=is_outside_band(rows)).itertuples()
        for row, y, x in zip(marked, down, across, strict=True):
            ax.text(x, y, **_cell_text(row, reach), ha="center", va="center", fontsize="small")
    ax.set_yticks(range(len(sources)), [style.shortened(name, 24) for name in sources])
    ax.set_xticks(range(len(targets)), [style.shortened(name, 24) for name in targets])
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    for label in ax.get_xticklabels():
        label.set(rotation=30, ha="right", rotation_mode="anchor")
    style.as_typed([*ax.get_xticklabels(), *ax.get_yticklabels()])
    style.label_axes(ax, "To", "From", f"{panels.title(rows)} (bold: beyond chance)")
    return ax


def plot_reallocation_curves(result: Any, **labels: Any) -> Figure:
    """A panel for each target: the change as it gains from each source, or loses to it.

    The bands cover all the result's rows at once. Name the panels with `target=` and the curves
    with `source=`.
    """
    from matplotlib import pyplot

    sides = {side: labels.pop(side, None) for side in ("source", "target")}
    rows = _of_one_outcome(result, labels)
    curves = panels.gain_curves(rows, **{k: part for k, part in sides.items() if part is not None})
    sources = curves[0].groups
    if max(len(sources), len(curves)) > MOST_PANELS:
        raise InputError(f"Name at most {MOST_PANELS} parts each as `source=` and `target=`.")

    across = min(len(curves), 2 if len(curves) == 4 else 3)
    down = math.ceil(len(curves) / across)
    figure = pyplot.figure(figsize=(drawing.FULL_WIDTH, 2.4 * down + 1), layout="constrained")
    up = attrs.evolve(panels.value_axis(rows), label="")  # the title says it once
    lines: dict[int, Any] = {}
    for place, panel in enumerate(curves, 1):
        ax = style.unboxed(figure.add_subplot(down, across, place))
        lines |= drawing.bands(ax, panel)
        drawing.set_axis(ax, "x", panel.x, _LETTERS_UNDER_PANEL)
        drawing.set_axis(ax, "y", up)
    entries = [(lines[k], style.shortened(sources[k], 24)) for k in sorted(lines)]
    columns = 5 if sum(len(name) for _, name in entries[:5]) < 60 else 3
    below = {"loc": "outside lower center", "ncols": columns, "fontsize": "small"}
    style.add_legend(figure, entries, title="In exchange for", **below)
    level = percent(result.description.settings["level"])
    about = " · ".join(filter(None, rows[["where", "measure"]].iloc[0]))
    title = drawing.wrapped(f"{about}, with {level} simultaneous bands", 80)
    style.as_typed([figure.suptitle(title, fontsize="medium")])
    return figure


def every_figure(result: Any) -> Iterator[Any]:
    """For each outcome and subgroup, a heat map for each amount, and the curves if they fit."""
    frame = result.to_frame()
    has_few_parts = frame[["source", "target"]].stack().nunique() <= MOST_PANELS
    for _, about in frame.filter(ABOUT).drop_duplicates().iterrows():
        labels = about.dropna().to_dict()
        for amount in frame["amount"].unique():
            yield plot_reallocation(result, amount, **labels).figure
        if has_few_parts:
            yield plot_reallocation_curves(result, **labels)


def _cell_text(row: Any, reach: float) -> dict[str, str]:
    if row.status != "ok":
        return {"s": "none", "color": style.GREY}
    digits = f"{row.value:#.3g}" if row.is_ratio else number(float(f"{abs(row.value):.2g}"))
    return {
        "s": f"−{digits}" if row.value < 0 else digits,
        "color": "white" if abs(row.estimate) > 0.6 * reach else "black",
        "fontweight": "bold" if row.is_bold else "normal",
    }


def _of_one_outcome(result: Any, labels: dict[str, Any]) -> pd.DataFrame:
    if not {"source", "target", "band_low"} <= set(result.to_frame()):
        raise InputError("This plot needs the result of `reallocate`.")
    rows = chosen(result, labels)
    if several := varying(rows, *ABOUT):
        key = several[0]
        raise InputError(f"The result has several values of {key}. Choose one with `{key}=`.")
    return rows
