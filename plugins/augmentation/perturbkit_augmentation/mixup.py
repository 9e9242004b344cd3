"""Straight lines between samples in Aitchison's geometry."""

import attrs
import numpy as np

import perturbkit as pk
from perturbkit.errors import unknown
from perturbkit.perturbations.augmenter import detection_limits
from perturbkit.simplex import Array

ZERO_RULES = ("either", "both", "fill")


@attrs.frozen
class AitchisonMixup(pk.Augmenter):
    """Blend two samples geometrically: (λ ⊙ x₁) ⊕ ((1 − λ) ⊙ x₂), with λ ~ U(0, 1).

    A parent's zero counts as half its detection limit. `zeros` says which parts the new sample
    keeps: those of `either` parent, those of `both`, or all of them (`fill`).
    """

    zeros: str = attrs.field(default="either")

    @zeros.validator
    def _known(self, _: object, zeros: str) -> None:
        if zeros not in ZERO_RULES:
            raise unknown("rule for zeros", zeros, ZERO_RULES)

    def encode(self, z: Array) -> Array:
        """Logs in units of half the detection limit: 0 where absent, else at least log 2."""
        unit = np.maximum(detection_limits(z) / 2, 1e-300)
        return np.log(np.maximum(z / unit[:, None], 1))

    def draw(self, first: Array, second: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        proportion = rng.random(len(first))
        return self.blend(first, second, proportion), proportion

    def blend(self, first: Array, second: Array, proportion: Array) -> Array:
        """The unclosed blend of encoded parents, written over them."""
        first *= proportion[:, None]
        second *= 1 - proportion[:, None]
        if self.zeros == "both":
            inside = ((proportion > 0) & (proportion < 1))[:, None]
            first[inside & (second == 0)] = second[inside & (first == 0)] = 0
        first += second
        if self.zeros == "fill":
            return np.exp(first, out=first)
        # Most cells of a sparse table stay zero, and need no exponential.
        cells = first.reshape(-1)
        present = np.flatnonzero(cells > 0)
        if len(present) == len(cells):
            return np.exp(first, out=first)
        cells[present] = np.exp(cells[present])
        return cells.reshape(first.shape)
