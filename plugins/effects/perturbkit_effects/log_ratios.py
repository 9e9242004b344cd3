"""Effects that are straight lines in Aitchison's geometry."""

import math
from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

import perturbkit as pk
from perturbkit.simplex import Array, clr, clr_inverse


class _Growing(pk.DirectionalPerturbation):
    """A motion in which each part's amount grows at a rate of its own."""

    @abstractmethod
    def rates(self, z: Array) -> Array:
        """∂ log(amount) / ∂γ, of shape (n, d). Adding a number to a row changes nothing."""

    def velocity(self, z: Array) -> Array:
        rates = self.rates(z)
        # Measured from the largest part, so that a share near one loses no digits.
        rates = rates - np.take_along_axis(rates, z.argmax(axis=1)[:, None], axis=1)
        return z * (rates - (z * rates).sum(axis=1, keepdims=True))

    def speed(self, z: Array) -> Array:
        return self.domain.norm(self.velocity(z))

    def direction(self, z: Array) -> Array:
        speed = self.speed(z)
        return self.velocity(z) / np.where(speed > 0, speed, 1)[:, None]


class _AtFixedRates(_Growing):
    """ψ(z, γ) = C(z · exp(γu)), in which a zero stays zero.

    ℓ is the slope of log z on u among the parts present, and w the point of the path where ℓ = 0.
    """

    def psi(self, z: Array, gamma: float | Array) -> Array:
        with np.errstate(divide="ignore"):
            return clr_inverse(np.log(z) + np.reshape(gamma, (-1, 1)) * self.rates(z))

    def phi(self, z: Array) -> tuple[Array, Array]:
        present, rates = z > 0, self.rates(z)
        centred = present * (rates - rates.mean(axis=1, where=present, keepdims=True))
        spread = np.where(self.moving(z), (centred**2).sum(axis=1), np.inf)
        ell = (centred * np.log(np.where(present, z, 1))).sum(axis=1) / spread
        return ell, self.psi(z, -ell)

    def phi_inverse(self, ell: Array, w: Array) -> Array:
        return self.psi(w, ell)


class Scale(_AtFixedRates):
    """Multiply several parts, each by its own factor; a zero stays zero.

    `factors` is a mapping by part or a sequence in column order. A part that it leaves out keeps
    its amount. By default the first part doubles. A step of γ multiplies by the factors to the γ.
    """

    factors: Any = None
    vector_fields: ClassVar = {"factors": 1.0}
    laws_tested = True

    def wording(self) -> tuple[str, float]:
        return "multiplying each part by its factor", 1.0

    def rates(self, z: Array) -> Array:
        factors = self.vector("factors", z, default={0: 2})
        if (factors <= 0).any():
            raise pk.InputError("`factors` must be positive. To remove parts, use cke or cae.")
        return np.log(factors)


class Balance(_AtFixedRates):
    """Raise the log-ratio of the target's geometric mean to the source's; a zero stays zero.

    The geometric mean of both sets together keeps its ratio to every other part.
    """

    source: Any = None
    target: Any = None
    laws_tested = True

    @property
    def screened(self) -> str:
        return self._transfer().screened

    def check_parameters(self) -> None:
        super().check_parameters()
        self._transfer()  # refuses sets that overlap

    def wording(self) -> tuple[str, float]:
        return "doubling the target's geometric mean against the source's ({part})", math.log(2)

    def rates(self, z: Array) -> Array:
        source, target = self._transfer().masks(z.shape[1])
        rates = (source.sum() * target - target.sum() * source) / (source.sum() + target.sum())
        return np.broadcast_to(rates, z.shape)

    def _transfer(self) -> pk.TowardSet:
        return pk.TowardSet(self.source, self.target)


class LogRatio(_AtFixedRates):
    """Multiply each part by exp(γu), for weights u that sum to zero.

    `u` is a sequence in column order or a mapping by part. By default the first part rises
    against the second.
    """

    u: Any = None
    vector_fields: ClassVar = {"u": 0.0}
    domain = pk.OpenSimplex()
    laws_tested = True

    def wording(self) -> tuple[str, float]:
        return "multiplying each part by 2 to the power of its weight u", math.log(2)

    def rates(self, z: Array) -> Array:
        u = self.vector("u", z, default={0: 1, 1: -1})
        totals, sizes = u.sum(axis=1), np.abs(u).sum(axis=1)
        for total in totals[np.abs(totals) >= 1e-8 * sizes][:1]:
            raise pk.InputError(f"`u` must sum to zero and not be all zero; its sum is {total:g}.")
        return u

    def phi(self, z: Array) -> tuple[Array, Array]:
        ell, on_path = super().phi(z)
        return ell, clr(on_path)

    def phi_inverse(self, ell: Array, w: Array) -> Array:
        return clr_inverse(w + ell[:, None] * self.rates(w))


class AitchisonMixup(_Growing):
    """Blend each sample geometrically with a reference composition.

    `reference` is a sequence in column order or a mapping by part; by default, equal shares.
    """

    reference: Any = None
    vector_fields: ClassVar = {"reference": 0.0}
    domain = pk.OpenSimplex()
    laws_tested = True

    def wording(self) -> tuple[str, float]:
        return "blending each sample 1% of the way toward the reference", 0.01

    def rates(self, z: Array) -> Array:
        gap = self._reference(z) - clr(z)
        return gap * (np.abs(gap).max(axis=1, keepdims=True) > 1e-12)

    def psi(self, z: Array, gamma: float | Array) -> Array:
        return clr_inverse(clr(z) + np.minimum(gamma, 1)[..., None] * self.rates(z))

    def phi(self, z: Array) -> tuple[Array, Array]:
        gap = -self.rates(z)
        distance = np.where(gap.any(axis=1), np.linalg.norm(gap, axis=1), 1)
        return -np.log(distance), gap / distance[:, None]

    def phi_inverse(self, ell: Array, w: Array) -> Array:
        return clr_inverse(self._reference(w) + np.exp(-ell)[:, None] * w)

    def _reference(self, z: Array) -> Array:
        reference = self.vector("reference", z, default=np.ones(z.shape[1]))
        if (reference <= 0).any():
            raise pk.InputError("`reference` needs a positive number for every part.")
        return clr(reference)
