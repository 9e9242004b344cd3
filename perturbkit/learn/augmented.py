"""Estimators that add synthetic samples to the training data of any other."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import MetaEstimatorMixin, is_classifier
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import has_fit_parameter

from perturbkit import defaults
from perturbkit.errors import InputError
from perturbkit.estimation.seeding import seeded
from perturbkit.learn.base import (
    BaseClassifier,
    BaseRegressor,
    CompositionEstimator,
    by_sample,
    distinct_rows,
    labelled_frame,
)
from perturbkit.learn.covariates import as_frame
from perturbkit.learn.folds import as_groups
from perturbkit.learn.leaks import Family, fit_without_leaks, steps_of
from perturbkit.learn.synthesis import (
    Method,
    Synthetic,
    as_augmenter,
    check_amounts,
    draw_seed,
    generator,
    spread,
    synthesise,
)
from perturbkit.simplex import Array, closure


class _Augmented(MetaEstimatorMixin, CompositionEstimator):
    def __init__(
        self,
        estimator: Any,
        method: Method | None = defaults.AUGMENTER,
        *,
        factor: int = defaults.FITTED_FACTOR,
        synthetic_share: float = defaults.SYNTHETIC_SHARE,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.factor = factor
        self.synthetic_share = synthetic_share
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, covariates: Any = None
    ) -> Self:
        """Fit a clone of the estimator on the closed samples and on synthetic ones.

        A synthetic sample's weight and covariates follow its first parent's. `groups` shapes the
        folds of an estimator that cross-validates.
        """
        examples = self._fit_examples(X, y, classes=is_classifier(self))
        check_amounts(self.factor, examples.table.shape, self.synthetic_share)
        rng = generator(self.random_state)
        estimator = seeded(self.estimator, draw_seed(rng))
        prefix, final = steps_of(estimator)[-1]
        weighted = has_fit_parameter(final, "sample_weight")
        weight = examples.weights(sample_weight)
        groups = as_groups(examples.beside(groups, "group"), len(weight))
        covariates = examples.beside(covariates, "covariate")
        if covariates is not None and not has_fit_parameter(estimator, "covariates"):
            raise InputError(
                f"{type(estimator).__name__} takes no covariates; the default model does."
            )
        if "cv" in final.get_params(deep=False):
            final.set_params(cv=examples.renumbered(final.cv))
        real = np.arange(len(weight))
        if sample_weight is not None and not weighted:
            real = _repeated_rows(weight, self.n_features_in_, final)
            weight = np.ones(len(real))
            groups = real if groups is None else groups[real]  # no fold may part a row's copies
        z, y = closure(examples.table[real]), examples.y[real]
        new, new_weight = self._children(z, y, weight, weighted, rng)
        self.n_synthetic_ = len(new.y)

        x, labels = np.vstack([z, new.z]), np.concatenate([y, new.y])
        weight = np.concatenate([weight, new_weight])
        parent = np.concatenate([np.arange(len(y)), new.first])

        def fit(model: Any, rows: Array) -> Any:
            extra: dict[str, Any] = {}
            if weighted and (self.n_synthetic_ or sample_weight is not None):
                extra[f"{prefix}sample_weight"] = weight[rows]
            if groups is not None and has_fit_parameter(model, "groups"):
                extra["groups"] = groups[parent[rows]]
            if covariates is not None:
                extra["covariates"] = _rows_of(covariates, real[parent[rows]])
            some = x if len(rows) == len(x) else x[rows]  # a large table is not copied
            return model.fit(self._shown(some), labels[rows], **extra)

        family = Family(y, groups, new.first, new.second)
        self.estimator_ = fit_without_leaks(estimator, fit, x, family, rng)
        if is_classifier(self):
            self.classes_ = self.estimator_.classes_
        return self

    def predict(self, X: Any, covariates: Any = None) -> Array:
        """The estimator's predictions for the closed samples."""
        return self._ask("predict", X, covariates)

    def _children(
        self, z: Array, y: Array, weight: Array, weighted: bool, rng: np.random.Generator
    ) -> tuple[Synthetic, Array]:
        """The synthetic samples, and their weights."""
        if self.method is None or not self.factor:
            nobody = np.empty(0, dtype=int)
            return Synthetic(z[nobody], y[nobody], nobody, nobody), weight[nobody]
        parts = range(z.shape[1]) if self._parts is None else self._parts
        augmenter = as_augmenter(self.method, parts)
        rows, pooled = distinct_rows(z, y, weight * z.any(axis=1))
        odds = self.synthetic_share / (1 - self.synthetic_share)
        if weighted:
            drawn = spread(np.arange(len(rows)), self.factor * len(rows), rng)
        else:
            check_amounts(int(odds), z.shape)
            each = np.repeat(np.arange(len(rows)), pooled.astype(int))
            drawn = spread(each, round(odds * len(z)), rng)
        new = synthesise(augmenter, z[rows], y[rows], drawn, rng, classes=is_classifier(self))
        new = Synthetic(new.z, new.y, rows[new.first], rows[new.second])
        return new, pooled[drawn] * odds / self.factor

    def _shown(self, z: Array) -> Any:
        """Our own estimators also get the parts' labels and lineages, which they make use of."""
        if self._parts is None or not isinstance(self.estimator, CompositionEstimator):
            return z
        return labelled_frame(z, self._parts, self.known_parts_.lineages)

    def _ask(self, method: str, X: Any, covariates: Any = None) -> Array:
        z, extra = closure(self._new_table(X)), {}
        if covariates is not None:
            extra["covariates"] = _rows_of(by_sample(X, covariates, "covariate"), slice(None))
        return getattr(self.estimator_, method)(self._shown(z), **extra)

    def _offers(self, method: str) -> bool:
        return hasattr(getattr(self, "estimator_", self.estimator), method)


