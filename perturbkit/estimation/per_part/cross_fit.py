"""Out-of-fold predictions from any learner."""

import functools
from collections.abc import Sequence

import numpy as np

from perturbkit.errors import NotEstimableError
from perturbkit.estimation.identification import Status
from perturbkit.estimation.learners import fitted, suits
from perturbkit.estimation.per_part.default_learner import cross_fit_default
from perturbkit.estimation.per_part.targets import Target
from perturbkit.estimation.sources import Map, one_by_one
from perturbkit.simplex import Array


def cross_fit(
    x: Array, targets: Sequence[Target], folds: Array, seed: int, parallel: Map = one_by_one
) -> list[Array]:
    """For each target, predictions (m,) by models that did not see the sample."""
    tests = [folds == fold for fold in np.unique(folds)]
    if len(tests) < 2:
        raise NotEstimableError(Status.TOO_RARE, "All the samples fall in one fold.", "one_fold")
    found: dict[Target, Array] = {}
    if default := [t for t in targets if x.shape[1] and not suits(t.learner, t.values)]:
        predicted = cross_fit_default(x, default, tests, seed, parallel)
        found |= zip(default, predicted, strict=True)
    others = [target for target in targets if target not in found]
    tasks = [(target, test) for target in others for test in tests]
    pieces = iter(parallel(functools.partial(_fit_and_predict, x, seed), tasks, slow=True))
    found |= {target: target.gather([next(pieces) for _ in tests], tests) for target in others}
    return [found[target] for target in targets]


def _fit_and_predict(x: Array, seed: int, task: tuple[Target, Array]) -> Array:
    target, test = task
    predict = fitted(
        target.learner,
        x.compress(~test, axis=0),
        target.values[~test],
        target.weights_of(~test),
        seed,
    )
    return predict(x.compress(test, axis=0))
