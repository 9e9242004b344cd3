"""The tables behind `overall`, `drivers` and `parts`."""

import functools
import operator
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from perturbkit.api import parts_table
from perturbkit.api.effect_rows import EffectRow, outcome_labels
from perturbkit.api.own_effects import as_candidates, own_effects
from perturbkit.api.plan import Plan
from perturbkit.api.progress import progress_bar
from perturbkit.estimation.problem import Problem
from perturbkit.execution import workers
from perturbkit.findings import naming
from perturbkit.findings.differential import Comparison
from perturbkit.findings.differential.multiplicity import simes
from perturbkit.findings.drivers.selection import SAMPLES_FOR_THREADS, Candidate, Driver, select
from perturbkit.findings.overall import DRAWS
from perturbkit.findings.questions import SIGNIFICANT, Overall, Setting
from perturbkit.inference.intervals import q_values
from perturbkit.report.rows import part_labels
from perturbkit.study import Outcome
from perturbkit.study.lineage import clades_of

_DRIVER_COLUMNS = ["name", "parts", "size", "direction", "p_value", "q_value"]
#: Among many outcomes, the strongest get enough draws for their q-values to come down to this.
_RESOLVED_Q = 0.01


class _Asked(NamedTuple):
    """One outcome, or one of its unordered levels, in one subgroup."""

    labels: dict[str, str]
    problem: Problem
    outcome: Outcome


