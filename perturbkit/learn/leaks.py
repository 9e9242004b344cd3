"""Keeping synthetic samples out of the scores that an estimator computes for itself.

A synthetic sample is close to its parents. An estimator that holds rows back at random, for its
folds, to stop early or for an out-of-bag score, would test on relatives of what it has learnt.
"""

import warnings
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.ensemble import StackingClassifier, StackingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, r2_score
from sklearn.pipeline import Pipeline

from perturbkit.errors import InputError
from perturbkit.learn.folds import Split, make_splits
from perturbkit.simplex import Array

#: With `early_stopping="auto"`, scikit-learn stops early on more rows than this.
_AUTO_STOPPING_ROWS = 10_000


@attrs.frozen(eq=False)
class Family:
    """The real rows' outcomes and groups, and the parents of the synthetic rows that follow."""

    y: Array
    groups: Any
    first: Array
    second: Array

    def splits(self, cv: Any, classes: bool, rng: np.random.Generator) -> list[Split]:
        """Splits that test on real rows, and train on no child of those."""
        splits = []
        for train, test in make_splits(cv, self.y, self.groups, rng, classes=classes):
            children = np.flatnonzero(np.isin(self.first, train) & np.isin(self.second, train))
            splits.append((np.concatenate([train, len(self.y) + children]), test))
        return splits


def steps_of(estimator: Any, prefix: str = "") -> list[tuple[str, Any]]:
    """The estimators that any pipelines are made of, each after the prefix of its parameters."""
    if not isinstance(estimator, Pipeline):
        return [(prefix, estimator)] if hasattr(estimator, "get_params") else []
    return [one for name, step in estimator.steps for one in steps_of(step, f"{prefix}{name}__")]


def fit_without_leaks(
    estimator: Any,
    fit: Callable[[Any, Array], Any],
    x: Array,
    family: Family,
    rng: np.random.Generator,
) -> Any:
    """Fit on all rows of `x`, through `fit(estimator, rows)`. The estimator is changed."""
    steps, classes = [step for _, step in steps_of(estimator)], is_classifier(estimator)
    everything, has_children = np.arange(len(x)), bool(len(family.first))
    # Weights go to the last step alone, whether or not the user routes metadata.
    with config_context(enable_metadata_routing=False), warnings.catch_warnings():
        if not has_children:
            if family.groups is not None:
                _set_folds(steps, family, classes, rng)
            return fit(estimator, everything)
        for step in steps:
            _refuse_unprotectable(step)
        final = steps[-1]
        if stopping := _stopping(final.get_params(deep=False), len(x)):
            # The real samples alone say how long to train.
            pilot = steps_of(fit(clone(estimator), everything[: len(family.y)]))[-1][1]
            final.set_params(**stopping.off, **{stopping.limit: getattr(pilot, stopping.reached)})
            warnings.simplefilter("ignore", ConvergenceWarning)
        if metric := getattr(final, "oob_score", False):
            final.set_params(oob_score=False)
            out_of_bag = _cross_validated(estimator, fit, x, family, rng, metric)
        _set_folds(steps, family, classes, rng)
        fitted = fit(estimator, everything)
    # Stochastic boosting keeps such scores unasked, and nothing can stand in for them.
    for name in ("oob_score_", "oob_scores_", "oob_improvement_"):
        vars(final).pop(name, None)
    vars(final).update(out_of_bag if metric else {})
    return fitted


@attrs.frozen
class _Stopping:
    """The parameters that turn early stopping off, the limit on steps, and the steps taken."""

    off: dict[str, Any]
    limit: str
    reached: str


def _stopping(parameters: dict[str, Any], n_rows: int) -> _Stopping | None:
    if {"early_stopping", "max_iter"} <= parameters.keys():
        asked = parameters["early_stopping"]
        on = n_rows > _AUTO_STOPPING_ROWS if asked == "auto" else asked
        return _Stopping({"early_stopping": False}, "max_iter", "n_iter_") if on else None
    if parameters.get("n_iter_no_change") and "n_estimators" in parameters:
        return _Stopping({"n_iter_no_change": None}, "n_estimators", "n_estimators_")
    return None


def _has_folds(parameters: dict[str, Any]) -> bool:
    return not isinstance(parameters.get("cv", "absent"), str)


def _set_folds(steps: list[Any], family: Family, classes: bool, rng: np.random.Generator) -> None:
    for step in steps:
        if _has_folds(parameters := step.get_params(deep=False)):
            step.set_params(cv=family.splits(parameters["cv"], classes, rng))


def _cross_validated(
    estimator: Any,
    fit: Callable[[Any, Array], Any],
    x: Array,
    family: Family,
    rng: np.random.Generator,
    metric: Any,
) -> dict[str, Any]:
    """The out-of-bag attributes, for the real samples, from five folds."""
    classes, labels, n = is_classifier(estimator), np.unique(family.y), len(family.y)
    held_out = np.zeros((n, len(labels)) if classes else n)
    for train, test in family.splits(None, classes, rng):
        fitted = fit(clone(estimator), train)
        if classes:
            cells = np.ix_(test, labels.searchsorted(fitted.classes_))
            held_out[cells] = fitted.predict_proba(x[test])
        else:
            held_out[test] = fitted.predict(x[test])
    metric = metric if callable(metric) else accuracy_score if classes else r2_score
    return {
        "oob_score_": metric(family.y, labels[held_out.argmax(axis=1)] if classes else held_out),
        "oob_decision_function_" if classes else "oob_prediction_": held_out,
    }


def _refuse_unprotectable(step: Any) -> None:
    """Only the rows that a step itself receives can be told apart, not those that it passes on."""
    inner = [v.get_params(deep=False) for v in step.get_params().values() if hasattr(v, "fit")]
    if (
        isinstance(step, StackingClassifier | StackingRegressor)
        or (getattr(step, "ensemble", None) is False and _has_folds(step.get_params(deep=False)))
        or any(p.get("oob_score") or _stopping(p, 0) or _has_folds(p) for p in inner)
    ):
        raise InputError(
            f"{type(step).__name__} would test on synthetic samples whose parents it has trained "
            "on. Wrap the estimators inside it instead."
        )
