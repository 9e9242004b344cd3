"""One small regression, or a stack of them, factorised once and used for many targets."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from perturbkit.estimation.normal_equations import Bordered, Equations, Inverted, bordered, diagonal
from perturbkit.inference.influence import MOST_LEVERAGE
from perturbkit.simplex import Array
from perturbkit.study import Design

# Enough to carry collinear columns through single precision, and too little to shrink a fit.
_JITTER = {np.dtype(np.float32): 1e-4, np.dtype(np.float64): 1e-8}
#: Up to this many rows are multiplied one by one.
_FEW_ROWS = 7


class LeastSquares:
    """Weighted regression on `features` (p, m), beside the means that the design absorbs.

    With a `StackedDesign`, the features are (p, effects, m), and each effect has its own fit.
    Targets have the same layout. Coefficients come last: (k, p), or (effects, k, p).
    With `overwrite`, the fit works in the features' own array, which saves a copy.
    """

    #: A feature that varies by less than this share of its size is constant, but for rounding.
    ROUNDING = 1e-5

    def __init__(self, features: Any, design: Design, overwrite: bool = False) -> None:
        self.design, self._dtype, self._jitter = design, features.dtype, _JITTER[features.dtype]
        self._root = self._inverse_root = None
        if design.weights is not None:
            root = np.sqrt(design.weights)
            self._root = root.astype(self._dtype)
            self._inverse_root = np.divide(1, root, out=np.zeros_like(root), where=root > 0)
        rounding = self._rounding_in(features)
        self._blocks: list[Any] = [self.whitened(features, overwrite)]
        gram = self._new_rows = self._products(self._blocks[0])
        self._equations: Equations = Inverted(gram, diagonal(gram) > rounding, self._jitter)

    @property
    def n_features(self) -> int:
        return self._equations.varies.shape[-1]

    def extended(self, more: Array) -> Self:
        """With further features, and without computing again what is known."""
        other, known = copy.copy(self), self._equations
        other._blocks = [*self._blocks, self.whitened(more)]
        rows = other._new_rows = other._products(other._blocks[-1])
        varies = diagonal(rows[..., self.n_features :]) > self._rounding_in(more)
        # A long chain of eliminations loses its digits, and only a stack gains time by them.
        if rows.ndim > 2:
            other._equations = Bordered(known, rows, varies, self._jitter)
        else:
            gram, varies = bordered(known.gram, rows), np.append(known.varies, varies)
            other._equations = Inverted(gram, varies, self._jitter)
        return other

    def on(self, base: "LeastSquares") -> Self:
        """An extended fit, with the features that it had before penalised as they are in `base`."""
        other, varies = copy.copy(self), self._equations.varies[..., base.n_features :]
        other._equations = Bordered(base._equations, self._new_rows, varies, self._jitter)
        return other

    def shrunk(self, penalties: Array | float) -> Self:
        """With a ridge penalty on each feature, relative to its own sum of squares."""
        other, known = copy.copy(self), self._equations
        other._equations = Inverted(known.gram, known.varies, self._jitter + penalties)
        return other

    @property
    def used(self) -> Array:
        """The degrees of freedom that the features take from the residuals: tr(H), if unshrunk."""
        return self._equations.used

    @property
    def share_left(self) -> Array:
        """The share of the errors' variance that stays in the residuals."""
        return np.maximum(1 - self.used / np.maximum(self.design.n_informative, 1), 0.01)

    def whitened(self, values: Array, overwrite: bool = False) -> Array:
        """The values less the absorbed means, times the roots of the weights."""
        in_place = overwrite and values.dtype == self._dtype
        centred = values if in_place else np.empty(values.shape, self._dtype)
        np.subtract(values, self.design.absorbed(values), out=centred)
        if self._root is not None:
            centred *= self._root
        return centred

    def slopes(self, targets: Array) -> Array:
        return self._equations.solve(self._products(self.whitened(targets)))

    def whitened_residuals(self, targets: Array) -> Array:
        """The residuals times the roots of the weights: a plain regression can go on with them."""
        return self.left_of(self.whitened(targets))

    def left_of(self, whitened: Array) -> Array:
        """The whitened residuals of targets that are whitened already."""
        return self._less(whitened, slice(None), self._equations.solve(self._products(whitened)))

    def residuals(self, targets: Array) -> Array:
        """What is left of the targets."""
        return self._unwhitened(self.whitened_residuals(targets))

    def residuals_beside(self, shrunk: "LeastSquares", targets: Array) -> Array:
        """The residuals, and then the first target's under `shrunk`, from the same products."""
        whitened = self.whitened(targets)
        moments = self._products(whitened)
        slopes = [self._equations.solve(moments), shrunk._equations.solve(moments[..., :1, :])]
        which = [*range(len(targets)), 0]
        return self._unwhitened(self._less(whitened, which, np.concatenate(slopes, axis=-2)))

    def weights(self, functional: Array) -> Array:
        """The weights on a target's values that give `functional` (p,) · its slopes."""
        combined = self._combined(self._equations.solve(functional[..., None, :]))[0].astype(float)
        return combined if self._root is None else combined * self._root

    def recovered(self, functional: Array) -> Array:
        """What those weights give for each feature: `functional` itself, if it is identified."""
        return self._equations.gram @ self._equations.solve(functional)

    def undo_leverage(self, residuals: Array, weights: Array) -> Array:
        """Residuals scaled up by the share of each unit's weighted error that this fit absorbed.

        A group's mean residual has a share of its own. Features that are constant in groups take
        far more of an error that the whole group has than of one that follows the weights.
        """
        design = self.design
        scaled = self._stretch(self._unwhitened(weights))
        if design.groups is None or design.within is not None:
            return residuals * scaled
        each = design.weigh(np.ones(residuals.shape))
        mean = design.spread(design.total(each * residuals) / np.maximum(design.total(each), 1e-30))
        return (residuals - mean) * scaled + mean * self._stretch(np.sqrt(each))

    def _stretch(self, direction: Array) -> Array:
        """1 / √(1 − h) for each sample, where h is its unit's leverage in a whitened direction."""
        design, direction = self.design, direction / np.abs(direction).max(axis=-1, keepdims=True)
        light = direction.astype(self._dtype)
        pulled = np.concatenate([design.total(light * block) for block in self._blocks])
        pulled = np.moveaxis(pulled, 0, -2)
        inverse = self._equations.solve(np.eye(self.n_features)).astype(self._dtype)
        absorbed = np.einsum("...pu,...pu->...u", inverse @ pulled, pulled)
        if design.within is None:  # the intercept
            rooted = direction if self._root is None else direction * self._root
            absorbed = absorbed + design.total(rooted) ** 2 / np.expand_dims(design.n_samples, -1)
        leverage = absorbed / np.maximum(design.total(direction**2), 1e-30)
        return design.spread(1 / np.sqrt(1 - np.minimum(leverage, MOST_LEVERAGE)))

    def _unwhitened(self, values: Array) -> Array:
        return values.astype(float) if self._inverse_root is None else values * self._inverse_root

    def _products(self, whitened: Array) -> Array:
        pieces = [products(whitened, block) for block in self._blocks]
        return np.concatenate(pieces, axis=-1, dtype=float)

    def _combined(self, slopes: Array) -> Array:
        return combination(self._blocks, slopes.astype(self._dtype))

    def _less(self, whitened: Array, which: slice | list[int], slopes: Array) -> Array:
        """Some of the whitened targets, each less its combination of the features."""
        return np.subtract(whitened[which], self._combined(slopes), order="C")

    def _rounding_in(self, features: Array) -> Array:
        """The largest sum of squares that rounding could leave of each constant feature."""
        first = features[..., :8].astype(float)  # enough to tell a feature's size
        size = np.vecdot(first, first).T / first.shape[-1]
        return self.ROUNDING**2 * size * features.shape[-1]


def products(first: Array, second: Array) -> Array:
    """The sums of products (k, p) of columns (k, m) and (p, m), for each effect of a stack."""
    return _times(_by_effect(first), _by_effect(second).mT)


def combination(blocks: Sequence[Array], slopes: Array) -> Array:
    """Σ slope × column (k, m), for slopes (k, p) that run through the blocks' p columns."""
    done = len(blocks[0])
    total = _times(slopes[..., :done], _by_effect(blocks[0]))
    for block in blocks[1:]:
        total += _times(slopes[..., done : done + len(block)], _by_effect(block))
        done += len(block)
    return total.swapaxes(0, -2)


def _by_effect(columns: Array) -> Array:
    return np.asarray(columns).swapaxes(0, -2)


def _times(rows: Array, matrix: Array) -> Array:
    """rows @ matrix. BLAS would copy the matrix first, which only pays for many rows."""
    if not 1 < rows.shape[-2] <= _FEW_ROWS:
        return rows @ matrix
    return (rows[..., None, :] @ matrix[..., None, :, :])[..., 0, :]
