"""Augmentation as a step of an imbalanced-learn pipeline."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils import Tags

from perturbkit import defaults
from perturbkit.learn.base import CompositionEstimator
from perturbkit.learn.synthesis import (
    Method,
    as_augmenter,
    check_amounts,
    generator,
    parts_of,
    spread,
    synthesise,
)


class AugmentationSampler(OneToOneFeatureMixin, CompositionEstimator):
    """Append synthetic samples to a training set. It does not need imbalanced-learn to run.

    A pipeline skips samplers at `predict`, so real rows are left as they are, and a synthetic
    row is scaled to the total of its first parent.

    Args:
        method: The name of an augmenter or an effect, or an instance of either.
        factor: Synthetic samples for each real one.
        balance: Add more to the smaller classes, until each is as large as the largest.
        random_state: Seeds the samples.
    """

    def __init__(
        self,
        method: Method = defaults.AUGMENTER,
        *,
        factor: int = 1,
        balance: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.factor = factor
        self.balance = balance
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Check the input. `fit_resample` does the work."""
        self._fit_examples(X, y, classes=True)
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """The real samples and then the synthetic ones, in the containers that came in."""
        examples = self._fit_examples(X, y, classes=True)
        table, labels = examples.table, examples.y
        check_amounts(self.factor, table.shape)
        rng, totals = generator(self.random_state), table.sum(axis=1)
        codes = pd.factorize(labels)[0]
        sizes = np.bincount(codes)
        wanted = (self.factor + 1) * (sizes.max() if self.balance else sizes) - sizes
        first = np.concatenate(
            [
                spread(np.flatnonzero((codes == k) & (totals > 0)), count, rng)
                for k, count in enumerate(wanted)
            ]
        )
        augmenter = as_augmenter(self.method, parts_of(X, table.shape[1]))
        new = synthesise(augmenter, table, labels, first, rng, classes=True)
        rows: Any = np.vstack([table, new.z * totals[first, None]])
        outcome: Any = np.concatenate([labels, new.y])
        if isinstance(X, pd.DataFrame):
            rows = pd.DataFrame(rows, columns=X.columns, copy=False)
        elif sparse.issparse(X):
            rows = type(X)(rows)
        if isinstance(y, pd.Series):
            outcome = pd.Series(outcome, name=y.name, dtype=y.dtype)
        return rows, outcome

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
