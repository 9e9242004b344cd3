"""What a member of the default model is, and what it is trained on."""

from typing import Protocol, Self

import attrs
import numpy as np

from perturbkit.learn.synthesis import synthesise
from perturbkit.perturbations.augmenter import Augmenter
from perturbkit.simplex import Array


class Member(Protocol):
    """A fitted model whose scores are blended."""

    def scores(self, z: Array, covariates: Array) -> Array:
        """One score for each sample and target, on any scale."""

    def importance(self, z: Array) -> Array:
        """Each part's share in the scores of these samples."""


@attrs.frozen(eq=False)
class TrainingSet:
    """Closed samples and their encoded covariates. `y` holds class codes, or else numbers."""

    z: Array
    covariates: Array
    y: Array
    n_classes: int | None
    #: The parts in each clade.
    clades: list[list[int]]

    @property
    def targets(self) -> Array:
        """A column for each class's indicator, or one column of numbers."""
        return np.eye(self.n_classes)[self.y] if self.n_classes else self.y[:, None]

    def among(self, rows: Array) -> Self:
        return attrs.evolve(self, z=self.z[rows], covariates=self.covariates[rows], y=self.y[rows])

    def augmented(self, augmenter: Augmenter, seed: int) -> Self:
        """These samples and one child of each, which has its covariates."""
        rows, rng = np.arange(len(self.y)), np.random.default_rng(seed)
        new = synthesise(augmenter, self.z, self.y, rows, rng, classes=bool(self.n_classes))
        return attrs.evolve(
            self,
            z=np.vstack([self.z, new.z]),
            covariates=np.tile(self.covariates, (2, 1)),
            y=np.concatenate([self.y, new.y]),
        )
