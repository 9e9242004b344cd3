"""The numerical side of the laws: when two values differ, and what a derivative is."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from perturbkit.perturbations.base import DirectionalPerturbation
from perturbkit.simplex import Array

# The likeliest steps come first; the search stops once every row has matched.
_STEP_LADDER = [10.0**-k for k in (7, 4, 10, 13, 1, 2, 3, 5, 6, 8, 9, 11, 12, 14, 15)]
_DERIVATIVE_TOLERANCE = 2e-3

#: A function of a perturbation and its samples.
Reading = Callable[[Any, Array], Array]


class Probe:
    """A perturbation and some samples, with the values that several laws need."""

    def __init__(self, effect: Any, z: Array, steps: tuple[float, ...]) -> None:
        self.effect, self.z = effect, z
        self.steps = steps if isinstance(effect, DirectionalPerturbation) else (1.0,)

    @functools.cached_property
    def moving(self) -> "Probe":
        """The same, on the samples where the laws on direction and φ apply."""
        keep = self.effect.moving(self.z)
        if isinstance(self.effect, DirectionalPerturbation):
            keep = keep & np.isfinite(self.effect.speed(self.z))
        return self if keep.all() else self.among(keep)

    def among(self, rows: Array | slice) -> "Probe":
        return Probe(self.effect.among(rows), self.z[rows], self.steps)

    @functools.cached_property
    def phi(self) -> tuple[Array, Array]:
        return self.effect.phi(self.z)

    @functools.cached_property
    def moved(self) -> list[Array]:
        """ψ at each of the steps."""
        return [self.effect.psi(self.z, step) for step in self.steps]

    def leaves_domain(self) -> Array:
        """Rows where the direction points off the domain."""
        return ~self.effect.domain.is_tangent(self.z, self.effect.direction(self.z))

    def differs(self, read: Reading, z: Array, expected: Array, tolerance: float = 1e-6) -> Array:
        """Rows where the reading at z is not `expected`, by more than rounding in z explains."""
        found, expected = _as_rows(read(self.effect, z)), _as_rows(expected)
        size = np.nan_to_num(np.abs(expected), posinf=0).max(axis=1, keepdims=True)
        gap = np.where(found == expected, 0, np.abs(found - expected))
        allowed = tolerance * size + 1e-9
        for pattern in (1, 2, 3):
            if (gap <= allowed).all():
                break
            jitter = 1 + 1e-13 * np.cos(pattern * np.arange(z.shape[1]) + pattern)
            nudged = _as_rows(read(self.effect, self.effect.domain.project(z * jitter)))
            allowed = allowed + 10 * np.nan_to_num(np.abs(nudged - found))
        return ~(gap <= allowed).all(axis=1)

    def changes_along_path(self, read: Reading, ahead: list[Array]) -> Array:
        """Rows where the reading changes at points ahead that are short of the path's end."""
        before, changed = read(self.effect, self.z), np.zeros(len(self.z), dtype=bool)
        for moved in ahead:
            rows = np.flatnonzero(self.effect.domain.contains(moved) & self.effect.moving(moved))
            if not len(rows):
                continue
            some = self.among(rows)
            differs = some.differs(read, moved[rows], before[rows])
            # Either end of the step may be the one that rounding disturbs.
            if differs.any():
                after = read(some.effect, moved[rows])
                changed[rows] |= differs & some.differs(read, some.z, after)
        return changed

    def wrong_derivative(self, curve: Callable[[float], Array]) -> Array:
        """Rows where the curve's derivative at zero is not speed × direction.

        No one step suits shares from 1e-9 to 1, so try many. A row is wrong if no step agrees
        with the declaration while neighbouring steps agree with each other.
        """
        norm, z = self.effect.domain.norm, self.z
        declared = self.effect.speed(z)[:, None] * self.effect.direction(z)
        origin, slopes = curve(0.0), {}
        unmatched = np.ones(len(z), dtype=bool)
        for step in _STEP_LADDER:
            slopes[step] = (curve(step) - origin) / step
            unmatched &= ~(norm(slopes[step] - declared) <= _DERIVATIVE_TOLERANCE * norm(declared))
            if not unmatched.any():
                return unmatched
        steps = np.sort(_STEP_LADDER)
        ladder = np.array([slopes[step] for step in steps])
        steady = norm(np.diff(ladder, axis=0)) < 0.1 * _DERIVATIVE_TOLERANCE * norm(ladder[1:])
        # A slope read from a change of a few roundings is no evidence.
        steady &= norm(ladder[:-1]) * steps[:-1, None] > 1e-13
        # No step moves the sample at all, although its speed is an ordinary number.
        frozen = ~ladder.any(axis=(0, 2)) & (norm(declared) > 1e-6) & (norm(declared) < 1e6)
        return unmatched & (steady.any(axis=0) | frozen)


def _as_rows(values: Array) -> Array:
    values = np.asarray(values, dtype=float)
    return values[:, None] if values.ndim == 1 else values
