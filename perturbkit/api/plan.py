"""From what the user passed to the problems that the engine solves."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
import pandas as pd

from perturbkit import registry
from perturbkit.api.options import Options
from perturbkit.errors import InputError, listing
from perturbkit.estimation.identification import FEWEST_GROUPS, FEWEST_MOVING
from perturbkit.estimation.problem import Problem
from perturbkit.estimation.stack import evenly
from perturbkit.simplex import Array
from perturbkit.study import Cohort, Design, Outcome, Table, align, encode
from perturbkit.study.covariates import unit_range
from perturbkit.study.depth import depth_notes, log_depth

# Outcomes that share the work on L. More would gain little, and make checkpoints rare.
OUTCOMES_TOGETHER = 25
#: Residuals for plots are kept while rows × samples stays below this.
MOST_DETAILS = 6_000_000
_INDEPENDENT = (
    "Samples are taken as independent. If several come from one person or site, give --group "
    "(in Python, groups=)."
)


@attrs.frozen(eq=False)
class Description:
    """What was analysed, and how."""

    outcomes: dict[str, tuple[str, ...] | None]  # with its levels, the reference first
    covariates: list[str]
    group: str | None
    n_samples: int
    n_groups: int | None
    n_parts: int
    depth_adjusted: bool
    left_out: dict[str, list[Any]]  # sample IDs by reason
    notes: list[str]
    settings: dict[str, Any]
    scales: dict[str, str] = attrs.field(factory=dict)  # by outcome; "difference" if absent
    events: dict[str, int] = attrs.field(factory=dict)  # for each time to an event
    weight: str | None = None
    within: str | None = None
    subgroup: str | None = None
    steps: dict[str, str] = attrs.field(factory=dict)  # by effect, with {part} for a part's name


@attrs.frozen(eq=False)
class Plan:
    """The problems, what each stands for, and all the samples that any of them uses."""

    table: Table
    options: Options
    outcomes: list[Outcome]  # of all the samples, in the order given
    problems: list[Problem]
    subgroups: list[str | None]  # for each problem
    rows: Array  # of the table
    design: Design
    description: Description

    def places(self, problem: Problem) -> Array:
        """Where a problem's samples are among all the samples."""
        return pd.Index(self.rows).get_indexer(problem.rows)


def make_plan(
    table: Table,
    outcome: Any,
    options: Options,
    *,
    has_depth: bool = True,
    n_jobs: int = 0,
    gaps: dict[str, Array] | None = None,
) -> Plan:
    """Match, encode and split. With no outcome, there is one problem for each subgroup, with none.

    `has_depth` is False where a sample's total belongs to the sample, as off the simplex.
    `n_jobs` is the number of effects to come, which decides whether their residuals are kept.
    `gaps` marks further rows of the table to leave out, by reason.
    """
    if len(table.parts) < 2:
        raise InputError(
            f"A composition needs at least two parts; the table has only {listing(table.parts)}."
        )
    wants_depth = options.depth if has_depth and table.unit is None else bool(options.depth)
    samples = align(
        table,
        outcome,
        covariates=options.covariates,
        groups=options.groups,
        within=options.within,
        weights=options.weights,
        subgroups=options.subgroups,
        folds=options.folds if hasattr(options.folds, "__len__") else None,
        depth=wants_depth,
    )
    for reason, lacking in (gaps or {}).items():
        samples = samples.without(reason, lacking[samples.rows])
    cohort = encode(samples, options.reference, options.compare)
    outcomes, rows = _in_families(cohort.outcomes, options.scale), cohort.samples.rows
    depth = log_depth(cohort.samples.values, wants_depth)
    part_order = np.argsort(np.array([str(part) for part in table.parts]), kind="stable")

    problems, subgroups = [], []
    for subgroup, places, sharing in _sets_of_samples(cohort, outcomes):
        for served, adjusted in cohort.adjustments(places, sharing):
            _check_size(adjusted.design, subgroup, options)
            depths = [] if depth is None else [unit_range(depth[places])[:, None]]
            problem = Problem(
                table=table.values,
                rows=rows[places],
                part_order=part_order,
                outcomes=[],
                covariates=np.hstack([adjusted.features, *depths, adjusted.shifts]),
                n_shifts=adjusted.shifts.shape[1],
                depth_column=None if depth is None else adjusted.features.shape[1],
                design=adjusted.design,
                folds=_folds(cohort, places, adjusted.design, options),
                estimator=options.estimator,
                estimator_name=registry.name_of(options.estimator, "estimator"),
                nuisances=options.nuisances,
                learner=options.learner,
                seed=options.seed,
                keep_details=0 < n_jobs * len(outcomes) * len(rows) <= MOST_DETAILS,
            )
            for together in evenly(served, OUTCOMES_TOGETHER) or [[]]:
                problems.append(attrs.evolve(problem, outcomes=[sharing[k] for k in together]))
                subgroups.append(subgroup)
    # A covariate that is absorbed makes its levels the units of the standard errors.
    design = next((p.design for p in problems if p.n_samples == len(rows)), cohort.design)
    description = describe(cohort, outcomes, depth is not None, options.settings())
    return Plan(table, options, outcomes, problems, subgroups, rows, design, description)


