"""Plots that say how far an answer can be trusted."""

from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from perturbkit.errors import InputError, unknown
from perturbkit.io import atomic
from perturbkit.report import drawing, panels, style
from perturbkit.report.rows import FOUND, ResultLike, percent, select, strongest_first, varying
from perturbkit.report.screen_plots import chosen, draw_qq, top_rows

__all__ = [
    "plot_calibration",
    "plot_evaluation",
    "plot_pseudocount",
    "plot_reliability",
    "plot_stability",
    "plot_truth",
]

_METRICS = {
    "auc": "AUC (higher is better)",
    "brier": "Brier score (lower is better)",
    "r2": "R² (higher is better)",
    "rmse": "RMSE (lower is better)",
}


def plot_stability(stability: Any, *, top: int = 10, ax: Axes | None = None, **labels: Any) -> Axes:
    """The `top` effects under each learner of `stability`, ranked by their best p-value."""
    frames = {name: chosen(result, labels) for name, result in stability.results.items()}
    everything = pd.concat(frames.values())
    ranked = strongest_first(everything)
    rows = top_rows(ranked[~ranked.index.duplicated()], top)
    if rows.empty:
        return style.nothing(style.axes(ax))
    description = next(iter(stability.results.values())).description
    forests = panels.forests(rows, description)
    every = drawing.stacked([(0.1 + 0.11 * len(frames)) * len(own.points) for own in forests], ax)
    for own, panel in zip(every, forests, strict=False):
        entries, count = [], len(panel.points)
        for k, (name, frame) in enumerate(frames.items()):
            heights = np.arange(count) + 0.7 * ((k + 0.5) / len(frames) - 0.5)
            shown = frame.loc[panel.points.index]
            points = style.intervals(own, shown, heights, k, "value", "low", "high")
            entries.append((points, style.shortened(name, 28)))
        for stripe in range(0, count, 2):
            own.axhspan(stripe - 0.5, stripe + 0.5, color="#f3f3f3", linewidth=0, zorder=-1)
        style.label_rows(own, list(map(style.shortened, panel.points["name"])))
        drawing.frame(own, panel, entries)
    return every[0]


def plot_pseudocount(
    path: pd.DataFrame, *, top: int = 6, ax: Axes | None = None, **labels: Any
) -> Axes:
    """The coefficients of `pseudocount_path`. The `top` largest are named, and the rest grey."""
    rows = select(path, labels)
    if several := varying(rows, "outcome", "subgroup"):
        raise InputError(f"The path has more than one {several[0]}. Choose with `{several[0]}=`.")
    ax = style.axes(ax, (drawing.FULL_WIDTH, 4.2))
    curves = rows.pivot(index="pseudocount", columns="label")
    estimates, entries = curves["estimate"], []
    largest = estimates.abs().max().nlargest(top).index
    if (rest := estimates.drop(columns=largest)).shape[1]:
        grey = ax.plot(rest.index, rest.to_numpy(), color="#cccccc", linewidth=0.6, zorder=1)
    for k, name in enumerate(largest):
        look, ends = style.series(k), (curves[key][name] for key in ("ci_low", "ci_high"))
        ax.fill_between(curves.index, *ends, color=look["color"], alpha=0.08, linewidth=0)
        line = ax.plot(curves.index, estimates[name], markersize=4, **look)[0]
        entries.append((line, style.shortened(name, 32)))
    if rest.shape[1]:
        entries.append((grey[0], f"{rest.shape[1]:,} other part(s)"))
    if usual := path.attrs.get("default_pseudocount"):
        entries.append((ax.axvline(usual, color=style.GREY, linestyle=":"), "default pseudocount"))
    if curves.index[0] > 0:
        ax.set_xscale("log")
    elif len(curves) > 1:
        ax.set_xscale("symlog", linthresh=curves.index[1])
    style.zero_line(ax, "y")
    shaded = " (shaded: interval)" if rows["ci_low"].notna().any() else ""
    style.label_axes(ax, "Pseudocount added to every share", f"Log-contrast coefficient{shaded}")
    style.legend(ax, entries, beside=True)
    return ax


def plot_calibration(calibration: Any, *, ax: Axes | None = None) -> Axes:
    """The p-values of the effects that `calibrate` made zero. They should follow the diagonal."""
    level = percent(calibration.description.settings["level"])
    notes = {}
    for row in calibration.to_frame().itertuples():
        notes[row.effect] = f"\n{row.false_positive_rate:.1%} have p < 0.05"
        if row.planted:
            notes[row.effect] += f"\n{level} intervals cover {row.coverage:.0%}"
    return draw_qq(calibration.nulls, calibration.description, ax, notes)


