"""The normal equations of one small regression, or of a stack of them, ready to be solved.

Matrices are (p, p), or (effects, p, p) for a stack. A feature that does not vary gets no slope.
"""

from typing import Protocol

import numpy as np

from perturbkit.simplex import Array


class Equations(Protocol):
    """Gram × slopes = moments.

    Attributes:
        gram: The features' products with each other.
        varies: Which features vary.
        used: The degrees of freedom that the features take from the residuals: tr(H), if unshrunk.
    """

    @property
    def gram(self) -> Array: ...

    @property
    def varies(self) -> Array: ...

    @property
    def used(self) -> Array: ...

    def solve(self, moments: Array) -> Array:
        """The slopes (k, p) for the moments (k, p) of k targets."""


class Inverted:
    """By inverting the whole matrix, with `ridge` times each feature's sum of squares added."""

    def __init__(self, gram: Array, varies: Array, ridge: Array | float) -> None:
        self.gram, self.varies = gram, varies
        self._inverse = _inverse(gram, diagonal(gram), varies, ridge)
        self.used = _trace_of_product(self._inverse, gram)

    def solve(self, moments: Array) -> Array:
        return moments @ self._inverse


class Bordered:
    """Solved equations with a few more features, by eliminating the first ones.

    With the matrix [[A, B], [Bᵀ, C]], only C − BᵀA⁻¹B is inverted, so each outcome's predictions
    cost little beside controls that all outcomes share. `new_rows` is [Bᵀ, C].
    """

    def __init__(self, first: Equations, new_rows: Array, varies: Array, ridge: float) -> None:
        self._first, self._new_rows, self._count = first, new_rows, first.varies.shape[-1]
        cross, corner = new_rows[..., : self._count], new_rows[..., self._count :]
        self._on_first = first.solve(cross)
        left = corner - self._on_first @ cross.mT
        self._inverse = _inverse(left, diagonal(corner), varies, ridge)
        self.varies = np.concatenate([first.varies, varies], axis=-1)
        self.used = first.used + _trace_of_product(self._inverse, left)

    @property
    def gram(self) -> Array:
        return bordered(self._first.gram, self._new_rows)

    def solve(self, moments: Array) -> Array:
        first, new = moments[..., : self._count], moments[..., self._count :]
        slopes = (new - first @ self._on_first.mT) @ self._inverse
        return np.concatenate([self._first.solve(first) - slopes @ self._on_first, slopes], axis=-1)


def bordered(gram: Array, new_rows: Array) -> Array:
    """The symmetric matrix that has these further rows."""
    old_rows = np.concatenate([gram, new_rows[..., : gram.shape[-1]].mT], axis=-1)
    return np.concatenate([old_rows, new_rows], axis=-2)


def diagonal(matrices: Array) -> Array:
    return matrices.diagonal(axis1=-2, axis2=-1)


def _inverse(matrix: Array, squares: Array, varies: Array, ridge: Array | float) -> Array:
    """(matrix + ridge × diag(squares))⁻¹, with zeros for the features that do not vary."""
    scale = varies / np.sqrt(np.where(varies, squares, 1))
    scale = scale[..., :, None] * scale[..., None, :]
    return np.linalg.inv(matrix * scale + np.eye(matrix.shape[-1]) * ridge) * scale


def _trace_of_product(symmetric: Array, other: Array) -> Array:
    return np.einsum("...ij,...ij->...", symmetric, other)
