"""Each part on its own: the slope of the outcome on its share, or on its presence."""

from collections.abc import Sequence

import attrs
import numpy as np

from perturbkit.baselines import common
from perturbkit.errors import NotEstimableError
from perturbkit.estimation.estimates import Estimate
from perturbkit.estimation.identification import FEWEST_EACH_SIDE
from perturbkit.estimation.problem import Problem
from perturbkit.study.depth import shares_of


def marginal(problem: Problem, parts: Sequence[int], presence: bool) -> list[list[Estimate]]:
    """Least squares of each outcome on one part and the covariates."""
    n, design, columns = problem.n_samples, problem.design, shares_of(problem.values).tocsc()
    testable = np.diff(columns.indptr)[parts] >= FEWEST_EACH_SIDE
    common.require_memory(4 * problem.y.size * int(testable.sum()))
    basis = common.adjustment_basis(problem.covariates)
    left, df = common.adjusted(problem.y, basis), n - basis.shape[1] - 1
    refusals = [common.outcome_refusal(y, basis) for y in problem.y]
    # The covariates' share of the leverage; the part's own is undone by its score.
    inflation = np.sqrt((n - 1) / max(df, 1))

    def estimates(part: int) -> list[Estimate]:
        own = slice(*columns.indptr[part : part + 2])
        carriers = columns.indices[own]
        if shortage := common.shortage(carriers, design, "have"):
            raise NotEstimableError("too_rare", f"{shortage} Try a coarser rank.")
        ell = np.zeros(n)
        ell[carriers] = 1 if presence else columns.data[own]
        if presence and (shortage := common.shortage(np.flatnonzero(ell == 0), design, "lack")):
            raise NotEstimableError("no_overlap", f"{shortage} Try marginal_abundance.")
        residual = common.adjusted(ell, basis)
        if df < 1 or residual @ residual <= 1e-16 * (ell @ ell):
            note = "This part does not vary, or the covariates determine it."
            raise NotEstimableError("not_identified", note)
        scores = (common.one_slope(residual, y) for y in left)
        return [
            refusal or common.inferred(attrs.evolve(s, errors=s.errors * inflation), design, df)
            for s, refusal in zip(scores, refusals, strict=True)
        ]

    answers = []
    for part in parts:
        try:
            answers.append(estimates(part))
        except NotEstimableError as error:
            answers.append([common.unanswered(n, error.status, error.note)] * len(left))
    return answers
