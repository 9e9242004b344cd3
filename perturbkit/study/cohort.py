"""Matched samples with everything encoded: their design, their outcomes and their covariates."""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np
import pandas as pd

from perturbkit.errors import InputError, listing
from perturbkit.simplex import Array
from perturbkit.study.cells import text_of
from perturbkit.study.coding import has_level, levels_of, read_outcome, read_survival
from perturbkit.study.covariates import Adjustment, Covariate, adjustment, may_be_codes
from perturbkit.study.depth import shares_of
from perturbkit.study.design import Design, sums_by
from perturbkit.study.outcomes import Outcome
from perturbkit.study.repeats import refuse_copies
from perturbkit.study.samples import Samples
from perturbkit.study.variables import as_levels, as_numbers

#: With fewer effective units than this, the weights leave no honest standard error.
FEWEST_EFFECTIVE_UNITS = 5


@attrs.frozen(eq=False)
class Cohort:
    """The samples that have every covariate and some outcome. An outcome may still have gaps."""

    samples: Samples
    outcomes: list[Outcome]
    covariates: list[Covariate]
    design: Design
    subgroups: Array | None
    left_out: dict[str, list[object]]
    notes: list[str]

    def adjustments(
        self, places: Array, outcomes: Sequence[Outcome]
    ) -> Iterator[tuple[list[int], Adjustment]]:
        """The covariates of some samples, encoded, with the positions of the outcomes they serve.

        The outcomes are those of the same samples, and have no gaps. Most often one serves all.
        """
        design = self.design.among(places)
        covariates = [covariate.among(places) for covariate in self.covariates]
        as_codes = np.zeros((max(len(outcomes), 1), len(covariates)), dtype=bool)
        if any(covariate.is_number for covariate in covariates):
            shares = shares_of(self.samples.table.values[self.samples.rows[places]])
            y = np.array([outcome.values for outcome in outcomes] or [np.zeros(len(places))])
            for k, covariate in enumerate(covariates):
                as_codes[:, k] = may_be_codes(covariate, shares, y, design)
        patterns, pattern_of = np.unique(as_codes, axis=0, return_inverse=True)
        for k, pattern in enumerate(patterns):
            served = np.flatnonzero(pattern_of.ravel() == k)[: len(outcomes)].tolist()
            yield served, adjustment(covariates, pattern.tolist(), design, self.notes)


def encode(
    samples: Samples, reference: object = None, compare: Sequence[object] | None = None
) -> Cohort:
    """Read the variables, and leave out the samples with no outcome or a gap in a covariate.

    `reference` is the level coded 0. `compare` picks two levels out of more, the reference first.
    """
    refuse_copies(samples)
    notes = list(samples.notes)
    samples = _with_weight(samples)
    outcomes = _outcomes(samples, reference, compare, notes)
    missing = _missing(samples, outcomes, compare)
    wanted: Array = np.ones(len(samples.rows), dtype=bool)
    if outcomes:
        wanted = np.any([~np.isnan(outcome.values) for outcome in outcomes], axis=0)
    unknown = f"no {samples.called}"
    everyone, samples = samples, samples.without(unknown, ~wanted)

    covariates, matched = [], samples
    for column in sorted(matched.columns("covariate"), key=lambda column: str(column.name)):
        covariates.append(covariate := Covariate.read(column, notes))
        # A gap is no value: filled in, or as a level, it would leave these samples unadjusted.
        gap = np.isnan(covariate.values)[np.isin(matched.rows, samples.rows)]
        samples = samples.without(f"no value for the covariate {covariate.name!r}", gap)
    kept = np.isin(everyone.rows, samples.rows)
    covariates = [covariate.among(kept[wanted]) for covariate in covariates]
    outcomes = [outcome.among(kept) for outcome in outcomes]

    design = _design(samples, notes)
    for outcome in outcomes:
        _check_varies(outcome, covariates, design, samples.called)
    subgroup = samples.column("subgroup")
    subgroups = None if subgroup is None else as_levels(subgroup, notes)
    left_out = {why: ids for why, ids in samples.left_out.items() if why != unknown} | missing
    return Cohort(samples, outcomes, covariates, design, subgroups, left_out, notes)


def _outcomes(
    samples: Samples, reference: object, compare: Sequence[object] | None, notes: list[str]
) -> list[Outcome]:
    if "time" in samples.variables:
        return [read_survival(*samples.columns("time"), *samples.columns("event"))]
    columns = samples.columns("outcome")
    # Among several outcomes, a level applies to those that have it.
    named = compare[0] if compare else reference
    coded = [named is not None and has_level(column, named) for column in columns]
    outcomes: list[Outcome] = []
    names: set[str] = set()
    for column, has_it in zip(columns, coded, strict=True):
        if str(column.name) in names:
            column = column.rename(f"{column.name} {len(names) + 1}")
        names.add(str(column.name))
        coding = (reference, compare) if has_it or not any(coded) else (None, None)
        outcomes += read_outcome(column, *coding, notes, samples.called)
    for outcome in outcomes:
        if np.isnan(outcome.values).all():
            raise InputError(f"The {samples.called} {outcome.name!r} has no values.")
    return outcomes


