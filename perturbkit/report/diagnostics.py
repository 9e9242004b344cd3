"""The samples behind one estimate, reduced to what a plot needs."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np

from perturbkit.perturbations import BinaryPerturbation
from perturbkit.report.rows import scale_of
from perturbkit.simplex import Array
from perturbkit.study import Outcome

_BINS, _LEVELS = 20, 255
#: What keeps the page small: the rows that get plots, and their points, each and in all.
MOST_DETAILED, _MOST_POINTS, _POINTS_IN_ALL = 1000, 1500, 200_000

#: The words around the plots: for a smooth motion, then for a jump.
WORDS: list[dict[str, Any]] = [
    {
        "ell": "L is each sample's position along the perturbation's path.",
        "sets": ["as observed", "after adjustment"],
        "axis": "L, less its mean or its prediction",
        "reading": "The estimate rests on the spread of L that is left after adjustment.",
    },
    {
        "ell": "L is 1 for a sample that is already in the changed state, such as lacking the "
        "part, and 0 for one that would change. The dots are spread sideways.",
        "sets": ["would change", "already changed"],
        "axis": "Predicted chance that L = 1",
        "reading": "Samples can be compared only where both kinds occur.",
    },
]


def is_jump(row: Any) -> bool:
    return isinstance(row.effect, BinaryPerturbation)


def overlap(ell: Array, residual: Array, jump: bool) -> tuple[Array, list[Array]]:
    """Bin edges, and the percentage of samples in each bin for the two sets that WORDS names."""
    if jump:
        chance, changed = np.clip(ell - residual, 0, 1), ell == 1
        sets, low, high = [chance[~changed], chance[changed]], 0.0, 1.0
    else:
        sets = [ell - ell.mean(), residual]
        low, high = min(v.min() for v in sets), max(v.max() for v in sets)
    bins = [np.minimum((v - low) * (_BINS / (high - low)), _BINS - 1).astype(int) for v in sets]
    shares = [np.bincount(own, minlength=_BINS) * (100 / len(own)) for own in bins]
    return np.linspace(low, high, _BINS + 1), shares


def slope(x: Array, y: Array) -> float:
    centred = x - x.mean()
    return float(centred @ y / (centred @ centred))


def outcome_axes(row: Any, description: Any) -> tuple[str, str]:
    """The words for a row's outcome as it was observed, and for its residual."""
    name, level = row.labels["outcome"], row.labels.get("level")
    levels, observed = description.outcomes[name], name
    if name in description.events:
        observed = f"{name}, censored or not"
    elif levels:
        observed = f"{name} ({1 if level else len(levels) - 1} = {level or levels[-1]})"
    return observed, f"Residual of {scale_of(description, name) or name}"


def of_rows(result: Any, ranked: Sequence[int]) -> dict[int, dict[str, Any]]:
    """For the page: the samples behind the strongest rows, if the result has kept them."""
    rows = getattr(result, "rows", None)
    kept = [
        k for k in ranked if rows and rows[k].step.size and rows[k].estimate.details is not None
    ]
    chosen = kept[:MOST_DETAILED]
    points = min(_MOST_POINTS, _POINTS_IN_ALL // max(1, len(chosen)))
    return {k: {"samples": _packed(result.rows[k], result.description, points)} for k in chosen}


def _packed(row: Any, description: Any, most_points: int) -> dict[str, Any]:
    """Some of the points, at a byte for each coordinate, and summaries of all."""
    fitted, ell, ell_residual, y_residual = row.estimate.details.astype(float)
    y, jump = row.y[fitted.astype(int)], is_jump(row)
    points = np.array([ell, y, ell_residual, y_residual])
    means = points.mean(axis=1)
    points = points[:, _thinned(ell, jump, most_points)]
    low, span = points.min(axis=1), np.ptp(points, axis=1)
    cells = np.rint((points - low[:, None]) * (_LEVELS / np.where(span > 0, span, 1))[:, None])
    edges, shares = overlap(ell, ell_residual, jump)
    return {
        "jump": jump,
        # A working residual on another scale is huge just where it has little weight.
        "isLinear": row.scale == Outcome.scale,
        "step": rounded([row.step.size], 3)[0],
        "axes": outcome_axes(row, description),
        "n": len(ell),
        "points": base64.b64encode(cells.astype(np.uint8).tobytes()).decode(),
        "low": rounded(low, 6),
        "unit": rounded(span / _LEVELS),
        "means": rounded(means, 6),
        "slopes": rounded([slope(ell, y), row.estimate.numbers["estimate_among_moving"]]),
        "range": rounded(edges[[0, -1]]),
        "overlap": [np.rint(10 * share).astype(int).tolist() for share in shares],
    }


def rounded(values: Any, digits: int = 4) -> list[float | None]:
    """Short numbers for JSON, which has no NaN."""
    numbers = np.asarray(values, dtype=float).tolist()
    return [float(f"{v:.{digits}g}") if abs(v) < np.inf else None for v in numbers]


def _thinned(ell: Array, jump: bool, most: int) -> Array:
    """Samples from across the range of L. A jump's rarer side keeps all that fit in half."""
    if len(ell) <= most:
        return np.arange(len(ell))
    if not jump:
        return _evenly(np.argsort(ell), most)
    rare, common = sorted((np.flatnonzero(ell == side) for side in (0, 1)), key=len)
    rare = _evenly(rare, most // 2)
    return np.r_[rare, _evenly(common, most - len(rare))]


def _evenly(rows: Array, most: int) -> Array:
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]
