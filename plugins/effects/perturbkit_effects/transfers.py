"""Effects that move mass between parts. One part against the rest is the special case."""

import math
from typing import Any

import numpy as np

import perturbkit as pk
from perturbkit.simplex import Array

_OTHERS = "with the others keeping their ratios"
# A percentage point leaves one block and enters the other, so it counts twice in the ℓ1 norm.
_POINT = 0.02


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

    laws_tested = True

    def wording(self) -> tuple[str, float]:
        return f"raising the share of {{part}} by one percentage point, {_OTHERS}", _POINT


class MultiplicativeInfluence(_Multiplicative, pk.TowardPart):
    """Multiply one part's count; the others keep their ratios."""

    laws_tested = True

    def wording(self) -> tuple[str, float]:
        return f"doubling the amount of {{part}}, {_OTHERS}", math.log(2)


class UnitAmalgamation(_AtUnitSpeed, pk.TowardSet):
    """Move mass from the source parts to the target parts at a constant rate."""

    laws_tested = True

    def wording(self) -> tuple[str, float]:
        if not self.keeps_rest:
            return "moving one percentage point from the source to the target ({part})", _POINT
        verb = "raising" if self.source is None else "lowering"
        return f"{verb} the share of {{part}} by one percentage point, {_OTHERS}", _POINT


class MultiplicativeAmalgamation(_Multiplicative, pk.TowardSet):
    """Multiply the ratio of the target parts to the source parts."""

    laws_tested = True

    def wording(self) -> tuple[str, float]:
        if not self.keeps_rest:
            return "doubling the ratio of the target to the source ({part})", math.log(2)
        verb = "doubling" if self.source is None else "halving"
        return f"{verb} the amount of {{part}}, {_OTHERS}", math.log(2)


class KnockOut(pk.Transfer, pk.BinaryPerturbation):
    """Remove one part; the others keep their ratios."""

    part: Any = None
    laws_tested = True

    def blocks(self) -> tuple[Any, Any]:
        return self.part, None

    def wording(self) -> tuple[str, float]:
        return f"removing {{part}}, {_OTHERS}", 1.0


class Amalgamation(pk.Transfer, pk.BinaryPerturbation):
    """Move all of the source parts to the target parts."""

    source: Any = None
    target: Any = None
    laws_tested = True

    @property
    def screened(self) -> str:
        return "target" if self.target is None and self.source is not None else "source"

    def blocks(self) -> tuple[Any, Any]:
        return self.source, self.target

    def wording(self) -> tuple[str, float]:
        if self.target is None:
            return f"removing {{part}}, {_OTHERS}", 1.0
        if self.source is None:
            return "replacing all the other parts with {part}", 1.0
        return "moving all of the source to the target ({part})", 1.0
