"""Ridge regression whose penalties are chosen by their marginal likelihood."""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy.linalg import cho_solve

from perturbkit.simplex import Array

#: A penalty is the noise's variance over the prior variance of a standardised feature's slope.
#: These suit a feature that is believed to matter, where the noise is large, small or tiny.
CHOSEN = (50.0, 5.0, 0.3)
#: These suit one of many features, none of which need matter.
BACKGROUND = (1e8, 500.0, 120.0, 30.0, 10.0)

Block = tuple[Array, Sequence[float]]


class Ridge:
    """y on blocks of features (k, n), each block with the best of its own candidate penalties.

    Where samples come in groups, each `repeats` of them count as one.

    Attributes:
        choices: Every combination of one penalty for each block.
        evidences: The log marginal likelihood of each, up to a constant:
            -(df log(yᵀ(I - H)y) + log det(I + FFᵀ / penalties)) / 2.
    """

    def __init__(self, blocks: Sequence[Block], y: Array, df: float, repeats: float = 1) -> None:
        # With y as the last row, the last entry of the Cholesky factor is the residual's length.
        rows = np.concatenate([*(features for features, _ in blocks), y[None]], dtype=np.float32)
        self.features, self._y, k = rows[:-1], y, len(rows) - 1
        self.choices = choices = list(itertools.product(*(penalties for _, penalties in blocks)))
        penalties = repeats * np.array(choices).repeat([len(own) for own, _ in blocks], axis=1)
        grams = np.empty((len(choices), k + 1, k + 1))
        grams[:] = rows @ rows.T
        diagonals = np.einsum("cii->ci", grams)
        diagonals *= 1 + 1e-5  # more than single precision can lose
        diagonals[:, :k] += penalties
        factors = np.linalg.cholesky(grams)
        logs = np.log(np.einsum("cii->ci", factors))
        half_log_det = (logs[:, :k] - np.log(penalties) / 2).sum(axis=1)
        self.evidences = -df / repeats * logs[:, k] - half_log_det
        self._factor = factors[self.evidences.argmax(), :k, :k]

    @property
    def slopes(self) -> Array:
        """The coefficients of the features, block after block."""
        return self._solve(self._y)

    @property
    def residual(self) -> Array:
        """(I - H)y."""
        return self.left_of(self._y)

    def left_of(self, values: Array) -> Array:
        """What the same regression leaves of other values (..., n)."""
        return values - self._solve(values).T @ self.features

    def _solve(self, values: Array) -> Array:
        moments = self.features @ values.T
        return cho_solve((self._factor, True), moments, check_finite=False).astype(np.float32)
