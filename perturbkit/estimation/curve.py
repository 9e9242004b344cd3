"""The outcome as a function of the position along a path: which terms it needs, and its effects."""

import functools
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from perturbkit.estimation import terms as dictionary
from perturbkit.estimation.nuisances import Nuisances
from perturbkit.estimation.path import Position
from perturbkit.estimation.sieve import Sieve
from perturbkit.estimation.terms import Term, values_of
from perturbkit.inference.influence import Score
from perturbkit.simplex import Array

#: A step this small, against ℓ's spread and each share, gives a derivative to about six digits.
_SMALL_STEP = 1e-3


@attrs.frozen(eq=False)
class Curve:
    """A sieve of terms along one effect's path. It starts with a constant slope."""

    nuisances: Nuisances
    sieve: Sieve
    terms: tuple[Term, ...]

    @classmethod
    def straight(cls, nuisances: Nuisances) -> Self:
        empty = cls(nuisances, Sieve(nuisances.controls, nuisances.y), ())
        return empty.with_terms([dictionary.slope()])

    @property
    def here(self) -> Position:
        return Position(self.nuisances.ell, self.nuisances.shares)

    def with_terms(self, terms: Sequence[Term], controls: Sequence[Array] = ()) -> Self:
        controls = [*controls, *(control for term in terms for control in term.companions)]
        sieve = self.sieve.with_terms(values_of(terms, self.here), controls)
        return type(self)(self.nuisances, sieve, (*self.terms, *terms))

    def evidence(self, candidates: Sequence[Term]) -> Array:
        return self.sieve.evidence([term.at(self.here) for term in candidates])

    def effect(self) -> Score:
        """The mean derivative or, for a jump, the mean change among the movers."""
        return self.sieve.score(self.derivatives(), self.nuisances.averaging)

    def change(self, shift: Array) -> Score:
        """The mean change when each sample's ℓ rises by its `shift`."""
        there = Position(self.nuisances.ell + shift, self.nuisances.path().shares_after(shift))
        responses = values_of(self.terms, there) - values_of(self.terms, self.here)
        return self.sieve.score(responses, self.nuisances.averaging)

    def derivatives(self) -> Array:
        """Each term's derivative in ℓ at each sample (terms, m), by a central difference."""
        ell, shares = self.nuisances.ell, self.nuisances.shares
        rates = self.nuisances.path().rates if len(shares) else shares
        with np.errstate(all="ignore"):
            room = np.where(shares > 0, shares / np.abs(rates), np.inf)
        step = _SMALL_STEP * functools.reduce(np.minimum, room, np.full(len(ell), ell.std()))
        step = np.maximum(step, 1e-12 * np.abs(ell).max())
        ahead, behind = (Position(ell + way * step, shares + way * step * rates) for way in (1, -1))
        return (values_of(self.terms, ahead) - values_of(self.terms, behind)) / (2 * step)
