"""Perturbations and Aitchison's geometry, on the triangle of three parts."""

from collections.abc import Sequence
from typing import Any

import mpltern
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from perturbkit import registry
from perturbkit.errors import InputError, unknown
from perturbkit.perturbations import DirectionalPerturbation, Perturbation
from perturbkit.report import style
from perturbkit.simplex import REST, Array, closure, clr, clr_inverse
from perturbkit.study import as_table

__all__ = ["plot_aitchison_grid", "plot_field", "plot_mixup"]

_UNNAMED = ("part 0", "part 1", "part 2")


def plot_field(
    effect: Any,
    samples: Any = None,
    *,
    parts: Sequence[Any] | None = None,
    ax: Axes | None = None,
    **parameters: Any,
) -> Axes:
    """How a perturbation moves three parts: its direction, speed and paths, or its jumps.

    Args:
        effect: A perturbation or its name. If it names no part, it acts on the first.
        samples: A table to draw underneath, with samples in rows.
        parts: Of a wider table, three parts to close again, or two to set against all the rest.
            Without a table, three names for the corners.
        ax: Axes made with `projection="ternary"`.
        **parameters: For an effect that is given by name.
    """
    points, labels, names = _three_parts(samples, parts)
    effect = registry.perturbation(effect, **parameters) if parameters else registry.resolve(effect)
    if effect.domain.signed:
        raise InputError(f"{registry.name_of(effect)} does not live on the simplex.")
    effect, ax = _bound(effect, labels, names), _triangle(ax, names)
    entries = _draw_samples(ax, points)
    with np.errstate(all="ignore"):
        if isinstance(effect, DirectionalPerturbation):
            entries += _draw_motion(ax, effect)
        else:
            entries += _draw_jumps(ax, effect)
    _caption(ax, registry.name_of(effect), entries)
    return ax


def plot_mixup(
    first: Any, second: Any, *, parts: Sequence[Any] | None = None, ax: Axes | None = None
) -> Axes:
    """Aitchison's mixup between two samples of three parts, beside their plain average."""
    if isinstance(first, pd.Series) and isinstance(second, pd.Series):
        parts, second = list(first.index) if parts is None else parts, second.reindex(first.index)
    ends = [np.asarray(sample, dtype=float) for sample in (first, second)]
    if any(end.shape != (3,) or not ((end > 0) & (end < np.inf)).all() for end in ends):
        raise InputError("Mixup is drawn between two samples of the same three positive parts.")
    ax, pair = _triangle(ax, _three_parts(None, parts)[2]), closure(ends)
    weights = np.linspace([1, 0], [0, 1], 101)
    curve = clr_inverse(weights @ clr(pair))
    entries = [
        (ax.plot(*curve.T, markevery=10, ms=4, **style.series(0))[0], "mixup, in tenths"),
        (ax.plot(*pair.T, "--", color=style.COLOURS[1])[0], "plain average"),
        (ax.scatter(*pair.T, s=45, color="black", marker="s", zorder=3), "the two samples"),
    ]
    _caption(ax, "Aitchison mixup", entries)
    return ax


def plot_aitchison_grid(
    samples: Any = None, *, parts: Sequence[Any] | None = None, ax: Axes | None = None
) -> Axes:
    """Lines that are straight, evenly spaced and at right angles in Aitchison's geometry."""
    points, _, names = _three_parts(samples, parts)
    ax = _triangle(ax, names)
    entries = _draw_samples(ax, points)
    basis = np.array([[2, -1, -1], [0, 1, -1]]) / np.sqrt([[6], [2]])
    along = np.linspace(-12, 12, 241)[:, None]
    for k, name in enumerate(["top against the other two", "left against right"]):
        for offset in np.arange(-3, 3.1, 0.5):
            line = ax.plot(
                *clr_inverse(offset * basis[k] + along * basis[1 - k]).T,
                color=style.COLOURS[k],
                linestyle="--" if k else "-",
                linewidth=0.8,
            )[0]
        entries.append((line, f"constant log-ratio: {name}"))
    _caption(ax, "Aitchison's grid, in steps of 0.5", entries)
    return ax


def _three_parts(samples: Any, parts: Sequence[Any] | None) -> tuple[Array, list[Any], list[str]]:
    """The samples' shares of the three corners, and the corners' labels and short names."""
    if samples is None:
        labels = list(_UNNAMED if parts is None else parts)
        if len(labels) != 3:
            raise InputError(f"A triangle needs three parts, not {len(labels)}.")
        return np.empty((0, 3)), labels, [str(label) for label in labels]
    table = as_table(samples)
    labels = table.parts.tolist()
    chosen = (
        range(len(labels)) if parts is None else [_position(p, labels, table.names) for p in parts]
    )
    if len(set(chosen)) != len(chosen) or len(chosen) not in (2, 3) or len(labels) < 3:
        raise InputError(
            f"The table has {len(labels):,} parts. Name three in `parts`, or two to set against "
            "the rest."
        )
    values = table.values[:, chosen].toarray()
    labels, names = [labels[k] for k in chosen], [table.names[k] for k in chosen]
    if len(chosen) == 2:
        values = np.c_[values, np.maximum(table.values.sum(axis=1) - values.sum(axis=1), 0)]
        labels, names = [*labels, REST], [*names, REST]
    return closure(values[values.any(axis=1)]), labels, names


