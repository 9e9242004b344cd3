"""Every column that an effect's regression can have, at the samples as they are."""

from collections.abc import Hashable, Mapping

import numpy as np

from perturbkit.estimation.patched import Background
from perturbkit.simplex import Array
from perturbkit.study import Design

#: The place of a row of zeros.
NOTHING = 0


class Backgrounds:
    """The named blocks of rows and then the pool, under any family's weights.

    Attributes:
        places: The places of each block's rows.
        pool_start: The place of the pool's first row.
    """

    def __init__(self, blocks: Mapping[Hashable, Array], pool: Array, design: Design) -> None:
        self._common = np.vstack([np.zeros(design.n_samples), *blocks.values()], dtype=np.float32)
        self._pool, self._design, self.pool_start = pool, design, len(self._common)
        ends = np.cumsum([len(block) for block in blocks.values()])
        self.places = dict(zip(blocks, np.split(np.arange(1, self.pool_start), ends), strict=False))
        self._made: dict[bytes, Background] = {}

    def under(self, precision: Array | None) -> Background:
        """It is made when first asked for, since a screen of a few parts needs none."""
        key = b"" if precision is None else precision.tobytes()
        if key not in self._made:
            self._made[key] = Background(
                self._common, self._pool, self._design.reweighted(precision)
            )
        return self._made[key]
