"""What all the plots share: colours, markers, and text that shows as it was typed."""

import contextlib
import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import font_manager, patheffects
from matplotlib.axes import Axes
from matplotlib.text import Text

from perturbkit.report.panels import COLOURS

MARKERS = "o^sDvPX*"
GREY = "#777777"
_GOLDEN_RATIO = 0.618  # its multiples leave the smallest gaps


def series(k: int) -> dict[str, Any]:
    return {"color": COLOURS[k % len(COLOURS)], "marker": MARKERS[k % len(MARKERS)]}


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.6), **keywords: Any) -> Any:
    """The caller's axes, or new ones."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot(**keywords)
        if not keywords:
            unboxed(ax)
    return ax


def unboxed(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def jitter(count: int, width: float) -> np.ndarray:
    """Offsets that spread points evenly over `width`, the same in every drawing."""
    return width * (np.arange(count) * _GOLDEN_RATIO % 1 - 0.5)


def shortened(text: object, most: int = 40) -> str:
    """Cut out the middle. A lineage tells most at its end, and any other name at its start."""
    text = " ".join(str(text).split())
    head = most // 5 if ";" in text or "|" in text else 3 * most // 4
    return text if len(text) <= most else f"{text[:head]}…{text[head + 1 - most :]}"


def as_typed(texts: Iterable[Text]) -> None:
    """No dollar sign starts a formula, and installed fonts fill in for missing letters."""
    for text in texts:
        text.set(parse_math=False, usetex=False)
        own = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
        missing = {c for c in text.get_text() if c.isprintable() and not own.get_char_index(ord(c))}
        if families := sorted({family for c in missing if (family := _family_with(c))}):
            text.set_fontfamily([*text.get_fontfamily(), *families])


@functools.cache
def _family_with(character: str) -> str | None:
    regular = [
        f for f in font_manager.fontManager.ttflist if f.style == "normal" and f.weight == 400
    ]
    for font in sorted(regular, key=lambda f: ("Sans" not in f.name, f.name)):
        # Matplotlib's font of last resort claims every character, and draws a box.
        with contextlib.suppress(OSError, RuntimeError):
            has = font_manager.get_font(font.fname).get_char_index(ord(character))
            if has and not font.name.startswith("Last Resort"):
                return font.name
    return None


def label_axes(ax: Axes, x: str, y: str = "", title: str | None = None) -> None:
    as_typed([ax.set_xlabel(x), ax.set_ylabel(y)])
    if title:
        as_typed([ax.set_title(title, loc="left", fontsize="medium")])


def label_rows(ax: Axes, names: Sequence[str]) -> None:
    """Name the heights 0, 1, ... from the top down."""
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0, labelsize="small")
    as_typed(ax.get_yticklabels())


def legend(ax: Axes, entries: Sequence[tuple[Any, str]], beside: bool = False) -> None:
    """Outside the axes, where it can hide no data."""
    if not entries:
        return
    names = [name for _, name in entries]
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    if not beside and len(names) <= 4 and sum(map(len, names)) < 64 and not ax.get_title("left"):
        place = {"loc": "lower right", "bbox_to_anchor": (1, 1), "ncols": 4, "borderaxespad": 0}
    add_legend(ax, entries, fontsize="small", **place)


def legend_above(ax: Axes, entries: Sequence[tuple[Any, str]], across: int) -> None:
    """Between the axes and their title."""
    if entries:
        place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}
        add_legend(ax, entries, fontsize="x-small", ncols=across, handletextpad=0.2, **place)


def add_legend(owner: Any, entries: Sequence[tuple[Any, str]], **options: Any) -> None:
    """To axes or to a figure. Each entry is something that was drawn, and its name."""
    handles, names = zip(*entries, strict=True)
    # The names go in afterwards, or one that starts with an underscore would be dropped.
    box = owner.legend(handles, [" "] * len(names), frameon=False, columnspacing=1, **options)
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set_text(name)
    as_typed([box.get_title(), *box.get_texts()])


def zero_line(ax: Axes, which: str, at: float = 0) -> None:
    """The line of no effect on the axis "x" or "y"."""
    draw = ax.axvline if which == "x" else ax.axhline
    draw(at, color=GREY, linewidth=0.8, zorder=0)


def intervals(ax: Axes, rows: pd.DataFrame, heights: Any, k: int, *columns: str) -> Any:
    """Points with horizontal intervals, in the style of series k, from these three columns."""
    x, low, high = (rows[column] for column in columns)
    ax.hlines(heights, low, high, color=series(k)["color"], linewidth=1.4)
    return ax.plot(x, heights, linestyle="", markersize=5, **series(k))[0]


def nothing(ax: Axes, why: str = "No effect could be estimated.") -> Axes:
    ax.text(0.5, 0.5, why, transform=ax.transAxes, ha="center", va="center", color=GREY)
    ax.set(xticks=[], yticks=[])
    return ax


def name_points(ax: Axes, x: Any, y: Any, names: Iterable[str]) -> None:
    """Label points in order of importance, leaving out those that find no free place.

    The figure must have been laid out.
    """
    frame = ax.get_window_extent()
    taken: list[Any] = []
    points = ax.transData.transform(np.c_[x, y])
    for point, name in zip(zip(x, y, strict=True), names, strict=True):
        note = ax.annotate(
            shortened(name, 28), point, (0, 0), textcoords="offset points", fontsize="x-small",
            va="center", in_layout=False, zorder=10,
            path_effects=[patheffects.withStroke(linewidth=2, foreground="white")],
        )  # fmt: skip
        as_typed([note])
        for across, up in [(6, 0), (-6, 0), (4, 8), (-4, 8), (4, -8), (-4, -8)]:
            note.set(position=(across, up), ha="left" if across > 0 else "right")
            box = note.get_window_extent().padded(1)
            inside = frame.contains(*box.min) and frame.contains(*box.max)
            if inside and not box.count_overlaps(taken) and not box.count_contains(points):
                taken.append(box)
                break
        else:
            note.remove()
