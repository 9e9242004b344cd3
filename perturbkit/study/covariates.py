"""Covariates as columns of numbers that adjust for them however they were meant."""

from collections.abc import Sequence

import attrs
import numpy as np
import pandas as pd
from scipy import sparse, special

from perturbkit.errors import InputError
from perturbkit.simplex import Array
from perturbkit.study.design import Design, sums_by
from perturbkit.study.outcomes import TARGET_DECIMALS, Outcome
from perturbkit.study.variables import covariate_values

#: A learner can find the effects of this many levels, if each has this many independent units.
#: Other levels get fixed effects, since a held-out level may never have been seen.
FEW_LEVELS, UNITS_TO_LEARN_A_LEVEL = 6, 10
#: Beyond this many levels, absorbing their means is far cheaper than a column for each.
MANY_LEVELS = 50
MOST_COLUMNS = 1000
#: Whole numbers always get a shift for each value if they are not that many, and use no more than
#: this share of the units. Otherwise, as with ages, they get them on evidence at this level.
CHEAP_SHARE, EVIDENCE = 0.1, 0.02
_PARTS_TESTED = 200


@attrs.frozen(eq=False)
class Covariate:
    """A column, read as numbers or as the codes of levels. NaN marks a gap."""

    name: str
    values: Array
    is_number: bool

    @classmethod
    def read(cls, column: pd.Series, notes: list[str]) -> "Covariate":
        return cls(str(column.name), *covariate_values(column, notes))

    def among(self, rows: Array) -> "Covariate":
        return attrs.evolve(self, values=self.values[rows])

    @property
    def codes(self) -> Array:
        return np.unique(self.values, return_inverse=True)[1]

    def check_leaves_open(self, outcome: Outcome, design: Design, called: str) -> None:
        """Refuse a covariate that is the outcome again, under other labels or in other units."""
        y, codes = outcome.values, self.codes
        lowest = np.full(codes.max() + 1, np.inf)
        np.minimum.at(lowest, codes, y)
        if outcome.events is not None or (y != lowest[codes]).any():
            return
        steps = np.diff(lowest)
        is_monotone = self.is_number and not ((steps < 0).any() and (steps > 0).any())
        # Values that nearly all belong to one sample or person would determine anything.
        most = min(FEW_LEVELS, design.n_units / 2) if self.is_number else len(y) / 2
        if len(lowest) > most and not is_monotone:
            return
        raise InputError(
            f"The covariate {self.name!r} is the {called} itself, or determines it: nothing of "
            f"{outcome.name!r} is left to explain. Leave that covariate out. If it marks repeated "
            "samples, give it as the group only."
        )


@attrs.frozen(eq=False)
class Adjustment:
    """What every regression adjusts for.

    Attributes:
        features: Columns (n, k) that learners may bend and combine.
        shifts: Indicators (n, s) of fixed effects, which only ever enter linearly.
        design: The design, which absorbs a covariate of very many levels.
    """

    features: Array
    shifts: Array
    design: Design


def adjustment(
    covariates: Sequence[Covariate], as_codes: Sequence[bool], design: Design, notes: list[str]
) -> Adjustment:
    """Encode covariates that have no gaps. `as_codes` marks the numbers that may be codes too."""
    nothing = np.empty((design.n_samples, 0))
    features, shifts = [nothing], [nothing]
    for covariate, may_be_code in zip(covariates, as_codes, strict=True):
        codes = covariate.codes
        if not codes.any():
            notes.append(
                f"The covariate {covariate.name!r} does not vary, and adjusts for nothing."
            )
            continue
        if covariate.is_number:
            features.append(unit_range(covariate.values)[:, None])
            if not may_be_code:
                continue
        if design.within is not None and _is_constant_within(codes, design.within):
            continue
        if _can_be_absorbed(covariate, design):
            design = Design(design.n_samples, design.groups, design.weights, within=codes)
            notes.append(f"Only differences within each {covariate.name!r} count.")
        elif covariate.is_number:
            shifts.append(_indicators(covariate, fewest=2))
        else:
            _refuse_an_id(covariate)
            (features if _is_learnable(codes, design) else shifts).append(_indicators(covariate))
    return Adjustment(np.hstack(features), np.hstack(shifts), design)


def unit_range(values: Array) -> Array:
    """Values from 0 to 1, rounded so that neither their unit nor their origin leaves a trace."""
    return ((values - values.min()) / (np.ptp(values) or 1)).round(TARGET_DECIMALS)


