"""The result that users hold."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import attrs
import numpy as np
import pandas as pd

from perturbkit.api.columns import frame_of
from perturbkit.api.display import ResultDisplay
from perturbkit.api.effect_rows import (
    EffectRow,
    as_change,
    contributions_of,
    difference,
    families,
    outcome_labels,
    p_all_equal,
    p_joint,
)
from perturbkit.api.findings import ResultFindings
from perturbkit.api.plan import Description, Plan
from perturbkit.api.pooling import pooled_frame
from perturbkit.api.saving import Saveable
from perturbkit.api.steps import phrases_by_effect, step_of
from perturbkit.errors import InputError, unknown
from perturbkit.estimation.estimates import Estimate
from perturbkit.inference import intervals
from perturbkit.perturbations import Perturbation
from perturbkit.simplex import Array
from perturbkit.study import Design


@attrs.frozen(eq=False, repr=False)
class Result(ResultFindings, Saveable, ResultDisplay):
    """Estimates with their influence values, from which all further inference follows.

    Attributes:
        description: What was analysed: outcomes and their levels, covariates, samples left out.
        samples: The IDs of the samples used.
    """

    kind: ClassVar[str] = "effects"

    rows: list[EffectRow]
    description: Description
    samples: pd.Index
    design: Design
    extra: dict[str, Array] = attrs.field(factory=dict)
    plan: Plan | None = None
    is_screen: bool = False

    @classmethod
    def assemble(
        cls,
        plan: Plan,
        labels: Sequence[dict[str, Any]],
        answers: Sequence[Sequence[Sequence[Estimate]]],
        effects: Sequence[Perturbation | None] | None = None,
    ) -> "Result":
        """From estimates by problem, then by job, then by outcome, and each job's labels."""
        effects = effects or [None] * len(labels)
        steps = list(map(step_of, effects, labels))
        named = [step.naming(own["name"]) for step, own in zip(steps, labels, strict=True)]
        by_outcome: dict[tuple[str, str | None], list[EffectRow]] = {
            (outcome.name, outcome.level): [] for outcome in plan.outcomes
        }
        for problem, subgroup, by_job in zip(plan.problems, plan.subgroups, answers, strict=True):
            places, folds = plan.places(problem), problem.folds
            for k, outcome in enumerate(problem.outcomes):
                where, y, scale = outcome_labels(outcome, subgroup), outcome.values, outcome.scale
                by_outcome[outcome.name, outcome.level] += [
                    EffectRow(own | where, estimates[k], places, effect, y, folds, scale, step)
                    for own, estimates, effect, step in zip(
                        labels, by_job, effects, named, strict=True
                    )
                ]
        rows = list(itertools.chain(*by_outcome.values()))
        description = attrs.evolve(plan.description, steps=phrases_by_effect(labels, effects))
        return cls(rows, description, plan.table.ids[plan.rows], plan.design, plan=plan)

    def __len__(self) -> int:
        return len(self.rows)

    def to_frame(self) -> pd.DataFrame:
        """One row for each effect and part. Where `status` is not "ok", `note` says why."""
        return self._frame.copy()

    @functools.cached_property
    def _frame(self) -> pd.DataFrame:
        frame = frame_of(self.rows, self.description.settings["level"])
        return frame.assign(**self._joint_tests() if "level" in frame else {}, **self.extra)

    def _joint_tests(self) -> dict[str, Array]:
        """For unordered levels: one test of each effect, repeated in the row of each level."""
        sets = [own for own in families(self.rows, "level") if self.rows[own[0]].y is not None]
        tests = []
        for positions in sets:
            rows = [self.rows[k] for k in positions]
            levels = self.description.outcomes[rows[0].labels["outcome"]] or ()
            tests.append(p_joint(rows, len(levels), self.design))
        p, q = np.full((2, len(self)), np.nan)
        for positions, *values in zip(
            sets, tests, intervals.q_values(np.array(tests)), strict=True
        ):
            p[positions], q[positions] = values
        return {"p_joint": p, "q_joint": q} if sets else {}

    @property
    def influence(self) -> pd.DataFrame:
        """A column for each row of `to_frame()`. An estimate's error is about its column's mean."""
        values = self._contributions(range(len(self))) * len(self.samples)
        values[[row.estimate.contributions is None for row in self.rows]] = np.nan
        return pd.DataFrame(values.T, self.samples)

    @property
    def folds(self) -> pd.DataFrame:
        """The fold of each sample behind the first row, with a column for each repeat."""
        row = self.rows[0]
        return pd.DataFrame(None if row.folds is None else row.folds.T, self.samples[row.places])

    def find(self, selector: Any = None, **labels: Any) -> int:
        """The position of one row: from an (effect, part) pair, a part, a mapping or keywords.

        A whole number is a position already; name a part that is a number with `part=`.
        """
        if isinstance(selector, int | np.integer):
            if not 0 <= selector < len(self):
                raise InputError(f"There is no row {selector}; the result has {len(self)}.")
            return int(selector)
        if isinstance(selector, tuple):
            selector = dict(zip(("effect", "part"), selector, strict=True))
        elif not isinstance(selector, Mapping):
            selector = {} if selector is None else {"part": selector}
        found = list(range(len(self)))
        for key, wanted in {**selector, **labels}.items():
            keys = ("part", "name") if key == "part" else (key,)
            values = {k: {str(self.rows[k].labels.get(name)) for name in keys} for k in found}
            if not (found := [k for k in found if str(wanted) in values[k]]):
                raise unknown(key, wanted, sorted(set().union(*values.values())))
        if len(found) > 1:
            first, second = (self.rows[k].labels for k in found[:2])
            differing = next((key for key in first if first[key] != second[key]), "row")
            raise InputError(f"{len(found)} rows match. Say which {differing} you mean.")
        return found[0]

    def residuals(self, selector: Any = None, **labels: Any) -> pd.DataFrame:
        """For one row's fitted samples: `l`, `y`, and what is left of each once W is known."""
        row = self.rows[self.find(selector, **labels)]
        if row.estimate.status != "ok":
            raise InputError(f"This effect has no estimate. {row.estimate.note}")
        if row.estimate.details is None or row.y is None:
            raise InputError("This result keeps no residuals. Call `estimate` for the one effect.")
        fitted, ell, ell_residual, y_residual = row.estimate.details.astype(float)
        fitted = fitted.astype(int)
        columns = {
            "l": ell,
            "y": row.y[fitted],
            "l_residual": ell_residual,
            "y_residual": y_residual,
        }
        return pd.DataFrame(columns, self.samples[row.places[fitted]])

    def simultaneous(self, draws: int = 10_000) -> "Result":
        """Add `band_low` and `band_high`, which cover all the effects at once, and `p_adjusted`.

        The last is Romano and Wolf's p-value, which controls the family-wise error rate.
        """
        if draws < 100:
            raise InputError(f"The bootstrap needs at least 100 draws, not {draws}.")
        frame, settings = self.to_frame(), self.description.settings
        tested = np.flatnonzero(frame["p_value"].notna())
        adjusted, tail = np.full(len(self), np.nan), np.nan
        if len(tested):
            totals, p = (
                self.design.total(self._contributions(tested)),
                frame["p_value"].to_numpy()[tested],
            )
            adjusted[tested], tail = intervals.multiplier_bootstrap(
                totals, p, settings["level"], draws, settings["seed"]
            )
        margin = (
            frame["std_error"] * intervals.t_quantile(tail, frame["df"].to_numpy())
        ).to_numpy()
        estimate = frame["estimate"].to_numpy()
        added = {
            "band_low": estimate - margin,
            "band_high": estimate + margin,
            "p_adjusted": adjusted,
        }
        description = attrs.evolve(self.description, settings=settings | {"bootstrap_draws": draws})
        return attrs.evolve(self, extra=self.extra | added, description=description)

    def contrast(self, first: Any, second: Any = None) -> "Result":
        """The first effect minus the second. Each is a selector, as in `find`.

        `estimate` and `p_value` are for the difference of the estimates; `change` and `p_change`
        for that of the changes per step, which is the one shown.

        Given one other result of a single row, on the same samples: this one minus that one.
        """
        if isinstance(first, Result):
            if not first.samples.equals(self.samples) or not first.design.same_as(self.design):
                raise InputError(
                    "Two results can be contrasted only on the same samples and groups."
                )
            return attrs.evolve(
                self, rows=[self.rows[self.find()], first.rows[first.find()]]
            ).contrast(0, 1)
        row = difference(self.rows[self.find(first)], self.rows[self.find(second)], self.design)
        if row.estimate.status != "ok":
            raise InputError(row.estimate.note)
        return attrs.evolve(self, rows=[row], extra={})

    def subgroup_differences(self) -> "Result":
        """Each effect's difference between every two subgroups, with the columns of `contrast`.

        `p_any_difference` tests, for each effect, that all the subgroups share one estimate,
        and `p_any_change` that they share one change.
        """
        rows, overall = [], []
        for positions in families(self.rows, "subgroup"):
            family = [self.rows[k] for k in positions]
            pairs = [difference(b, a, self.design) for a, b in itertools.combinations(family, 2)]
            rows += pairs
            scales = family, [as_change(row) for row in family]
            overall += [[p_all_equal(own, self.design) for own in scales]] * len(pairs)
        if not rows:
            raise InputError(
                "This needs a result that was made with `subgroups` of two or more levels."
            )
        tests = zip(("p_any_difference", "p_any_change"), np.transpose(overall), strict=True)
        return attrs.evolve(self, rows=rows, extra=dict(tests))

    def pooled(self) -> pd.DataFrame:
        """Each effect's mean over the subgroups, taken as cohorts whose effects may differ.

        `tau` is the standard deviation of the cohorts' true effects, `i_squared` its share of their
        observed variance, and `p_heterogeneity` Cochran's test of one common effect.
        """
        if self.plan is not None and _share_units(self.plan):
            raise InputError(
                f"Cohorts must be independent, but one {self.description.group!r} has samples in "
                "several of these subgroups. Give that column as a covariate instead."
            )
        return pooled_frame(self._frame, "subgroup", self.description.settings["level"])

    def __repr__(self) -> str:
        from perturbkit.report.summary import summary

        return summary(self)

    def _contributions(self, which: Sequence[int] | Array) -> Array:
        return contributions_of([self.rows[k] for k in which], self.design)


def _share_units(plan: Plan) -> bool:
    """Whether any person or group is in two subgroups."""
    units = plan.design.spread(np.arange(plan.design.n_units))
    memberships = {
        (unit, subgroup)
        for problem, subgroup in zip(plan.problems, plan.subgroups, strict=True)
        for unit in units[plan.places(problem)]
    }
    return len(memberships) > len({unit for unit, _ in memberships})
