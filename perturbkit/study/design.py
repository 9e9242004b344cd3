"""How the samples were drawn: in groups, with weights, or several from each person."""

from typing import Any, Self

import numpy as np
from scipy import sparse

from perturbkit.simplex import Array


class Design:
    """The groups, weights and absorbed effects of some samples. It owns every mean and total.

    Methods work along the last axis of their argument, which runs over the samples.

    Attributes:
        groups: Each sample's independent unit, numbered from 0; None if the samples are the units.
        weights: Sampling weights with a mean of 1, or None.
        within: Each sample's person, if only differences within a person count; or None.
    """

    def __init__(
        self,
        n_samples: int,
        groups: Array | None = None,
        weights: Array | None = None,
        within: Array | None = None,
    ) -> None:
        self.n_samples = n_samples
        self.within = _renumbered(within)
        self.groups = self.within if groups is None else _renumbered(groups)
        self.weights = None if weights is None else weights / (weights.mean() if n_samples else 1)
        self.n_units = n_samples if self.groups is None else int(self.groups.max(initial=-1)) + 1

    def among(self, rows: Array) -> Self:
        """The design of some of the samples, given by their positions."""
        columns = self.groups, self.weights, self.within
        return type(self)(len(rows), *(None if c is None else c[rows] for c in columns))

    def reweighted(self, precision: Array | None) -> Self:
        """With each weight multiplied by the sample's precision, as a regression needs them."""
        if precision is None:
            return self
        return type(self)(self.n_samples, self.groups, self.weigh(precision), self.within)

    def same_as(self, other: "Design") -> bool:
        pairs: list[Any] = [
            (self.groups, other.groups),
            (self.weights, other.weights),
            (self.within, other.within),
        ]
        return self.n_samples == other.n_samples and all(np.array_equal(*pair) for pair in pairs)

    def weigh(self, values: Array) -> Array:
        """The values times their samples' weights."""
        return values if self.weights is None else values * self.weights

    def mean(self, values: Array) -> Array:
        """The population's mean."""
        # A dot product is three times as fast as NumPy's own mean.
        kind = _float_type(values)
        weights = np.ones(values.shape[-1], kind) if self.weights is None else self.weights
        return np.vecdot(values, weights.astype(kind, copy=False)) / np.asarray(
            self.n_samples, kind
        )

    def total(self, values: Array) -> Array:
        """The plain sum over each unit's samples."""
        return values if self.groups is None else sums_by(self.groups, values)

    def spread(self, values: Array) -> Array:
        """Give each sample its unit's value."""
        return values if self.groups is None else values[..., self.groups]

    def on_all(self, values: Array, dtype: type = np.float32) -> Array:
        """The values, in that type. A stack's are also put in their places among all samples."""
        return values.astype(dtype, copy=False)

    def variance(self, contributions: Array) -> Array:
        """The variance of a sum of terms with mean zero, which are independent between units."""
        totals = self.total(contributions)
        return np.vecdot(totals, totals)

    def absorb(self, values: Array) -> Array:
        """The values less their mean: each person's own under `within`, or else everyone's."""
        return values - self.absorbed(values)

    def absorbed(self, values: Array) -> Array:
        """The means that `absorb` takes out."""
        if self.within is None:
            return self.mean(values)[..., None]
        shares = self.shares_of_person().astype(_float_type(values))
        return self._sum_of_person(values * shares)

    def shares_of_person(self) -> Array:
        """Under `within`, each sample's share of its person's weight."""
        assert self.within is not None
        weights = self.weigh(np.ones(self.within.shape))
        return weights / self._sum_of_person(weights)

    def _sum_of_person(self, values: Array) -> Array:
        assert self.within is not None
        return sums_by(self.within, values).astype(values.dtype)[..., self.within]

    @property
    def n_absorbed(self) -> int:
        """The number of means that `absorb` takes out."""
        return 1 if self.within is None else int(self.within.max(initial=-1)) + 1

    @property
    def share_absorbed(self) -> Array | float:
        """The share of the errors' variance that goes with those means."""
        return 1 / self.n_samples if self.within is None else self.mean(self.shares_of_person())

    @property
    def n_effective(self) -> float:
        """Kish's effective number of units, (Σw)² / Σw²."""
        totals = self.total(self.weigh(np.ones(self.n_samples)))
        return float(totals.sum() ** 2 / (totals @ totals))

    @property
    def n_informative(self) -> Any:
        """The effective number of samples, less what the absorbed means take: a fit's room."""
        size = self.n_samples
        if self.weights is not None:
            size = self.n_samples**2 / np.vecdot(self.weights, self.weights)
        return size * (1 - self.share_absorbed)

    def folds(self, count: int, repeats: int, seed: int) -> Array:
        """A fold for each sample in each repeat (repeats, n). A group is never split."""
        generator = np.random.default_rng(seed)
        drawn = [generator.permutation(self.n_units) % count for _ in range(repeats)]
        return self.spread(np.array(drawn))


def sums_by(codes: Array, values: Array) -> Array:
    """Sums along the last axis, one for each code from 0 to the largest."""
    if values.ndim == 1:
        return np.bincount(codes, values)
    n = len(codes)
    membership = sparse.csc_array((np.ones(n, np.float32), codes, np.arange(n + 1)))
    return (membership @ values.reshape(-1, n).T).T.reshape(*values.shape[:-1], codes.max() + 1)


def _float_type(values: Array) -> np.dtype:
    """Single precision stays single, which halves the time of a large regression."""
    return values.dtype if values.dtype == np.float32 else np.dtype(float)


def _renumbered(codes: Array | None) -> Array | None:
    """The same codes in the same order, with no number unused."""
    return None if codes is None else (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
