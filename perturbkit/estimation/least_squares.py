"""One small regression, or a stack of them, factorised once and used for many targets."""

import copy
from typing import Self

import numpy as np

from perturbkit.inference.influence import MOST_LEVERAGE
from perturbkit.simplex import Array
from perturbkit.study import Design

# Enough to carry collinear columns through single precision, and too little to shrink a fit.
_JITTER = {np.dtype(np.float32): 1e-4, np.dtype(np.float64): 1e-8}
#: A feature that varies by less than this share of its size is constant, but for rounding.
_ROUNDING = 1e-5
_FEW_ROWS = 6


class LeastSquares:
    """Weighted regression on `features` (p, m), beside the means that the design absorbs.

    With a `StackedDesign`, the features are (p, effects, m), and each effect has its own fit.
    Targets have the same layout. Coefficients come last: (k, p), or (effects, k, p).
    """

    def __init__(self, features: Array, design: Design) -> None:
        self.design, self._dtype = design, features.dtype
        self._root = self._inverse_root = None
        if design.weights is not None:
            root = np.sqrt(design.weights)
            self._root = root.astype(self._dtype)
            self._inverse_root = np.divide(1, root, out=np.zeros_like(root), where=root > 0)
        self._blocks = [self.whitened(features)]
        self.gram = self._products(self._blocks[0])
        self._varies = self._which_vary(features, self.gram)
        self.inverse = self._inverted(self.gram, self.gram, self._varies, 0.0)

    @property
    def n_features(self) -> int:
        return self.gram.shape[-1]

    def extended(self, more: Array) -> Self:
        """With further features, and without computing again what is known."""
        other, known = copy.copy(self), self.n_features
        other._blocks = [*self._blocks, self.whitened(more)]
        new_rows = other._products(other._blocks[-1])
        old_rows = np.concatenate([self.gram, new_rows[..., :known].mT], axis=-1)
        other.gram = np.concatenate([old_rows, new_rows], axis=-2)
        varies = self._which_vary(more, new_rows[..., known:])
        other._varies = np.concatenate([self._varies, varies], axis=-1)
        # A long chain of block inverses loses its digits, and only a stack gains time by them.
        return other.on(self) if self.gram.ndim > 2 else other.shrunk(0.0)

    def on(self, base: "LeastSquares") -> Self:
        """With the first features penalised as they are in `base`, by the block inverse."""
        other, known = copy.copy(self), base.n_features
        cross, corner = self.gram[..., :known, known:], self.gram[..., known:, known:]
        slopes = base.inverse @ cross
        left = self._inverted(corner - cross.mT @ slopes, corner, self._varies[..., known:], 0.0)
        side = -slopes @ left
        top = np.concatenate([base.inverse - side @ slopes.mT, side], axis=-1)
        other.inverse = np.concatenate([top, np.concatenate([side.mT, left], axis=-1)], axis=-2)
        return other

    def shrunk(self, penalties: Array | float) -> Self:
        """With a ridge penalty on each feature, relative to its own sum of squares."""
        other = copy.copy(self)
        other.inverse = self._inverted(self.gram, self.gram, self._varies, penalties)
        return other

    @property
    def used(self) -> Array:
        """The degrees of freedom that the features take from the residuals: tr(H), if unshrunk."""
        return (self.inverse * self.gram).sum(axis=(-2, -1))

    @property
    def share_left(self) -> Array:
        """The share of the errors' variance that stays in the residuals."""
        return np.maximum(1 - self.used / np.maximum(self.design.n_informative, 1), 0.01)

    def whitened(self, values: Array) -> Array:
        """The values less the absorbed means, times the roots of the weights."""
        centred = self.design.absorb(values).astype(self._dtype, copy=False)
        if self._root is not None:
            centred *= self._root
        return centred

    def slopes(self, targets: Array) -> Array:
        return self._products(self.whitened(targets)) @ self.inverse

    def whitened_residuals(self, targets: Array) -> Array:
        """The residuals times the roots of the weights: a plain regression can go on with them."""
        left = self.whitened(targets)
        left -= self._combined(self._products(left) @ self.inverse)
        return left

    def residuals(self, targets: Array) -> Array:
        """What is left of the targets."""
        return self._unwhitened(self.whitened_residuals(targets))

    def weights(self, functional: Array) -> Array:
        """The weights on a target's values that give `functional` (p,) · its slopes."""
        combined = self._combined(functional[..., None, :] @ self.inverse)[0].astype(float)
        return combined if self._root is None else combined * self._root

    def undo_leverage(self, residuals: Array, weights: Array) -> Array:
        """Residuals scaled up by the share of each unit's weighted error that this fit absorbed."""
        design, direction = self.design, self._unwhitened(weights)
        direction = direction / np.abs(direction).max(axis=-1, keepdims=True)
        light = direction.astype(self._dtype)
        pulled = np.concatenate([design.total(block * light) for block in self._blocks])
        pulled = np.moveaxis(pulled, 0, -2)
        absorbed = ((self.inverse.astype(self._dtype) @ pulled) * pulled).sum(axis=-2)
        if design.within is None:  # the intercept
            rooted = direction if self._root is None else direction * self._root
            absorbed = absorbed + design.total(rooted) ** 2 / np.expand_dims(design.n_samples, -1)
        leverage = absorbed / np.maximum(design.total(direction**2), 1e-30)
        return residuals / design.spread(np.sqrt(1 - np.minimum(leverage, MOST_LEVERAGE)))

    def _unwhitened(self, values: Array) -> Array:
        return values.astype(float) if self._inverse_root is None else values * self._inverse_root

    def _products(self, whitened: Array) -> Array:
        rows = whitened.swapaxes(0, -2)
        pieces = [_times(rows, block.swapaxes(0, -2).mT) for block in self._blocks]
        return np.concatenate(pieces, axis=-1, dtype=float)

    def _combined(self, slopes: Array) -> Array:
        slopes, first, total = slopes.astype(self._dtype), 0, 0.0
        for block in self._blocks:
            total += _times(slopes[..., first : first + len(block)], block.swapaxes(0, -2))
            first += len(block)
        return np.swapaxes(total, 0, -2)

    def _which_vary(self, features: Array, gram: Array) -> Array:
        size = np.square(features[..., :8], dtype=float).mean(axis=-1).T
        return _diagonal(gram) > _ROUNDING**2 * size * features.shape[-1]

    def _inverted(self, matrix: Array, gram: Array, varies: Array, penalty: Array | float) -> Array:
        """(matrix + penalty × diag(gram))⁻¹, with zeros for the features that do not vary."""
        scale = varies / np.sqrt(np.where(varies, _diagonal(gram), 1))
        scale = scale[..., :, None] * scale[..., None, :]
        ridge = np.eye(matrix.shape[-1]) * (_JITTER[self._dtype] + penalty)
        return np.linalg.inv(matrix * scale + ridge) * scale


def _times(rows: Array, matrix: Array) -> Array:
    """rows @ matrix. BLAS would copy the matrix first, which only pays for many rows."""
    if not 1 < rows.shape[-2] <= _FEW_ROWS:
        return rows @ matrix
    return (rows[..., None, :] @ matrix[..., None, :, :])[..., 0, :]


def _diagonal(matrices: Array) -> Array:
    return matrices.diagonal(axis1=-2, axis2=-1)
