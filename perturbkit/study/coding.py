"""Reading a column as an outcome: a quantity, levels with or without an order, or times."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from perturbkit.errors import InputError, listing, unknown
from perturbkit.simplex import Array
from perturbkit.study.cells import folded, gaps, numbers, text_of, texts_of
from perturbkit.study.dates import as_dates
from perturbkit.study.outcomes import Outcome
from perturbkit.study.variables import as_levels, as_numbers, gap_texts, in_alphabetical_order

#: Of two levels, one of these is the natural baseline; the earlier the surer.
BASELINES = (
    *("no", "n", "false", "control", "controls", "ctrl", "ctr", "con", "hc", "healthy", "normal"),
    *("negative", "neg", "absent", "unaffected", "placebo", "untreated", "baseline", "before"),
    *("pre", "alive", "female", "f", "none"),
)
#: A level that denies a condition, as nonIBD and "no cancer" do, or that names a healthy control.
_UNAFFECTED = re.compile(
    r"non[\W_]?\w.*|(no|not|without)[\W_].+|(healthy|normal)[\W_].+|.+[\W_]controls?"
)
#: More unordered levels than this are IDs or free text, and no outcome.
MOST_LEVELS = 20
#: A quantity with no more values than this may have been meant as levels.
FEW_VALUES = 6
_HAPPENED = {"1", "true", "yes", "y", "event", "dead", "died", "deceased"}
_CENSORED = {"0", "false", "no", "n", "censored", "alive", "living"}


def read_outcome(
    column: pd.Series,
    reference: object,
    compare: Sequence[object] | None,
    notes: list[str],
    called: str = "outcome",
) -> list[Outcome]:
    """The column as one outcome or, if it has three or more unordered levels, one for each.

    `reference` is the level coded 0. `compare` picks two levels out of more, the reference first.
    """
    name = str(column.name)
    values = as_numbers(column, called) if reference is None and compare is None else None
    if values is not None:
        return [_quantity(name, values, notes, called)]
    texts = as_levels(column, notes)
    levels = levels_of(column, texts)
    if compare is not None:
        written = in_alphabetical_order(set(texts) - {""})
        chosen = [] if isinstance(compare, str) else [_level(c, written, name) for c in compare]
        if len(chosen) != 2 or chosen[0] == chosen[1]:
            raise InputError(f"Compare two different levels of {name!r}: {listing(levels, 12)}.")
        levels = chosen
    if len(levels) < 2:
        found = f"is constant: every sample has {levels[0]!r}" if levels else "has no values"
        raise InputError(f"The {called} {name!r} {found}.")
    baseline = None if reference is None else _level(reference, levels, name)
    if len(levels) == 2:
        return [_coded(name, texts, levels[::-1] if baseline == levels[1] else levels)]
    if not _is_ordered(column):
        return _one_for_each_level(name, texts, levels, baseline, called)
    if baseline not in (None, levels[0]):
        raise InputError(f"The levels of {name!r} are ordered, so the first is the reference.")
    return [_coded(name, texts, levels)]


def has_level(column: pd.Series, wanted: object) -> bool:
    """Whether the column holds levels, or codes for a few, and this is one of them."""
    present = {folded(text) for text in texts_of(column.drop_duplicates())}
    is_quantity = len(present) > MOST_LEVELS and column.dtype.kind in "iuf"
    return not is_quantity and folded(text_of(wanted)) in present


def levels_of(column: pd.Series, texts: Array) -> list[str]:
    """The levels that occur: in their own order if they have one, or else the baseline first."""
    written = in_alphabetical_order(set(texts) - {""})
    if _is_ordered(column):
        return sorted(written, key=list(texts_of(column.cat.categories)).index)
    no_value = gap_texts(column)
    levels = [level for level in written if level not in no_value]
    # Beside "mild" and "severe", "None" is an answer. Beside "yes" and "no", it is a gap.
    numeric = not np.isnan(numbers(np.array(levels, dtype=object))).any()
    if not numeric and not any(folded(level) in BASELINES for level in levels):
        levels = [level for level in written if level in levels or folded(level) == "none"]
    return sorted(levels, key=_baseline_rank)


def read_survival(time: pd.Series, event: pd.Series) -> Outcome:
    """Times and events, with a gap wherever either has one."""
    name = str(time.name)
    times = as_numbers(time, "time") if as_dates(time, "time") is None else None
    if times is None:
        raise InputError(f"The time {name!r} must hold numbers: how long each sample was followed.")
    if (negative := times < 0).any():
        raise InputError(f"The time {name!r} is negative for {listing(time.index[negative])}.")
    texts = texts_of(event)
    words = np.array([folded(text).removesuffix(".0") for text in texts], dtype=object)
    missing = gaps(texts)
    if others := sorted(set(words[~missing]) - _HAPPENED - _CENSORED):
        raise InputError(
            f"The event {str(event.name)!r} must be 1 where it happened and 0 where the time is "
            f"censored, but it also holds {listing(others)}. Recode it; in Python, pass a "
            "comparison such as `status == 2`."
        )
    happened = np.array([word in _HAPPENED for word in words], dtype=bool)
    return Outcome(name, np.where(missing, np.nan, times), events=happened)


def _quantity(name: str, values: Array, notes: list[str], called: str) -> Outcome:
    distinct = np.unique(values[~np.isnan(values)])
    if distinct.tolist() == [0, 1]:
        return Outcome(name, values, ("0", "1"))
    if 2 <= len(distinct) <= FEW_VALUES and not (distinct % 1).any():
        notes.append(
            f"The {called} {name!r} has only the values {', '.join(map(text_of, distinct))}, and "
            "is read as a quantity. If they are grades, give --order; if groups, --categorical (in "
            "Python, a Categorical)."
        )
    return Outcome(name, values)


def _coded(name: str, texts: Array, levels: Sequence[str], level: str | None = None) -> Outcome:
    codes = pd.Index(levels).get_indexer(texts)
    return Outcome(name, np.where(codes < 0, np.nan, codes), tuple(levels), level=level)


def _one_for_each_level(
    name: str, texts: Array, levels: list[str], baseline: str | None, called: str
) -> list[Outcome]:
    """Each level against the reference if one is given, or else against all the others."""
    if len(levels) > min(MOST_LEVELS, max(len(texts) / 2, 3)):
        raise InputError(
            f"The {called} {name!r} has {len(levels)} levels in {len(texts)} samples "
            f"({listing(levels, 3)}), too many for a row each. Merge them, or pick two with "
            "--compare (in Python, compare=)."
        )
    if baseline is not None:
        return [_coded(name, texts, [baseline, own], own) for own in levels if own != baseline]
    known = np.isin(texts, levels)
    return [
        Outcome(name, np.where(known, texts == own, np.nan), (f"not {own}", own), level=own)
        for own in levels
    ]


def _is_ordered(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype) and bool(column.dtype.ordered)


def _baseline_rank(level: str) -> int:
    word = folded(level)
    if word in BASELINES:
        return BASELINES.index(word)
    return len(BASELINES) + (_UNAFFECTED.fullmatch(word) is None)


def _level(wanted: object, levels: list[str], name: str) -> str:
    if text_of(wanted) in levels:
        return text_of(wanted)
    for level in levels:
        if folded(level) == folded(text_of(wanted)):
            return level
    raise unknown(f"level of {name!r}:", wanted, levels)