def _missing(
    samples: Samples, outcomes: list[Outcome], compare: Sequence[object] | None
) -> dict[str, list[object]]:
    """The samples that each outcome leaves out, by reason."""
    unused: dict[str, Array] = {}
    for outcome in outcomes:
        unused[outcome.name] = np.isnan(outcome.values) & unused.get(outcome.name, True)
    missing, columns = {}, samples.columns("outcome") or samples.columns("time")
    for (name, which), column in zip(unused.items(), columns, strict=True):
        other = np.zeros(len(which), dtype=bool)
        if compare and has_level(column, compare[0]):
            texts = as_levels(column, [])
            other = which & np.isin(texts, levels_of(column, texts))
        for why, some in [("another level of the", other), ("no", which & ~other)]:
            why = f"{why} {samples.called}"
            if some.any():
                missing[f"{why} ({name})" if len(unused) > 1 else why] = samples.ids[some].tolist()
    return missing


def _check_varies(
    outcome: Outcome, covariates: list[Covariate], design: Design, called: str
) -> None:
    known = np.flatnonzero(~np.isnan(outcome.values))
    outcome, design = outcome.among(known), design.among(known)
    y = outcome.observations
    if not len(y):
        raise InputError(f"Every sample that has {outcome.name!r} has a gap in a covariate.")
    if np.ptp(y) == 0:
        if outcome.level is not None or outcome.events is not None:
            return  # its rows will say so, and the other levels still have an answer
        value = repr(outcome.levels[int(y[0])]) if outcome.levels else text_of(y[0])
        raise InputError(
            f"The {called} {outcome.name!r} is constant: all {len(y)} samples have {value}."
        )
    if outcome.level is None and np.abs(design.absorb(y)).max() <= 1e-9 * np.ptp(y):
        raise InputError(
            f"The {called} {outcome.name!r} never varies within anyone, so it has no change "
            "within a person to explain. Give the person as the group instead."
        )
    for covariate in covariates:
        covariate.among(known).check_leaves_open(outcome, design, called)


def _weights(column: pd.Series) -> Array:
    weights = as_numbers(column, "weight")
    if weights is None:
        raise InputError(f"The weight {str(column.name)!r} must hold numbers.")
    for problem, bad in [("missing", np.isnan(weights)), ("negative", weights < 0)]:
        if bad.any():
            raise InputError(
                f"The weight {str(column.name)!r} is {problem} for {listing(column.index[bad])}. "
                "Give every sample a weight; 0 leaves it out."
            )
    if not weights.any():
        raise InputError(f"The weight {str(column.name)!r} is zero for every sample.")
    return weights


def _with_weight(samples: Samples) -> Samples:
    column = samples.column("weight")
    return samples if column is None else samples.without("weight zero", _weights(column) == 0)


def _design(samples: Samples, notes: list[str]) -> Design:
    def codes(role: str) -> Array | None:
        # Numbered by first appearance, so that renaming the groups changes nothing.
        column = samples.column(role)
        return None if column is None else pd.factorize(as_levels(column, notes))[0]

    groups, within, weight = codes("group"), codes("person"), samples.column("weight")
    weights = None if weight is None else _weights(weight)
    if weights is not None:  # rounded, so that a constant factor leaves no trace
        weights = (weights / weights.mean()).astype(np.float32).astype(float)
    design = Design(len(samples.rows), groups, weights, within)
    if within is not None:
        _check_persons(design, within)
    if weights is not None and design.n_effective < min(FEWEST_EFFECTIVE_UNITS, design.n_units / 2):
        raise InputError(
            f"The sample {str(samples.ids[weights.argmax()])!r} has "
            f"{weights.max() / weights.sum():.0%} of all the weight, which leaves about "
            f"{design.n_effective:.0f} effective sample(s). Check that weight, or trim it."
        )
    return design


def _check_persons(design: Design, within: Array) -> None:
    sizes = np.bincount(within)
    if sizes.max() < 2:
        raise InputError("`within` needs repeated samples, but no person has more than one.")
    unit = design.spread(np.arange(design.n_units))
    if ((sums_by(within, unit) / sizes)[within] != unit).any():
        raise InputError(
            "Each person in `within` must lie in one group, but some are in several. To compare "
            "within sites or batches that cut across the groups, give them as a covariate."
        )
