"""The classifier to use with no tuning."""

from typing import Any, Self

import numpy as np

from perturbkit.errors import InputError
from perturbkit.learn._blend import Blend
from perturbkit.learn._folds import make_splits
from perturbkit.learn._members import EvidenceRidge, Forest
from perturbkit.learn.base import BaseClassifier, by_sample, encode_classes
from perturbkit.learn.synthesis import Method, as_augmenter, generator, parts_of
from perturbkit.simplex import Array, closure

# Each model's name, the member that scores it, and its place among that member's scores.
_MODELS = [("ridge", 0, 0), ("light ridge", 0, 1), ("forest", 1, 0), ("augmented forest", 2, 0)]
_TRIAL_TREES, _FINAL_TREES = 30, 200


class CompositionClassifier(BaseClassifier):
    """Calibrated class probabilities from counts or shares, zeros included.

    It starts from a ridge model on log shares and ranks. A lighter ridge, a random forest and a
    forest on augmented data join it only where held-out predictions clearly improve, and those
    same predictions calibrate the blend. An empty sample gets the classes' frequencies.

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
        z, n_classes = closure(table), len(self.classes_)
        self.class_prior_ = np.bincount(codes) / len(codes)
        rng, filled = generator(self.random_state), z.sum(axis=1) > 0
        groups = by_sample(X, groups, "group")
        method = self.augmentation
        method = None if method is None else as_augmenter(method, parts_of(X, z.shape[1]))
        seed = int(rng.integers(2**31 - 1))

        def members(n_trees: int) -> list[Any]:
            augmented = [] if method is None else [Forest(n_trees, method, seed)]
            return [EvidenceRidge(), Forest(n_trees, None, seed), *augmented]

        held_out, tested = [], []
        for train, test in make_splits(self.cv, codes, groups, rng):
            train, test = train[filled[train]], test[filled[test]]
            if len(train) and len(test):
                fitted = [m.fit(z[train], codes[train], n_classes) for m in members(_TRIAL_TREES)]
                held_out.append(np.concatenate([member.scores(z[test]) for member in fitted]))
                tested.append(test)
        if not tested:
            raise InputError(f"Only {filled.sum()} of the {len(z)} samples are not empty.")
        rows = np.concatenate(tested)
        units = len(set(rows if groups is None else np.asarray(groups)[rows]))
        self._blend = Blend.select(np.concatenate(held_out, axis=1), codes[rows], max(units, 2))

        chosen = [_MODELS[model] for model in self._blend.models]
        needed = {member for _, member, _ in chosen}
        self._members = {
            position: member.fit(z[filled], codes[filled], n_classes)
            for position, member in enumerate(members(_FINAL_TREES))
            if position in needed
        }
        shares = closure(self._blend.slopes.sum(axis=(1, 2))).tolist()
        self.weights_ = {name: share for (name, _, _), share in zip(chosen, shares, strict=True)}
        return self

    def predict_proba(self, X: Any) -> Array:
        """Probabilities, in the order of `classes_`."""
        z = closure(self._new_table(X))
        scores = {position: member.scores(z) for position, member in self._members.items()}
        chosen = [_MODELS[model] for model in self._blend.models]
        probabilities = self._blend.probabilities(np.stack([scores[m][k] for _, m, k in chosen]))
        probabilities[z.sum(axis=1) == 0] = self.class_prior_
        return probabilities
