"""Straight paths toward an endpoint, one for each row."""

import functools
from abc import ABC, abstractmethod
from typing import ClassVar, Self

import numpy as np

from perturbkit.simplex import Array


def same_point(a: Array, b: Array) -> Array:
    """Rows that are equal up to rounding. The test is relative, so a tiny share is not a zero."""
    return (np.abs(a - b) <= 1e-12 * np.abs(a)).all(axis=1)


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

    @classmethod
    def through(cls, z: Array, end: Array) -> tuple[Self, Array, Array]:
        gap = end - z
        gained = np.maximum(gap, 0)
        lost = gained - gap
        total_gained, total_lost = gained.sum(axis=1), lost.sum(axis=1)
        away = (total_gained > 0) & (total_lost > 0)
        close = np.flatnonzero(total_lost < 1e-11)
        away[close] &= ~same_point(z[close], end[close])
        # Each side is scaled apart, so that the heading sums to zero whatever the rounding.
        gained /= np.where(away, 2 * total_gained, np.inf)[:, None]
        lost /= np.where(away, 2 * total_lost, np.inf)[:, None]
        lines = cls(end, gained - lost)
        # What is lost is known to full precision even where what is gained is 1 − (1 − 1e-9).
        left = 2 * total_lost / np.where(away, lines.length, np.inf)
        return lines, _least_ratio(z, end, gap > 0, 1.0), left

    @functools.cached_property
    def length(self) -> Array:
        room = _least_ratio(self.end, self.heading, self.heading > 0, np.inf)
        return np.where(np.isfinite(room), room, 0.0)

    @functools.cached_property
    def start(self) -> Array:
        """Where each path meets the boundary."""
        start = self.end - self.length[:, None] * self.heading
        return np.where(start > 1e-14 * self.end, start, 0.0)

    def point(self, rows: Array, done: Array, left: Array) -> Array:
        # With parts outermost in memory, every product here and every column that a speed
        # reads is one long contiguous run.
        points = np.ascontiguousarray(self.end[rows].T)[:, None, :] * done
        points += np.ascontiguousarray(self.start[rows].T)[:, None, :] * left
        return np.moveaxis(points, 0, -1)

    def direction(self, done: Array, left: Array) -> Array:
        return self.heading


def _least_ratio(top: Array, bottom: Array, among: Array, otherwise: float) -> Array:
    with np.errstate(all="ignore"):
        return np.where(among, top / bottom, otherwise).min(axis=1)
