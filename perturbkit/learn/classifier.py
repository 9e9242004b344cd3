"""The classifier to use with no tuning."""

from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from perturbkit.errors import InputError
from perturbkit.learn._blend import Blend
from perturbkit.learn._folds import Split, as_groups, make_splits
from perturbkit.learn._members import EvidenceRidge, Forest
from perturbkit.learn.base import BaseClassifier, by_sample, content_keys, encode_classes
from perturbkit.learn.synthesis import Method, as_augmenter, generator, parts_of
from perturbkit.simplex import Array, closure

# Each model's name, the member that scores it, and its place among that member's scores.
_MODELS = [("ridge", 0, 0), ("light ridge", 0, 1), ("forest", 1, 0), ("augmented forest", 2, 0)]
_TRIAL_TREES, _FINAL_TREES = 30, 200


class CompositionClassifier(BaseClassifier):
    """Calibrated class probabilities from counts or shares, zeros included.

    It starts from a ridge model on log shares and ranks. A lighter ridge and a random forest join
    it only where held-out predictions clearly improve; where the forest does, a forest on
    augmented data is tried too. The same predictions calibrate the blend. An empty sample gets
    the classes' frequencies.

    Args:
        augmentation: The method that the augmented forest uses, or None to do without it.
        cv: The number of inner folds, a splitter, or a list of splits.
        random_state: Seeds the folds, the forests and the augmentation.

    Attributes:
        weights_: The share that each chosen model has in the blend, by name.
    """

    def __init__(
        self, *, augmentation: Method | None = "aitchison_mixup", cv: Any = 5, random_state: Any = 0
    ) -> None:
        self.augmentation = augmentation
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Choose, calibrate and train. Give `groups` where a subject has several samples."""
        table, y = self._fit_table_and_outcome(X, y, classes=True)
        self.classes_, codes = encode_classes(y)
        self.class_prior_ = np.bincount(codes) / len(codes)
        parts, method = pd.Index(parts_of(X, table.shape[1])), self.augmentation
        # Sorted, so that their order cannot matter, unless a method may count on positions.
        by_label = isinstance(X, pd.DataFrame) and isinstance(method, str | None)
        self._columns = np.argsort(parts.map(str), kind="stable") if by_label else slice(None)
        z, rng = closure(table[:, self._columns]), generator(self.random_state)
        method = None if method is None else as_augmenter(method, parts[self._columns])
        groups = as_groups(by_sample(X, groups, "group"), len(z))
        order = np.argsort(content_keys(z, codes), kind="stable")
        order = order[z.sum(axis=1)[order] > 0]
        splits = self._splits(order, codes, groups, rng)
        seed = int(rng.integers(2**31 - 1))

        def trained(member: int, rows: Array, n_trees: int) -> Any:
            model = (
                Forest(n_trees, method if member == 2 else None, seed)
                if member
                else EvidenceRidge()
            )
            return model.fit(z[rows], codes[rows], len(self.classes_))

        def held_out(member: int) -> Array:
            scores = [
                trained(member, train, _TRIAL_TREES).scores(z[test]) for train, test in splits
            ]
            return np.concatenate(scores, axis=1)

        tested = np.concatenate([test for _, test in splits])
        units = max(len(set(tested if groups is None else groups[tested])), 2)
        scores = np.concatenate([held_out(0), held_out(1)])
        self._blend = Blend.select(scores, codes[tested], units)
        if method is not None and len(scores) - 1 in self._blend.models:
            self._blend = Blend.select(np.concatenate([scores, held_out(2)]), codes[tested], units)

        chosen = [_MODELS[model] for model in self._blend.models]
        needed = {member for _, member, _ in chosen}
        self._members = {member: trained(member, order, _FINAL_TREES) for member in needed}
        shares = closure(self._blend.slopes.sum(axis=(1, 2))).tolist()
        self.weights_ = {name: share for (name, _, _), share in zip(chosen, shares, strict=True)}
        return self

    def predict_proba(self, X: Any) -> Array:
        """Probabilities, in the order of `classes_`."""
        z = closure(self._new_table(X)[:, self._columns])
        scores = {position: member.scores(z) for position, member in self._members.items()}
        chosen = [_MODELS[model] for model in self._blend.models]
        probabilities = self._blend.probabilities(np.stack([scores[m][k] for _, m, k in chosen]))
        probabilities[z.sum(axis=1) == 0] = self.class_prior_
        return probabilities

    def _splits(
        self, rows: Array, codes: Array, groups: Array | None, rng: np.random.Generator
    ) -> list[Split]:
        """The inner splits, of these rows alone."""
        if isinstance(self.cv, Integral | None):
            within = make_splits(
                self.cv, codes[rows], None if groups is None else groups[rows], rng
            )
            return [(rows[train], rows[test]) for train, test in within]
        given = make_splits(self.cv, codes, groups, rng)
        splits = [
            (np.intersect1d(train, rows), np.intersect1d(test, rows)) for train, test in given
        ]
        if splits := [(train, test) for train, test in splits if len(train) and len(test)]:
            return splits
        raise InputError("No split of `cv` has samples that are not empty on both sides.")