def plot_evaluation(evaluation: Any, metric: str | None = None, *, ax: Axes | None = None) -> Axes:
    """What each augmentation in `evaluate` gains or loses, in one of its `metrics`.

    By default that is "auc", or for a numeric outcome "r2".
    """
    metric = metric or evaluation.metrics[0]
    if metric not in evaluation.metrics:
        raise unknown("metric", metric, evaluation.metrics)
    scores = evaluation.scores.set_index("method")[metric]
    ax = style.axes(ax, (7, 1.4 + 0.4 * len(scores)))
    if evaluation.differences.empty:
        return style.nothing(ax, "No augmentation was tried.")
    rows = evaluation.differences[evaluation.differences["metric"] == metric]
    style.intervals(ax, rows, np.arange(len(rows)), 0, "difference", "ci_low", "ci_high")
    style.zero_line(ax, "x")
    style.label_rows(ax, [f"{style.shortened(m)}: {scores[m]:.3f}" for m in rows["method"]])
    ax.locator_params(axis="x", nbins=6)
    title = f"Without augmentation: {scores.drop(rows['method']).iloc[0]:.3f}"
    style.label_axes(ax, f"Change in {_METRICS[metric]}, with 95% interval", title=title)
    return ax


def plot_reliability(evaluation: Any, label: Any = None, *, ax: Axes | None = None) -> Axes:
    """Observed against predicted probabilities of one class in `evaluate`; by default the last."""
    curves = evaluation.reliability
    classes = curves["label"].astype(str)
    label = classes.iloc[-1] if label is None else str(label)
    if label not in set(classes):
        raise unknown("class", label, classes.unique())
    ax, entries = style.axes(ax, (6.4, 4.4)), []
    for k, (method, rows) in enumerate(curves[classes == label].groupby("method", sort=False)):
        line = ax.plot(rows["predicted"], rows["observed"], markersize=4, **style.series(k))[0]
        entries.append((line, style.shortened(method, 24)))
    name, ends = style.shortened(label), [0, 1]
    words = f"Predicted probability of {name}", "Observed frequency"
    if not evaluation.classes:
        ends = [curves["predicted"].min(), curves["predicted"].max()]
        words = f"Predicted {name}", "Observed mean"
    ax.plot(ends, ends, color=style.GREY, linewidth=0.8, zorder=0)
    style.label_axes(ax, *words)
    style.legend(ax, entries, beside=True)
    return ax


def plot_truth(result: ResultLike, truth: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Estimates beside the known effects of a simulation, in columns `effect`, `part`, `truth`.

    Each real effect has a line of its own. The true zeros of one effect share a line. The lines
    name the effect and not its step, since a truth is an `estimate` and no `change`.
    """
    known = chosen(result, {}).merge(truth, on=["effect", "part"])
    real = known[known["truth"] != 0].reset_index(drop=True)
    zeros = known[(known["truth"] == 0) & (known["status"] == "ok")]
    names = [f"{style.shortened(row.label)}\n{row.effect}" for row in real.itertuples()]
    ax = style.axes(ax, (drawing.FULL_WIDTH, 1.5 + 0.35 * (len(real) + 2)))
    if not len(real) + len(zeros):
        return style.nothing(ax)
    level = percent(result.description.settings["level"])
    points = style.intervals(ax, real, real.index, 0, "estimate", "ci_low", "ci_high")
    entries = [(points, f"estimate, with {level} interval")]
    for effect, rows in zeros.groupby("effect", sort=False):
        heights = len(names) + style.jitter(len(rows), 0.6)
        ax.scatter(rows["estimate"], heights, 9, color=style.COLOURS[0], alpha=0.5, linewidths=0)
        found = (rows["q_value"] <= FOUND).sum()
        names.append(f"{len(rows):,} true zeros, {found:,} with q ≤ {FOUND}\n{effect}")
    truths = np.r_[real["truth"], np.zeros(len(names) - len(real))]
    look = {"color": style.COLOURS[1], "markersize": 14, "markeredgewidth": 2}
    entries.append((ax.plot(truths, range(len(names)), "|", **look)[0], "truth"))
    style.zero_line(ax, "x")
    style.label_rows(ax, names)
    style.label_axes(ax, "Estimate, as in the results file")
    style.legend(ax, entries)
    return ax


def save_truth(result: ResultLike, truth: pd.DataFrame, path: str | PathLike[str]) -> None:
    """Write `plot_truth` to an image file. It opens no window, so it needs no screen."""
    figure = Figure((drawing.FULL_WIDTH, 4), dpi=150, layout="constrained")
    plot_truth(result, truth, ax=style.unboxed(figure.add_subplot()))
    with atomic(path) as temporary:
        figure.savefig(temporary)
