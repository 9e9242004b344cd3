"""Permutation importance: how much the held-out error grows when one share is shuffled."""

import functools
from collections.abc import Sequence

import numpy as np

from perturbkit.baselines import common
from perturbkit.errors import InputError
from perturbkit.estimation.estimates import Estimate, refusal
from perturbkit.estimation.learners import fitted, suits
from perturbkit.estimation.problem import Problem
from perturbkit.execution.workers import cores, parallel_map
from perturbkit.simplex import Array
from perturbkit.study.depth import shares_of

_CELLS_PER_BATCH = 4_000_000


def permutation_importance(
    problem: Problem, parts: Sequence[int], shuffles: int
) -> list[list[Estimate]]:
    """The rise in mean squared error. It describes one fitted model, so it has no p-value."""
    n = problem.n_samples
    if not suits(problem.learner, problem.y):
        raise InputError("A classifier needs an outcome with two levels. Give a regressor.")
    width = problem.n_parts + problem.covariates.shape[1]
    common.require_memory((8 + 16 * cores()) * n * width)
    shares = shares_of(problem.values)[:, problem.part_order].astype(np.float32)
    x = np.hstack([shares.toarray(), problem.covariates])
    columns = np.argsort(problem.part_order)[parts]
    splits = common.held_out_masks(problem)
    intercept, by_outcome = common.adjustment_basis(np.empty((n, 0))), []
    for y in problem.y:
        if refused := common.outcome_refusal(y, intercept):
            by_outcome.append([refused] * len(parts))
            continue
        shared = x, y, columns, problem.learner, shuffles
        tasks = [(test, problem.seed + number) for number, test in enumerate(splits)]
        try:
            totals = parallel_map(functools.partial(_one_fold, shared), tasks, slow=True)
        except Exception as failure:
            by_outcome.append([refusal(failure, None, n)] * len(parts))
            continue
        error, *rises = np.sum(totals, axis=0) / np.sum(splits)
        numbers = {"n": n, "r2_outcome": 1 - error / y.var()}
        by_outcome.append([Estimate(numbers | {"estimate": rise}) for rise in rises])
    return [list(estimates) for estimates in zip(*by_outcome, strict=True)]


def _one_fold(shared: tuple[Array, Array, Array, object, int], task: tuple[Array, int]) -> Array:
    """The held-out sum of squared errors, then its rise for each column."""
    (x, y, columns, learner, shuffles), (test, seed) = shared, task
    predict = fitted(learner, x[~test], y[~test], None, seed)
    x, y = x[test], y[test]
    errors, rises = (predict(x) - y) ** 2, np.zeros(len(columns))
    generator, chosen = np.random.default_rng(seed), x[:, columns]
    batch = max(1, _CELLS_PER_BATCH // x.shape[1])
    for _ in range(shuffles):
        shuffled = chosen[generator.permutation(len(x))]
        # A zero that is swapped for a zero changes nothing, and most swaps are of that kind.
        changed = np.nonzero(shuffled != chosen)
        for first in range(0, len(changed[0]), batch):
            rows, which = (index[first : first + batch] for index in changed)
            inputs = x[rows]
            inputs[np.arange(len(rows)), columns[which]] = shuffled[rows, which]
            rise = (predict(inputs) - y[rows]) ** 2 - errors[rows]
            rises += np.bincount(which, rise, len(columns)) / shuffles
    return np.append(errors.sum(), rises)