class FindingsTables:
    """The answers for a plan, whose screen gave these rows."""

    def __init__(self, plan: Plan, rows: Sequence[EffectRow], frame: pd.DataFrame) -> None:
        self._plan, self._rows, self._frame = plan, rows, frame
        self._asked = [
            _Asked(outcome_labels(outcome, subgroup), problem, outcome)
            for problem, subgroup in zip(plan.problems, plan.subgroups, strict=True)
            for outcome in problem.outcomes
        ]
        self._keys = list(dict.fromkeys(key for asked in self._asked for key in asked.labels))
        self._clades = clades_of(plan.table.lineages)
        self._latest: Setting | None = None

    @property
    def are_computed(self) -> bool:
        """Whether all three tables have been asked for already."""
        return {"overall", "drivers", "parts"} <= vars(self).keys()

    def overall_beside_differences(self) -> None:
        """Compute both at once, for one outcome in a large study. Neither needs the other."""
        if len(self._asked) == 1 and self._asked[0].problem.n_samples >= SAMPLES_FOR_THREADS:
            self._setting(self._asked[0])  # made here, so that the two share it
            workers.parallel_map(operator.call, [lambda: self._differences, lambda: self.overall])

    @functools.cached_property
    def overall(self) -> pd.DataFrame:
        by_outcome = defaultdict(list)
        for test, asked in zip(self._tests, self._each("Predicting"), strict=True):
            row = {"n": asked.problem.n_samples, **test._asdict()}
            if test.status == "ok":
                level = self._plan.description.settings["level"]
                row |= self._setting(asked).explained(asked.outcome, level)._asdict()
            labels = {key: value for key, value in asked.labels.items() if key != "level"}
            by_outcome[tuple(labels.items())].append(row)
        frame = pd.DataFrame([dict(labels) | _joint(rows) for labels, rows in by_outcome.items()])
        frame = frame.assign(q_value=q_values(frame["p_value"].to_numpy()))
        numbers = ["p_value", "q_value", "measure", "explained", "ci_low", "ci_high", "n"]
        keys = [key for key in self._keys if key != "level"]
        return self._in_order(frame.reindex(columns=[*keys, *numbers, "status", "note"]))

    @functools.cached_property
    def drivers(self) -> pd.DataFrame:
        labels = self._plan.table.parts.tolist()
        rows = [
            asked.labels
            | {
                "name": naming.set_name(found.parts, self._names, self._clades),
                "parts": tuple(labels[part] for part in found.parts),
                "size": len(found.parts),
                "direction": found.direction,
                "p_value": found.p_value,
                "q_value": q,
            }
            for asked, drivers in zip(self._asked, self._drivers, strict=True)
            for found, q in drivers
        ]
        frame = pd.DataFrame(rows, columns=[*self._keys, *_DRIVER_COLUMNS])
        kinds = {"size": int, "direction": int, "p_value": float, "q_value": float}
        return self._in_order(frame.astype(kinds))

    @functools.cached_property
    def parts(self) -> pd.DataFrame:
        answers = self._differences, self._drivers, self._own_effects
        each = zip(self._each("Judging the parts"), *answers, strict=True)
        frame = pd.concat([self._parts_of(*arguments) for arguments in each], ignore_index=True)
        self._latest = None  # nothing is left to ask of it
        return self._in_order(frame[[*self._keys, *frame.columns.drop(self._keys)]])

    def _parts_of(
        self,
        asked: _Asked,
        differences: Comparison | None,
        drivers: list[Driver],
        own: pd.DataFrame,
    ) -> pd.DataFrame:
        table, setting = self._plan.table, self._setting(asked)
        sets = [driver.found for driver in drivers]
        differing = parts_table.difference_columns(differences, len(table.parts))
        effects = parts_table.single_parts(own)
        judged = parts_table.judge(setting, asked.outcome, sets, differing, effects)
        columns = {"part": table.parts, "name": table.names}
        columns |= parts_table.verdict_columns(judged, sets, self._names, self._clades)
        columns |= differing | parts_table.effect_columns(effects, len(table.parts))
        return pd.DataFrame(asked.labels | columns)

    @functools.cached_property
    def _tests(self) -> list[Overall]:
        tests = [self._setting(asked).overall(asked.outcome) for asked in self._each("Testing")]
        strongest = [k for k, test in enumerate(tests) if test.p_value <= 3 / DRAWS]
        draws = round(len(tests) / _RESOLVED_Q / max(len(strongest), 1))
        if draws > 2 * DRAWS:
            for k in strongest:
                tests[k] = self._setting(self._asked[k]).overall(self._asked[k].outcome, draws)
        return tests

    @functools.cached_property
    def _differences(self) -> list[Comparison | None]:
        return [
            self._setting(asked).differences(asked.outcome) for asked in self._each("Comparing")
        ]

    @functools.cached_property
    def _drivers(self) -> list[list[Driver]]:
        found: list[list[Candidate]] = []
        each = zip(self._each("Finding drivers"), self._tests, self._own_effects, strict=True)
        for asked, test, own in each:
            if test.p_value <= SIGNIFICANT:
                found.append([*self._setting(asked).candidates(asked.outcome), *as_candidates(own)])
            else:
                found.append([])
        return select(found)

    @functools.cached_property
    def _own_effects(self) -> list[pd.DataFrame]:
        own = own_effects(self._rows, self._frame, len(self._plan.table.parts))
        labels = self._frame.loc[own.index, self._keys].fillna("")
        by_labels = defaultdict(list)
        for position, values in enumerate(labels.itertuples(index=False, name=None)):
            by_labels[values].append(position)
        wanted = [tuple(asked.labels.get(key, "") for key in self._keys) for asked in self._asked]
        return [own.iloc[by_labels[values]] for values in wanted]

    @functools.cached_property
    def _names(self) -> list[str]:
        table = self._plan.table
        return part_labels(pd.DataFrame({"part": table.parts, "name": table.names})).tolist()

    def _each(self, doing: str) -> Iterator[_Asked]:
        with progress_bar(doing, len(self._asked), self._plan.options.progress) as advance:
            for asked in self._asked:
                yield asked
                advance(1)

    def _setting(self, asked: _Asked) -> Setting:
        """Only one is kept at a time, since each is several times the size of the table."""
        if self._latest is None or self._latest.problem.covariates is not asked.problem.covariates:
            self._latest = Setting(asked.problem, list(self._clades.values()))
        return self._latest

    def _in_order(self, frame: pd.DataFrame) -> pd.DataFrame:
        """By outcome, as they were given."""
        order = {name: k for k, name in enumerate(self._plan.description.outcomes)}
        ranks = frame["outcome"].map(order).to_numpy()
        return frame.iloc[np.argsort(ranks, kind="stable")].reset_index(drop=True)


def _joint(levels: list[dict[str, Any]]) -> dict[str, Any]:
    """One row for an outcome's unordered levels: Simes's p-value, and their mean AUC."""
    tested = [row for row in levels if row["status"] == "ok"]
    if not tested:
        return levels[0]
    means = {
        key: np.mean([row[key] for row in tested]) for key in ("explained", "ci_low", "ci_high")
    }
    (p,) = simes(np.array([[row["p_value"]] for row in tested]))
    return tested[0] | means | {"p_value": p, "n": max(row["n"] for row in levels)}
