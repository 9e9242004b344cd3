"""One small regression, factorised once and used for many targets."""

from typing import Self

import numpy as np
from scipy.linalg import lapack

from perturbkit.simplex import Array
from perturbkit.study import Design

# Enough to carry collinear columns through single precision, and too little to shrink a fit.
_JITTER = {np.dtype(np.float32): 1e-4, np.dtype(np.float64): 1e-8}


class LeastSquares:
    """Regression on an intercept and the rows of `features` (p, m), which it centres in place."""

    def __init__(self, features: Array) -> None:
        self.size = features.shape[1]
        self.mean = _centre(features)
        self.features = features
        self.gram = (features @ features.T).astype(float)
        self.penalty = np.zeros(len(features))
        self._inverse: Array | None = None
        self._used: float | None = None

    def extended(self, more: Array) -> Self:
        """With further features, and without computing again what is known."""
        known, other = len(self.mean), self._copy()
        other.features = np.concatenate([self.features, more], dtype=self.features.dtype)
        other.mean = np.concatenate([self.mean, _centre(other.features[known:])])
        other.penalty = np.concatenate([self.penalty, np.zeros(len(more))])
        other.gram = np.empty((len(other.mean),) * 2)
        other.gram[:known, :known] = self.gram
        other.gram[known:] = other.features[known:] @ other.features.T
        other.gram[:known, known:] = other.gram[known:, :known].T
        return other

    def shrunk(self, features: slice, penalty: float) -> Self:
        """With a ridge penalty on some features, relative to their own sums of squares."""
        other = self._copy()
        other.penalty = np.zeros(len(self.mean))
        other.penalty[features] = penalty
        return other

    # Not functools.cached_property: in Python 3.11, one lock would make all threads take turns.
    @property
    def inverse(self) -> Array:
        """(XᵀX + penalty)⁻¹, with zeros for the features that do not vary."""
        if self._inverse is None:
            self._inverse = self._invert()
        return self._inverse

    @property
    def used(self) -> float:
        """The degrees of freedom that the fit takes from its residuals: tr(2H − H²)."""
        if self._used is None:
            hat = self.inverse @ self.gram
            self._used = float(1 + 2 * hat.trace() - np.einsum("ij,ji", hat, hat))
        return self._used

    def _invert(self) -> Array:
        squares = self.gram.diagonal()
        if not len(squares):
            return self.gram
        varies = squares > (1e-5 * self.mean.astype(float)) ** 2 * self.size
        scale = varies / np.sqrt(np.where(varies, squares, 1))
        scale = scale[:, None] * scale
        correlations = self.gram * scale
        correlations.flat[:: len(squares) + 1] = 1 + _JITTER[self.features.dtype] + self.penalty
        factor, failed = lapack.dpotrf(correlations, lower=True)
        if failed:
            raise np.linalg.LinAlgError("the features are not finite")
        root = lapack.dtrtri(factor, lower=True)[0]
        return (root.T @ root) * scale

    def slopes(self, targets: Array) -> Array:
        """Coefficients (k, p) for targets (k, m)."""
        return self._slopes(_centred(targets))

    def _slopes(self, centred: Array) -> Array:
        return (centred.astype(self.features.dtype) @ self.features.T) @ self.inverse

    def combine(self, slopes: Array) -> Array:
        """The centred features' combination with these coefficients."""
        return slopes.astype(self.features.dtype) @ self.features

    def residuals(self, targets: Array) -> Array:
        """What is left of targets (k, m)."""
        centred = _centred(targets)
        centred -= self.combine(self._slopes(centred))
        return centred

    def weights(self, functional: Array) -> Array:
        """The weights on a target's values that give `functional` · its slopes."""
        return self.combine(functional @ self.inverse).astype(float)

    def restored(self, residuals: Array, weights: Array, design: Design) -> Array:
        """Residuals scaled up by the share of each unit's weighted error that this fit absorbed."""
        weights = weights / np.abs(weights).max()
        pulled = design.total(self.features * weights.astype(self.features.dtype))
        absorbed = np.einsum("pu,pu->u", self.inverse.astype(pulled.dtype) @ pulled, pulled)
        absorbed = absorbed + design.total(weights) ** 2 / self.size
        leverage = absorbed / np.maximum(design.total(weights**2), 1e-30)
        return residuals / design.spread(np.sqrt(1 - np.minimum(leverage, 0.9)))

    def _copy(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self), _inverse=None, _used=None)
        return other


def _centre(features: Array) -> Array:
    mean = features @ np.full(features.shape[1], 1 / features.shape[1], features.dtype)
    features -= mean[:, None]
    return mean


def _centred(targets: Array) -> Array:
    return targets - targets.sum(axis=1, keepdims=True) / targets.shape[1]
