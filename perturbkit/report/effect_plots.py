"""Plots of one effect. `selector` and further keywords choose its row, as in `Result.find`."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from perturbkit.errors import InputError
from perturbkit.report import diagnostics, drawing, panels, style
from perturbkit.report.findings import dose_scale, signed
from perturbkit.report.measures import effect_names
from perturbkit.report.rows import ResultLike
from perturbkit.report.screen_plots import chosen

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

        ax = pyplot.subplots(1, 2, figsize=(drawing.FULL_WIDTH, 3.6), layout="constrained")[1]
        style.as_typed([ax[0].figure.suptitle(_title(row, result.description), fontsize="medium")])
        for own in ax:
            style.unboxed(own)
    adjusted = ax
    if not isinstance(ax, Axes):
        naive, adjusted = ax
        plot_naive(result, selector, ax=naive, **labels)
    slope = row.estimate.numbers["estimate_among_moving"]
    _scatter(adjusted, values["l_residual"], values["y_residual"], slope)
    residual = style.shortened(diagnostics.outcome_axes(row, result.description)[1])
    title = f"Adjusted for the rest: slope {signed(slope)}"
    style.label_axes(adjusted, "Residual of L", residual, title)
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
    outcome = style.shortened(diagnostics.outcome_axes(row, result.description)[0])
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
    style.label_axes(ax, words["axis"], "% of samples", _title(row, result.description))
    style.legend(ax, list(zip(drawn, words["sets"], strict=True)))
    return ax


def plot_dose(result: ResultLike, *, ax: Axes | None = None, **labels: Any) -> Axes:
    """The mean outcome or the ratio at each dose of `dose_response`, with its band."""
    rows = chosen(result, labels)
    if "dose" not in rows:
        raise InputError("This plot needs the result of `dose_response`.")
    if (rows["status"] != "ok").all():
        return style.nothing(style.axes(ax), "No dose could be estimated.")
    curves = panels.dose_curves(rows, result.description, dose_scale(result))
    return drawing.side_by_side(curves, ax, drawing.curves)[0]


def _one(result: ResultLike, selector: Any, labels: dict[str, Any]) -> tuple[Any, pd.DataFrame]:
    if not hasattr(result, "rows"):
        raise InputError("A saved result keeps no residuals. Run the analysis again.")
    position = result.find(selector, **labels)
    if "dose" in result.rows[position].labels:
        raise InputError("A dose has no single slope. Use `plot_dose`, or `estimate` the effect.")
    return result.rows[position], result.residuals(position)


def _title(row: Any, description: Any) -> str:
    effect, subgroup = row.labels["effect"], row.labels.get("subgroup")
    where = subgroup and f"{description.subgroup} = {subgroup}"
    names = row.labels["name"], effect_names([effect], description)[effect], where
    return " · ".join(style.shortened(name, 44) for name in names if name)


def _scatter(ax: Axes, x: pd.Series, y: pd.Series, slope: float, spread: float = 0) -> None:
    shown = x + style.jitter(len(x), spread)
    opacity = float(np.clip(12 / np.sqrt(len(x)), 0.15, 0.7))
    ax.scatter(
        shown, y, 12, color=style.COLOURS[0], alpha=opacity, linewidths=0, rasterized=len(x) > 5000
    )
    ends = np.array([x.min(), x.max()])
    ax.plot(ends, y.mean() + slope * (ends - x.mean()), color=style.COLOURS[1], linewidth=2)
