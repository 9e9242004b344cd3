"""The unit sphere and its straight paths."""

from typing import TYPE_CHECKING, Self

import numpy as np

import perturbkit as pk
from perturbkit.simplex import Array

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy


def unit(x: Array) -> Array:
    """Each row at length one. A row of zeros stays zero."""
    # Scaled first, so that no square overflows or vanishes.
    largest = np.abs(x).max(axis=-1, keepdims=True)
    x = x / np.where(largest > 0, largest, 1)
    return x / np.where(largest > 0, np.linalg.norm(x, axis=-1, keepdims=True), 1)


def across(z: Array, pole: Array) -> Array:
    """The component of z at right angles to the pole."""
    for _ in range(2):  # near the pole, the first pass leaves mostly rounding error along it
        z = z - (z * pole).sum(axis=1, keepdims=True) * pole
    return z


class GreatCircles(pk.Lines):
    """Half circles from the antipode to the endpoint. The heading is the point halfway along."""

    flatness = 2  # near a pole, z · pole = cos θ ≈ 1 − θ² / 2

    @classmethod
    def through(cls, z: Array, end: Array) -> tuple[Self, Array, Array]:
        sideways = across(z, end)
        sine, cosine = np.linalg.norm(sideways, axis=1), (z * end).sum(axis=1)
        # Every great circle through the antipode leads to the pole, so none is its path.
        away = sine > 1e-12
        left = np.arctan2(sine, cosine) / np.pi * away
        return cls(end, unit(sideways) * away[:, None]), np.arctan2(sine, -cosine) / np.pi, left

    @property
    def length(self) -> Array:
        return np.full(len(self.end), np.pi)

    def point(self, rows: Array, done: Array, left: Array) -> Array:
        cosine, sine = _cosine_and_sine(done, left)
        return cosine * self.end[rows] + sine * self.heading[rows]

    def direction(self, done: Array, left: Array) -> Array:
        cosine, sine = _cosine_and_sine(done, left)
        return sine * self.end - cosine * self.heading


def _cosine_and_sine(done: Array, left: Array) -> tuple[Array, Array]:
    """Of the angle to the endpoint. The sine keeps its digits at both ends."""
    return np.cos(np.pi * left)[..., None], np.sin(np.pi * np.minimum(done, left))[..., None]


class Sphere(pk.Domain):
    """Unit vectors, with the Euclidean norm. Only the direction of a table's row counts."""

    requirement = "a vector with a direction, so not all zeros"
    signed = True
    lines = GreatCircles

    def project(self, x: Array) -> Array:
        return unit(x)

    def contains(self, z: Array) -> Array:
        return np.abs(self.norm(z) - 1) <= 1e-9

    def norm(self, v: Array) -> Array:
        return np.linalg.norm(v, axis=-1)

    def is_tangent(self, z: Array, v: Array) -> Array:
        return np.abs((z * v).sum(axis=1)) <= 1e-6

    def strategy(self, n_parts: int) -> "SearchStrategy[Array]":
        from hypothesis import strategies as st
        from hypothesis.extra.numpy import arrays

        anywhere = st.integers(-1000, 1000).map(float)
        on_axes = st.sampled_from([0.0, 1.0, -1.0])
        near_axes = st.sampled_from([s * 10.0**-k for k in range(7) for s in (1, -1)])
        kinds = [arrays(float, n_parts, elements=e) for e in (anywhere, on_axes, near_axes)]
        return st.one_of(kinds).filter(np.any).map(unit)
