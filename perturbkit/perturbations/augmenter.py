"""Perturbations applied at random, to make training data."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

import attrs
import numpy as np

from perturbkit.errors import InputError, LawError
from perturbkit.perturbations.base import BinaryPerturbation, Perturbation
from perturbkit.simplex import Array, closure

# A block's temporaries then stay in the processor's cache.
_BLOCK_CELLS = 2**17


@attrs.frozen
class Augmenter(ABC):
    """A random way to make a sample from one or two others. Declare `draw`.

    Parameters are attrs fields. The caller chooses the parents, closes the new samples, labels
    them and weights them.
    """

    #: Whether `draw` uses the second parent.
    mixes: ClassVar[bool] = True

    @abstractmethod
    def draw(
        self, first: Array, second: Array, rng: np.random.Generator
    ) -> tuple[Array, Array | float]:
        """One new sample for each pair of rows, and the proportion that it owes to `first`.

        The rows are copies, and may be overwritten. The new samples need not be closed, and an
        empty one is replaced by its first parent. A numeric outcome is mixed in the proportion
        returned. Take all randomness from `rng`.
        """

    def encode(self, z: Array) -> Array:
        """What `draw` sees of each closed sample. Work done here is done once per real sample."""
        return z

    def bind(self, position: Callable[[Any], int]) -> Self:
        """A copy whose parts are column positions, looked up from their labels."""
        return self

    def generate(
        self,
        table: Array,
        first: Array,
        second: Array,
        rng: np.random.Generator,
        out: Array | None = None,
    ) -> tuple[Array, Array]:
        """Closed samples from the rows `first` and `second`, and their proportions of `first`."""
        z = closure(table)
        encoded = self.encode(z)
        out = np.empty((len(first), z.shape[1])) if out is None else out
        proportions, ones = np.empty(len(first)), np.ones(z.shape[1])
        size = max(_BLOCK_CELLS // z.shape[1], 1)
        for start in range(0, len(first), size):
            rows = slice(start, start + size)
            one = encoded[first[rows]]
            other = encoded[second[rows]] if self.mixes else one
            new, proportions[rows] = self.draw(one, other, rng)
            if new.shape != out[rows].shape:
                raise self._broken(f"shape {new.shape} where {out[rows].shape} was due")
            totals = new @ ones
            if new.min() < 0 or not np.isfinite(totals).all():
                raise self._broken("negative, infinite or NaN parts")
            empty = start + np.flatnonzero(totals == 0)
            totals[empty - start] = 1
            np.divide(new, totals[:, None], out=out[rows])
            if empty.size:
                out[empty], proportions[empty] = z[first[empty]], 1
        if not ((proportions >= 0) & (proportions <= 1)).all():
            raise self._broken("a proportion outside [0, 1]")
        return out, proportions

    def _broken(self, fault: str) -> LawError:
        return LawError(f"{type(self).__name__}.draw returned {fault}.")


@attrs.frozen
class RandomPerturbation(Augmenter):
    """Any perturbation as an augmenter.

    A binary one is applied in full, and a directional one for a time γ ~ U(0, `step`). One that
    names no part is aimed at a random part that the sample has, or at a random half of the parts
    if it takes a set.
    """

    perturbation: Perturbation
    step: float = attrs.field(default=0.25)
    mixes = False

    @step.validator
    def _positive(self, _: object, step: float) -> None:
        if not 0 < step < np.inf:
            raise InputError(f"`step` must be a positive number, not {step!r}.")

    def bind(self, position: Callable[[Any], int]) -> Self:
        return attrs.evolve(self, perturbation=self.perturbation.bind(position))

    def encode(self, z: Array) -> Array:
        if self.perturbation.sample_fields or self.perturbation.reads_samples:
            raise InputError(
                f"{type(self.perturbation).__name__} reads a value for each sample, and an "
                "augmenter sees only compositions."
            )
        domain = self.perturbation.domain
        points = domain.project(z)
        if outside := (~domain.contains(points[z.any(axis=1)])).sum():
            raise InputError(
                f"{type(self.perturbation).__name__} cannot move {outside} of the {len(z)} "
                f"samples: every sample must be {domain.requirement}."
            )
        return points

    def draw(self, first: Array, second: Array, rng: np.random.Generator) -> tuple[Array, float]:
        given = self.perturbation
        unaimed = given.screened and all(v is None for v in given.named_parts().values())
        one_part, d = unaimed and given.screened in given.part_fields, first.shape[1]
        # ψ promises to take only one aim and one γ a call, so rows go in small random batches.
        if one_part:
            batches = (rng.random(first.shape) * (first > 0)).argmax(axis=1)
        else:
            batches = rng.integers(32, size=len(first))
        for batch in np.unique(batches).tolist():
            parts = [batch] if one_part else rng.permutation(d)[: (d + 1) // 2].tolist()
            aimed = given.aimed_at(parts) if unaimed else given
            gamma = 1 if isinstance(given, BinaryPerturbation) else rng.uniform(0, self.step)
            first[batches == batch] = aimed.psi(first[batches == batch], gamma)
        return np.where(first < -1e-12, first, np.maximum(first, 0)), 1.0


def detection_limits(z: Array) -> Array:
    """For each closed sample, the least share that would have been seen.

    That is its own smallest share, one read in a table of counts. It is capped at the table's
    median, since a sample of a few large parts says nothing about the limit.
    """
    smallest = np.where(z > 0, z, 1).min(axis=1)
    return np.minimum(smallest, np.median(smallest))


def usual_detection_limit(z: Array) -> float:
    """The median of the closed samples' `detection_limits`."""
    return float(np.median(detection_limits(z)))
