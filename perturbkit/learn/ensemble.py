"""Choosing, training and blending the members of the default model."""

from collections.abc import Callable, Mapping
from typing import Self

import attrs
import numpy as np

from perturbkit.learn.blend import Blend, ClassBlend, NumberBlend
from perturbkit.learn.folds import Split
from perturbkit.learn.forest import Forest
from perturbkit.learn.ridge import fit_linear
from perturbkit.learn.training import Member, TrainingSet
from perturbkit.perturbations.augmenter import Augmenter
from perturbkit.simplex import Array, closure

# A fixed minority share for the forest cost nothing on tables where it is far behind the ridge,
# and helped where it is close. A few hundred samples cannot tell which is the case.
_CORE = {"ridge": 0.8, "forest": 0.2}
# For the inner folds, for a forest with only that share, and for one that has earned more.
_TRIAL_TREES, _FEW_TREES, _MANY_TREES = 20, 80, 200


@attrs.frozen(eq=False)
class Ensemble:
    """The fitted default model. It holds nothing but numbers and names, so it can be saved."""

    members: list[Member]
    blend: Blend
    #: The table's columns, in the order that the members know.
    columns: Array
    #: The prediction is `centre` + `scale` × the blend's.
    centre: float
    scale: float
    #: The prediction for an empty sample: the classes' frequencies, or the mean.
    average: Array

    @classmethod
    def fit(
        cls,
        data: TrainingSet,
        columns: Array,
        splits: list[Split],
        groups: Array | None,
        augmenter: Augmenter | None,
        seed: int,
    ) -> Self:
        """Choose and calibrate the members on `splits`, and then train them on all samples."""
        average, centre, scale = data.targets.mean(axis=0), 0.0, 1.0
        if not data.n_classes:
            centre, scale = float(data.y.mean()), float(data.y.std())
            data = attrs.evolve(data, y=(data.y - centre) / (scale or 1))

        def forest(name: str, some: TrainingSet, n_trees: int = _TRIAL_TREES) -> dict[str, Member]:
            if augmenter and name == "augmented forest":
                some = some.augmented(augmenter, seed)
            return {name: Forest.fit(some, n_trees, seed)}

        tested = np.concatenate([test for _, test in splits])
        units = max(len(set(tested if groups is None else groups[tested])), 2)
        scores = _held_out(
            lambda some: {**fit_linear(some), **forest("forest", some)}, data, splits
        )
        always = [_CORE, {"covariates": 1.0}] if "covariates" in scores else [_CORE]
        family = ClassBlend if data.n_classes else NumberBlend
        blend, added = family.select(scores, data.targets[tested], units, always)
        if augmenter and "forest" in added:
            scores |= _held_out(lambda some: forest("augmented forest", some), data, splits)
            blend, added = family.select(scores, data.targets[tested], units, always)

        members = fit_linear(data)
        for name in set(blend.models) - set(members):
            members |= forest(name, data, _MANY_TREES if name in added else _FEW_TREES)
        return cls([members[name] for name in blend.models], blend, columns, centre, scale, average)

    @property
    def weights(self) -> dict[str, float]:
        """Each member's share of the blend's slopes, by name."""
        shares = closure(self.blend.slopes.sum(axis=(1, 2))).tolist()
        return dict(zip(self.blend.models, shares, strict=True))

    def predict(self, table: Array, covariates: Array) -> Array:
        """A column for each class's probability, or one column of numbers."""
        z = closure(table[:, self.columns])
        scores = np.stack([member.scores(z, covariates) for member in self.members])
        predicted = self.centre + self.scale * self.blend.predict(scores)
        predicted[~z.any(axis=1)] = self.average
        return predicted

    def importance(self, table: Array) -> Array:
        """Each column's share in the predictions for these samples."""
        z = closure(table[:, self.columns])
        shares = np.array([member.importance(z) for member in self.members])
        return closure(list(self.weights.values()) @ shares)[np.argsort(self.columns)]


def _held_out(
    train: Callable[[TrainingSet], Mapping[str, Member]], data: TrainingSet, splits: list[Split]
) -> dict[str, Array]:
    """The scores for the test rows, of each member that every split could train."""
    scores: dict[str, list[Array]] = {}
    for rows, test in splits:
        for name, member in train(data.among(rows)).items():
            scores.setdefault(name, []).append(member.scores(data.z[test], data.covariates[test]))
    return {name: np.concatenate(f) for name, f in scores.items() if len(f) == len(splits)}
