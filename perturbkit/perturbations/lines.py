"""Straight paths toward an endpoint, one for each row."""

from abc import ABC, abstractmethod
from typing import ClassVar, Self

import numpy as np

from perturbkit.simplex import Array, closure


def same_point(a: Array, b: Array) -> Array:
    """Rows that are equal up to rounding. The test is relative, so a tiny share is not a zero."""
    return (np.abs(a - b) <= 1e-12 * np.maximum(np.abs(a), np.abs(b))).all(axis=1)


class Lines(ABC):
    """The straight paths of a domain, each known by its `end` and a constant `heading`.

    A path starts as far back as the domain allows. A place on it is given by the fraction
    `done` behind it and the fraction `left` ahead. Both are passed, because one minus the other
    would lose a fraction as small as 1e-9.
    """

    #: Near an end, coordinates change as this power of the distance. It sets how close to the
    #: end a speed computed from coordinates can be trusted.
    flatness: ClassVar[int] = 1

    def __init__(self, end: Array, heading: Array) -> None:
        self.end = end
        self.heading = heading

    @classmethod
    @abstractmethod
    def through(cls, z: Array, end: Array) -> tuple[Self, Array, Array]:
        """The paths through z, with `done` and `left`. Where z is the end, `left` is 0."""

    @property
    @abstractmethod
    def length(self) -> Array:
        """The whole length of each path, in the domain's norm."""

    @abstractmethod
    def point(self, rows: Array, done: Array, left: Array) -> Array:
        """Points (k, m, d) on the m paths `rows`, at fractions of shape (k, m)."""

    @abstractmethod
    def direction(self, done: Array, left: Array) -> Array:
        """The unit tangent of each path at one place on it."""


class SimplexLines(Lines):
    """Segments from the boundary of the simplex to the endpoint."""

    def __init__(self, end: Array, heading: Array) -> None:
        super().__init__(end, heading)
        with np.errstate(all="ignore"):
            room = np.where(heading > 0, end / heading, np.inf).min(axis=1)
        self._length = np.where(np.isfinite(room), room, 0.0)
        start = end - self._length[:, None] * heading
        self.start = np.where(start > 1e-14 * end, start, 0.0)

    @classmethod
    def through(cls, z: Array, end: Array) -> tuple[Self, Array, Array]:
        gap = end - z
        gained, lost = np.maximum(gap, 0), np.maximum(-gap, 0)
        away = ~same_point(z, end) & gained.any(axis=1) & lost.any(axis=1)
        lines = cls(end, (closure(gained) - closure(lost)) * (away[:, None] / 2))
        # What is lost is known to full precision even where what is gained is 1 − (1 − 1e-9).
        left = np.where(away, 2 * lost.sum(axis=1) / np.where(away, lines.length, 1), 0.0)
        with np.errstate(all="ignore"):
            done = np.where(gained > 0, z / end, 1.0).min(axis=1)
        return lines, done, left

    @property
    def length(self) -> Array:
        return self._length

    def point(self, rows: Array, done: Array, left: Array) -> Array:
        # With parts outermost in memory, every product here and every column that a speed
        # reads is one long contiguous run.
        points = np.ascontiguousarray(self.end[rows].T)[:, None, :] * done
        points += np.ascontiguousarray(self.start[rows].T)[:, None, :] * left
        return np.moveaxis(points, 0, -1)

    def direction(self, done: Array, left: Array) -> Array:
        return self.heading