def describe(
    cohort: Cohort, outcomes: list[Outcome], depth_adjusted: bool, settings: dict[str, Any]
) -> Description:
    def name_of(role: str) -> str | None:
        column = cohort.samples.column(role)
        return None if column is None else str(column.name)

    notes = list(cohort.notes)
    if cohort.design.groups is None:
        notes.append(_INDEPENDENT)
    if cohort.samples.table.unit is None:
        notes += depth_notes(cohort.samples.values, outcomes, cohort.design)
    levels: dict[str, tuple[str, ...] | None] = {}
    for outcome in outcomes:
        own = outcome.levels
        if own and outcome.level is not None:  # the reference, if there is one, and then each level
            reference = () if own[0] == f"not {outcome.level}" else own[:1]
            own = (*(levels.get(outcome.name) or reference), outcome.level)
        levels[outcome.name] = own
    return Description(
        outcomes=levels,
        covariates=[str(column.name) for column in cohort.samples.columns("covariate")],
        group=name_of("group") or name_of("person"),
        n_samples=len(cohort.samples.rows),
        n_groups=None if cohort.design.groups is None else cohort.design.n_units,
        n_parts=len(cohort.samples.table.parts),
        depth_adjusted=depth_adjusted,
        left_out=cohort.left_out,
        notes=list(dict.fromkeys(notes)),
        settings=settings,
        scales={outcome.name: outcome.scale for outcome in outcomes},
        events={o.name: int(o.events.sum()) for o in outcomes if o.events is not None},
        weight=name_of("weight"),
        within=name_of("person"),
        subgroup=name_of("subgroup"),
    )


def _in_families(outcomes: list[Outcome], scale: str | None) -> list[Outcome]:
    """Each outcome on the scale asked for. Among several, a quantity keeps its own."""
    any_levels = any(outcome.levels for outcome in outcomes)
    asked = [scale if outcome.levels or not any_levels else None for outcome in outcomes]
    return [
        outcome.in_family(registry.family(own or outcome.natural_scale))
        for outcome, own in zip(outcomes, asked, strict=True)
    ]


def _sets_of_samples(
    cohort: Cohort, outcomes: list[Outcome]
) -> Iterator[tuple[str | None, Array, list[Outcome]]]:
    """For each pattern of gaps and each subgroup: its samples, and their outcomes."""
    by_gaps: dict[bytes, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        by_gaps[np.isnan(outcome.values).tobytes()].append(outcome)
    for sharing in by_gaps.values() or [[]]:
        known = ~np.isnan(sharing[0].values) if sharing else np.ones(cohort.design.n_samples, bool)
        for subgroup in (
            [None] if cohort.subgroups is None else sorted(set(cohort.subgroups[known]))
        ):
            places = np.flatnonzero(known & (cohort.subgroups == subgroup))
            yield subgroup, places, [outcome.among(places) for outcome in sharing]


def _check_size(design: Design, subgroup: str | None, options: Options) -> None:
    where = "There are" if subgroup is None else f"The subgroup {subgroup!r} has"
    advice = {"samples": "", "groups": " To compare within them, make them a covariate."}
    if subgroup is not None:
        advice = dict.fromkeys(advice, " Merge it with another, or leave it out.")
    # Each fold needs a group of its own, and two samples.
    for count, fewest, kind in [
        (design.n_samples, max(FEWEST_MOVING, 2 * options.n_folds), "samples"),
        (design.n_units, max(FEWEST_GROUPS, options.n_folds), "groups"),
    ]:
        if count < fewest:
            raise InputError(
                f"{where} too few {kind}: {count}, where {options.n_folds} folds and an honest "
                f"standard error need at least {fewest}.{advice[kind]}"
            )


def _folds(cohort: Cohort, places: Array, design: Design, options: Options) -> Array:
    given = cohort.samples.column("fold")
    if given is None:
        return design.folds(options.folds, options.repeats, options.seed)
    labels = given.iloc[places]
    if labels.isna().any():
        raise InputError(f"`folds` has no fold for {listing(labels.index[labels.isna()])}.")
    folds = pd.factorize(labels, sort=True)[0]
    units_fold = design.total(folds) / design.total(np.ones(len(folds)))
    if not folds.any() or (design.spread(units_fold) != folds).any():
        raise InputError("`folds` has only one fold, or splits a group between folds.")
    return folds[None]