def may_be_codes(covariate: Covariate, shares: sparse.csr_array, y: Array, design: Design) -> Array:
    """For each outcome in y (k, n), whether each value of a whole number needs its own shift.

    Batches 1 to 12 and ages look alike. Shifts are right for both, but where few samples share
    each value they use up much of the study. They then go in if the values differ, beyond a smooth
    trend, in the outcome or in any common part: a confounder must show in both.
    """
    counts = np.bincount(covariate.codes)
    repeated = int((counts > 1).sum())
    if not covariate.is_number or (covariate.values % 1).any() or len(counts) < 3 or not repeated:
        return np.zeros(len(y), dtype=bool)
    if repeated <= min(CHEAP_SHARE * design.n_units, MANY_LEVELS):
        return np.ones(len(y), dtype=bool)
    rows = np.arange(design.n_samples)
    if design.groups is not None and _is_constant_within(covariate.codes, design.groups):
        if len(counts) == design.n_units and _looks_like_numbering(covariate.values):
            return np.ones(len(y), dtype=bool)  # the group's own number
        rows = np.unique(design.groups, return_index=True)[1]
    common = np.argsort(-np.bincount(shares.indices), kind="stable")[:_PARTS_TESTED]
    parts = shares[rows][:, common].toarray().T
    tested = covariate.among(rows)
    in_parts = _p_beyond_trend(tested, parts).min() * len(parts) < EVIDENCE
    return in_parts | (_p_beyond_trend(tested, y[:, rows]) < EVIDENCE)


def _p_beyond_trend(covariate: Covariate, values: Array) -> Array:
    """For each row, the F test of a mean for each value against a cubic trend, on ranks."""
    codes, n = covariate.codes, values.shape[1]
    between_df, within_df = codes.max() + 1 - 4, n - codes.max() - 1
    if min(between_df, within_df) < 1:
        return np.ones(len(values))
    ranks = pd.DataFrame(values).rank(axis=1).to_numpy()
    trend = np.linalg.qr(np.vander(unit_range(covariate.values), 4))[0]
    beyond_trend = ((ranks - ranks @ trend @ trend.T) ** 2).sum(axis=1)
    means = sums_by(codes, ranks) / np.bincount(codes)
    within = ((ranks - means[:, codes]) ** 2).sum(axis=1)
    ratio = np.maximum(beyond_trend - within, 0) / between_df / (within / within_df + 1e-6)
    # Ranks that are mostly tied, as a rare part's are, are too far from normal for an F test.
    spread_out = (values > values.min(axis=1, keepdims=True)).mean(axis=1) >= 0.2
    return np.where(spread_out, special.fdtrc(between_df, within_df, ratio), 1.0)


def _looks_like_numbering(values: Array) -> bool:
    """One value for each group is chance among a few groups' ages, but not among many."""
    return len(np.unique(values)) >= 20 or np.ptp(values) < len(np.unique(values))


def _is_constant_within(codes: Array, groups: Array) -> bool:
    return len(np.unique(groups * (codes.max() + 1) + codes)) == len(np.unique(groups))


def _can_be_absorbed(covariate: Covariate, design: Design) -> bool:
    """Whether its levels can play the part of `within`: one set of means, nested in the groups."""
    codes = covariate.codes
    levels = codes.max() + 1
    if design.within is not None or levels == design.n_samples:
        return False
    if design.groups is None:
        many = MOST_COLUMNS if covariate.is_number else MANY_LEVELS
        return many < levels <= design.n_samples / 2
    nested = _is_constant_within(design.groups, codes)
    return nested and (levels == design.n_units or levels > MANY_LEVELS)


def _is_learnable(codes: Array, design: Design) -> bool:
    if codes.max() >= FEW_LEVELS:
        return False
    in_each_unit = design.total((codes == np.arange(codes.max() + 1)[:, None]).astype(float))
    return bool(np.count_nonzero(in_each_unit, axis=1).min() >= UNITS_TO_LEARN_A_LEVEL)


def _refuse_an_id(covariate: Covariate) -> None:
    levels, n = covariate.codes.max() + 1, len(covariate.values)
    if levels > max(n / 2, 5):
        raise InputError(
            f"The covariate {covariate.name!r} has {levels} different values in {n} samples, like "
            "an ID, so nothing can be adjusted for it. If it marks repeated measures, give it as "
            "the group."
        )


def _indicators(covariate: Covariate, fewest: int = 1) -> Array:
    """A column for each level with that many samples, except the most common."""
    codes = covariate.codes
    counts = np.bincount(codes)
    levels = np.setdiff1d(np.flatnonzero(counts >= fewest), [counts.argmax()])
    if len(levels) > MOST_COLUMNS:
        raise InputError(
            f"The covariate {covariate.name!r} has {len(levels) + 1:,} values that repeat, "
            f"and at most {MOST_COLUMNS:,} can each get a shift. Merge them, or give it as "
            "--within (in Python, within=)."
        )
    return (codes[:, None] == levels).astype(float)
