"""Augmenters that treat a random set of parts differently from the rest."""

import attrs
import numpy as np

import perturbkit as pk
from perturbkit.simplex import Array


@attrs.frozen
class FeatureDropout(pk.Augmenter):
    """Knock out each part with probability p ~ U(0, 1); the others keep their ratios."""

    mixes = False

    def draw(self, first: Array, second: Array, rng: np.random.Generator) -> tuple[Array, float]:
        first *= _random_mask(first.shape, rng)
        return first, 1.0


@attrs.frozen
class CutMix(pk.Augmenter):
    """Take each part from one sample with probability p ~ U(0, 1), and else from another."""

    def draw(self, first: Array, second: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        mask = _random_mask(first.shape, rng)
        # Arithmetic, because np.where mispredicts a branch at every other cell of a random mask.
        first *= mask
        second *= ~mask
        first += second
        return first, np.add.reduce(mask.view(np.uint8), axis=1, dtype=np.uint32) / mask.shape[1]


def _random_mask(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Cells that are True with a probability that is uniform on (0, 1) for each row."""
    n, d = shape
    # Four 16-bit numbers come from each word, at a fraction of the cost of floats.
    words = rng.integers(2**64, size=(n, d // 4 + 1), dtype=np.uint64).view(np.uint16)
    return words[:, :d] < words[:, d : d + 1]
