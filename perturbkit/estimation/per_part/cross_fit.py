"""Out-of-fold predictions from any learner."""

from collections.abc import Sequence

import numpy as np
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV

from perturbkit.estimation.per_part.default_learner import cross_fit_default
from perturbkit.estimation.per_part.targets import Target
from perturbkit.estimation.seeding import seeded
from perturbkit.execution.workers import START_UP, map_fits
from perturbkit.simplex import Array


def cross_fit(x: Array, targets: Sequence[Target], folds: Array, seed: int) -> list[Array]:
    """For each target, predictions (1 + len(also_at), m) by models that did not see the sample."""
    tests = [folds == fold for fold in np.unique(folds)]
    default = [target for target in targets if x.shape[1] and not _suits(target)]
    found = (
        dict(zip(default, cross_fit_default(x, default, tests, seed), strict=True))
        if default
        else {}
    )
    others = [target for target in targets if target not in found]
    tasks = [(target, test, seed) for target in others for test in tests]
    pieces = iter(map_fits(_fit_and_predict, x, tasks, processes_after=START_UP))
    found |= {target: target.gather([next(pieces) for _ in tests], tests) for target in others}
    return [found[target] for target in targets]


def _suits(target: Target) -> bool:
    """A classifier serves only a two-level target; the default learner stands in for others."""
    if target.learner is None:
        return False
    return not is_classifier(target.learner) or bool(np.isin(target.values, (0, 1)).all())


def _fit_and_predict(x: Array, task: tuple[Target, Array, int]) -> Array:
    target, test, seed = task
    train, inputs = target.train(test), target.inputs(x, test)
    y = target.values[train]
    if np.ptp(y) == 0 or not x.shape[1]:
        return np.full(len(inputs), y.mean())
    model = seeded(target.learner, seed, one_job=True)
    if is_classifier(model):
        model = model if hasattr(model, "predict_proba") else CalibratedClassifierCV(model, cv=3)
        predicted = model.fit(x[train], y.astype(int)).predict_proba(inputs)[:, 1]
    else:
        predicted = np.ravel(model.fit(x[train], y).predict(inputs))
    if not np.isfinite(predicted).all():
        raise FloatingPointError("the learner's predictions are not finite")
    return predicted
