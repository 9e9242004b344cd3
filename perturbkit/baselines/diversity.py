"""The naive slope of the outcome on −G, the negated Gini coefficient."""

import numpy as np

from perturbkit.baselines import common
from perturbkit.estimation.coordinates import chunks, learner_inputs
from perturbkit.estimation.estimates import Estimate, refusal
from perturbkit.estimation.per_part.cross_fit import cross_fit
from perturbkit.estimation.per_part.targets import Target
from perturbkit.estimation.problem import Problem
from perturbkit.execution.workers import cores, parallel_map
from perturbkit.simplex import Array, gini
from perturbkit.study.depth import shares_of

_DETERMINED = (
    "The composition determines G, so this slope rests on the learner's errors and estimates "
    "nothing. The effect of diversity is cdi_gini."
)


def naive_diversity(problem: Problem, given_composition: bool) -> list[list[Estimate]]:
    """The plain slope or, given anything else, the cross-fitted partially linear one."""
    n, shares = problem.n_samples, shares_of(problem.values)
    ell = -np.concatenate([gini(shares[some].toarray()) for some in chunks(shares)]).round(12)
    given = np.empty((n, 0))
    if given_composition:
        common.require_memory(24 * n * problem.n_parts * cores())
        given = shares[:, problem.part_order].toarray()
    try:
        residuals = _residuals(problem, ell, learner_inputs(given, problem.covariates))
    except Exception as error:
        return [[refusal(error, None, n)] * len(problem.y)]
    if np.ptp(ell) == 0 or residuals[0].std() <= 1e-9:
        note = "Nothing is left of G: it is the same in all samples, or is predicted exactly."
        return [[common.unanswered(n, "not_identified", note)] * len(problem.y)]
    intercept = common.adjustment_basis(np.empty((n, 0)))
    note = _DETERMINED if given_composition else ""
    return [
        [
            common.outcome_refusal(y, intercept)
            or common.inferred(common.one_slope(residuals[0], left), problem.design, note=note)
            for y, left in zip(problem.y, residuals[1:], strict=True)
        ]
    ]


def _residuals(problem: Problem, ell: Array, x: Array) -> Array:
    """What x leaves of L and of each outcome. Predictions are averaged over the splits."""
    values = np.vstack([ell, problem.y])
    if not x.shape[1]:
        return values - values.mean(axis=1, keepdims=True)
    targets = [Target(row, problem.learner) for row in values]
    predictions = [
        np.vstack(cross_fit(x, targets, folds, problem.seed + repeat, parallel_map))
        for repeat, folds in enumerate(problem.folds)
    ]
    return values - np.mean(predictions, axis=0)
