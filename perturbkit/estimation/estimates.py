"""What the engine returns for one effect and one outcome."""

import functools
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

import attrs
import numpy as np

from perturbkit.errors import InputError, NotEstimableError
from perturbkit.estimation.coordinates import Coordinates
from perturbkit.estimation.problem import Problem
from perturbkit.inference.influence import Score
from perturbkit.simplex import Array


@attrs.frozen(eq=False)
class Estimate:
    """Numbers by column name, each sample's share of the error, and values for plots.

    `details` has a column for each fitted sample: its row, L, and the residuals of L and Y.
    """

    numbers: dict[str, float]
    status: str = "ok"
    note: str = ""
    contributions: Array | None = None
    details: Array | None = None


@attrs.frozen(eq=False)
class Fit:
    """The score under one split into folds, and the residuals behind it."""

    score: Score
    ell_residual: Array
    y_residual: Array
    unmatched: float = np.nan


def counts(coordinates: Coordinates | None, n_samples: int) -> dict[str, float]:
    if coordinates is None:
        return {"n": n_samples}
    undefined = n_samples - int(np.count_nonzero(coordinates.defined))
    return {
        "n": n_samples,
        "n_moving": int(np.count_nonzero(coordinates.moving)),
        "n_undefined": undefined,
    }


def refusal(error: Exception, coordinates: Coordinates | None, n_samples: int) -> Estimate:
    """A status row. Input that is unusable for every effect is raised again instead."""
    if isinstance(error, NotEstimableError):
        return Estimate(counts(coordinates, n_samples), error.status, error.note)
    if isinstance(error, InputError | MemoryError):
        raise error
    note = f"The fit failed with {type(error).__name__}: {error}"
    return Estimate(counts(coordinates, n_samples), "failed", note)


def for_each_outcome(
    problem: Problem, coordinates: Coordinates, rows: Array, fit: Callable[[int, int], Fit]
) -> list[Estimate]:
    """Call fit(outcome, repeat) for all of them, and turn each outcome's fits into an estimate."""
    estimates = []
    for outcome, y in enumerate(problem.y.take(rows, axis=1)):
        try:
            if (y == y[0]).all():
                note = f"The outcome is the same in all {len(y)} samples that would be fitted."
                raise NotEstimableError("constant_outcome", note)
            fits = [fit(outcome, repeat) for repeat in range(len(problem.folds))]
            estimates.append(summarise(problem, coordinates, rows, y, fits))
        except Exception as error:
            estimates.append(refusal(error, coordinates, problem.n_samples))
    return estimates


def summarise(
    problem: Problem, coordinates: Coordinates, rows: Array, y: Array, fits: Sequence[Fit]
) -> Estimate:
    """Average over the splits, add their spread to the error, and scale up to all samples."""
    design, n = problem.design.among(rows), problem.n_samples
    pieces, dfs = zip(*(fit.score.contributions(design) for fit in fits), strict=True)
    value = fmean(fit.score.value for fit in fits)
    variance = fmean(map(design.variance, pieces)) + fmean(
        (f.score.value - value) ** 2 for f in fits
    )
    if not (np.isfinite(value) and 0 < variance < np.inf):
        raise FloatingPointError("the estimate or its error is not a finite, positive number")
    among = functools.reduce(np.add, pieces)
    among *= np.sqrt(variance / design.variance(among))

    # Samples at speed zero add nothing to a derivative; a jump's effect is among the movers.
    share = 1.0 if coordinates.binary else len(rows) / n
    contributions = np.zeros(n) if share == 1 else (coordinates.moving - share) * (value / n)
    contributions[rows] += share * among

    ell, first = coordinates.ell[rows], fits[0]
    left = fmean([fit.ell_residual @ fit.ell_residual for fit in fits]) / len(rows)
    shares = first.score.leverage(design)
    numbers: dict[str, Any] = counts(coordinates, n) | {
        "estimate": value * share,
        "std_error": np.sqrt(problem.design.variance(contributions)),
        "df": min(dfs),
        "estimate_among_moving": value,
        "std_error_among_moving": np.sqrt(variance),
        "n_effective": 1 / (shares @ shares),
        "r2_outcome": 1
        - fmean([fit.y_residual @ fit.y_residual for fit in fits]) / (len(y) * y.var()),
        "r2_l": 1 - left / ell.var(),
        "l_residual_sd": np.sqrt(left),
        "robustness_value": fmean([fit.score.robustness_value() for fit in fits]),
        "unmatched": first.unmatched,
    }
    details = None
    if problem.keep_details:
        details = np.array([rows, ell, first.ell_residual, first.y_residual], dtype=np.float32)
    return Estimate(numbers, "ok", _cautions(numbers), contributions.astype(np.float32), details)


def _cautions(numbers: dict[str, float]) -> str:
    notes = []
    if numbers["n_undefined"]:
        notes.append(
            f"{numbers['n_undefined']} sample(s) lack all the parts that would gain, so the "
            "change is undefined for them and they do not count as moving."
        )
    if numbers["n_effective"] < 3:
        notes.append("The estimate rests on very few samples or groups.")
    if numbers["unmatched"] > 0.02:
        notes.append(
            f"Poor overlap: for {numbers['unmatched']:.0%} of the samples that move, the outcome "
            "after the change is extrapolated."
        )
    return " ".join(notes)
