"""Effects that move mass between parts. One part against the rest is the special case."""

from typing import Any

import attrs
import numpy as np

import perturbkit as pk
from perturbkit.simplex import Array


class _AtUnitSpeed(pk.Transfer):
    def statistic(self, z: Array) -> Array:
        return -2 * self.totals(z)[0]

    def speed(self, z: Array) -> Array:
        return (self.totals(z)[0] > 0).astype(float)


class _Multiplicative(pk.Transfer):
    """As if the target's counts were scaled up against the source's."""

    def statistic(self, z: Array) -> Array:
        source, target = self.totals(z)
        return np.log(target) - np.log(source)

    def speed(self, z: Array) -> Array:
        source, target = self.totals(z)
        return 2 * source * target / np.where(source > 0, source + target, 1)


class UnitInfluence(_AtUnitSpeed, pk.TowardPart):
    """Raise one part's share at a constant rate; the others keep their ratios."""


class MultiplicativeInfluence(_Multiplicative, pk.TowardPart):
    """Multiply one part's count; the others keep their ratios."""


class UnitAmalgamation(_AtUnitSpeed, pk.TowardSet):
    """Move mass from the source parts to the target parts at a constant rate."""


class MultiplicativeAmalgamation(_Multiplicative, pk.TowardSet):
    """Multiply the ratio of the target parts to the source parts."""


@attrs.frozen
class KnockOut(pk.Transfer, pk.BinaryPerturbation):
    """Remove one part; the others keep their ratios."""

    part: Any = None

    def blocks(self) -> tuple[Any, Any]:
        return self.part, None


@attrs.frozen
class Amalgamation(pk.Transfer, pk.BinaryPerturbation):
    """Move all of the source parts to the target parts."""

    source: Any = None
    target: Any = None

    @property
    def screened(self) -> str:
        return "target" if self.target is None and self.source is not None else "source"

    def blocks(self) -> tuple[Any, Any]:
        return self.source, self.target
