"""The classifier and the regressor to use with no tuning."""

from numbers import Integral
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from perturbkit import defaults
from perturbkit.errors import InputError
from perturbkit.learn.base import (
    BaseClassifier,
    BaseRegressor,
    CompositionEstimator,
    by_sample,
    content_keys,
    encode_classes,
    warn,
)
from perturbkit.learn.covariates import encode, fit_covariates
from perturbkit.learn.ensemble import Ensemble
from perturbkit.learn.features import distinct_clades
from perturbkit.learn.folds import Split, as_groups, make_splits
from perturbkit.learn.synthesis import Method, as_augmenter, draw_seed, generator, parts_of
from perturbkit.learn.training import TrainingSet
from perturbkit.simplex import Array, closure


class _Default(CompositionEstimator):
    def __init__(
        self,
        *,
        augmentation: Method | None = defaults.AUGMENTER,
        cv: Any = 5,
        random_state: Any = 0,
    ) -> None:
        self.augmentation = augmentation
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None, covariates: Any = None) -> Self:
        """Choose, calibrate and train.

        Give `groups` where a subject has several samples. `covariates` are columns of numbers or
        categories; a model that is fitted with them needs them to predict.
        """
        classes = is_classifier(self)
        examples = self._fit_examples(X, y, classes=classes)
        table, y, rng = examples.table, examples.y, generator(self.random_state)
        if classes:
            self.classes_, y = encode_classes(y)
        covariates = examples.beside(covariates, "covariate")
        self.covariates_ = fit_covariates(covariates)
        encoded, notes = encode(self.covariates_, covariates, len(y))
        warn(notes)
        groups = as_groups(examples.beside(groups, "group"), len(y))

        # Rows and columns are sorted, so that their order cannot matter, unless a method may
        # count on the positions of columns.
        parts, method = pd.Index(parts_of(X, table.shape[1])), self.augmentation
        by_label = isinstance(X, pd.DataFrame) and isinstance(method, str | None)
        columns = np.argsort(parts.map(str), kind="stable") if by_label else np.arange(len(parts))
        z = closure(table[:, columns])
        rows = np.argsort(content_keys(np.hstack([z, encoded]), y), kind="stable")
        rows = rows[z[rows].any(axis=1)]
        clades = distinct_clades([self.known_parts_.lineages[column] for column in columns])
        data = TrainingSet(z, encoded, y, len(self.classes_) if classes else None, clades)

        self.ensemble_ = Ensemble.fit(
            data.among(rows),
            columns,
            _inner_splits(examples.renumbered(self.cv), data, rows, groups, rng),
            None if groups is None else groups[rows],
            None if method is None else as_augmenter(method, parts[columns]),
            seed=draw_seed(rng),
        )
        self.weights_ = self.ensemble_.weights
        self.feature_importances_ = self.ensemble_.importance(table[rows])
        self.known_parts_ = attrs.evolve(self.known_parts_, importance=self.feature_importances_)
        return self

    def _predict(self, X: Any, covariates: Any) -> Array:
        table = self._new_table(X)
        encoded, notes = encode(self.covariates_, by_sample(X, covariates, "covariate"), len(table))
        warn(notes)
        return self.ensemble_.predict(table, encoded)


class CompositionClassifier(_Default, BaseClassifier):
    """Calibrated class probabilities from counts or shares, zeros included.

    It starts from a ridge model on the log shares and ranks of the parts and of their clades, and
    gives a random forest a minor share. Other linear models join, and the forest gains weight,
    only where held-out predictions clearly improve; where it does, a forest on augmented data is
    tried too. The same predictions calibrate the blend. An empty sample gets the classes'
    frequencies.

    Args:
        augmentation: The method that the augmented forest uses, or None to do without it.
        cv: The number of inner folds, a splitter, or a list of splits.
        random_state: Seeds the folds, the forests and the augmentation.

    Attributes:
        weights_: The share that each chosen model has in the blend, by name.
        feature_importances_: The share that each part has in it.
    """

    def predict_proba(self, X: Any, covariates: Any = None) -> Array:
        """Probabilities, in the order of `classes_`."""
        return self._predict(X, covariates)

    def predict(self, X: Any, covariates: Any = None) -> Array:
        """The most probable class of each sample."""
        best = self._predict(X, covariates).argmax(axis=1)
        return self.classes_[best]


class CompositionRegressor(_Default, BaseRegressor):
    """`CompositionClassifier` for a numeric outcome. An empty sample gets the mean."""

    def predict(self, X: Any, covariates: Any = None) -> Array:
        """The expected outcome of each sample."""
        return self._predict(X, covariates)[:, 0]


def _inner_splits(
    cv: Any, data: TrainingSet, rows: Array, groups: Array | None, rng: np.random.Generator
) -> list[Split]:
    """The splits, as positions in `rows`."""
    classes = bool(data.n_classes)
    if isinstance(cv, Integral | None):
        among = None if groups is None else groups[rows]
        return make_splits(cv, data.y[rows], among, rng, classes=classes)
    splits = [
        (np.flatnonzero(np.isin(rows, train)), np.flatnonzero(np.isin(rows, test)))
        for train, test in make_splits(cv, data.y, groups, rng, classes=classes)
    ]
    if splits := [(train, test) for train, test in splits if len(train) and len(test)]:
        return splits
    raise InputError("No split of `cv` has samples that are not empty on both sides.")
