"""The time coordinate ℓ = t_w(δ) along straight paths, and its inverse.

A place on a path is u = log(done / left). In u, a speed that vanishes or blows up like a power
at an end becomes a plain exponential, so both ends are tame.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, exprel

from perturbkit.errors import LawError
from perturbkit.perturbations.lines import Lines
from perturbkit.perturbations.quadrature import SingularError, integrate
from perturbkit.simplex import Array

_FAR = 60.0  # a place this far out is the end of the path, to within rounding
_SLOWEST_DECAY = 0.08  # a tail that decays more slowly than this counts as divergent
_SETTLED = 1e-11  # a step of Newton's method this short is the last
_MOST_STEPS = 200  # far more than bisection needs to get there
_DIFFERENCE_STEP = 2e-3  # balances the error of an extrapolated difference against rounding


class Clock(ABC):
    """Reads the time at places on `lines`, which are the paths of the `effect`'s samples."""

    #: The method of the effect that gives the time.
    reads: ClassVar[str]

    def __init__(self, lines: Lines, effect: Any) -> None:
        self.lines = lines
        self.effect = effect

    @abstractmethod
    def time(self, rows: Array, u: Array) -> Array:
        """ℓ at one place on each of these paths."""

    @abstractmethod
    def elapsed(self, rows: Array, start: Array, stop: Array) -> Array:
        """The signed time from one place to another."""

    @abstractmethod
    def rate(self, rows: Array, u: Array) -> Array:
        """∂ℓ/∂u."""

    def evaluate(self, rows: Array, done: Array, left: Array) -> Array:
        """The effect's method at k places on each of m paths, given as fractions (k, m)."""
        points = self.lines.point(rows, done, left)
        method = getattr(self.effect.among(np.tile(rows, len(done))), self.reads)
        with np.errstate(all="ignore"):
            values = method(points.reshape(-1, points.shape[-1]))
        return np.reshape(values, done.shape)

    def advance(self, rows: Array, u: Array, duration: Array) -> Array:
        """The places reached after `duration`, or the path's end if that comes first.

        Newton's method, kept inside a bracket that it halves whenever a step would leave it.
        """
        u, owed = np.array(u), np.array(duration, dtype=float)
        active = np.flatnonzero(owed != 0)
        # A sample at an end of its path first steps in to a finite place.
        at_end = active[np.isinf(u[active])]
        inside = np.clip(u, -_FAR, _FAR)
        owed[at_end] -= self.elapsed(rows[at_end], u[at_end], inside[at_end])
        u[active] = inside[active]
        behind, ahead = np.full(len(u), -np.inf), np.full(len(u), np.inf)
        longest_step = np.ones(len(u))
        for _ in range(_MOST_STEPS):
            if not len(active):
                break
            here, forward = u[active], owed[active] > 0
            low = behind[active] = np.where(forward, here, behind[active])
            high = ahead[active] = np.where(forward, ahead[active], here)
            with np.errstate(all="ignore"):
                step = np.nan_to_num(owed[active] / np.maximum(self.rate(rows[active], here), 0))
                guess = here + np.clip(step, -longest_step[active], longest_step[active])
                there = np.where((low <= guess) & (guess <= high), guess, (low + high) / 2)
            longest_step[active] = np.minimum(2 * longest_step[active], (high - low) / 2)
            spent = self.elapsed(rows[active], here, there)
            # A closed form may overflow in the last 1e-16 of a path; that is as good as the end.
            ended = ~np.isfinite(spent) | (there * np.sign(owed[active]) >= _FAR)
            u[active] = np.where(ended, np.copysign(np.inf, there), there)
            owed[active] -= np.where(ended, 0, spent)
            active = active[~ended & (np.abs(there - here) > _SETTLED)]
        return u


class StatisticClock(Clock):
    """Time is a statistic of the point, given in closed form."""

    reads = "statistic"

    def time(self, rows: Array, u: Array) -> Array:
        return self.evaluate(rows, expit(u[None]), expit(-u[None]))[0]

    def elapsed(self, rows: Array, start: Array, stop: Array) -> Array:
        with np.errstate(invalid="ignore"):
            return self.time(rows, stop) - self.time(rows, start)

    def rate(self, rows: Array, u: Array) -> Array:
        return self._difference(rows, u, _DIFFERENCE_STEP)

    def _difference(self, rows: Array, u: Array, step: float) -> Array:
        around = u + np.array([[-step], [step]])
        before, after = self.evaluate(rows, expit(around), expit(-around))
        with np.errstate(invalid="ignore"):
            return (after - before) / (2 * step)

    @np.errstate(invalid="ignore")
    def speed(self, rows: Array, u: Array) -> Array:
        """The speed at which the statistic rises at unit rate."""
        # Closer to the ends than this, differences of the statistic are mostly rounding error.
        u = np.clip(u, -21, 21)
        # Richardson's extrapolation. Newton's method corrects itself, and needs none.
        rate = (4 * self.rate(rows, u) - self._difference(rows, u, 2 * _DIFFERENCE_STEP)) / 3
        lost = np.abs(rate) < 1e-10 * np.abs(self.time(rows, u))
        with np.errstate(divide="ignore"):
            speed = self.lines.length[rows] * expit(u) * expit(-u) / rate
        return np.where(lost, np.inf, speed)


class DistanceClock(StatisticClock):
    """Time is minus the distance left, read off the path and never from the points."""

    def evaluate(self, rows: Array, done: Array, left: Array) -> Array:
        return -self.lines.length[rows] * left

    def advance(self, rows: Array, u: Array, duration: Array) -> Array:
        fraction = duration / self.lines.length[rows]
        done, left = np.maximum(expit(u) + fraction, 0), np.maximum(expit(-u) - fraction, 0)
        with np.errstate(divide="ignore"):
            return np.log(done) - np.log(left)


