"""What a cross-fit is asked to predict."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from perturbkit.simplex import Array


@attrs.frozen(eq=False)
class Target:
    """Values to predict, the learner (None for the default), and any sampling weights."""

    values: Array
    learner: Any = None
    weights: Array | None = None

    def weights_of(self, rows: Array) -> Array | None:
        return None if self.weights is None else self.weights[rows] / self.weights[rows].mean()

    def gather(self, pieces: Sequence[Array], tests: Sequence[Array]) -> Array:
        """From each fold's predictions (..., held out) to one array (..., m)."""
        whole = np.empty((*pieces[0].shape[:-1], len(self.values)))
        for piece, test in zip(pieces, tests, strict=True):
            whole[..., test] = piece
        return whole

    def error(self, predictions: Array) -> Array:
        """The mean squared error of gathered predictions."""
        return np.average((predictions - self.values) ** 2, axis=-1, weights=self.weights)
