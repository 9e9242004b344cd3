"""Turning a direction toward a pole."""

from typing import Any, ClassVar

import numpy as np

import perturbkit as pk
from perturbkit.simplex import Array
from perturbkit_sphere.domain import Sphere, across, unit


class _OnTheSphere(pk.EndpointPerturbation):
    domain = Sphere()

    def defined(self, z: Array) -> Array:
        """All but the antipode, from which no one great circle leads to the pole."""
        return self.domain.norm(z + self.endpoint(z)) > 1e-12


class TowardAxis(_OnTheSphere):
    """Turn each direction toward one column's positive axis, one radian at a time."""

    part: Any = None

    def endpoint(self, z: Array) -> Array:
        return np.broadcast_to(np.eye(1, z.shape[1], self.part), z.shape)


class TowardPole(_OnTheSphere):
    """Turn each direction toward a pole, one radian at a time.

    `pole` is a sequence in column order or a mapping by column, of any length but zero. By default
    it is the last column's axis. A subclass may declare a `speed` or a `statistic`.
    """

    pole: Any = None
    vector_fields: ClassVar = {"pole": 0.0}

    def endpoint(self, z: Array) -> Array:
        pole = self.vector("pole", z, default={z.shape[1] - 1: 1})
        if not pole.any(axis=1).all():
            raise pk.InputError("`pole` needs finite numbers, and not all zeros.")
        return unit(pole)


class PullToPole(TowardPole):
    """Turn each direction as a constant pull toward the pole would: at speed sin θ."""

    def speed(self, z: Array) -> Array:
        return self.domain.norm(across(z, self.endpoint(z)))
