"""The shortcut behind the fast screen: a whole sample summarised by two totals."""

import numpy as np

from perturbkit.perturbations.base import Perturbation
from perturbkit.simplex import Array


def collapse(
    effect: Perturbation, inside: Array, outside: Array, n_parts: int
) -> tuple[Perturbation, Array]:
    """The same effect on at most four parts, given the totals in and outside its focus.

    An effect that declares `keeps_rest` and `share_only` cannot tell the difference. A block of
    several parts keeps a second, empty one, because an empty block of one part has a path and an
    empty block of two has none.
    """
    focus = effect.focus()
    width = min(len(focus), 2)
    z = np.zeros((len(inside), width + min(n_parts - len(focus), 2)), order="F")
    z[:, 0], z[:, width] = inside, outside
    return effect.bind(lambda j: min(focus.index(j), 1) if j in focus else width), z