class AugmentedClassifier(_Augmented, BaseClassifier):
    """Train any classifier on real and synthetic samples. Only `fit` augments.

    The estimator sees closed samples, at `fit` and at `predict`. If it takes no `sample_weight`,
    it gets just as many synthetic samples as make up `synthetic_share` of the rows. Its own folds,
    early stopping and out-of-bag score test on real samples only, and train on no child of those.

    Args:
        estimator: A classifier, or a pipeline that ends in one.
        method: The name of an augmenter or an effect, an instance of either, or None.
        factor: Synthetic samples for each distinct real one.
        synthetic_share: Their share of the total weight.
        random_state: Seeds the samples, and any part of the estimator that has no seed.
    """

    @available_if(lambda self: self._offers("predict_proba"))
    def predict_proba(self, X: Any, covariates: Any = None) -> Array:
        """The estimator's probabilities, in the order of `classes_`."""
        return self._ask("predict_proba", X, covariates)

    # scikit-learn's checks give negative numbers to any classifier that has both methods.
    @available_if(
        lambda self: self._offers("decision_function") and not self._offers("predict_proba")
    )
    def decision_function(self, X: Any) -> Array:
        """The scores of an estimator that gives no probabilities."""
        return self._ask("decision_function", X)


class AugmentedRegressor(_Augmented, BaseRegressor):
    """`AugmentedClassifier` for a numeric outcome.

    Parents are neighbours in y, and y is mixed in the same proportion as they are.
    """


def _repeated_rows(weight: Array, n_parts: int, estimator: Any) -> Array:
    """Whole weights as repeated rows, for an estimator that takes no weights."""
    if (weight % 1).any():
        raise InputError(
            f"{type(estimator).__name__} takes no `sample_weight`, so rows are repeated instead, "
            "and the weights must be whole numbers."
        )
    check_amounts(1, (int(weight.sum()), n_parts))
    return np.repeat(np.arange(len(weight)), weight.astype(int))


def _rows_of(covariates: Any, rows: Any) -> pd.DataFrame:
    return as_frame(covariates).iloc[rows].reset_index(drop=True)
