"""Pouring one composition into another."""

from typing import Any, ClassVar

import numpy as np

import perturbkit as pk
from perturbkit.simplex import Array, closure


class Mix(pk.EndpointPerturbation):
    """Replace a fraction of each sample with a donor or a reference composition.

    `donor` is a mapping by part, a sequence in column order, or a table with a row for each sample.
    By default it has equal shares. A step of γ replaces the fraction 1 − exp(−γ).
    """

    donor: Any = None
    vector_fields: ClassVar = {"donor": 0.0}
    laws_tested = True

    def wording(self) -> tuple[str, float]:
        return "replacing 1% of each sample with the donor's composition", 0.01

    def endpoint(self, z: Array) -> Array:
        donor = self.vector("donor", z, default=np.ones(z.shape[1]))
        if (donor < 0).any() or not donor.any(axis=1).all():
            raise pk.InputError("`donor` needs amounts that are not negative, and not all zero.")
        return closure(donor)

    def speed(self, z: Array) -> Array:
        return self.domain.norm(self.endpoint(z) - z)

    def statistic(self, z: Array) -> Array:
        return -np.log(self.speed(z))
