"""The three questions, as methods on a screen's result."""

import contextlib
import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from perturbkit.errors import InputError
from perturbkit.execution import workers

if TYPE_CHECKING:
    from perturbkit.api.findings_tables import FindingsTables


#: Each outcome's answers cost about as much as a screen of one outcome. For more outcomes than
#: this, printing, saving and the report do not compute them.
MOST_OUTCOMES_UNASKED = 25
ON_REQUEST = (
    f"With more than {MOST_OUTCOMES_UNASKED} outcomes, the overall test, the drivers and the "
    "parts' verdicts are computed only on request: give --answers (in Python, call `answers()`)."
)


class ResultFindings:
    """Each answer is computed when first asked for, and kept.

    Every table has the columns `outcome` and, where they apply, `level` and `subgroup`.
    """

    def overall(self) -> pd.DataFrame:
        """Does the composition matter at all, beyond the covariates? A row for each outcome.

        `explained` is the `measure`, an R² or an AUC, in samples that the fit did not see.
        """
        with self._working() as findings:
            return findings.overall.copy()

    def drivers(self) -> pd.DataFrame:
        """The smallest sets that each hold a part with an effect of its own. A row for each set.

        `parts` has the labels, the likeliest first. `direction` is +1 where more of the set goes
        with a higher outcome. About 5% of the sets are expected to hold no such part.
        """
        with self._working() as findings:
            return findings.drivers.copy()

    def parts(self) -> pd.DataFrame:
        """A row for each part: does it differ, does it drive, and a `verdict` in plain words.

        In every column, a positive number means that more of the part goes with a higher outcome.
        """
        with self._working() as findings:
            return findings.parts.copy()

    def answers(self) -> dict[str, pd.DataFrame]:
        """All three tables by name, for any number of outcomes."""
        with self._working() as findings:
            findings.overall_beside_differences()
        return {"overall": self.overall(), "drivers": self.drivers(), "parts": self.parts()}

    def tables(self: Any) -> dict[str, pd.DataFrame]:
        """The answers that are printed and saved: a screen's, if it has few outcomes or they have
        been asked for."""
        if not self.is_screen or self._no_findings():
            return {}
        is_few = len(self.description.outcomes) <= MOST_OUTCOMES_UNASKED
        return self.answers() if is_few or self._findings.are_computed else {}

    @contextlib.contextmanager
    def _working(self: Any) -> Iterator["FindingsTables"]:
        """On the cores that the screen was allowed."""
        findings = self._findings
        with workers.using(self.plan.options.workers):
            yield findings

    @functools.cached_property
    def _findings(self: Any) -> "FindingsTables":
        from perturbkit.api.findings_tables import FindingsTables

        if reason := self._no_findings():
            raise InputError(reason)
        return FindingsTables(self.plan, self.rows, self.to_frame())

    def _no_findings(self: Any) -> str | None:
        if self.plan is None or any(row.effect is None for row in self.rows):
            return "Ask this of the result of `screen` itself."
        if self.plan.table.values.data.min() < 0:
            return "This table has negative cells, so it has no shares to ask this of."
        return None
