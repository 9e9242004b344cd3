"""Curved paths, from a velocity field alone."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from perturbkit.errors import LawError
from perturbkit.perturbations.base import DirectionalPerturbation
from perturbkit.simplex import Array

_TOLERANCE = 1e-10  # the error allowed in one step, relative to each coordinate
_MAX_STEPS = 600
_ARRIVED = 1e-12  # the time left that counts as none
#: A step is taken with the midpoint rule in this many pieces, and extrapolated to order 10.
_PIECES = (2, 4, 6, 8, 10)


class FlowPerturbation(DirectionalPerturbation):
    """Declare `velocity` and `section`, and get ψ, the speed, the direction, φ and φ⁻¹.

    w is the point where a sample's path crosses the section, and ℓ is the time since then.
    """

    @abstractmethod
    def velocity(self, z: Array) -> Array:
        """ω(z), of shape (n, d), tangent to the domain."""

    @abstractmethod
    def section(self, z: Array) -> Array:
        """A number (n,) that is negative before the cross-section and positive after it."""

    def speed(self, z: Array) -> Array:
        return self.domain.norm(self.velocity(z))

    def direction(self, z: Array) -> Array:
        speed = self.speed(z)
        return self.velocity(z) / np.where(speed > 0, speed, 1)[:, None]

    def psi(self, z: Array, gamma: float | Array) -> Array:
        duration = np.broadcast_to(gamma, len(z))
        return self._follow(z, lambda rows, _z, _velocity, time: duration[rows] - time)[0]

    def phi(self, z: Array) -> tuple[Array, Array]:
        crossing, time, arrived = self._follow(z, self._time_to_section)
        if not arrived.all():
            start = np.array2string(z[~arrived][0], precision=4, threshold=12)
            raise LawError(
                f"The path through z = {start} never meets the cross-section. `section` must be "
                "negative before it and positive after it, on every path. If paths with zeros "
                "run beside it, leave those samples out by declaring `defined`."
            )
        return -time, crossing

    def phi_inverse(self, ell: Array, w: Array) -> Array:
        return self.psi(w, ell)

    def _time_to_section(self, rows: Array, z: Array, velocity: Array, time: Array) -> Array:
        """Newton's guess, or "as far as you can" where the section's slope is no guide."""
        section = self.among(rows).section
        here = section(z)
        fastest = np.abs(velocity / np.where(z == 0, 1, z)).max(axis=1)
        instant = 1e-6 / fastest
        slope = (section(z + instant[:, None] * velocity) - here) / instant
        guess = np.where(slope > 0, -here / slope, -np.sign(here) * np.inf)
        return np.where(np.abs(here) <= 1e-14, 0, guess)

    @np.errstate(all="ignore")  # a trial step may leave the domain, and is then rejected
    def _follow(self, z: Array, time_left: Callable[..., Array]) -> tuple[Array, Array, Array]:
        """Integrate until `time_left` is zero: the points, the times, and who arrived.

        Each row has a step size of its own, so that no row's accuracy depends on another's.
        """
        z, time = np.array(z, dtype=float), np.zeros(len(z))
        arrived = ~self.moving(z)
        active = np.flatnonzero(~arrived)
        longest_step, last_step = 0.1 / np.maximum(self.speed(z), 0.1), np.zeros(len(z))
        for _ in range(_MAX_STEPS):
            if not len(active):
                break
            field, here = self.among(active).velocity, z[active]
            velocity = field(here)
            wanted = time_left(active, here, velocity, time[active])
            # After an overshoot, close in on the target as bisection would.
            overshot = wanted * last_step[active] < 0
            left = np.abs(wanted)
            left[overshot] = np.minimum(left, np.abs(last_step[active]) / 2)[overshot]
            size = np.minimum(left, longest_step[active])
            step = np.sign(wanted) * size

            there, error = _extrapolated_step(field, here, velocity, step[:, None])
            accepted = (error <= 1) & self.domain.contains(there)
            growth = np.clip(0.8 * error ** (-1 / (_PIECES[-1] - 1)), 0.2, 4)
            longest_step[active] = size * np.where(accepted, growth, np.fmin(growth, 0.5))
            moved = active[accepted]
            # Off the domain a field may repel, and rounding would then carry the path away.
            z[moved] = self.domain.project(there[accepted])
            time[moved] += step[accepted]
            last_step[moved] = step[accepted]

            so_far = np.abs(time[active])
            finished = accepted & (size == left) & (left < _ARRIVED)
            arrived[active] = finished | (left <= _ARRIVED * so_far)
            # A step that shrinks to nothing without arriving has met the end of the path.
            stuck = (size <= 0.1 * _ARRIVED * so_far) | ~np.isfinite(so_far)
            active = active[~arrived[active] & ~stuck]
        return (z if self.domain.signed else np.maximum(z, 0)), time, arrived


def _extrapolated_step(
    field: Callable[[Array], Array], z: Array, velocity: Array, step: Array
) -> tuple[Array, Array]:
    """One Gragg-Bulirsch-Stoer step, and its error as a multiple of the tolerance.

    The midpoint rule's error is a series in the square of its piece size, so Neville's scheme can
    take the results for several sizes to size zero. SciPy's solvers share one step size between
    all rows, which would let one row's accuracy depend on another's.
    """
    changes: list[Array] = []
    for k, pieces in enumerate(_PIECES):
        piece = step / pieces
        before, change = np.zeros_like(z), piece * velocity
        for _ in range(pieces - 1):
            before, change = change, before + 2 * piece * field(z + change)
        coarser, changes = changes, [change]
        for known, fewer in zip(coarser, reversed(_PIECES[:k]), strict=True):
            changes.append(changes[-1] + (changes[-1] - known) / ((pieces / fewer) ** 2 - 1))
    there = z + changes[-1]
    # Relative to each coordinate, because a share of 1e-9 needs its digits too.
    rounding = 1e-14 * np.abs(changes[-1]).max(axis=1, keepdims=True) + 1e-300
    allowed = _TOLERANCE * np.maximum(np.abs(z), np.abs(there)) + rounding
    return there, (np.abs(changes[-1] - changes[-2]) / allowed).max(axis=1)
