"""What the engine is given: samples with their outcomes and folds, and the effects to estimate."""

from typing import Any

import attrs
import numpy as np
from scipy import sparse

from perturbkit.inference.influence import Units
from perturbkit.perturbations import Perturbation
from perturbkit.simplex import Array


@attrs.frozen(eq=False)
class Job:
    """One effect: its name, the label of its part or set, and the bound perturbation.

    Jobs of one `kind` differ only in the parts that they are aimed at.
    """

    name: str
    label: Any
    effect: Perturbation
    kind: int


@attrs.frozen(eq=False)
class Problem:
    """One set of samples. Every outcome is estimated under every split into folds."""

    table: sparse.csr_array  # shared between problems, so that a cluster gets it once
    rows: Array
    part_order: Array  # the columns, in an order that does not depend on how they were given
    outcomes: Array  # (outcomes, n)
    covariates: Array  # (n, k), with the log depth if it is adjusted for
    units: Units
    folds: Array  # (repeats, n)
    estimator: str
    learner: Any
    seed: int
    keep_details: bool

    @property
    def n_samples(self) -> int:
        return len(self.rows)

    @property
    def n_parts(self) -> int:
        return self.table.shape[1]

    @property
    def values(self) -> sparse.csr_array:
        return self.table[self.rows]


def assign_folds(units: Units, folds: int, repeats: int, seed: int) -> Array:
    """A fold for each sample in each repeat. A group is never split."""
    generator = np.random.default_rng(seed)
    return np.array(
        [units.spread(generator.permutation(units.count) % folds) for _ in range(repeats)]
    )


def log_depth(values: sparse.csr_array, wanted: bool | None) -> Array | None:
    """The log totals, if asked for or, by default, if the table holds counts whose totals vary."""
    totals = values.sum(axis=1)
    if wanted is False or values.data.min() < 0:
        return None
    depth = np.log(totals)
    if wanted is None:
        # Rounded percentages are whole numbers too, and estimated read counts are not.
        percentages = totals.max() <= 110 and np.median(totals) >= 80
        whole = (values.data == np.rint(values.data)).all()
        estimated = (
            np.median(totals) > 200 and depth.std() > 0.1 and values.nnz < np.prod(values.shape)
        )
        wanted = depth.std() > 0.005 and not percentages and (whole or estimated)
    # Rounded, so that the order in which a row was summed leaves no trace.
    return depth.round(10) if wanted and depth.std() > 1e-9 else None
