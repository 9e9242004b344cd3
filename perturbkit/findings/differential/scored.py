"""The parts' scores at equal depth, and how they change with the exposure."""

import attrs
import numpy as np
from scipy import sparse

from perturbkit.findings.differential.regression import Regression
from perturbkit.findings.differential.scores import Ladder, with_cells
from perturbkit.findings.differential.thinning import log_kept
from perturbkit.simplex import Array

#: The ladder follows the logarithm to a thousandth, so no variance is smaller than this.
ROUNDING = 1e-6
# The share of thinning's own noise that `errors` adds. With it, the variance is close to the score
# test's for a Poisson count that the shallower side lacks.
_THINNING_NOISE = 0.6


@attrs.frozen(eq=False)
class Scored:
    """Scores (n, d) that a small log change moves by as much, and their slopes in that change.

    Attributes:
        weights: Each part's on the ladder's rungs.
        changes: The exposure's coefficient for each part.
        variances: Those coefficients'.
    """

    reads: sparse.csc_array
    regression: Regression
    ladder: Ladder
    weights: Array
    scores: sparse.csc_array
    slopes: sparse.csc_array
    changes: Array
    variances: Array

    @classmethod
    def of(
        cls, reads: sparse.csc_array, log_sizes: Array, regression: Regression, tuned: bool = True
    ) -> "Scored":
        """Thin the samples to equal sizes, and score them. Untuned, all rungs count alike."""
        n, d = reads.shape
        ladder = Ladder.of(reads, log_sizes, log_kept(log_sizes, regression))
        weights = ladder.best_weights(reads) if tuned else np.ones((d, len(ladder.rungs)))
        scores, slopes = ladder.score(reads, weights)
        scale = n / np.maximum(slopes.sum(axis=0), ROUNDING)
        for table in scores, slopes:
            table.data *= np.repeat(scale, np.diff(reads.indptr))
        changes, variances = regression.contrast @ scores, regression.variances(scores) + ROUNDING
        weights = weights * scale[:, None]
        return cls(reads, regression, ladder, weights, scores, slopes, changes, variances)

    @property
    def overlap(self) -> Array:
        """1 where a part's scores respond alike on both sides, and 0 where one side lacks it.

        The changes of parts that one side lacks saturate at about one value, which is no mode.
        """
        h = self.regression.contrast
        high, low = h.clip(0) @ self.slopes, (-h).clip(0) @ self.slopes
        return 4 * high * low / (high + low + ROUNDING) ** 2

    def errors(self, changes: Array, variances: Array) -> Array:
        """Standard errors, with what the residuals miss if a rare part is lower where shallower.

        The deep side's expected scores are smooth, so all the counting noise shows on the other
        side, and least when that side happens to have few reads.
        """
        h, kept = self.regression.contrast, self.ladder.kept
        noise = with_cells(self.reads, self.slopes.data**2 / self.reads.data)
        higher_where_deep = changes * (h @ (1 - kept)) > 0
        missed = _THINNING_NOISE * higher_where_deep * ((h**2 * (1 - kept) / kept) @ noise)
        return np.sqrt(variances + missed + ROUNDING)
