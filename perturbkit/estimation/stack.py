"""The samples of several effects side by side, so that one NumPy call serves them all."""

import copy
import itertools
import math
from collections.abc import Sequence
from typing import Any, Self, TypeVar

import numpy as np

from perturbkit.simplex import Array
from perturbkit.study import Design

Item = TypeVar("Item")


def evenly(items: Sequence[Item], most: int) -> list[list[Item]]:
    """The items in order, in as few runs of at most this length as can be, all about equal."""
    count = math.ceil(len(items) / max(most, 1))
    ends = [len(items) * (k + 1) // count for k in range(count)]
    return [list(items[start:end]) for start, end in itertools.pairwise([0, *ends])]


def padded(rows: Sequence[Array]) -> tuple[Array, Array]:
    """An array (effects, m) in which shorter rows repeat their last entry, and which are real."""
    sizes = np.array([len(own) for own in rows])
    table = np.empty((len(rows), sizes.max()), dtype=int)
    for line, own in zip(table, rows, strict=True):
        line[: len(own)], line[len(own) :] = own, own[-1]
    return table, np.arange(sizes.max()) < sizes[:, None]


class StackedDesign(Design):
    """A design for arrays (..., effects, m). Its counts are arrays, with one entry for each effect.

    An effect with fewer than m samples repeats its last one, with a weight of zero. The samples of
    a group, and of a person, must be neighbours.
    """

    n_samples: Any
    n_units: Any

    def __init__(self, design: Design, rows: Sequence[Array]) -> None:
        self._width = design.n_samples
        self.n_samples = sizes = np.array([len(own) for own in rows])
        self.rows, self.is_real = padded(rows)
        self.groups = None if design.groups is None else design.groups[self.rows]
        self.within = None if design.within is None else design.within[self.rows]
        self._units = None if self.groups is None else _Runs(self.groups)
        self._persons = None if self.within is None else _Runs(self.within)
        self.n_units = sizes if self._units is None else self._units.counts
        self.weights = None
        if design.weights is not None:
            self.weights = self._with_mean_one(design.weights[self.rows] * self.is_real)
        elif sizes.min() < sizes.max():
            self.weights = self.is_real.astype(float)

    def reweighted(self, precision: Array | None) -> Self:
        if precision is None:
            return self
        other = copy.copy(self)
        other.weights = self._with_mean_one(self.weigh(precision))
        return other

    def total(self, values: Array) -> Array:
        return values if self._units is None else self._units.by_row(self._units.sums(values))

    def spread(self, values: Array) -> Array:
        if self._units is None:
            return values
        return self._units.spread(values[..., self._units.is_real])

    def _sum_of_person(self, values: Array) -> Array:
        assert self._persons is not None
        return self._persons.spread(self._persons.sums(values))

    @property
    def n_absorbed(self) -> Any:
        return 1 if self._persons is None else self._persons.counts

    def on_all(self, values: Array, dtype: type = np.float32) -> Array:
        """Values (..., effects, m) among all the samples, with zeros for those not fitted."""
        n_effects, width = len(self.rows), self._width
        if self.n_samples.min() == width:
            return values.astype(dtype, copy=False)
        # Padding goes to one spare cell at the end.
        cells = np.where(self.is_real, self.rows + width * np.arange(n_effects)[:, None], -1)
        wide: Array = np.zeros((*values.shape[:-2], n_effects * width + 1), dtype)
        wide[..., cells] = values
        return wide[..., :-1].reshape(*values.shape[:-1], width)

    def _with_mean_one(self, weights: Array) -> Array:
        return weights * (self.n_samples / weights.sum(axis=1))[:, None]


class _Runs:
    """The runs of equal codes in each row of an array (effects, m), numbered through all rows."""

    def __init__(self, codes: Array) -> None:
        is_first = np.diff(codes, axis=1, prepend=-1) != 0
        self._shape, self._starts = codes.shape, np.flatnonzero(is_first)
        self._lengths = np.diff(self._starts, append=codes.size)
        self.counts = is_first.sum(axis=1)
        self.is_real = np.arange(self.counts.max()) < self.counts[:, None]

    def sums(self, values: Array) -> Array:
        flat = values.reshape(*values.shape[:-2], self._lengths.sum())
        return np.add.reduceat(flat, self._starts, axis=-1)

    def spread(self, by_run: Array) -> Array:
        return np.repeat(by_run, self._lengths, axis=-1).reshape(*by_run.shape[:-1], *self._shape)

    def by_row(self, by_run: Array) -> Array:
        """As an array (..., effects, most runs), with zeros at the end of the shorter rows."""
        table = np.zeros((*by_run.shape[:-1], *self.is_real.shape), by_run.dtype)
        table[..., self.is_real] = by_run
        return table
