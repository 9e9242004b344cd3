"""Least squares for effects whose features all agree, but for a few samples of each effect.

Removing a part changes nothing in the samples that lack it. So the sums of products over all the
samples are made once, and each effect corrects them at its carriers, the samples that it changes:

    Σ xᵢxᵢᵀ = Σ_all bᵢbᵢᵀ + Σ_carriers (xᵢxᵢᵀ − bᵢbᵢᵀ),  where b is the background.
"""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from perturbkit.estimation.least_squares import LeastSquares, combination, products
from perturbkit.simplex import Array
from perturbkit.study import Design

_SAMPLES_AT_ONCE = 8192
#: A sum of squares that is a difference is only known to about this share of what was subtracted.
_CANCELLATION = 1e-4


class Background:
    """The features of the samples as they are, with their weighted means and centred products.

    Every effect uses most of the `common` rows, and a few of the `pool`. Places run through both.
    """

    def __init__(self, common: Array, pool: Array, design: Design) -> None:
        self._common, self._pool, self.n_samples = common, pool, design.n_samples
        self.is_weighted = design.weights is not None
        self.root = np.sqrt(design.weigh(np.ones(self.n_samples, np.float32)), dtype=np.float32)
        self.means = np.concatenate([design.mean(common), design.mean(pool)])
        self.gram = np.zeros((len(self.means), len(self.means)), np.float32)
        for first in range(0, self.n_samples, _SAMPLES_AT_ONCE):
            some = slice(first, first + _SAMPLES_AT_ONCE)
            block = np.concatenate([common[:, some], pool[:, some]])
            block -= self.means[:, None]
            block *= self.root[some]
            self.gram += block @ block.T

    def combination(self, places: Array, slopes: Array) -> Array:
        """Σ slope × row (k, effects, n), for `places` (effects, p) and `slopes` (effects, k, p)."""
        n_common = len(self._common)
        on_common = slopes @ (places[..., None] == np.arange(n_common))
        total = np.tensordot(on_common.swapaxes(0, 1), self._common, axes=1)
        for effect in np.flatnonzero((places >= n_common).any(axis=1)):
            pooled = places[effect] >= n_common
            rows = self._pool[places[effect, pooled] - n_common]
            total[:, effect] += combination([rows], slopes[effect][:, pooled])
        return total


class Patched:
    """k whitened columns for each effect of a stack: rows of a background, but at the carriers.

    Args:
        carriers: The samples (effects, c) that each effect changes, padded by `is_real`.
        places: Which rows (effects, k) of the background the columns are.
        values: The columns (k, effects, 2c) at the carriers: as in the background, and then as they
            are for the effect. They are overwritten.
    """

    dtype = np.dtype(np.float32)

    def __init__(
        self,
        background: Background,
        carriers: Array,
        is_real: Array,
        places: Array,
        values: Array,
    ) -> None:
        self.background, self.carriers, self.is_real = background, carriers, is_real
        root = background.root[carriers] * is_real
        values -= background.means[places.T, None]
        values *= np.tile(root, 2)
        self.places, (self.before, self.after) = places, np.split(values, 2, axis=-1)
        #: How far the carriers move each column's mean.
        self.shift = np.vecdot(values, np.hstack([-root, root])).T / background.n_samples

    def __len__(self) -> int:
        return len(self.after)

    def __getitem__(self, columns: slice) -> Self:
        other = copy.copy(self)
        other.places, other.shift = self.places[:, columns], self.shift[:, columns]
        other.before, other.after = self.before[columns], self.after[columns]
        return other

    def __array__(self, *_: Any, **__: Any) -> Array:
        return _combination([self], self.identity())

    def identity(self) -> Array:
        """The slopes (effects, k, k) that give the columns themselves."""
        return np.tile(np.eye(len(self), dtype=self.dtype), (len(self.places), 1, 1))

    def products(self, other: "Patched") -> Array:
        """The centred sums of products (effects, k, other's k), by the formula above."""
        gram = self.background.gram
        shared = gram.take(self.places[:, :, None] * len(gram) + other.places[:, None, :])
        correction = products(self.after, other.after) - products(self.before, other.before)
        of_means = self.background.n_samples * self.shift[:, :, None] * other.shift[:, None, :]
        return shared + (correction - of_means)


def _combination(blocks: Sequence[Patched], slopes: Array) -> Array:
    """Σ slope × column (k, effects, n), over all the blocks' columns."""
    first, slopes = blocks[0], slopes.astype(np.float32)
    background, is_real = first.background, first.is_real
    places = np.hstack([block.places for block in blocks])
    means = background.means[places] + np.hstack([block.shift for block in blocks])
    total = background.combination(places, slopes)
    total -= np.vecdot(slopes, means[:, None]).T[..., None]
    if background.is_weighted:
        total *= background.root
    change = combination([block.after for block in blocks], slopes)
    change -= combination([block.before for block in blocks], slopes)
    effects, samples = is_real.nonzero()[0], first.carriers[is_real]
    for values, own in zip(total, change, strict=True):
        values[effects, samples] += own[is_real]
    return total


class PatchedLeastSquares(LeastSquares):
    """A stack's regression on `Patched` features. Plain arrays work too, but gain nothing."""

    def whitened(self, values: Any, overwrite: bool = False) -> Any:
        return values if isinstance(values, Patched) else super().whitened(values, overwrite)

    def _less(self, whitened: Any, which: slice | list[int], slopes: Array) -> Array:
        if not self._is_patched(whitened):
            return super()._less(np.asarray(whitened), which, slopes)
        slopes = np.concatenate([-slopes, whitened.identity()[:, which]], axis=-1)
        return _combination([*self._blocks, whitened], slopes)

    def _products(self, whitened: Any) -> Array:
        if not self._is_patched(whitened):
            return super()._products(whitened)
        pieces = [whitened.products(block) for block in self._blocks]
        return np.concatenate(pieces, axis=-1, dtype=float)

    def _rounding_in(self, features: Any) -> Array:
        if not isinstance(features, Patched):
            return super()._rounding_in(features)
        background = features.background
        size = background.means[features.places].astype(float) ** 2
        subtracted = background.gram.diagonal()[features.places]
        return _CANCELLATION * subtracted + self.ROUNDING**2 * size * background.n_samples

    def _is_patched(self, values: object) -> bool:
        return all(isinstance(block, Patched) for block in [*self._blocks, values])
