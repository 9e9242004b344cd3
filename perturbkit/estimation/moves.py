"""Moving a fixed amount, in the table's own units."""

from typing import Protocol

import attrs
import numpy as np

from perturbkit.perturbations import TowardSet
from perturbkit.simplex import Array

#: Amounts that differ by less than this share are equal, but for rounding.
_ROUNDING = 1e-9


class Move(Protocol):
    """A finite change of each sample."""

    def applied(self, z: Array, totals: Array) -> tuple[Array, Array]:
        """Which samples can make it, and all the samples afterwards. The others stay."""

    @property
    def needs(self) -> str:
        """What a sample must have to make it."""


@attrs.frozen
class Substitution:
    """An amount goes from the source parts to the target parts. Each side keeps its ratios.

    Attributes:
        source_name: What messages call the source.
    """

    transfer: TowardSet
    amount: float
    source_name: str

    def applied(self, z: Array, totals: Array) -> tuple[Array, Array]:
        held = self.transfer.totals(z)[0] * totals
        able = self.transfer.defined(z) & (held >= self.amount * (1 - _ROUNDING))
        fraction = np.where(able, self.amount / np.where(able, held, 1), 0)
        fraction[fraction > 1 - _ROUNDING] = 1  # all of it, so that an exact zero is left
        return able, z + fraction[:, None] * (self.transfer.endpoint(z) - z)

    @property
    def needs(self) -> str:
        return f"at least {self.amount:g} of {self.source_name}"


@attrs.frozen(eq=False)
class StepToward:
    """An amount changes hands on the way straight to a composition. Nearer samples stop there."""

    goal: Array
    amount: float
    needs = "no say in the choice"

    def applied(self, z: Array, totals: Array) -> tuple[Array, Array]:
        distance = np.abs(self.goal - z).sum(axis=1) / 2 * totals
        fraction = self.amount / np.maximum(distance, self.amount)
        return np.ones(len(z), dtype=bool), z + fraction[:, None] * (self.goal - z)
