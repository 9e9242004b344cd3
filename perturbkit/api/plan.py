"""From what the user passed to the problems that the engine solves."""

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
import pandas as pd

from perturbkit.api.options import Options
from perturbkit.errors import InputError, listing
from perturbkit.estimation.coordinates import FEWEST_GROUPS, FEWEST_MOVING
from perturbkit.estimation.problem import Problem, assign_folds, log_depth
from perturbkit.inference.influence import Units
from perturbkit.simplex import Array
from perturbkit.study import Samples, Table, prepare
from perturbkit.study.foreign import as_pandas

# Outcomes that share the work on L. More would gain little, and make checkpoints rare.
OUTCOMES_TOGETHER = 12


@attrs.frozen(eq=False)
class Description:
    """What was analysed, and how."""

    outcomes: dict[str, tuple[str, str] | None]  # with the levels coded 0 and 1, if it has two
    covariates: list[str]
    group: str | None
    n_samples: int
    n_groups: int | None
    n_parts: int
    depth_adjusted: bool
    left_out: dict[str, list[Any]]  # sample IDs by reason
    notes: list[str]
    settings: dict[str, Any]


@attrs.frozen(eq=False)
class Plan:
    """The problems, what each stands for, and all the samples that any of them uses."""

    table: Table
    options: Options
    problems: list[Problem]
    outcome_names: list[list[str]]  # for each problem
    subgroups: list[str | None]  # for each problem
    rows: Array  # of the table
    units: Units
    description: Description

    def places(self, problem: Problem) -> Array:
        """Where a problem's samples are among all the samples."""
        return pd.Index(self.rows).get_indexer(problem.rows)


def make_plan(
    table: Table,
    outcome: Any,
    options: Options,
    *,
    signed: bool = False,
    keep_details: bool = False,
) -> Plan:
    if len(table.parts) < 2:
        raise InputError(
            f"A composition needs at least two parts; the table has only {listing(table.parts)}."
        )

    def samples_for(column: Any, **coding: Any) -> Samples:
        return prepare(
            table,
            column,
            covariates=options.covariates,
            groups=options.groups,
            subgroups=options.subgroups,
            **coding,
        )

    columns = _columns(outcome)
    by_samples: dict[bytes, tuple[Samples, dict[str, Array]]] = {}
    levels: dict[str, tuple[str, str] | None] = {}
    left_out: dict[str, list[Any]] = {}
    notes: dict[str, None] = {}
    for column in columns:
        samples = samples_for(column, reference=options.reference, compare=options.compare)
        name = (
            samples.outcome_name
            if samples.outcome_name not in levels
            else f"{samples.outcome_name} {len(levels) + 1}"
        )
        key = table.ids.get_indexer(samples.ids).tobytes()
        by_samples.setdefault(key, (samples, {}))[1][name] = samples.y
        levels[name] = samples.levels
        notes |= dict.fromkeys(samples.notes)
        for reason, ids in samples.left_out.items():
            left_out[
                f"{reason} ({name})" if len(columns) > 1 and "outcome" in reason else reason
            ] = ids
    # Outcomes with different gaps are tied together by the samples that any of them could use.
    everyone = samples if len(by_samples) == 1 else samples_for(placeholder(columns[0]))
    rows = table.ids.get_indexer(everyone.ids)
    depth = None if signed else log_depth(everyone.values, options.depth)
    units = Units(everyone.groups, len(rows))

    part_order = np.argsort(np.array([str(part) for part in table.parts]), kind="stable")
    problems, names, subgroups = [], [], []
    for samples, outcomes in by_samples.values():
        places = everyone.ids.get_indexer(samples.ids)
        covariates = (
            samples.covariates if depth is None else np.c_[samples.covariates, depth[places]]
        )
        for level, inside in _subgroups(samples):
            own = units.among(places[inside])
            _check_size(own, level, options)
            folds = _folds(table, rows[places[inside]], own, options)
            for first in range(0, len(outcomes), OUTCOMES_TOGETHER):
                names.append(list(outcomes)[first : first + OUTCOMES_TOGETHER])
                subgroups.append(level)
                problem = Problem(
                    table=table.values,
                    rows=rows[places[inside]],
                    part_order=part_order,
                    outcomes=np.array([outcomes[name][inside] for name in names[-1]]),
                    covariates=covariates[inside],
                    units=own,
                    folds=folds,
                    estimator=options.estimator,
                    learner=options.learner,
                    seed=options.seed,
                    keep_details=keep_details,
                )
                problems.append(problem)
    description = Description(
        outcomes=levels,
        covariates=everyone.covariate_names,
        group=everyone.group_name,
        n_samples=len(rows),
        n_groups=None if everyone.groups is None else units.count,
        n_parts=len(table.parts),
        depth_adjusted=depth is not None,
        left_out=left_out,
        notes=list(notes),
        settings=options.settings(),
    )
    return Plan(table, options, problems, names, subgroups, rows, units, description)


def _columns(outcome: Any) -> list[Any]:
    """One entry for each outcome."""
    outcome = as_pandas(outcome)
    if isinstance(outcome, pd.DataFrame) and outcome.shape[1]:
        return [column for _, column in outcome.items()]
    if isinstance(outcome, np.ndarray) and outcome.ndim == 2:
        return list(outcome.T)
    if (
        isinstance(outcome, list | tuple)
        and outcome
        and all(isinstance(c, pd.Series) for c in outcome)
    ):
        return list(outcome)
    return [outcome]


def placeholder(column: Any) -> Any:
    """A stand-in outcome with no gaps, for the same samples."""
    numbers = np.arange(len(column)) + 0.5
    return pd.Series(numbers, column.index) if isinstance(column, pd.Series) else numbers


def _subgroups(samples: Samples) -> Iterator[tuple[str | None, Array]]:
    if samples.subgroups is None:
        yield None, np.arange(len(samples.y))
        return
    for level in sorted(set(samples.subgroups)):
        yield level, np.flatnonzero(samples.subgroups == level)


def _check_size(units: Units, subgroup: str | None, options: Options) -> None:
    where = "There are" if subgroup is None else f"The subgroup {subgroup!r} has"
    advice = "" if subgroup is None else " Merge it with another, or leave it out."
    # Each fold needs a group of its own, and two samples.
    for count, fewest, kind in [
        (units.n_samples, max(FEWEST_MOVING, 2 * options.n_folds), "samples"),
        (units.count, max(FEWEST_GROUPS, options.n_folds), "groups"),
    ]:
        if count < fewest:
            raise InputError(
                f"{where} too few {kind}: {count}, where {options.n_folds} folds and an honest "
                f"standard error need at least {fewest}.{advice}"
            )


def _folds(table: Table, rows: Array, units: Units, options: Options) -> Array:
    given = options.folds
    if not hasattr(given, "__len__"):
        return assign_folds(units, given, options.repeats, options.seed)
    if isinstance(given, pd.Series):
        given = given.reindex(table.ids)
    if np.shape(given) != (len(table.ids),) or pd.isna(labels := np.asarray(given)[rows]).any():
        raise InputError("`folds` must be a number, or give every sample's fold.")
    folds = pd.factorize(labels, sort=True)[0]
    if (
        not folds.any()
        or (units.spread(units.total(folds) / units.total(np.ones(len(rows)))) != folds).any()
    ):
        raise InputError("`folds` has only one fold, or splits a group between folds.")
    return folds[None]
