"""What a cross-fit is asked to predict."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from perturbkit.errors import NotEstimableError
from perturbkit.simplex import Array


@attrs.frozen(eq=False)
class Target:
    """Values to predict, the samples to learn them from, and other inputs to predict at."""

    values: Array
    learner: Any = None
    usable: Array | None = None  # all the samples, if None
    also_at: Sequence[Array] = ()  # other values for the first column of x

    def train(self, test: Array) -> Array:
        """The samples to learn from while `test` is held out."""
        train = ~test if self.usable is None else ~test & self.usable
        if not train.any():
            raise NotEstimableError("too_rare", "All the samples to learn from fall in one fold.")
        return train

    def inputs(self, x: Array, test: Array) -> Array:
        """The held-out rows of x as they are, and then once for each of `also_at`."""
        return np.concatenate(
            [x[test], *(np.c_[first[test], x[test, 1:]] for first in self.also_at)]
        )

    def gather(self, pieces: Sequence[Array], tests: Sequence[Array]) -> Array:
        """From each fold's predictions (..., inputs) to one array (..., 1 + len(also_at), m)."""
        whole = np.empty((*pieces[0].shape[:-1], 1 + len(self.also_at), len(self.values)))
        for piece, test in zip(pieces, tests, strict=True):
            whole[..., test] = piece.reshape(*whole.shape[:-1], -1)
        return whole

    def error(self, predictions: Array) -> Array:
        """The mean squared error of gathered predictions, over the usable samples."""
        return ((predictions[..., 0, :] - self.values) ** 2).mean(
            axis=-1, where=True if self.usable is None else self.usable
        )