def _position(part: Any, labels: list[Any], names: Sequence[str]) -> int:
    for known in ([str(label) for label in labels], list(names)):
        if known.count(str(part)) == 1:
            return known.index(str(part))
    raise unknown("part", part, labels)


def _bound(effect: Perturbation, labels: list[Any], names: list[str]) -> Perturbation:
    def position(part: Any) -> int:
        by_place = isinstance(part, int) and part in range(3) and part not in labels
        return part if by_place else _position(part, labels, names)

    for name in effect.sample_fields:
        if not isinstance(getattr(effect, name), int | float):
            raise InputError(f"A field has no samples, so give `{name}` one number for this plot.")
    effect = effect.bind(position)
    if effect.screened is None or getattr(effect, effect.screened) is not None:
        return effect
    if any(value is not None for value in effect.named_parts().values()):
        return effect
    first = effect.aimed_at([0])
    # An effect that works within a set needs two parts to move anything.
    alone = effect.screened in effect.part_fields or first.moving(_lattice(3)).any()
    return first if alone else effect.aimed_at([0, 1])


def _triangle(ax: Any, names: Sequence[str]) -> Any:
    ax = style.axes(ax, (6.4, 6.5), projection="ternary")
    if not isinstance(ax, mpltern.ternary.TernaryAxes):
        raise InputError('This plot needs axes made with `projection="ternary"`.')
    for axis, name in zip((ax.taxis, ax.laxis, ax.raxis), names, strict=True):
        axis.set_ticks([0.2, 0.4, 0.6, 0.8])
        axis.set_tick_params(labelsize="x-small", colors=style.GREY, labelrotation="horizontal")
        axis.set_label_text(style.shortened(name, 24))
        axis.set_label_rotation_mode("horizontal")
        style.as_typed([axis.label])
    return ax


def _caption(ax: Any, title: str, entries: list[tuple[Any, str]]) -> None:
    """The title and the key go under the triangle, which leaves its corners to the names."""
    box = ax.legend(
        *zip(*entries, strict=True),
        title=title,
        loc="upper center",
        bbox_to_anchor=(0.5, -0.13),
        ncols=1 if sum(len(name) for _, name in entries) > 60 else 3,
        frameon=False,
        fontsize="small",
    )
    style.as_typed([box.get_title()])


def _draw_samples(ax: Any, points: Array) -> list[tuple[Any, str]]:
    if not len(points):
        return []
    look = {"color": "#999999", "alpha": 0.5, "linewidths": 0, "clip_on": False, "zorder": 1}
    return [(ax.scatter(*points.T, s=12, rasterized=len(points) > 5000, **look), "samples")]


def _lattice(steps: int) -> Array:
    """Evenly spread points, all inside the triangle."""
    cells = [(a, b, steps - a - b) for a in range(steps + 1) for b in range(steps + 1 - a)]
    return closure(np.array(cells) + 0.5)


def _draw_motion(ax: Any, effect: DirectionalPerturbation) -> list[tuple[Any, str]]:
    grid = _lattice(12)
    if not len(z := grid[effect.moving(grid)]):
        raise InputError("This perturbation moves no composition of these three parts.")
    direction, speed = effect.direction(z), effect.speed(z)
    direction = 0.06 * direction / np.linalg.norm(direction, axis=1, keepdims=True)
    arrows = ax.quiver(
        *z.T, *direction.T, speed, cmap="cividis_r", clim=(0, speed.max()), pivot="middle",
        scale=1, scale_units="xy", angles="xy", width=0.006, headwidth=3.5, zorder=3,
    )  # fmt: skip
    ax.figure.colorbar(arrows, cax=ax.inset_axes([0.97, 0.5, 0.03, 0.5]), label="speed")
    starts = _lattice(3)
    starts = starts[effect.moving(starts)]
    times = np.geomspace(0.02, 20, 60) / np.median(speed)
    paths = np.array([starts, *(effect.psi(starts, float(time)) for time in times)])
    paths[~(paths >= -1e-9).all(axis=2)] = np.nan
    look = {"color": style.COLOURS[1], "marker": "o", "markevery": [0], "ms": 4, "zorder": 4}
    lines = [ax.plot(*path.T, linewidth=1, **look)[0] for path in paths.swapaxes(0, 1)]
    return [(line, "paths, from the dots") for line in lines[:1]]


def _draw_jumps(ax: Any, effect: Perturbation) -> list[tuple[Any, str]]:
    z = _lattice(4)
    if not len(z := z[effect.moving(z)]):
        raise InputError("This perturbation moves no composition of these three parts.")
    end = effect.psi(z, 1)
    ax.quiver(
        *z.T, *(end - z).T, color=style.COLOURS[0], scale=1, scale_units="xy", angles="xy",
        width=0.003, headwidth=6, headlength=9, headaxislength=8,
    )  # fmt: skip
    return [
        (ax.scatter(*z.T, s=18, zorder=3, **style.series(0)), "before"),
        (ax.scatter(*end.T, s=24, zorder=3, clip_on=False, **style.series(1)), "after"),
    ]
