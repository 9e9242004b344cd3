"""The log-contrast regression: E[Y | Z] = Σ β_j log(Z_j + pseudocount), with Σ β_j = 0."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, sparse

from perturbkit.baselines import common, zero_sum_lasso
from perturbkit.baselines.zero_sum_lasso import cross_validated, peak_bytes
from perturbkit.estimation.estimates import Estimate, refusal
from perturbkit.estimation.problem import Problem
from perturbkit.inference.influence import Score
from perturbkit.simplex import Array
from perturbkit.study import Design
from perturbkit.study.depth import shares_of

_FEWEST_LEFT = 5  # degrees of freedom for the residuals
_INSTEAD = "Try log_contrast_l1, or a coarser rank."


def log_shares(problem: Problem, pseudocount: float) -> tuple[Array, sparse.csr_array]:
    """The parts that occur, and their logs up to a constant, which keeps the zeros at zero."""
    shares = shares_of(problem.values)
    occurs = np.bincount(shares.indices, minlength=problem.n_parts) > 0
    used = problem.part_order[occurs[problem.part_order]]
    logs = shares[:, used].sorted_indices()
    # Rounded, so that the order in which a row was summed cannot decide a tie.
    logs.data = (np.log1p(logs.data / pseudocount) if pseudocount else np.log(logs.data)).round(11)
    return used, logs


def plain(problem: Problem, parts: Sequence[int], pseudocount: float) -> list[list[Estimate]]:
    """Least squares, with a status row for each coefficient that the data leave open."""
    n, design = problem.n_samples, problem.design
    used, logs = log_shares(problem, pseudocount)
    basis = common.adjustment_basis(problem.covariates)

    def for_all(status: str, note: str) -> list[Estimate]:
        return [common.unanswered(n, status, note)] * len(problem.y)

    if (needed := len(used) - 1 + basis.shape[1] + _FEWEST_LEFT) > n:
        note = f"{len(used):,} parts need at least {needed:,} samples; there are {n:,}. {_INSTEAD}"
        return [for_all("not_identified", note)] * len(parts)
    common.require_memory(len(used) * (40 * (n + len(used)) + 4 * problem.y.size))
    # On centred log-ratios, the solution of least norm is the one that sums to zero.
    rows = logs.T.toarray()
    rows -= rows.mean(axis=0)
    noise = 1e-16 * np.vdot(rows, rows)
    rows = common.adjusted(rows, basis)
    sizes, vectors = linalg.eigh(rows @ rows.T, driver="evd")
    kept = sizes > max(1e-11 * sizes[-1], noise)
    sizes, vectors = sizes[kept], vectors[:, kept]
    # β_j is identified if the data span e_j − 1/d, whose squared length is 1 − 1/d.
    identified = (vectors**2).sum(axis=1) > max(1 - 1 / len(used) - 1e-7, 0)
    whitening = vectors / np.sqrt(sizes)
    span = whitening.T @ rows
    del rows
    basis_with_parts = np.c_[basis, span.T]
    errors = common.adjusted(problem.y, basis_with_parts)
    errors = common.undo_leverage(errors, basis_with_parts, design)
    refusals = [common.outcome_refusal(y, basis) for y in problem.y]
    centred, df = common.adjusted(problem.y, basis), n - basis_with_parts.shape[1]

    place = dict(zip(used, range(len(used)), strict=True))
    wanted = [part for part in parts if part in place and identified[place[part]]]
    columns, found = logs.tocsc(), {}
    for part, weights in zip(wanted, whitening[[place[k] for k in wanted]] @ span, strict=True):
        carriers = columns.indices[slice(*columns.indptr[place[part] : place[part] + 2])]
        shortage = common.shortage(carriers, design, "have")
        found[part] = [
            refused or _coefficient(Score(float(weights @ y), weights, error), design, df, shortage)
            for y, error, refused in zip(centred, errors, refusals, strict=True)
        ]
    note = f"Other parts or the covariates vary in step with this one. {_INSTEAD}"
    tied, absent = for_all("not_identified", note), [_absent(n)] * len(problem.y)
    return [found.get(part, tied if part in place else absent) for part in parts]


def penalised(problem: Problem, parts: Sequence[int], pseudocount: float) -> list[list[Estimate]]:
    """The lasso at the penalty that predicts best. After selection there is no honest error."""
    n, (used, logs) = problem.n_samples, log_shares(problem, pseudocount)
    splits = common.held_out_masks(problem)
    common.require_memory((len(splits) + 1) * peak_bytes(logs))
    design, by_outcome = zero_sum_lasso.Design(logs, problem.covariates), []
    for y in problem.y:
        if refused := common.outcome_refusal(y, design.basis):
            by_outcome.append([refused] * len(parts))
            continue
        try:
            slopes, penalty, error = cross_validated(design, y, splits)
        except FloatingPointError as failure:
            by_outcome.append([refusal(failure, None, n)] * len(parts))
            continue
        numbers = {"n": n, "penalty": penalty, "r2_outcome": 1 - error / y.var()}
        found = {
            part: Estimate(numbers | {"estimate": slope})
            for part, slope in zip(used.tolist(), slopes.tolist(), strict=True)
        }
        by_outcome.append([found.get(part) or _absent(n) for part in parts])
    return [list(estimates) for estimates in zip(*by_outcome, strict=True)]


def _coefficient(score: Score, design: Design, df: int, shortage: str) -> Estimate:
    if not shortage:
        return common.inferred(score, design, df)
    numbers = {"n": design.n_samples, "estimate": score.value}
    return Estimate(numbers, note=f"No standard error. {shortage}")


def _absent(n_samples: int) -> Estimate:
    return common.unanswered(n_samples, "too_rare", "None of these samples has this part.")
