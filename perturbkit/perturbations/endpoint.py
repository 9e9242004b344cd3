"""Straight motion toward an endpoint, at any speed."""

import difflib
from abc import abstractmethod

import numpy as np
from scipy.special import expit

from perturbkit.errors import LawError
from perturbkit.perturbations.base import DirectionalPerturbation
from perturbkit.perturbations.clock import Clock, DistanceClock, SpeedClock, StatisticClock
from perturbkit.perturbations.lines import Lines
from perturbkit.simplex import Array


class EndpointPerturbation(DirectionalPerturbation):
    """Declare `endpoint`, and get ψ, the direction, φ and φ⁻¹.

    The speed is 1 unless you declare `speed`, from which ℓ is solved numerically, or
    `statistic`, from which the speed is derived. Declare both where you know both: nothing is
    then solved, and the laws check that the two agree. w is the endpoint and the heading.
    """

    @abstractmethod
    def endpoint(self, z: Array) -> Array:
        """Where each sample is heading. It must stay the same all along the path."""

    def statistic(self, z: Array) -> Array:
        """ℓ in closed form: the quantity that rises at unit rate along the path."""
        lines, _, left = self._through(z)
        return -lines.length * left

    def speed(self, z: Array) -> Array:
        """The length of the velocity (n,): positive, except perhaps at the ends of a path."""
        lines, done, left = self._through(z)
        if not self._declares("statistic"):
            return (left > 0).astype(float)
        speed, rows = np.zeros(len(z)), np.flatnonzero(left > 0)
        clock, u = StatisticClock(lines, self), _place(done, left)[rows]
        # A statistic that is infinite where the path starts holds the sample there.
        speed[rows] = np.where(np.isfinite(clock.time(rows, u)), clock.speed(rows, u), 0)
        return speed

    def direction(self, z: Array) -> Array:
        lines, done, left = self._through(z)
        return lines.direction(done, left)

    def moving(self, z: Array) -> Array:
        return self._moving(z, self._through(z)[2])

    def at_start(self, z: Array) -> Array:
        return self._through(z)[1] == 0

    def phi(self, z: Array) -> tuple[Array, Array]:
        """(ℓ, w). ℓ is 0 by convention for the samples that do not move."""
        lines, done, left = self._through(z)
        ell, rows = np.zeros(len(z)), np.flatnonzero(self._moving(z, left))
        clock = self._clock(lines)
        if len(rows) and isinstance(clock, SpeedClock):
            ell[rows] = clock.time(rows, _place(done, left)[rows])
        elif len(rows):
            ell[rows] = self.among(rows).statistic(z[rows])
        return ell, np.hstack([lines.end, lines.heading])

    def phi_inverse(self, ell: Array, w: Array) -> Array:
        """The samples at (ℓ, w). An ℓ beyond either end of the path gives that end."""
        lines = self.domain.lines(*np.hsplit(w, 2))
        rows = np.flatnonzero(lines.heading.any(axis=1))
        if not len(rows):
            return np.array(lines.end)
        clock, halfway = self._clock(lines), np.zeros(len(rows))
        duration = np.broadcast_to(ell, len(w))[rows] - clock.time(rows, halfway)
        return _placed(lines.end, lines, rows, clock.advance(rows, halfway, duration))

    def psi(self, z: Array, gamma: float | Array) -> Array:
        """The samples after time gamma, one number or one for each. They stop at the end."""
        lines, done, left = self._through(z)
        duration = np.broadcast_to(gamma, len(z))
        rows = np.flatnonzero(self._moving(z, left) & (duration != 0))
        u = self._clock(lines).advance(rows, _place(done, left)[rows], duration[rows])
        return _placed(z, lines, rows, u)

    def check_paths(self, z: Array) -> None:
        """Raise `LawError` unless the speed is positive all along the paths through z."""
        lines, done, left = self._through(z)
        rows = np.flatnonzero(self._moving(z, left))
        if len(rows) and self._declares("speed"):
            far = np.full(len(rows), 8.0)  # all but the last 0.03% at each end
            SpeedClock(lines, self).elapsed(rows, -far, far)
        elif self._declares("statistic"):
            # Nine places from the sample onward, clear of the ends, where rounding rules.
            u = _place(done, left)
            rows = rows[u[rows] < 3]
            ahead = np.linspace(np.maximum(u[rows], -4), 4, 9)
            values = self._clock(lines).evaluate(rows, expit(ahead), expit(-ahead))
            if (np.diff(values, axis=0) <= 0).any():
                raise LawError("The statistic does not rise all the way to the endpoint.")

    @classmethod
    def check_declarations(cls) -> None:
        super().check_declarations()
        if not hasattr(cls.domain, "lines"):
            raise LawError(
                f"{cls.__name__} moves along straight paths, but its domain, "
                f"{type(cls.domain).__name__}, declares no `lines`. Give it a subclass of `Lines`, "
                "or write a FlowPerturbation, which needs none."
            )
        if cls._declares("speed") or cls._declares("statistic"):
            return
        # The misspelt method would never be called, and the speed would silently be 1.
        own = [n for n in dir(cls) if n[0] != "_" and callable(getattr(cls, n, None))]
        for wanted in ("speed", "statistic"):
            for near in set(difflib.get_close_matches(wanted, own, cutoff=0.85)) - {wanted}:
                raise LawError(
                    f"{cls.__name__} has a method `{near}`. Did you mean `{wanted}`? If not, start "
                    "its name with an underscore."
                )

    def _through(self, z: Array) -> tuple[Lines, Array, Array]:
        end = np.broadcast_to(np.asarray(self.endpoint(z), dtype=float), z.shape)
        return self.domain.lines.through(z, end)

    def _moving(self, z: Array, left: Array) -> Array:
        moving = self.defined(z) & (left > 0)
        if not self._declares("speed") and not self._declares("statistic"):
            return moving
        with np.errstate(all="ignore"):
            return moving & (self.speed(z) > 0)

    @classmethod
    def _declares(cls, method: str) -> bool:
        return getattr(cls, method) is not getattr(EndpointPerturbation, method)

    def _clock(self, lines: Lines) -> Clock:
        if self._declares("statistic"):
            return StatisticClock(lines, self)
        return (SpeedClock if self._declares("speed") else DistanceClock)(lines, self)


def _place(done: Array, left: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.log(done) - np.log(left)


def _placed(z: Array, lines: Lines, rows: Array, u: Array) -> Array:
    """A copy of z with these rows moved to the places u."""
    moved = np.array(z, dtype=float)
    moved[rows] = lines.point(rows, expit(u[None]), expit(-u[None]))[0]
    return moved
