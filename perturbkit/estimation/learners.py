"""Fitting a user's scikit-learn learner to one target."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import has_fit_parameter

from perturbkit.estimation.seeding import seeded
from perturbkit.simplex import Array


def suits(learner: Any, y: Array) -> bool:
    """A classifier serves only a two-level target; the default learner stands in for others."""
    if learner is None:
        return False
    return not is_classifier(learner) or bool(np.isin(y, (0, 1)).all())


def fitted(
    learner: Any, x: Array, y: Array, weights: Array | None, seed: int
) -> Callable[[Array], Array]:
    """A function that predicts the mean of y. The weights go to any learner that takes them."""
    if np.ptp(y) == 0 or not x.shape[1]:
        return functools.partial(_constant, np.average(y, weights=weights))
    model = seeded(learner, seed, one_job=True)
    if is_classifier(model):
        from sklearn.calibration import CalibratedClassifierCV

        model = model if hasattr(model, "predict_proba") else CalibratedClassifierCV(model, cv=3)
        y = y.astype(int)
    keyword = None if weights is None else _weight_keyword(model)
    model.fit(x, y, **({keyword: weights} if keyword else {}))
    return functools.partial(_predict, model, is_classifier(model))


def _weight_keyword(model: Any) -> str | None:
    from sklearn.pipeline import Pipeline

    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        keyword = _weight_keyword(last)
        return keyword and f"{name}__{keyword}"
    return "sample_weight" if has_fit_parameter(model, "sample_weight") else None


def _constant(value: float, x: Array) -> Array:
    return np.full(len(x), value)


def _predict(model: Any, as_chance: bool, x: Array) -> Array:
    predicted = model.predict_proba(x)[:, 1] if as_chance else np.ravel(model.predict(x))
    if not np.isfinite(predicted).all():
        raise FloatingPointError("the learner's predictions are not finite")
    return predicted
