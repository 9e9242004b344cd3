"""The dictionary: ways in which the outcome might depend on the position along a path."""

from collections.abc import Callable, Sequence

import attrs
import numpy as np

from perturbkit.estimation.nuisances import Nuisances
from perturbkit.estimation.path import Position
from perturbkit.simplex import Array

#: Where a bend may lie, in standard deviations from the mean.
KNOTS = (-1.0, 0.0, 1.0)


@attrs.frozen(eq=False)
class Term:
    """A function of the position, with W held fixed.

    Attributes:
        companions: Functions of W that go in with it, to absorb what it owes to W alone.
    """

    at: Callable[[Position], Array]
    companions: Sequence[Array] = ()


def slope() -> Term:
    """ℓ itself: an effect that is the same for every sample."""
    return Term(lambda position: position.ell)


def interaction(nuisances: Nuisances, feature: Array) -> Term:
    """(ℓ − Ê[L | W]) × a feature of W: a slope that varies with it."""
    centre = nuisances.centre
    companions = [feature, feature * (centre - centre.mean())]
    return Term(lambda position: (position.ell - centre) * feature, companions)


def bends(nuisances: Nuisances) -> list[Term]:
    """Curvature in ℓ: the square of its residual, and a smooth step at each of the knots."""
    centre, design = nuisances.centre, nuisances.design
    middle = design.mean(nuisances.ell)[..., None]
    spread = np.sqrt(design.mean((nuisances.ell - middle) ** 2))[..., None]

    def step(knot: float) -> Callable[[Position], Array]:
        return lambda position: np.tanh((position.ell - middle) / spread - knot)

    shapes = [lambda position: ((position.ell - centre) / spread) ** 2, *map(step, KNOTS)]
    return [Term(shape) for shape in shapes]


def of_shares(nuisances: Nuisances) -> list[list[Term]]:
    """For each share that moves: its log, its root and itself.

    Under a unit speed, a log-contrast outcome has a slope in 1 / share, which no smooth basis in ℓ
    can follow. Both curves are flat below the smallest share seen, so a zero needs no pseudocount.
    """

    def curves(k: int) -> list[Term]:
        seen = nuisances.shares[k]
        least = np.min(seen, axis=-1, where=seen > 0, initial=1.0, keepdims=True) / 2
        return [
            Term(lambda position: np.log(np.maximum(position.shares[k], least))),
            Term(lambda position: np.sqrt(np.maximum(position.shares[k], least))),
            Term(lambda position: position.shares[k]),
        ]

    return [curves(k) for k in range(len(nuisances.shares))]


def absences(nuisances: Nuisances) -> list[Term]:
    """For each share that some samples lack, whether it is zero: a finite step can end that."""

    def is_absent(k: int) -> Term:
        return Term(lambda position: 1.0 * (position.shares[k] <= 0))

    return [is_absent(k) for k, shares in enumerate(nuisances.shares) if (shares <= 0).any()]


def curvature_controls(nuisances: Nuisances) -> list[Array]:
    """Curves in Ê[L | W], which absorb what curves in ℓ owe to W."""
    centre = nuisances.centre
    scaled = (centre - centre.mean()) / (centre.std() + 1e-30)
    return [np.minimum(scaled**2, 16), np.tanh(scaled)]


def values_of(terms: Sequence[Term], position: Position) -> Array:
    return np.array([term.at(position) for term in terms])
