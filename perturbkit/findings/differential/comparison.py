"""Which parts differ with one exposure, on arrays."""

import attrs
import numpy as np
from scipy import sparse

from perturbkit.findings.differential.chance import without_chance
from perturbkit.findings.differential.inversion import balance
from perturbkit.findings.differential.reads import as_reads, log_sizes, without_depth
from perturbkit.findings.differential.regression import Regression
from perturbkit.findings.differential.scores import Ladder, with_cells
from perturbkit.findings.differential.thinning import log_kept
from perturbkit.findings.differential.typical import Typical, find_typical
from perturbkit.inference.intervals import p_values, q_values, t_quantile
from perturbkit.simplex import Array
from perturbkit.study import Design

#: A part is tested if this many independent units have it, or a third of a smaller study's.
FEWEST_CARRIERS = 5
# Among fewer parts, chance cannot be told from change. Beyond the most, cost grows as their cube
# and the rare parts that are left out would gain little.
_FEWEST_TOGETHER, _MOST_TOGETHER = 10, 500
# The say in a sample's size of a part that changed or is rare: enough if it has no other.
_LEAST_VOTE = 1e-3
# Scores are in single precision, so no log change is known better than this variance.
_ROUNDING = 1e-10
# The share of thinning's own noise that `_Scored.shallow_variances` adds: with it, the variance
# is close to the score test's for a Poisson count that the shallower side lacks.
_THINNING_NOISE = 0.6
# Storey's estimate of the share of true nulls counts p-values above this, and stops at this.
_STOREY = 0.5


@attrs.frozen(eq=False)
class Comparison:
    """For each part, the log2 fold change for one unit of the exposure. NaN where it is too rare.

    Attributes:
        unchanged: The probability that the part is among those that define "no change".
        carriers: The number of independent units that have the part.
    """

    log2_fold_change: Array
    std_error: Array
    ci_low: Array
    ci_high: Array
    p_value: Array
    unchanged: Array
    carriers: Array

    @property
    def q_value(self) -> Array:
        return adaptive_q_values(self.p_value)


@attrs.frozen(eq=False)
class _Scored:
    """The tested parts' scores, scaled so that a small log change moves each by as much."""

    reads: sparse.csc_array
    ladder: Ladder
    weights: Array
    scores: sparse.csc_array
    slopes: sparse.csc_array
    changes: Array
    variances: Array
    typical: Typical

    @classmethod
    def of(
        cls, reads: sparse.csc_array, ladder: Ladder, weights: Array, regression: Regression
    ) -> "_Scored":
        scores, slopes = ladder.score(reads, weights)
        scale = reads.shape[0] / np.maximum(slopes.sum(axis=0), _ROUNDING)
        for table in scores, slopes:
            table.data *= np.repeat(scale, np.diff(reads.indptr))
        changes, variances = regression.contrast @ scores, regression.variances(scores) + _ROUNDING
        typical = find_typical(changes, variances)
        weights = weights * scale[:, None]
        return cls(reads, ladder, weights, scores, slopes, changes, variances, typical)

    def shallow_variances(self, changes: Array, contrast: Array) -> Array:
        """What the residuals miss when a rare part is lower on the shallower side.

        The deep side's expected scores are smooth, so all the counting noise shows on the other,
        and least when that side happens to have few reads.
        """
        kept = self.ladder.kept
        noise = with_cells(self.reads, self.slopes.data**2 / self.reads.data)
        higher_where_deep = changes * (contrast @ (1 - kept)) > 0
        return _THINNING_NOISE * higher_where_deep * ((contrast**2 * (1 - kept) / kept) @ noise)


def compare(
    values: sparse.csr_array,
    exposure: Array,
    covariates: Array,
    design: Design,
    level: float = 0.95,
) -> Comparison:
    """Each part's fold change with the exposure, taking the typical part to be unchanged.

    Args:
        values: Counts or shares (n, d), with no empty sample.
        exposure: Numbers (n,), such as 0 and 1 for two arms.
        covariates: (n, k), which enter linearly. One that is the depth is not needed, or used.
        design: The groups, weights and persons.
        level: The coverage of the intervals.

    Raises:
        InputError: If nothing is left of the exposure to compare.
    """
    reads, unit = as_reads(values), 2 * exposure.std() or 1.0
    exposure = exposure / unit  # two even arms are then one apart
    regression = Regression.on(exposure, without_depth(covariates, reads), design)
    carriers = _carriers(reads, design)
    tested = carriers >= min(FEWEST_CARRIERS, design.n_units / 3)
    columns = np.full((6, len(tested)), np.nan)
    if tested.sum() > 1:
        scored = _score(reads, tested, exposure, regression)
        changes, errors = _test(scored, regression)
        estimates = _estimate(scored, changes, errors, exposure, regression, level)
        columns[:4, tested] = np.array(estimates) / (unit * np.log(2))
        columns[4:, tested] = p_values(changes, errors, regression.df), scored.typical.unchanged
    return Comparison(*columns, carriers)


