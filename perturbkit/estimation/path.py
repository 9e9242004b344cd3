"""The shares that a smooth perturbation moves, along its path."""

import functools
from typing import Any

import attrs
import numpy as np

from perturbkit.perturbations import Perturbation
from perturbkit.simplex import Array

#: An outcome's dependence on the shares is followed for this many of them, those that move most.
MOST_SHARES = 8


@attrs.frozen(eq=False)
class Position:
    """Where the samples are on their paths: ℓ (m,), and the shares (c, m) that move with it."""

    ell: Array
    shares: Array


class Path:
    """A directional perturbation at the samples z (m, d)."""

    def __init__(self, effect: Any, z: Array) -> None:
        self._effect = effect
        self._z = z
        with np.errstate(all="ignore"):
            velocity = np.nan_to_num(self._effect.velocity(z))
        self._blocks = _moving_blocks(effect, z, velocity)
        self.shares, self.rates = self._blocks @ z.T, self._blocks @ velocity.T

    def shares_after(self, shift: Array) -> Array:
        return self._blocks @ self._moved(shift, slice(None)).T

    def stops(self, shift: Array | float, rows: Array | slice = slice(None)) -> Array:
        """Which of these samples reach an end of their path before they have moved that far."""
        effect, moved = self._effect.among(rows), self._moved(shift, rows)
        with np.errstate(all="ignore"):
            return ~(effect.domain.contains(moved) & effect.moving(moved) & ~effect.at_start(moved))

    def _moved(self, shift: Array | float, rows: Array | slice) -> Array:
        effect = self._effect.among(rows)
        with np.errstate(all="ignore"):
            ell, w = self._coordinates
            return effect.phi_inverse(ell[rows] + shift, w[rows])

    @functools.cached_property
    def _coordinates(self) -> tuple[Array, Array]:
        return self._effect.phi(self._z)


def _moving_blocks(effect: Perturbation, z: Array, velocity: Array) -> Array:
    """Indicators (c, d) of the blocks of parts whose total shares are followed."""
    d = z.shape[1]
    if effect.domain.signed:
        return np.empty((0, d))
    if effect.keeps_rest:
        inside = np.isin(np.arange(d), effect.focus())
        return np.array([inside, ~inside], dtype=float)
    # Rounded, so that the order of the columns cannot decide between two parts.
    movement = (np.abs(velocity) / np.sqrt(np.maximum(z, 1e-6))).mean(axis=0).astype(np.float32)
    most = np.argsort(-movement, kind="stable")[:MOST_SHARES]
    return (most[movement[most] > 1e-9 * movement.max(), None] == np.arange(d)).astype(float)
