"""A batch's removals under one split into folds: what all the outcomes' predictions share."""

import functools
from collections.abc import Callable

import numpy as np
from scipy import sparse

from perturbkit.estimation.whole_table.features import Removals
from perturbkit.simplex import Array


class HeldOut:
    """Each entry is predicted by the fold that did not see its sample.

    Attributes:
        summaries: The summaries (k, entries) of what is left of the samples.
        folds: Each entry's fold.
    """

    def __init__(self, removals: Removals, summaries: Array, folds: Array) -> None:
        self.removals, self._sample_folds = removals, folds
        self.summaries, self.folds = summaries[:, len(folds) :], folds[removals.rows]
        self._bases: dict[int, Array] = {}

    @functools.cached_property
    def entries(self) -> list[Array]:
        """The entries of each fold."""
        return [np.flatnonzero(self.folds == fold) for fold in range(self._sample_folds.max() + 1)]

    @functools.cached_property
    def taken(self) -> sparse.csr_array:
        return self.removals.taken_by_fold(self._sample_folds)

    def basis(self, fold: int, expand: Callable[[Array], Array]) -> Array:
        """`expand` of the summaries of a fold's entries. It is the same for every outcome."""
        if fold not in self._bases:
            self._bases[fold] = expand(self.summaries.take(self.entries[fold], axis=1))
        return self._bases[fold]
