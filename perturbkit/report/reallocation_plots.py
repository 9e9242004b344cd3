"""The pairs of a reallocation as a heat map, and its amounts as curves."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from perturbkit.errors import InputError, unknown
from perturbkit.report import style
from perturbkit.report.reallocation_text import panels, with_mirrored
from perturbkit.report.rows import ABOUT, percent, with_labels
from perturbkit.simplex import REST

__all__ = ["plot_reallocation", "plot_reallocation_curves"]

#: Beyond this many parts, cells are too small for numbers, and curves too many to tell apart.
MOST_WRITTEN, MOST_PANELS = 12, 12


def plot_reallocation(
    result: Any, amount: float | None = None, *, ax: Axes | None = None, **labels: Any
) -> Axes:
    """The change for every source and target, at one amount: by default the first positive one.

    A bold number differs from zero under the simultaneous band. With several outcomes or
    subgroups, choose one with `outcome=` or `subgroup=`.
    """
    about, rows = _one_panel(result, labels)
    amounts = sorted(set(rows["amount"]), key=lambda a: (a < 0, abs(a)))
    if (amount := amounts[0] if amount is None else amount) not in amounts:
        raise unknown("amount", f"{amount:g}", [f"{a:g}" for a in amounts])
    rows = rows[rows["amount"] == amount]
    sources, targets = (_in_order(rows, side) for side in ("source", "target"))
    down, across = rows["source"].map(sources.index), rows["target"].map(targets.index)
    cells = np.full((len(sources), len(targets)), np.nan)
    cells[down, across] = rows["estimate"]
    reach = np.nanmax(np.abs(cells), initial=0) or 1.0

    width, height = (min(0.75 * len(side), 11) for side in (targets, sources))
    ax = style.axes(ax, (max(width + 3, 6), height + 1.8))
    image = ax.imshow(cells, cmap="RdBu_r", vmin=-reach, vmax=reach, aspect="auto")
    bar = ax.figure.colorbar(image, ax=ax)
    style.as_typed([bar.ax.set_ylabel(style.shortened(f"Change in {about}", 48))])
    for row, y, x in zip(rows.itertuples(), down, across, strict=True):
        if max(cells.shape) <= MOST_WRITTEN:
            ax.text(x, y, **_cell_text(row, reach), ha="center", va="center", fontsize="small")
    ax.set_yticks(range(len(sources)), [style.shortened(name, 24) for name in sources])
    ax.set_xticks(range(len(targets)), [style.shortened(name, 24) for name in targets])
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    for label in ax.get_xticklabels():
        label.set(rotation=30, ha="right", rotation_mode="anchor")
    style.as_typed([*ax.get_xticklabels(), *ax.get_yticklabels()])
    style.label_axes(ax, "To", "From", f"Moving {amount:g} (bold: the band excludes zero)")
    return ax


def plot_reallocation_curves(result: Any, **labels: Any) -> Figure:
    """A panel for each target: the change as it gains from each source, or loses to it.

    The bands cover all the result's rows at once. Name the panels with `target=` and the curves
    with `source=`.
    """
    from matplotlib import pyplot

    chosen = {side: labels.pop(side, None) for side in ("source", "target")}
    about, rows = _one_panel(result, labels)
    if chosen["target"] is None:
        chosen["target"] = [t for t in _in_order(rows, "target") if t != REST] or REST
    rows = with_mirrored(rows)
    rows = with_labels(rows, {side: v for side, v in chosen.items() if v is not None})
    sources, targets = (_in_order(rows, side) for side in ("source", "target"))
    if max(len(sources), len(targets)) > MOST_PANELS:
        raise InputError(f"Name at most {MOST_PANELS} parts each as `source=` and `target=`.")

    across = min(len(targets), 2 if len(targets) == 4 else 3)
    down = math.ceil(len(targets) / across)
    figure = pyplot.figure(figsize=(3.4 * across + 1.8, 2.8 * down + 0.6), layout="constrained")
    entries = {}
    for k, target in enumerate(targets):
        ax = figure.add_subplot(down, across, k + 1)
        ax.spines[["top", "right"]].set_visible(False)
        for source, own in rows[rows["target"] == target].groupby("source", sort=False):
            entries[source] = _draw_curve(ax, own, style.series(sources.index(source)))
        style.zero_lines(ax, "xy")
        style.label_axes(ax, f"Amount added to {style.shortened(target, 24)}")
    names = [style.shortened(source, 24) for source in sources]
    box = figure.legend(
        [entries[source] for source in sources],
        [" "] * len(names),  # a name that starts with an underscore would be dropped
        title="In exchange for",
        loc="outside right center",
        frameon=False,
    )
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set_text(name)
    level = percent(result.description.settings["level"])
    title = f"Change in {style.shortened(about, 48)}, with {level} simultaneous bands"
    style.as_typed([*box.get_texts(), figure.suptitle(title, fontsize="medium")])
    return figure


def every_figure(result: Any) -> Iterator[Any]:
    """For each outcome and subgroup, a heat map for each amount, and the curves if they fit."""
    for _, rows in panels(result.to_frame(), result.description):
        labels = rows.iloc[0].filter(ABOUT).dropna().to_dict()
        for amount in rows["amount"].unique():
            yield plot_reallocation(result, amount, **labels).figure
        if max(rows["source"].nunique(), rows["target"].nunique()) <= MOST_PANELS:
            yield plot_reallocation_curves(result, **labels)


def _draw_curve(ax: Axes, rows: pd.DataFrame, look: dict[str, Any]) -> Any:
    numbers = rows.set_index("amount")[["estimate", "band_low", "band_high"]]
    numbers.loc[0.0] = 0.0
    amounts, (estimate, low, high) = np.sort(numbers.index), numbers.sort_index().to_numpy().T
    ax.fill_between(amounts, low, high, color=look["color"], alpha=0.13, linewidth=0)
    return ax.plot(amounts, estimate, markersize=3, **look)[0]


def _cell_text(row: Any, reach: float) -> dict[str, str]:
    if row.status != "ok":
        return {"s": "none", "color": style.GREY}
    return {
        "s": f"{row.estimate:.2g}".replace("-", "−", int(row.estimate < 0)),
        "color": "white" if abs(row.estimate) > 0.6 * reach else "black",
        "fontweight": "bold" if row.band_low * row.band_high > 0 else "normal",
    }


def _one_panel(result: Any, labels: dict[str, Any]) -> tuple[str, pd.DataFrame]:
    frame = result.to_frame()
    if not {"source", "target", "band_low"} <= set(frame):
        raise InputError("This plot needs the result of `reallocate`.")
    frame = with_labels(frame, labels)
    for key in ABOUT:
        if key in frame and frame[key].nunique() > 1:
            raise InputError(f"The result has several values of {key}. Choose one with `{key}=`.")
    return next(panels(frame, result.description))


def _in_order(rows: pd.DataFrame, side: str) -> list[Any]:
    """The parts on one side, as the table has them, with the rest last."""
    everyone = dict.fromkeys([*rows["source"], *rows["target"]])
    return sorted(set(rows[side]), key=lambda part: (part == REST, list(everyone).index(part)))
