"""Curved paths, from a velocity field alone."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from perturbkit.errors import LawError
from perturbkit.perturbations.base import DirectionalPerturbation
from perturbkit.simplex import Array

_TOLERANCE = 1e-10
_MAX_STEPS = 600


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
        return self._follow(z, lambda rows, _z, _v, time: duration[rows] - time)[0]

    def phi(self, z: Array) -> tuple[Array, Array]:
        crossing, time, arrived = self._follow(z, self._time_to_section)
        if not arrived.all():
            start = np.array2string(z[~arrived][0], precision=4, threshold=12)
            raise LawError(
                f"The path through z = {start} never meets the cross-section. `section` must be "
                "negative before it and positive after it, on every path."
            )
        return -time, crossing

    def phi_inverse(self, ell: Array, w: Array) -> Array:
        return self.psi(w, ell)

    def _time_to_section(self, rows: Array, z: Array, velocity: Array, time: Array) -> Array:
        """Newton's guess, or "as far as you can" where the section's slope is no guide."""
        here = self.section(z)
        fastest = np.abs(velocity / np.where(z == 0, 1, z)).max(axis=1)
        instant = 1e-6 / fastest
        slope = (self.section(z + instant[:, None] * velocity) - here) / instant
        guess = np.where(slope > 0, -here / slope, -np.sign(here) * np.inf)
        return np.where(np.abs(here) <= 1e-14, 0, guess)

    @np.errstate(all="ignore")  # a trial step may leave the domain, and is then rejected
    def _follow(self, z: Array, time_left: Callable[..., Array]) -> tuple[Array, Array, Array]:
        """Integrate until `time_left` is zero: the points, the times, and who arrived.

        Each row has a step size of its own, so that no row's accuracy depends on another's.
        """
        z, time = np.array(z, dtype=float), np.zeros(len(z))
        active = np.flatnonzero(self.moving(z))
        arrived = ~self.moving(z)
        limit, last = 0.1 / np.maximum(self.speed(z), 0.1), np.zeros(len(z))
        for _ in range(_MAX_STEPS):
            if not len(active):
                break
            here = z[active]
            velocity = self.velocity(here)
            wanted = time_left(active, here, velocity, time[active])
            # After an overshoot, close in on the target as bisection would.
            turned = wanted * last[active] < 0
            size = np.minimum(np.abs(wanted), np.where(turned, np.abs(last[active]) / 2, np.inf))
            step = np.sign(wanted) * np.minimum(size, limit[active])
            there, error = self._step(here, velocity, step)
            good = (error <= 1) & self.domain.contains(there)
            # Off the domain a field may repel, and rounding would then carry the path away.
            there = self.domain.project(there)
            growth = np.clip(0.8 * error ** (-1 / 8), 0.2, 4)
            limit[active] = np.abs(step) * np.where(good, growth, np.fmin(growth, 0.5))
            done = active[good]
            z[done], time[done], last[done] = there[good], time[done] + step[good], step[good]
            tiny = np.abs(step) <= 1e-13 * np.abs(time[active])
            arrived[active] = (size <= 1e-12 * np.abs(time[active])) | (
                good & (np.abs(step) == size) & (size < 1e-12)
            )
            # A step that shrinks to nothing without arriving has met the end of the path.
            active = active[~arrived[active] & ~tiny & np.isfinite(time[active])]
        return (np.where(self.domain.signed, z, np.maximum(z, 0)), time, arrived)

    def _step(self, z: Array, velocity: Array, step: Array) -> tuple[Array, Array]:
        """One Dormand-Prince step of order 8, and its error as a multiple of the tolerance."""
        from scipy.integrate import DOP853

        slopes = np.empty((DOP853.n_stages, z.size))
        slopes[0], steps = velocity.ravel(), np.repeat(step, z.shape[1])

        def change(weights: Array, stages: int) -> Array:
            return (weights[:stages] @ slopes[:stages] * steps).reshape(z.shape)

        for stage in range(1, DOP853.n_stages):
            slopes[stage] = self.velocity(z + change(DOP853.A[stage], stage)).ravel()
        there = z + change(DOP853.B, DOP853.n_stages)
        # Relative to each coordinate, because a share of 1e-9 needs its digits too.
        scale = _TOLERANCE * np.maximum(np.abs(z), np.abs(there)) + 1e-15 * np.abs(there - z).max(
            axis=1, keepdims=True
        )
        fifth, third = (
            np.abs(change(weights, DOP853.n_stages) / (scale + 1e-300)).max(axis=1)
            for weights in (DOP853.E5, DOP853.E3)
        )
        return there, fifth**2 / np.hypot(fifth, 0.1 * third + 1e-300)
