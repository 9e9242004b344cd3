"""Estimators that add synthetic samples to the training data of any other."""

from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import MetaEstimatorMixin, RegressorMixin, is_classifier
from sklearn.ensemble import StackingClassifier, StackingRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import has_fit_parameter

from perturbkit.errors import InputError
from perturbkit.estimation.seeding import seeded
from perturbkit.learn._folds import make_splits
from perturbkit.learn.base import (
    BaseClassifier,
    CompositionEstimator,
    by_sample,
    distinct_rows,
    sample_weights,
)
from perturbkit.learn.synthesis import (
    Method,
    as_augmenter,
    check_amounts,
    generator,
    parts_of,
    spread,
    synthesise,
)
from perturbkit.simplex import Array, closure


class _Augmented(MetaEstimatorMixin, CompositionEstimator):
    def __init__(
        self,
        estimator: Any,
        method: Method | None = "aitchison_mixup",
        *,
        factor: int = 3,
        synthetic_share: float = 0.5,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.factor = factor
        self.synthetic_share = synthetic_share
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit a clone of the estimator on the closed samples and on synthetic ones.

        A synthetic sample's weight follows its first parent's. `groups` shapes the folds of an
        estimator that cross-validates.
        """
        classes = is_classifier(self)
        table, y = self._fit_table_and_outcome(X, y, classes=classes)
        check_amounts(self.factor, table.shape, self.synthetic_share)
        rng = generator(self.random_state)
        estimator = seeded(self.estimator, int(rng.integers(2**31 - 1)))
        final, prefix = _final_step(estimator)
        weighted = has_fit_parameter(final, "sample_weight")
        weight = sample_weights(X, sample_weight, table)
        groups = by_sample(X, groups, "group")
        if sample_weight is not None and not weighted:
            rows = _repeated_rows(weight, table.shape[1], final)
            table, y, weight = table[rows], y[rows], np.ones(len(rows))
            groups = rows if groups is None else np.asarray(groups)[rows]
        z, real_y = closure(table), y
        first = second = np.empty(0, dtype=int)
        if self.method is not None and self.factor:
            augmenter = as_augmenter(self.method, parts_of(X, z.shape[1]))
            rows, pooled = distinct_rows(z, y, weight * z.any(axis=1))
            odds = self.synthetic_share / (1 - self.synthetic_share)
            if weighted:
                drawn = spread(np.arange(len(rows)), self.factor * len(rows), rng)
            else:
                check_amounts(int(odds), z.shape)
                each = np.repeat(np.arange(len(rows)), pooled.astype(int))
                drawn = spread(each, round(odds * len(z)), rng)
            new = synthesise(augmenter, z[rows], y[rows], drawn, rng, classes=classes)
            z, y = np.vstack([z, new.z]), np.concatenate([y, new.y])
            weight = np.concatenate([weight, pooled[drawn] * odds / self.factor])
            first, second = rows[new.first], rows[new.second]
        self.n_synthetic_ = len(first)

        cv = final.get_params(deep=False).get("cv", "absent")
        if not isinstance(cv, str) and (len(first) or groups is not None):
            _refuse_unprotectable(final, len(first))
            splits = make_splits(cv, real_y, groups, rng, classes=classes)
            final.set_params(cv=[_with_children(s, first, second, len(real_y)) for s in splits])
        if weighted and (len(first) or sample_weight is not None):
            self.estimator_ = estimator.fit(z, y, **{f"{prefix}sample_weight": weight})
        else:
            self.estimator_ = estimator.fit(z, y)
        if classes:
            self.classes_ = self.estimator_.classes_
        return self

    def predict(self, X: Any) -> Array:
        """The estimator's predictions for the closed samples."""
        return self._ask("predict", X)

    def _ask(self, method: str, X: Any) -> Array:
        z = closure(self._new_table(X))
        return getattr(self.estimator_, method)(z)

    def _offers(self, method: str) -> bool:
        return hasattr(getattr(self, "estimator_", self.estimator), method)


class AugmentedClassifier(_Augmented, BaseClassifier):
    """Train any classifier on real and synthetic samples. Only `fit` augments.

    The estimator sees closed samples, at `fit` and at `predict`. If it takes no `sample_weight`,
    it gets just as many synthetic samples as make up `synthetic_share` of the rows. If it has a
    `cv` parameter, its folds test on real samples only, and train on no child of those.

    Args:
        estimator: A classifier, or a pipeline that ends in one.
        method: The name of an augmenter or an effect, an instance of either, or None.
        factor: Synthetic samples for each distinct real one.
        synthetic_share: Their share of the total weight.
        random_state: Seeds the samples, and any part of the estimator that has no seed.
    """

    @available_if(lambda self: self._offers("predict_proba"))
    def predict_proba(self, X: Any) -> Array:
        """The estimator's probabilities, in the order of `classes_`."""
        return self._ask("predict_proba", X)

    # scikit-learn's checks give negative numbers to any classifier that has both methods.
    @available_if(
        lambda self: self._offers("decision_function") and not self._offers("predict_proba")
    )
    def decision_function(self, X: Any) -> Array:
        """The scores of an estimator that gives no probabilities."""
        return self._ask("decision_function", X)


class AugmentedRegressor(RegressorMixin, _Augmented):
    """`AugmentedClassifier` for a numeric outcome.

    Parents are neighbours in y, and y is mixed in the same proportion as they are.
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # for the same reason as in `BaseClassifier`
        return tags


def _repeated_rows(weight: Array, n_parts: int, estimator: Any) -> Array:
    """Whole weights as repeated rows, for an estimator that takes no weights."""
    if (weight % 1).any():
        raise InputError(
            f"{type(estimator).__name__} takes no `sample_weight`, so rows are repeated instead, "
            "and the weights must be whole numbers."
        )
    check_amounts(1, (int(weight.sum()), n_parts))
    return np.repeat(np.arange(len(weight)), weight.astype(int))


def _final_step(estimator: Any) -> tuple[Any, str]:
    """The estimator at the end of any pipelines, and the prefix of its fit parameters."""
    prefix = ""
    while isinstance(estimator, Pipeline):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return estimator, "" if get_config()["enable_metadata_routing"] else prefix


def _with_children(
    split: tuple[Array, Array], first: Array, second: Array, n_real: int
) -> tuple[Array, Array]:
    """A split of the real rows, with the synthetic rows whose parents are both in training."""
    train, test = split
    children = n_real + np.flatnonzero(np.isin(first, train) & np.isin(second, train))
    return np.concatenate([train, children]), test


def _refuse_unprotectable(final: Any, n_synthetic: int) -> None:
    stacks = isinstance(final, StackingClassifier | StackingRegressor)
    if n_synthetic and (stacks or getattr(final, "ensemble", None) is False):
        raise InputError(
            f"{type(final).__name__} would test on synthetic samples whose parents it has trained "
            "on. Wrap the estimators inside it instead."
        )
