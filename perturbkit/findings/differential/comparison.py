"""Which parts differ with one exposure, on arrays."""

import attrs
import numpy as np
from scipy import sparse

from perturbkit.defaults import LEVEL
from perturbkit.errors import InputError
from perturbkit.findings.differential.inversion import fold_changes
from perturbkit.findings.differential.multiplicity import adaptive_q_values
from perturbkit.findings.differential.reads import as_reads, without_depth
from perturbkit.findings.differential.regression import Regression
from perturbkit.findings.differential.yardsticks import YARDSTICKS
from perturbkit.inference.intervals import p_values
from perturbkit.simplex import Array
from perturbkit.study import Design

# A part is tested if this many independent units have it, or a third of a smaller study's.
_FEWEST_CARRIERS = 5


@attrs.frozen(eq=False)
class Comparison:
    """For each part, the log2 fold change for one unit of the exposure. NaN where it is too rare.

    Attributes:
        relative_to: What the parts were measured against.
        yardstick_change: The log2 fold change of its share.
    """

    log2_fold_change: Array
    std_error: Array
    ci_low: Array
    ci_high: Array
    p_value: Array
    relative_to: str
    yardstick_change: float

    @property
    def q_value(self) -> Array:
        return adaptive_q_values(self.p_value)

    def among(self, parts: Array) -> "Comparison":
        """The answers for these parts, in this order."""
        arrays = attrs.asdict(self, filter=lambda _, value: np.ndim(value) > 0)
        return attrs.evolve(self, **{name: column[parts] for name, column in arrays.items()})


def compare(
    values: sparse.csr_array,
    exposure: Array,
    covariates: Array,
    design: Design,
    level: float = LEVEL,
    relative_to: str = "typical",
) -> Comparison:
    """Each part's fold change with the exposure.

    Args:
        values: Counts or shares (n, d), with no empty sample.
        exposure: Numbers (n,), such as 0 and 1 for two arms.
        covariates: (n, k), which enter linearly. One that is the depth is not needed, or used.
        design: The groups, weights and persons.
        level: The coverage of the intervals.
        relative_to: What is taken to be unchanged: the "typical" part or the "total".

    Raises:
        InputError: If too little of the exposure, or of the table, is left to compare.
    """
    reads, unit = as_reads(values), 2 * exposure.std() or 1.0  # two even arms are one unit apart
    regression = Regression.on(exposure / unit, without_depth(covariates, reads), design)
    tested = _carriers(reads, design) >= min(_FEWEST_CARRIERS, design.n_units / 3)
    if tested.sum() < 2:
        raise InputError("Fewer than two parts are common enough to compare. Try a coarser rank.")
    measured = YARDSTICKS[relative_to](reads, tested, regression)
    columns, to_log2 = np.full((5, len(tested)), np.nan), 1 / (unit * np.log(2))
    columns[:4, tested] = np.array(fold_changes(measured, level)) * to_log2
    columns[4, tested] = p_values(measured.changes, measured.errors, regression.df)
    change, error, low, high, p = columns
    shift = measured.yardstick_change * to_log2
    return Comparison(change, error, low, high, p, measured.yardstick, shift)


def _carriers(reads: sparse.csr_array, design: Design) -> Array:
    if design.groups is not None:
        n = design.n_samples
        reads = sparse.csr_array((np.ones(n), (design.groups, np.arange(n)))) @ reads
    return np.bincount(reads.indices, minlength=reads.shape[1])
