"""Effects that are straight lines in Aitchison's geometry. They exist only away from zeros."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, Self

import attrs
import numpy as np

import perturbkit as pk
from perturbkit.simplex import Array, clr, clr_inverse


class _InLogRatios(pk.DirectionalPerturbation):
    """A motion that is given by the velocity of clr z."""

    domain = pk.OpenSimplex()

    @abstractmethod
    def clr_velocity(self, z: Array) -> Array: ...

    def velocity(self, z: Array) -> Array:
        growth = self.clr_velocity(z)
        # Measured from the largest part, so that a share near one loses no digits.
        growth = growth - np.take_along_axis(growth, z.argmax(axis=1)[:, None], axis=1)
        return z * (growth - (z * growth).sum(axis=1, keepdims=True))

    def speed(self, z: Array) -> Array:
        return self.domain.norm(self.velocity(z))

    def direction(self, z: Array) -> Array:
        speed = self.speed(z)
        return self.velocity(z) / np.where(speed > 0, speed, 1)[:, None]

    def _by_position(self, field: str, position: Callable[[Any], int]) -> Self:
        """Turn the labels of a field that maps parts to numbers into positions."""
        given = getattr(self, field)
        if not hasattr(given, "items"):
            return self
        return self.replace(**{field: {position(k): v for k, v in given.items()}})


def _vector(name: str, given: Any, n_parts: int) -> Array:
    """One number for each part, from a sequence or from a mapping by position."""
    if isinstance(given, Mapping):
        given = [given.get(position, 0) for position in range(n_parts)]
    try:
        vector = np.asarray(given, dtype=float)
    except ValueError:
        raise pk.InputError(f"`{name}` must hold numbers, not {given!r}.") from None
    if vector.shape != (n_parts,) or not np.isfinite(vector).all():
        raise pk.InputError(f"`{name}` needs one finite number for each of the {n_parts} parts.")
    return vector


@attrs.frozen
class LogRatio(_InLogRatios):
    """Multiply each part by exp(γu), for weights u that sum to zero.

    `u` is a sequence in column order or a mapping by part. By default the first part rises
    against the second.
    """

    u: Any = None

    def wording(self) -> tuple[str, float]:
        return "multiplying each part by 2 to the power of its weight u", float(np.log(2))

    def bind(self, position: Callable[[Any], int]) -> Self:
        return self._by_position("u", position)

    def clr_velocity(self, z: Array) -> Array:
        u = _vector("u", {0: 1, 1: -1} if self.u is None else self.u, z.shape[1])
        if not u.any() or abs(u.sum()) > 1e-8 * np.abs(u).sum():
            raise pk.InputError(
                f"`u` must sum to zero and not be all zero; its sum is {u.sum():g}."
            )
        return np.broadcast_to(u, z.shape)

    def psi(self, z: Array, gamma: float | Array) -> Array:
        return self.phi_inverse(np.broadcast_to(gamma, len(z)), clr(z))

    def phi(self, z: Array) -> tuple[Array, Array]:
        u = self.clr_velocity(z)
        ell = (clr(z) * u).sum(axis=1) / (u * u).sum(axis=1)
        return ell, clr(z) - ell[:, None] * u

    def phi_inverse(self, ell: Array, w: Array) -> Array:
        return clr_inverse(w + ell[:, None] * self.clr_velocity(w))


@attrs.frozen
class AitchisonMixup(_InLogRatios):
    """Blend each sample geometrically with a reference composition.

    `reference` is a sequence in column order or a mapping by part; by default, equal shares.
    """

    reference: Any = None

    def wording(self) -> tuple[str, float]:
        return "blending each sample 1% of the way toward the reference", 0.01

    def bind(self, position: Callable[[Any], int]) -> Self:
        return self._by_position("reference", position)

    def clr_velocity(self, z: Array) -> Array:
        gap = self._reference(z) - clr(z)
        return gap * (np.abs(gap).max(axis=1, keepdims=True) > 1e-12)

    def psi(self, z: Array, gamma: float | Array) -> Array:
        return clr_inverse(clr(z) + np.minimum(gamma, 1)[..., None] * self.clr_velocity(z))

    def phi(self, z: Array) -> tuple[Array, Array]:
        gap = -self.clr_velocity(z)
        distance = np.where(gap.any(axis=1), np.linalg.norm(gap, axis=1), 1)
        return -np.log(distance), gap / distance[:, None]

    def phi_inverse(self, ell: Array, w: Array) -> Array:
        return clr_inverse(self._reference(w) + np.exp(-ell)[:, None] * w)

    def _reference(self, z: Array) -> Array:
        if self.reference is None:
            return np.zeros(z.shape[1])
        reference = _vector("reference", self.reference, z.shape[1])
        if (reference <= 0).any():
            raise pk.InputError("`reference` needs a positive number for every part.")
        return clr(reference)
