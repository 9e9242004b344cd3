"""Adaptive integration of a different function for every row, all rows at once."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from perturbkit.simplex import Array

# Clenshaw-Curtis nodes include both ends of a panel. Gauss nodes do not, and so can miss a kink.
_NODES = chebyshev.chebpts2(17)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, 16))
_WEIGHTS = chebyshev.chebval(1, chebyshev.chebint(_TO_SERIES, lbnd=-1))
# One product gives the integral and the last terms of the series, which measure its error.
_RULE = np.vstack([_WEIGHTS, _TO_SERIES[-3:]])

_CUTS = np.array([-np.inf, -10, -5, -2, 0, 2, 5, 10, np.inf])
_TOLERANCE = 5e-10
_MAX_HALVINGS = 42


class SingularError(ArithmeticError):
    """The integral of `row` does not settle near `place`."""

    def __init__(self, row: int, place: float) -> None:
        super().__init__(row, place)
        self.row, self.place = row, place


def integrate(
    function: Callable[[Array, Array], Array],
    low: Array,
    high: Array,
    noise: Callable[[Array], Array],
    block: int,
) -> Array:
    """∫ function(rows, u) du from `low` to `high` ≥ `low`, for a function that is ≥ 0.

    `function` gets at most `block` rows at once, with u of shape (nodes, rows). `noise(|u|)` is
    its relative rounding error, below which halving a panel gains nothing.
    """
    edges = np.clip(_CUTS[:, None], low, high)
    panel, rows = np.nonzero(edges[1:] > edges[:-1])
    centre = (edges[panel + 1, rows] + edges[panel, rows]) / 2
    radius = (edges[panel + 1, rows] - edges[panel, rows]) / 2
    total, scale = np.zeros(len(low)), None
    for _ in range(_MAX_HALVINGS):
        sums = np.empty((len(_RULE), len(rows)))
        for first in range(0, len(rows), block):
            some = slice(first, first + block)
            nodes = centre[some] + _NODES[:, None] * radius[some]
            sums[:, some] = _RULE @ function(rows[some], nodes) * radius[some]
        value, error = sums[0], np.abs(sums[1:]).max(axis=0, initial=0)
        if scale is None:
            scale = np.minimum(np.bincount(rows, value, len(low)), 1)
        allowed = _TOLERANCE * (value + scale[rows]) + noise(np.abs(centre) + radius) * value
        rough = ~(error <= allowed)
        total += np.bincount(rows[~rough], value[~rough], len(low))
        if not rough.any():
            return total
        rows, centre, radius = rows[rough], centre[rough], radius[rough] / 2
        if len(rows) > 200 * len(low) + 1000:
            break
        centre = np.concatenate([centre - radius, centre + radius])
        rows, radius = np.tile(rows, 2), np.tile(radius, 2)
    raise SingularError(int(rows[0]), float(centre[0]))
