"""Out-of-fold predictions from any learner."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from scipy.optimize import nnls
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV

from perturbkit.errors import NotEstimableError
from perturbkit.estimation.default_learner import DefaultLearner
from perturbkit.estimation.workers import map_fits
from perturbkit.simplex import Array


@attrs.frozen(eq=False)
class Target:
    """Something to predict, the samples to learn it from, and other inputs to predict at."""

    values: Array
    learner: Any = None
    train: Array | bool = True
    also_at: Sequence[Array] = ()  # other values for the first column of x


def cross_fit(x: Array, targets: Sequence[Target], folds: Array, seed: int) -> list[Array]:
    """For each target, predictions (1 + len(also_at), m) by models that did not see the sample."""
    held_out = [folds == fold for fold in np.unique(folds)]
    tasks = [(target, test, seed) for target in targets for test in held_out]
    foreign = any(target.learner is not None for target in targets)
    pieces = iter(map_fits(_fit_and_predict, x, tasks, may_use_processes=foreign))
    predictions = []
    for target in targets:
        stages = np.zeros((1 + len(target.also_at), 4, len(x)))
        for test in held_out:
            piece = next(pieces)
            stages[:, : piece.shape[1], test] = piece
        predictions.append(stages[:, 0] + _stage_weights(stages[0], target) @ stages[:, 1:])
    return predictions


def learner_for(learner: Any, values: Array) -> Any:
    """A classifier serves only a two-level target; the default learner stands in for others."""
    usable = learner is not None and (not is_classifier(learner) or np.isin(values, (0, 1)).all())
    return learner if usable else None


def _stage_weights(stages: Array, target: Target) -> Array:
    """Keep each of the default learner's stages as far as it helps on held-out samples.

    Within a training set, repeated measures of one person make a memorising stage look good.
    """
    train = np.broadcast_to(target.train, len(target.values))
    if not stages[1:].any():
        return np.zeros(3)
    return np.minimum(nnls(stages[1:, train].T, (target.values - stages[0])[train])[0], 2)


def _fit_and_predict(x: Array, task: tuple[Target, Array, int]) -> Array:
    target, test, seed = task
    train = ~test & target.train
    if not train.any():
        raise NotEstimableError("too_rare", "All the samples to learn from fall in one fold.")
    y, learner = target.values[train], learner_for(target.learner, target.values)
    inputs = np.concatenate(
        [x[test], *(np.c_[first[test], x[test, 1:]] for first in target.also_at)]
    )
    if np.ptp(y) == 0 or not x.shape[1]:
        predicted = np.full(len(inputs), y.mean())
    elif learner is None:
        predicted = DefaultLearner(x[train], y, seed).predict(inputs)
    elif is_classifier(learner):
        model = _seeded(learner, seed)
        model = model if hasattr(model, "predict_proba") else CalibratedClassifierCV(model, cv=3)
        predicted = model.fit(x[train], y.astype(int)).predict_proba(inputs)[:, 1]
    else:
        predicted = np.ravel(_seeded(learner, seed).fit(x[train], y).predict(inputs))
    if not np.isfinite(predicted).all():
        raise FloatingPointError("the learner's predictions are not finite")
    return np.reshape(predicted, (-1, 1 + len(target.also_at), test.sum())).swapaxes(0, 1)


def _seeded(learner: Any, seed: int) -> Any:
    """A copy that reads no global random state, and starts no workers inside ours."""
    model = clone(learner)
    settings = model.get_params()
    fixed = {k: seed for k, v in settings.items() if k.endswith("random_state") and v is None}
    fixed |= {k: 1 for k, v in settings.items() if k.endswith("n_jobs") and v is not None}
    return model.set_params(**fixed)
