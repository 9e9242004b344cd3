"""A batch's values at some samples, with or without each effect's parts."""

from collections.abc import Sequence

import attrs
import numpy as np

from perturbkit.estimation.whole_table.batch import Batch
from perturbkit.estimation.whole_table.controls import Picks
from perturbkit.simplex import Array


@attrs.frozen(eq=False)
class Cells:
    """Samples (effects, m) or (m,), and their `columns` in the batch's tables."""

    batch: Batch
    samples: Array
    columns: Array

    def of(self, table: Array) -> Array:
        """The values in one of the batch's tables (k, n + entries)."""
        return table.take(self.columns, axis=-1)

    def controls(self, room: Array, picks: Sequence[Picks]) -> Array:
        """The covariates, as many summaries as each effect has room for, and any picked features.

        An effect with fewer than the others has rows of zeros.
        """
        covariates, summaries = self.batch.fits.covariates, self.batch.summaries[: room.max()]
        start, end = len(covariates), len(covariates) + len(summaries)
        most_picked = max(map(len, picks), default=0)
        controls = np.empty((end + most_picked, *self.samples.shape), np.float32)
        # With any other mode, NumPy would fill a buffer first.
        covariates.take(self.samples, axis=1, out=controls[:start], mode="clip")
        summaries.take(self.columns, axis=1, out=controls[start:end], mode="clip")
        controls[start:end][np.greater_equal.outer(np.arange(len(summaries)), room)] = 0
        if most_picked:
            self._fill(controls[end:].reshape(most_picked, len(picks), -1).swapaxes(0, 1), picks)
        return controls

    def _fill(self, blocks: Array, picks: Sequence[Picks]) -> None:
        samples, log_growth = np.atleast_2d(self.samples, self.of(self.batch.log_growth))
        for block, own, rows, growth in zip(blocks, picks, samples, log_growth, strict=True):
            count = len(own.places)
            block[:count] = self.batch.fits.controls.pooled(own.places, rows, growth)
            block[count:] = 0
            block[count : len(own), : own.inner.shape[1]] = own.inner
