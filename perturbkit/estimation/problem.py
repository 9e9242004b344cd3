"""What the engine is given: samples with their outcomes and folds, and the effects to estimate."""

import functools
from typing import Any

import attrs
import numpy as np
from scipy import sparse

from perturbkit.estimation.estimator import Estimator
from perturbkit.perturbations import Perturbation
from perturbkit.simplex import Array
from perturbkit.study import Design, Outcome


@attrs.frozen(eq=False)
class Job:
    """One effect: its name, the label of its part or set, and the bound perturbation.

    Jobs of one `kind` differ only in the parts that they are aimed at.
    """

    name: str
    label: Any
    effect: Perturbation
    kind: int

    @functools.cached_property
    def focus(self) -> list[int]:
        """The columns that it is aimed at."""
        return self.effect.focus()

    @functools.cached_property
    def changes_only_their_total(self) -> bool:
        """Whether W is the composition without those parts, and nothing else."""
        return self.effect.keeps_rest and not self.effect.reads_samples


@attrs.frozen(eq=False)
class Problem:
    """One set of samples. Every outcome is estimated under every split into folds."""

    table: sparse.csr_array  # shared between problems, so that a cluster gets it once
    rows: Array
    part_order: Array  # the columns, in an order that does not depend on how they were given
    outcomes: list[Outcome]
    covariates: Array  # (n, k): features and the log depth, and last the fixed effects
    n_shifts: int  # how many of those columns are indicators of fixed effects
    depth_column: int | None  # which of them is the log depth, if any is
    design: Design
    folds: Array  # (repeats, n)
    estimator: Estimator
    estimator_name: str
    nuisances: str | None  # "per_part" or "whole_table", or None to choose for each effect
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

    def among(self, places: Array) -> "Problem":
        """The same problem on some of its samples, or on all in another order."""
        return attrs.evolve(
            self,
            rows=self.rows[places],
            outcomes=[outcome.among(places) for outcome in self.outcomes],
            covariates=self.covariates[places],
            design=self.design.among(places),
            folds=self.folds[:, places],
        )

    @property
    def y(self) -> Array:
        """The outcomes' values (outcomes, n)."""
        return np.array([outcome.values for outcome in self.outcomes])

    @property
    def features(self) -> Array:
        """The covariates that learners may bend and combine."""
        return self.covariates[:, : self.covariates.shape[1] - self.n_shifts]