class SpeedClock(Clock):
    """Time is the integral of 1 / speed.

    It is zero at the endpoint where the integral converges there, and otherwise halfway along
    the path. Either way the anchor depends on the path alone.
    """

    reads = "speed"

    def __init__(self, lines: Lines, effect: Any) -> None:
        super().__init__(lines, effect)
        # Beyond this fraction from an end, the speed is continued as a power of the distance.
        self.fraction = 2.0 ** (-30 // lines.flatness)
        self.edge = float(np.log(1 / self.fraction - 1))

    def time(self, rows: Array, u: Array) -> Array:
        if len(rows) > 1 and self._is_one_path(rows):
            return self._time_on_one_path(rows[:1], u)
        return self.elapsed(rows, self._anchor(rows), u)

    def elapsed(self, rows: Array, start: Array, stop: Array) -> Array:
        low, high = np.minimum(start, stop), np.maximum(start, stop)
        inner = np.clip([low, high], -self.edge, self.edge)
        try:
            total = integrate(
                lambda some, u: self._checked_rate(rows[some], u),
                inner[0],
                inner[1],
                noise=lambda u: 4e-16 * np.exp(self.lines.flatness * u),
                block=max(1, 8000 // self.lines.end.shape[1]),
            )
        except SingularError as error:
            raise self._bad_speed(rows[error.row], error.place, "falls to zero") from None
        for side, near, far in [(1, low, high), (-1, -high, -low)]:
            out = np.flatnonzero((far > self.edge) & (high > low))
            if len(out):
                beyond = np.maximum(near[out] - self.edge, 0), far[out] - self.edge
                total[out] += self._tail_integral(rows[out], side, *beyond)
        return np.where(stop < start, -total, total)

    def rate(self, rows: Array, u: Array) -> Array:
        rate = self._checked_rate(rows, np.clip(u, -self.edge, self.edge)[None])[0]
        for side in (1, -1):
            out = np.flatnonzero(side * u > self.edge)
            if len(out):
                height, decay = self._tail(rows[out], side)
                rate[out] = height * np.exp(-decay * (side * u[out] - self.edge))
        return rate

    def _is_one_path(self, rows: Array) -> bool:
        paths = np.hstack([self.lines.end[rows], self.lines.heading[rows]])
        return bool((paths == paths[0]).all()) and not self.effect.reads_samples

    def _anchor(self, rows: Array) -> Array:
        return np.where(self._tail(rows, 1)[1] > _SLOWEST_DECAY, np.inf, 0.0)

    def _time_on_one_path(self, row: Array, u: Array) -> Array:
        """Integrate between neighbours and add up, outward from the anchor."""
        knots, where = np.unique(np.append(u, self._anchor(row)), return_inverse=True)
        pieces = self.elapsed(np.repeat(row, len(knots) - 1), knots[:-1], knots[1:])
        before, after = np.split(pieces, [where[-1]])
        times = np.concatenate([-before[::-1].cumsum()[::-1], [0], after.cumsum()])
        return times[where[:-1]]

    def _checked_rate(self, rows: Array, u: Array) -> Array:
        """length · done · left / speed, worked in place because it is the solver's inner loop."""
        done = np.exp(u)
        left = 1 / (1 + done)
        done *= left
        speed = self.evaluate(rows, done, left)
        if not speed.min(initial=1) > 0:
            # Very near an end, rounding can flip the sign of a difference in the author's formula.
            speed = np.where(np.abs(u) > 14, np.abs(speed), speed)
            for node, row in np.argwhere(~(speed > 0))[:1]:
                raise self._bad_speed(rows[row], u[node, row], f"is {speed[node, row]:.3g}")
        done *= left
        done *= self.lines.length[rows]
        done /= speed
        return done

    def _tail(self, rows: Array, side: int) -> tuple[Array, Array]:
        """The rate at the edge of the trusted range, and its exponential decay beyond it."""
        # At powers of two, one minus the fraction is exact, and so is the author's formula.
        small = np.repeat([[self.fraction], [8 * self.fraction]], len(rows), axis=1)
        done, left = (1 - small, small) if side > 0 else (small, 1 - small)
        speed = self.evaluate(rows, done, left)
        with np.errstate(all="ignore"):
            rate = self.lines.length[rows] * small * (1 - small) / np.abs(speed)
            decay = np.log(rate[1] / rate[0]) / (self.edge - np.log(1 / small[1] - 1))
        return rate[0], np.where(rate[0] == 0, 1.0, np.nan_to_num(decay, posinf=0, neginf=0))

    def _tail_integral(self, rows: Array, side: int, near: Array, far: Array) -> Array:
        height, decay = self._tail(rows, side)
        with np.errstate(all="ignore"):
            endless = np.where(decay > 1e-6, 1 / decay, np.inf)
            span = np.where(np.isinf(far), endless, (far - near) * exprel(-decay * (far - near)))
            return height * np.exp(-decay * near) * span

    def _bad_speed(self, row: int, u: float, fault: str) -> LawError:
        point = self.lines.point(np.array([row]), expit([[u]]), expit([[-u]]))[0, 0]
        shown = np.array2string(point, precision=4, threshold=12)
        return LawError(
            f"The speed {fault} in mid-path, at z = {shown}. "
            "A speed must be positive between the two ends of a path: the endpoint sets the "
            "direction, and no sample could pass a point of zero speed."
        )
