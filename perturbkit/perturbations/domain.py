"""The space that samples live in."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from perturbkit.perturbations.lines import Lines, SimplexLines
from perturbkit.simplex import Array, closure

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy


class Domain(ABC):
    """What the laws and the engine need to know about a sample space."""

    #: Ends the sentence "every sample must be ...", and says what to do otherwise.
    requirement: ClassVar[str] = "inside the effect's domain"
    #: Whether a table may hold negative numbers.
    signed: ClassVar[bool] = False
    #: The straight paths, for `EndpointPerturbation`.
    lines: ClassVar[type[Lines]]

    @abstractmethod
    def project(self, x: Array) -> Array:
        """Rescale raw rows, such as counts, onto the domain."""

    @abstractmethod
    def contains(self, z: Array) -> Array:
        """Which rows lie in the domain, up to rounding."""

    @abstractmethod
    def norm(self, v: Array) -> Array:
        """The length of each velocity."""

    @abstractmethod
    def is_tangent(self, z: Array, v: Array) -> Array:
        """Which unit vectors v point along the domain at z."""

    @abstractmethod
    def strategy(self, n_parts: int) -> "SearchStrategy[Array]":
        """A hypothesis strategy for one point, with the awkward ones well represented."""


class Simplex(Domain):
    """Non-negative parts that sum to one, with the ℓ1 norm."""

    requirement = "a composition of non-negative parts"
    lines = SimplexLines

    def project(self, x: Array) -> Array:
        return closure(x)

    def contains(self, z: Array) -> Array:
        return (z >= -1e-15).all(axis=1) & (np.abs(z.sum(axis=1) - 1) <= 1e-9)

    def norm(self, v: Array) -> Array:
        return np.abs(v).sum(axis=-1)

    def is_tangent(self, z: Array, v: Array) -> Array:
        return (np.abs(v.sum(axis=1)) <= 1e-6) & ((z > 0) | (v >= -1e-9)).all(axis=1)

    def strategy(self, n_parts: int) -> "SearchStrategy[Array]":
        from perturbkit.perturbations.strategies import compositions

        return compositions(n_parts)


class OpenSimplex(Simplex):
    """Compositions with no zero, where log-ratios exist."""

    requirement = (
        "free of zeros, because log-ratios do not exist at zero. Use an effect that takes zeros "
        "as they are (see `perturbkit list`), or sum rare parts into larger ones"
    )

    def contains(self, z: Array) -> Array:
        return super().contains(z) & (z > 0).all(axis=1)

    def strategy(self, n_parts: int) -> "SearchStrategy[Array]":
        from perturbkit.perturbations.strategies import compositions

        return compositions(n_parts, zeros=False)
