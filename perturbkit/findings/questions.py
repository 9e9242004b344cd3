"""The three questions, asked of each outcome in each set of samples. Parts are column positions."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np
from scipy import sparse

from perturbkit.errors import InputError
from perturbkit.estimation.problem import Problem
from perturbkit.findings.community import Community
from perturbkit.findings.differential import Comparison, compare
from perturbkit.findings.drivers.families import Families
from perturbkit.findings.drivers.selection import Candidate, candidates, select
from perturbkit.findings.explained import Explained, explained
from perturbkit.findings.overall import DRAWS, at_one_depth, overall_p
from perturbkit.findings.projection import Projection
from perturbkit.simplex import Array
from perturbkit.study import Design, Outcome

#: Drivers are looked for only where the overall test passes at this level.
SIGNIFICANT = 0.05
#: With fewer degrees of freedom or events, no pattern of signs is rare enough to mean anything.
FEWEST_DF, FEWEST_EVENTS = 8, 5
#: Totals below this are taken for measured amounts, which cannot be thinned.
FEWEST_READS = 50


class Overall(NamedTuple):
    """The overall test of one outcome. With no answer, the p-value is NaN and `note` says why."""

    p_value: float
    status: str = "ok"
    note: str = ""


class Setting:
    """One set of samples with its covariates, which any number of outcomes may share.

    Its parts are in `problem.part_order`, so that no answer depends on the order of the columns.
    """

    def __init__(self, problem: Problem, clades: Sequence[list[int]]) -> None:
        self.problem, self._clades = problem, clades
        self.place = np.argsort(problem.part_order)

    @functools.cached_property
    def values(self) -> sparse.csr_array:
        return self.problem.values[:, self.problem.part_order].sorted_indices()

    @functools.cached_property
    def community(self) -> Community:
        return Community(self.values, self.problem.covariates, self.problem.design)

    @functools.cached_property
    def families(self) -> Families:
        return Families(self.community, [self.place[parts].tolist() for parts in self._clades])

    def overall(self, outcome: Outcome, draws: int = DRAWS) -> Overall:
        """The test adjusted for depth or, if that is weaker, the test at one depth."""
        found = _overall(self.community, outcome, draws, self.problem.seed)
        if found.p_value <= SIGNIFICANT and (thinned := self._thinned(outcome)):
            again = _overall(*thinned, draws, self.problem.seed)
            if again.p_value > found.p_value:
                note = "Depth follows the outcome, so this is the test of counts at one depth."
                return again._replace(note=note)
        return found

    def explained(self, outcome: Outcome, level: float) -> Explained:
        return explained(self.community, outcome, self.problem.folds[0], level)

    def drivers(self, outcome: Outcome) -> list[Candidate]:
        """The reported sets, were this the only outcome and had no effect been estimated."""
        if not self.overall(outcome).p_value <= SIGNIFICANT:
            return []
        return [driver.found for driver in select([self.candidates(outcome)])[0]]

    def candidates(self, outcome: Outcome) -> list[Candidate]:
        y, order = self.community.projection.response(outcome), self.problem.part_order
        found = candidates(self.community, self.families, y)
        return [each._replace(parts=tuple(order[list(each.parts)].tolist())) for each in found]

    def differences(self, outcome: Outcome) -> Comparison | None:
        """How each part differs with the outcome, or with the excess of events for a time."""
        problem, exposure = self.problem, outcome.values
        if outcome.events is not None:
            exposure = outcome.working(np.zeros(problem.n_samples), problem.design)[0]
        try:
            found = compare(self.values, exposure, problem.covariates, problem.design)
        except InputError:
            return None
        return found.among(self.place)

    def levels(self, parts: Sequence[int] | Array) -> Array:
        """What the covariates leave of these parts' levels (k, n)."""
        community = self.community
        return community.projection.residuals(community.levels[self.place[parts]].toarray())

    def with_table(self, values: sparse.csr_array, places: Array, design: Design) -> "Setting":
        """The same question of another table, whose rows have the covariates of these `places`."""
        problem = self.problem.among(places)
        if problem.depth_column is not None:
            problem.covariates[:, problem.depth_column] = np.log(values.sum(axis=1))
        problem = attrs.evolve(problem, table=values, rows=np.arange(len(places)), design=design)
        return Setting(problem, self._clades)

    def _thinned(self, outcome: Outcome) -> tuple[Community, Outcome] | None:
        problem = self.problem
        if problem.depth_column is None or np.median(self.values.sum(axis=1)) < FEWEST_READS:
            return None
        others = np.delete(problem.covariates, problem.depth_column, axis=1)
        projection = Projection(others, problem.design)
        counts = at_one_depth(self.values, outcome, projection, problem.seed)
        if counts is None:
            return None
        rows = np.flatnonzero(np.diff(counts.indptr))
        community = Community(counts[rows], others[rows], problem.design.among(rows))
        return community, outcome.among(rows)


def _overall(community: Community, outcome: Outcome, draws: int, seed: int) -> Overall:
    y, events = community.projection.response(outcome), outcome.n_events()
    if community.projection.df < FEWEST_DF:
        return Overall(
            np.nan, "too_rare", "Too few samples are left once the covariates are known."
        )
    if not y.any():
        return Overall(np.nan, "constant_outcome", "The covariates leave nothing of the outcome.")
    if events is not None and events < FEWEST_EVENTS:
        note = f"Only {events} sample(s) have the event or the rarer level; {FEWEST_EVENTS} must."
        return Overall(np.nan, "too_rare", note)
    if not len(community.pool):
        note = "No part is common enough, and varies once the covariates are known."
        return Overall(np.nan, "not_identified", note)
    return Overall(overall_p(community, y, draws, seed))