def adaptive_q_values(p: Array) -> Array:
    """Benjamini-Hochberg times the estimated share of true nulls (Storey), and never below p."""
    nulls = (1 + np.sum(p > _STOREY)) / (1 - _STOREY) / max(np.isfinite(p).sum(), 1)
    return np.maximum(q_values(p) * np.clip(nulls, _STOREY, 1), p)


def _carriers(reads: sparse.csr_array, design: Design) -> Array:
    if design.groups is not None:
        n = design.n_samples
        reads = sparse.csr_array((np.ones(n), (design.groups, np.arange(n)))) @ reads
    return np.bincount(reads.indices, minlength=reads.shape[1])


def _score(
    reads: sparse.csr_array, tested: Array, exposure: Array, regression: Regression
) -> _Scored:
    """Score twice. The first time finds the unchanged parts, whose depth is then made equal."""
    cells, votes = reads.tocsc()[:, tested], tested + _LEAST_VOTE
    sizes = log_sizes(reads, votes)
    ladder = Ladder.of(cells, sizes, log_kept(sizes, exposure, regression))
    equal = np.ones((cells.shape[1], len(ladder.rungs)))
    typical = _Scored.of(cells, ladder, equal, regression).typical

    trend = regression.contrast @ sizes + typical.centre
    votes[tested] = typical.unchanged + _LEAST_VOTE
    sizes = log_sizes(reads, votes)
    sizes += (trend - regression.contrast @ sizes) * exposure
    ladder = Ladder.of(cells, sizes, log_kept(sizes, exposure, regression))
    return _Scored.of(cells, ladder, ladder.best_weights(cells), regression)


def _test(scored: _Scored, regression: Regression) -> tuple[Array, Array]:
    """The changes in score, less the typical part's and less chance, and their standard errors."""
    typical, reads = scored.typical, scored.reads
    of_centre = regression.contributions(sparse.csc_array(scored.scores @ typical.weights[:, None]))
    changes, variances = scored.changes - typical.centre, scored.variances + np.sum(of_centre**2)

    common = np.lexsort((reads.sum(axis=0), np.diff(reads.indptr)))[-_MOST_TOGETHER:]
    contributions = regression.contributions(scored.scores[:, common])
    pooling = scored.variances[common] / (np.sum(contributions**2, axis=0) + _ROUNDING)
    contributions -= of_centre
    robust = np.sum(contributions**2, axis=0)
    if len(common) >= _FEWEST_TOGETHER:
        changes[common], robust = without_chance(
            changes[common], contributions, typical.own[common], regression.free
        )
    variances[common] = robust * pooling
    variances += typical.doubt + scored.shallow_variances(changes, regression.contrast)
    return changes, np.sqrt(variances + _ROUNDING)


def _estimate(
    scored: _Scored,
    changes: Array,
    errors: Array,
    exposure: Array,
    regression: Regression,
    level: float,
) -> tuple[Array, Array, Array, Array]:
    """Log fold changes, their standard errors, and intervals that exclude 0 when the test does."""
    exact, exact_errors = balance(
        scored.reads, exposure, regression, scored.ladder, scored.weights, scored.changes
    )
    # The scores miss this much of a large change. It counts as far as the change itself stands.
    missed = exact - scored.changes
    stands = np.clip(changes * scored.changes / (scored.changes**2 + _ROUNDING), 0, 1)
    estimates = changes + stands * missed
    std_errors = exact_errors * errors / np.sqrt(scored.variances)

    # On the side of zero, t runs from the slope at the estimate to the test's own value at zero.
    critical, t = t_quantile(1 - level, regression.df), np.abs(changes) / errors + _ROUNDING
    reach = np.minimum(critical / t, 1)
    to_zero = t / (np.abs(estimates) + _ROUNDING * errors)
    inner = critical / (reach * to_zero + (1 - reach) / std_errors)
    outer, rises = critical * std_errors, estimates > 0
    low, high = np.where(rises, inner, outer), np.where(rises, outer, inner)
    return estimates, std_errors, estimates - low, estimates + high
