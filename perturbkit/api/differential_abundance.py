"""`differential`: which parts differ with an exposure."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy import sparse

from perturbkit.api.differential_result import Differential
from perturbkit.api.options import Options
from perturbkit.api.plan import describe
from perturbkit.defaults import LEVEL, RELATIVE_TO
from perturbkit.errors import InputError, NotEstimableError, unknown
from perturbkit.findings.differential import comparison
from perturbkit.findings.differential.multiplicity import adaptive_q_values, simes
from perturbkit.findings.differential.yardsticks import YARDSTICKS
from perturbkit.simplex import Array
from perturbkit.study import Cohort, Design, Outcome, Survival, align, encode
from perturbkit.study.depth import shares_of

# An arm needs this many independent units to show its own spread.
_FEWEST_IN_ARM = 3
# Up to this many levels, the joint test compares every pair. Beyond, each with the reference.
_MOST_LEVELS_PAIRED = 6
_NUMBERS = ("log2_fold_change", "std_error", "ci_low", "ci_high", "p_value")
_YARDSTICK = ("relative_to", "yardstick_change")


def differential(
    table: Any,
    exposure: Any,
    *,
    covariates: Any = None,
    groups: Any = None,
    within: Any = None,
    weights: Any = None,
    subgroups: Any = None,
    reference: Any = None,
    compare: Sequence[Any] | None = None,
    relative_to: str = RELATIVE_TO,
    depth: bool | None = None,
    level: float = LEVEL,
) -> Differential:
    """Each part's fold change with an exposure, corrected for closure and for unequal depth.

    Shares fix the fold changes only up to a common factor. By default it is chosen so that the
    typical part is unchanged or, where no part is typical, the total.

    Args:
        table: Counts, shares or percentages, with samples in rows.
        exposure: Two or more levels, ordered levels or numbers; a DataFrame for several, each
            taken on its own.
        covariates: Columns to adjust for, as linear terms or a shift for each level.
        groups: Each sample's person, site or batch. Standard errors go by group.
        within: Each sample's person, for a paired comparison.
        weights: Sampling weights.
        subgroups: A column of levels, such as cohorts. Each gets its own comparison.
        reference: The level that the others are compared with.
        compare: Two levels of an exposure that has more, the reference first.
        relative_to: "total" gives the fold changes of the shares themselves, which is the
            question where the total is fixed, as the hours of a day are.
        depth: False keeps the samples that have next to no reads.
        level: The coverage of the intervals.
    """
    if exposure is None or isinstance(exposure, Survival):
        raise InputError(
            "A fold change needs an exposure with levels or numbers. A censored time has neither: "
            "use `screen(...).parts()`, which says which parts go with the hazard."
        )
    if relative_to not in YARDSTICKS:
        raise unknown("value of `relative_to`", relative_to, YARDSTICKS)
    settings = {"level": Options(level=level).level, "relative_to": relative_to}
    design = {"groups": groups, "within": within, "weights": weights, "subgroups": subgroups}
    samples = align(
        table, exposure, covariates=covariates, depth=depth, called="exposure", **design
    )
    cohort = encode(samples, reference, compare)
    frames = []
    for _, same_name in itertools.groupby(cohort.outcomes, lambda outcome: outcome.name):
        contrasts = list(_contrasts(list(same_name)))
        for subgroup in [None] if cohort.subgroups is None else sorted(set(cohort.subgroups)):
            frames += _compared(cohort, contrasts, subgroup, settings)
    frame = _with_q_values(pd.concat(frames, ignore_index=True))
    if not (frame["status"] == "ok").any():
        raise InputError(f"No part can be compared. {frame['note'].iloc[0]}")
    return Differential(describe(cohort, cohort.outcomes, False, settings), frame)


@attrs.frozen(eq=False)
class _Contrast:
    """One comparison: numbers, ordered levels, or two levels with gaps for all the others."""

    exposure: Outcome
    reported: bool = True

    @property
    def arms(self) -> tuple[str, ...] | None:
        levels = self.exposure.levels
        return levels if levels and len(levels) == 2 else None

    @property
    def labels(self) -> dict[str, str]:
        step = "one level higher" if self.exposure.levels else "one unit higher"
        reference, level = self.arms or ("", step)
        return {"exposure": self.exposure.name, "level": level, "reference": reference}


def _contrasts(outcomes: list[Outcome]) -> Iterator[_Contrast]:
    """One exposure's comparisons. Unordered levels arrive as one two-level outcome for each."""
    first = outcomes[0]
    if first.level is None:
        yield _Contrast(first)
        return
    members = {str(outcome.level): outcome.values == 1 for outcome in outcomes}
    others = (first.values == 0) & ~np.any(list(members.values()), axis=0)
    if others.any() and first.levels:  # a reference was named, and has no outcome of its own
        members = {first.levels[0]: others} | members
    reference = next(iter(members))
    for low, high in itertools.combinations(members, 2):
        if low == reference or len(members) <= _MOST_LEVELS_PAIRED:
            values = np.select([members[low], members[high]], [0.0, 1.0], np.nan)
            yield _Contrast(Outcome(first.name, values, (low, high)), reported=low == reference)


