"""Plots of one effect. `selector` and further keywords choose its row, as in `Result.find`."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from perturbkit.errors import InputError
from perturbkit.report import diagnostics, style
from perturbkit.report.findings import signed
from perturbkit.report.rows import ResultLike, outcome_words, percent, select, varying

__all__ = ["plot_dose", "plot_naive", "plot_overlap", "plot_residuals"]


def plot_residuals(
    result: ResultLike, selector: Any = None, *, ax: Any = None, **labels: Any
) -> Any:
    """The residual of the outcome against that of L, with the estimate as the slope.

    Without `ax`, or with a pair of axes, the naive picture goes beside it and both are returned.
    """
    row, values = _one(result, selector, labels)
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(1, 2, figsize=(9, 4.2), layout="constrained")[1]
        style.as_typed([ax[0].figure.suptitle(_title(row), fontsize="medium")])
        for own in ax:
            own.spines[["top", "right"]].set_visible(False)
    adjusted = ax
    if not isinstance(ax, Axes):
        naive, adjusted = ax
        plot_naive(result, selector, ax=naive, **labels)
    slope = row.estimate.numbers["estimate_among_moving"]
    _scatter(adjusted, values["l_residual"], values["y_residual"], slope)
    outcome = style.shortened(row.labels["outcome"], 30)
    title = f"Adjusted for the rest: slope {signed(slope)}"
    style.label_axes(adjusted, "Residual of L", f"Residual of {outcome}", title)
    return ax


def plot_naive(
    result: ResultLike, selector: Any = None, *, ax: Axes | None = None, **labels: Any
) -> Axes:
    """The outcome against L, with the least-squares line that ignores everything else."""
    row, values = _one(result, selector, labels)
    ax, slope = style.axes(ax), diagnostics.slope(*values[["l", "y"]].to_numpy().T)
    _scatter(ax, values["l"], values["y"], slope, spread=0.3 * diagnostics.is_jump(row))
    across = "L, the position along the path"
    if diagnostics.is_jump(row):
        across = "L (dots are spread sideways)"
        ax.set_xticks([0, 1], [f"{k}: {s}" for k, s in enumerate(diagnostics.WORDS[1]["sets"])])
        ax.set_xlim(-0.35, 1.35)
    outcome = style.shortened(row.labels["outcome"], 30)
    style.label_axes(ax, across, outcome, f"Naive: slope {signed(slope)}")
    return ax


def plot_overlap(
    result: ResultLike, selector: Any = None, *, ax: Axes | None = None, **labels: Any
) -> Axes:
    """How much of L is left to learn from, once the rest of the composition is known."""
    row, values = _one(result, selector, labels)
    ax, jump = style.axes(ax, (7, 4)), diagnostics.is_jump(row)
    edges, shares = diagnostics.overlap(
        values["l"].to_numpy(), values["l_residual"].to_numpy(), jump
    )
    words = diagnostics.WORDS[jump]
    drawn = [
        ax.stairs(shares[0], edges, color=style.COLOURS[0], fill=True, alpha=0.45),
        ax.stairs(shares[1], edges, color=style.COLOURS[1], linewidth=2),
    ]
    style.label_axes(ax, words["axis"], "% of samples", _title(row))
    style.legend(ax, list(zip(drawn, words["sets"], strict=True)))
    return ax


def plot_dose(result: ResultLike, *, ax: Axes | None = None, **labels: Any) -> Axes:
    """The mean outcome at each dose of `dose_response`, with its simultaneous band."""
    frame = select(result.to_frame(), labels)
    if "dose" not in frame:
        raise InputError("This plot needs the result of `dose_response`.")
    if varying(frame, "outcome"):
        raise InputError("The result has several outcomes. Choose one with `outcome=`.")
    ax, entries = style.axes(ax), []
    if frame["mean_outcome"].isna().all():
        return style.nothing(ax, "No dose could be estimated.")
    groups = frame.groupby("subgroup") if "subgroup" in frame else [("mean", frame)]
    for k, (name, rows) in enumerate(groups):
        look = style.series(k)
        ends = rows["dose"], rows["mean_low"], rows["mean_high"]
        band = ax.fill_between(*ends, color=look["color"], alpha=0.18, linewidth=0)
        ax.vlines(*ends, color=look["color"], alpha=0.3, linewidth=1)
        line = ax.plot(rows["dose"], rows["mean_outcome"], markersize=4, **look)[0]
        entries.append((line, style.shortened(name, 24)))
    entries.append((band, f"{percent(result.description.settings['level'])} simultaneous band"))
    if len(refused := frame.loc[frame["mean_outcome"].isna(), "dose"]):
        along_axis = {"transform": ax.get_xaxis_transform(), "color": style.GREY}
        entries.append(
            (ax.plot(refused, [0.02] * len(refused), "x", **along_axis)[0], "no estimate")
        )
    style.zero_lines(ax, "x")
    first = frame.iloc[0]
    outcome = outcome_words(result.description, first["outcome"])
    outcome = f"Mean {outcome}" if outcome == first["outcome"] else "T" + outcome[1:]
    along = style.shortened(f"{first['effect']} {first['label']}", 50)
    style.label_axes(ax, f"Dose γ of {along} (0: as observed)", style.shortened(outcome, 48))
    style.legend(ax, entries)
    return ax


def _one(result: ResultLike, selector: Any, labels: dict[str, Any]) -> tuple[Any, pd.DataFrame]:
    position = result.find(selector, **labels)
    if "dose" in result.rows[position].labels:
        raise InputError("A dose has no single slope. Use `plot_dose`, or `estimate` the effect.")
    return result.rows[position], result.residuals(position)


def _title(row: Any) -> str:
    names = (row.labels.get(key) for key in ("name", "effect", "subgroup"))
    return " · ".join(style.shortened(name, 44) for name in names if name)


def _scatter(ax: Axes, x: pd.Series, y: pd.Series, slope: float, spread: float = 0) -> None:
    shown = x + spread * (np.arange(len(x)) * 0.618 % 1 - 0.5)
    opacity = float(np.clip(12 / np.sqrt(len(x)), 0.15, 0.7))
    ax.scatter(
        shown, y, 12, color=style.COLOURS[0], alpha=opacity, linewidths=0, rasterized=len(x) > 5000
    )
    ends = np.array([x.min(), x.max()])
    ax.plot(ends, y.mean() + slope * (ends - x.mean()), color=style.COLOURS[1], linewidth=2)
