"""What the usual analyses share: shares, linear adjustment, and a slope's standard error."""

import numpy as np

from perturbkit.estimation import identification
from perturbkit.estimation.estimates import Estimate
from perturbkit.estimation.identification import FEWEST_EACH_SIDE
from perturbkit.estimation.problem import Problem
from perturbkit.execution import memory
from perturbkit.inference.influence import MOST_LEVERAGE, Score
from perturbkit.simplex import Array
from perturbkit.study import Design


def adjustment_basis(covariates: Array) -> Array:
    """Orthonormal columns that span the intercept and the covariates."""
    n, varying = len(covariates), covariates[:, np.ptp(covariates, axis=0) > 0]
    standardised = (varying - varying.mean(axis=0)) / varying.std(axis=0)
    vectors, sizes, _ = np.linalg.svd(np.c_[np.ones(n), standardised], full_matrices=False)
    return vectors[:, sizes > 1e-8 * sizes[0]]


def adjusted(rows: Array, basis: Array) -> Array:
    """What the basis leaves of each row."""
    return rows - (rows @ basis) @ basis.T


def undo_leverage(residuals: Array, basis: Array, design: Design) -> Array:
    """Residuals (k, n) with what the fit absorbed put back, unit by unit (HC2 and CR2)."""
    if design.groups is None:
        return residuals / np.sqrt(1 - np.minimum(np.vecdot(basis, basis), MOST_LEVERAGE))
    residuals, order = residuals.copy(), np.argsort(design.groups, kind="stable")
    for own in np.split(order, np.cumsum(np.bincount(design.groups))[:-1]):
        vectors, sizes, _ = np.linalg.svd(basis[own], full_matrices=False)
        gain = 1 / np.sqrt(1 - np.minimum(sizes**2, MOST_LEVERAGE)) - 1
        residuals[:, own] += (residuals[:, own] @ vectors * gain) @ vectors.T
    return residuals


def one_slope(ell_residual: Array, y_residual: Array) -> Score:
    """Least squares through the origin: Σ r_L r_Y / Σ r_L²."""
    weights = ell_residual / (ell_residual @ ell_residual)
    value = float(weights @ y_residual)
    return Score(value, weights, y_residual - value * ell_residual)


def inferred(score: Score, design: Design, most_df: float = np.inf, note: str = "") -> Estimate:
    """A slope with its robust standard error."""
    contributions, df = score.contributions(design)
    shares = score.leverage(design)
    numbers = {
        "n": design.n_samples,
        "estimate": score.value,
        "std_error": np.sqrt(design.variance(contributions)),
        "df": min(df, most_df),
        "n_effective": 1 / (shares @ shares),
    }
    return Estimate(numbers, "ok", note, contributions.astype(np.float32))


def shortage(rows: Array, design: Design, verb: str) -> str:
    """Why these samples, which have or lack a part, are too few to test it, if they are."""
    return identification.shortage(rows, design, FEWEST_EACH_SIDE, f"{verb} this part")


def held_out_masks(problem: Problem) -> list[Array]:
    """The test samples of each fold, in each repeat."""
    return [folds == fold for folds in problem.folds for fold in np.unique(folds)]


def unanswered(n_samples: int, status: str, note: str) -> Estimate:
    return Estimate({"n": n_samples}, status, note)


def outcome_refusal(y: Array, basis: Array) -> Estimate | None:
    """The status row for an outcome of which the adjustment leaves only rounding error."""
    if np.ptp(y) > 0 and adjusted(y, basis).std() > 1e-10 * y.std():
        return None
    note = "The outcome is constant in these samples, or the covariates determine it."
    return unanswered(len(y), "constant_outcome", note)


def require_memory(need: float) -> None:
    advice = "Sum the parts to a coarser rank, or analyse fewer samples or outcomes at a time."
    memory.require(need, advice)
