"""What `reallocate` returns: the table of changes, and the best composition."""

import functools
from typing import TYPE_CHECKING, Any, ClassVar

import attrs
import pandas as pd

from perturbkit import report
from perturbkit.api.display import PageDisplay
from perturbkit.api.effect_rows import outcome_labels
from perturbkit.api.plan import Description
from perturbkit.api.result import Result
from perturbkit.api.saving import Saveable
from perturbkit.errors import unknown
from perturbkit.estimation import reallocation as engine
from perturbkit.report import reallocation_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_GOALS = {"lower": -1.0, "higher": 1.0}
_COLUMNS = [
    *["source", "target", "goal", "amount", "outcome", "level", "subgroup"],
    *["estimate", "std_error", "ci_low", "ci_high", "p_value", "q_value"],
    *["band_low", "band_high", "p_adjusted", "ratio", "ratio_low", "ratio_high"],
    *["n", "n_moving", "df", "status", "note", "note_code"],
]
_USUAL = {"estimate": "log_ratio_estimate", "ci_low": "log_ratio_low", "ci_high": "log_ratio_high"}


@attrs.frozen(eq=False, repr=False)
class Best(Saveable):
    """The best composition that the data support, and what steps toward it would change.

    Attributes:
        composition: For each outcome and part, the `mean` and the `best` amount.
    """

    kind: ClassVar[str] = "best_composition"

    composition: pd.DataFrame
    changes: Result

    @property
    def description(self) -> Description:
        return self.changes.description

    def to_frame(self) -> pd.DataFrame:
        """A row for each amount. `n_moving` counts the samples that had no say in the choice."""
        return self.changes.to_frame().filter(_COLUMNS)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"composition": self.composition}

    def __repr__(self) -> str:
        return "\n".join(map(str, reallocation_text.of_best(self)))


@attrs.frozen(eq=False, repr=False)
class Reallocation(Saveable, PageDisplay):
    """The change in each outcome for each source, target and amount.

    Attributes:
        changes: The same rows as a `Result`, for contrasts, subgroups and influence values.
    """

    kind: ClassVar[str] = "reallocation"

    changes: Result
    _log_ratio: Result | None = None
    _best: Best | None = None

    @property
    def description(self) -> Description:
        return self.changes.description

    def __len__(self) -> int:
        return len(self.changes)

    def to_frame(self) -> pd.DataFrame:
        """A row for each move, whose `note` says whom it describes. The bands cover all at once."""
        return self._frame.copy()

    @functools.cached_property
    def _frame(self) -> pd.DataFrame:
        frame = self.changes.simultaneous().to_frame().filter(_COLUMNS)
        if self._log_ratio is None:
            return frame
        return frame.join(self._log_ratio.to_frame()[list(_USUAL)].rename(columns=_USUAL))

    def pooled(self) -> pd.DataFrame:
        """Each change's mean over the subgroups, as in `Result.pooled`."""
        return self.changes.pooled().drop(columns=["effect", "part", "name"])

    def best(self, goal: str) -> Best:
        """The composition at which the outcome is "lower" or "higher" than elsewhere in the data.

        Two fifths of the folds choose it. The others estimate the change when every sample moves
        toward it by each of the amounts.
        """
        if goal not in _GOALS:
            raise unknown("goal", goal, _GOALS)
        plan = self.changes.plan
        assert plan is not None
        amounts = sorted({abs(row.labels["amount"]) for row in self.changes.rows})
        answers, compositions = [], []
        for problem, subgroup in zip(plan.problems, plan.subgroups, strict=True):
            z, totals = engine.compositions(problem)
            total, by_outcome = problem.design.mean(totals), []
            mean = total * engine.mean_composition(z, problem.design)[0]
            for outcome in problem.outcomes:
                best, estimates = engine.best_composition(problem, outcome, _GOALS[goal], amounts)
                by_outcome.append(estimates)
                columns = {"part": plan.table.parts, "mean": mean, "best": total * best}
                compositions.append(pd.DataFrame(outcome_labels(outcome, subgroup) | columns))
            answers.append(list(zip(*by_outcome, strict=True)))
        labels = [{"effect": "best", "name": "", "goal": goal, "amount": a} for a in amounts]
        changes = attrs.evolve(Result.assemble(plan, labels, answers), description=self.description)
        return Best(pd.concat(compositions, ignore_index=True), changes)

    def with_best(self, best: Best) -> "Reallocation":
        """A copy that prints and saves this best composition too."""
        return attrs.evolve(self, best=best)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {} if self._best is None else {"best": self._best.to_frame()} | self._best.tables()

    def plot_heat_map(self, amount: float | None = None, **options: Any) -> "Axes":
        """Every pair at one amount. See `perturbkit.report.plot_reallocation`."""
        return report.plot_reallocation(self, amount, **options)

    def plot_curves(self, **options: Any) -> "Figure":
        """Each part's gains and losses. See `perturbkit.report.plot_reallocation_curves`."""
        return report.plot_reallocation_curves(self, **options)

    def __repr__(self) -> str:
        return "\n".join(map(str, reallocation_text.of_changes(self)))