def _compared(
    cohort: Cohort, contrasts: list[_Contrast], subgroup: str | None, settings: dict[str, Any]
) -> list[pd.DataFrame]:
    """The rows of one exposure in one subgroup, with the joint test if it has several levels."""
    table, frames = cohort.samples.table, []
    parts = {"part": table.parts, "name": table.names}
    for contrast in contrasts:
        known = ~np.isnan(contrast.exposure.values)
        places = np.flatnonzero(known & (cohort.subgroups == subgroup))
        try:
            columns = _columns(cohort, contrast, places, settings)
        except NotEstimableError as error:
            columns = dict.fromkeys(_NUMBERS, np.nan) | {"status": error.status, "note": error.note}
        labels = contrast.labels | ({} if subgroup is None else {"subgroup": subgroup})
        frames.append(pd.DataFrame(parts | labels | columns | {"n": len(places)}))
    if len(frames) > 1:
        joint = simes(np.array([frame["p_value"] for frame in frames]))
        frames = [frame.assign(p_joint=joint) for frame in frames]
    return [frame for frame, contrast in zip(frames, contrasts, strict=True) if contrast.reported]


def _columns(
    cohort: Cohort, contrast: _Contrast, places: Array, settings: dict[str, Any]
) -> dict[str, Any]:
    exposure = contrast.exposure.among(places)
    x = exposure.values
    _check_arms(x, contrast.arms, cohort.design.among(places))
    _, adjusted = next(cohort.adjustments(places, [exposure]))
    values = cohort.samples.table.values[cohort.samples.rows[places]]
    covariates = np.hstack([adjusted.features, adjusted.shifts])
    try:
        found = comparison.compare(values, x, covariates, adjusted.design, **settings)
    except InputError as error:
        raise NotEstimableError("not_identified", str(error)) from None
    columns = {name: getattr(found, name) for name in (*_NUMBERS, *_YARDSTICK)}

    middle = np.median(x)
    exposed = x > middle if middle < x.max() else x >= middle
    for side, rows in [("reference", ~exposed), ("level", exposed)]:
        prevalence, share = _abundance(values[rows], adjusted.design.among(np.flatnonzero(rows)))
        columns |= {f"prevalence_{side}": prevalence, f"share_{side}": share}

    tested = np.isfinite(found.p_value)
    unit = "sample" if adjusted.design.groups is None else "group"
    notes = np.where(tested, "", f"Too few {unit}s have this part. Try a coarser rank.")
    notes = notes.astype(object)
    sides = [("reference", "ci_high", np.inf), ("level", "ci_low", -np.inf)]
    for arm, (side, end, bound) in zip(contrast.arms or (), sides, strict=False):
        absent = tested & (columns[f"prevalence_{side}"] == 0)
        columns[end] = np.where(absent, bound, columns[end])
        notes[absent] = f"No sample of {arm!r} has it, so the change may be any larger."
    status = np.where(tested, "ok", "too_rare")
    return columns | {"status": status, "note": notes}


def _check_arms(x: Array, arms: tuple[str, ...] | None, design: Design) -> None:
    unit = "sample" if design.groups is None else "group"
    for code, arm in enumerate(arms or ()):
        if (count := design.among(np.flatnonzero(x == code)).n_units) < _FEWEST_IN_ARM:
            note = f"The level {arm!r} has {count} {unit}(s), and {_FEWEST_IN_ARM} are needed."
            raise NotEstimableError("too_few_samples", note)
    if len(np.unique(x)) < 2:
        raise NotEstimableError("too_few_samples", "The exposure does not vary in these samples.")


def _abundance(values: sparse.csr_array, design: Design) -> tuple[Array, Array]:
    """Each part's prevalence, and the geometric mean of its share where it is present."""
    shares, d = shares_of(values), values.shape[1]
    weights = np.repeat(design.weigh(np.ones(design.n_samples)), np.diff(shares.indptr))
    present = np.bincount(shares.indices, weights, d)
    logs = np.bincount(shares.indices, weights * np.log(shares.data), d)
    typical = np.where(present > 0, np.exp(logs / np.where(present > 0, present, 1)), 0)
    return np.minimum(present / design.n_samples, 1), typical


def _with_q_values(frame: pd.DataFrame) -> pd.DataFrame:
    """Add q-values over all rows, and put the columns in order."""
    frame["q_value"] = adaptive_q_values(frame["p_value"].to_numpy())
    if "p_joint" in frame:
        # A part's joint test is repeated on each level's row, and counts once.
        keys = frame.filter(["part", "exposure", "subgroup"])
        test = keys.groupby(list(keys), sort=False, dropna=False).ngroup().to_numpy()
        once = frame["p_joint"].to_numpy()[np.unique(test, return_index=True)[1]]
        frame["q_joint"] = adaptive_q_values(once)[test]
    labels = ["part", "name", "exposure", "level", "reference", "subgroup"]
    abundance = ["prevalence_reference", "prevalence_level", "share_reference", "share_level"]
    tests = [*_NUMBERS, "q_value", "p_joint", "q_joint"]
    return frame.filter([*labels, *tests, *abundance, *_YARDSTICK, "n", "status", "note"])
