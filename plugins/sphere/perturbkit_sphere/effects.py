"""Turning a direction toward a pole."""

from collections.abc import Callable
from typing import Any, Self

import attrs
import numpy as np

import perturbkit as pk
from perturbkit.simplex import Array
from perturbkit_sphere.domain import Sphere, across, unit


class _OnTheSphere(pk.EndpointPerturbation):
    domain = Sphere()

    def defined(self, z: Array) -> Array:
        """All but the antipode, from which no one great circle leads to the pole."""
        return self.domain.norm(z + self.endpoint(z)) > 1e-12


@attrs.frozen
class TowardAxis(_OnTheSphere):
    """Turn each direction toward one column's positive axis, one radian at a time."""

    part: Any = None

    def endpoint(self, z: Array) -> Array:
        return np.broadcast_to(np.eye(1, z.shape[1], self.part), z.shape)


@attrs.frozen
class TowardPole(_OnTheSphere):
    """Turn each direction toward a pole, one radian at a time.

    `pole` is a sequence in column order or a mapping by column, of any length but zero. By default
    it is the last column's axis. A subclass may declare a `speed` or a `statistic`.
    """

    pole: Any = None

    def bind(self, position: Callable[[Any], int]) -> Self:
        bound = super().bind(position)
        if not hasattr(self.pole, "items"):
            return bound
        return bound.replace(pole={position(label): x for label, x in self.pole.items()})

    def endpoint(self, z: Array) -> Array:
        size = z.shape[1]
        pole = {size - 1: 1} if self.pole is None else self.pole
        if isinstance(pole, dict):
            pole = [pole.get(column, 0) for column in range(size)]
        try:
            pole = np.asarray(pole, dtype=float)
        except (TypeError, ValueError):
            raise pk.InputError(f"`pole` must hold numbers, not {self.pole!r}.") from None
        if pole.shape != (size,) or not np.isfinite(pole).all() or not pole.any():
            raise pk.InputError(f"`pole` needs {size} finite numbers, and not all zeros.")
        return np.broadcast_to(unit(pole), z.shape)


class PullToPole(TowardPole):
    """Turn each direction as a constant pull toward the pole would: at speed sin θ."""

    def speed(self, z: Array) -> Array:
        return self.domain.norm(across(z, self.endpoint(z)))
