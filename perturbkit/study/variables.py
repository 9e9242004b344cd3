"""What a column holds: numbers, levels or dates. Each Series here is indexed by sample ID."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from perturbkit.errors import InputError, listing
from perturbkit.study import vocabulary as words
from perturbkit.study.cells import (
    ambiguity,
    decimal_mark,
    folded,
    gaps,
    is_gap,
    is_padded,
    numbers,
    texts_of,
)
from perturbkit.study.dates import as_dates
from perturbkit.study.missing_codes import refuse_missing_codes

#: The name of a Categorical's categories when each is a level, even one that is called "missing".
LITERAL_LEVELS = "literal levels"
_WITH_UNIT = re.compile(
    r"(?i)(?P<number>[-+]?\d[\d.,]*)"
    r"(?P<unit> +[^\W\d][\w/.²°]*|y|yrs?|years?|mo|months?|wks?|weeks?|days?|[mk]g|[cm]m|ml|min|)"
)
_DAYS_IN = {"year": 365.25, "yr": 365.25, "y": 365.25, "month": 30.4375, "mo": 30.4375}
_DAYS_IN |= {"week": 7, "wk": 7, "day": 1}
_GENOTYPE = re.compile(r"(?i)(([a-z])[/|]?\2)+")
_FEW_LEVELS = 10
_EPOCH = pd.Timestamp(0, tz="UTC")  # fixed, so that a saved model reads new dates alike


def as_numbers(column: pd.Series, role: str) -> np.ndarray | None:
    """A column as floats, with NaN for gaps, or None if it holds categories. Times are in days.

    Codes for a missing value are refused, unless `column.attrs["as_is"]` is set.
    """
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype) or dtype.kind == "b":
        return None
    if dtype.kind == "m":
        return (column / pd.Timedelta(days=1)).to_numpy(dtype=float)
    # Two dates written as text name two occasions, and are compared as levels.
    dates = as_dates(column, role)
    if dates is not None and (dtype.kind == "M" or dates.nunique() > 2):
        return ((dates - _EPOCH) / pd.Timedelta(days=1)).to_numpy(dtype=float)
    if dtype.kind in "iuf":
        values = column.to_numpy(dtype=float, na_value=np.nan)
        bad = np.isinf(values)
    else:
        texts, factors = _without_units(texts_of(column), column, role)
        mark = decimal_mark(texts)
        values = numbers(texts, mark or ".") * factors
        if not _looks_numeric(texts, values):
            return None
        if doubt := ambiguity(texts, mark):
            raise InputError(f"The {role} {str(column.name)!r} {doubt}")
        bad = ~np.isfinite(values) & ~gaps(texts)
    if bad.any():
        cells = "; ".join(f"sample {str(i)!r} has {str(v)!r}" for i, v in column[bad][:3].items())
        more = f"; and {bad.sum() - 3} more" if bad.sum() > 3 else ""
        raise InputError(
            f"The {role} {str(column.name)!r} holds numbers, but {cells}{more}. Correct or empty "
            "those cells. If the values are categories, say so with --categorical (in Python, "
            "astype('category'))."
        )
    if not column.attrs.get("as_is"):
        refuse_missing_codes(values, column, role)
    return values


def _looks_numeric(texts: np.ndarray, values: np.ndarray) -> bool:
    """Whether a column is one of numbers, even if a few of its cells are mistyped."""
    good = ~np.isnan(values)
    n_good, n_bad = good.sum(), (~good & ~gaps(texts)).sum()
    many_values = len(np.unique(values[good])) > _FEW_LEVELS
    return bool(n_good > n_bad and (n_bad <= max(1, n_good / 10) or many_values))


def _without_units(
    texts: np.ndarray, column: pd.Series, role: str
) -> tuple[np.ndarray, np.ndarray | float]:
    """Cells such as "45 years" without their unit, and the factors to the most common unit."""
    found = [_WITH_UNIT.fullmatch(text) for text in texts]
    units = [folded(cell["unit"]).removesuffix("s") if cell else "" for cell in found]
    counts = Counter(filter(None, units))
    distinct = len({cell[0] for cell in found if cell})
    # "10 mg" and "20 mg" are two arms, and "6 months", "1 year" and "2 years" are visits.
    is_quantity = distinct > (2 if len(counts) == 1 else _FEW_LEVELS)
    if not is_quantity or counts.total() < sum(map(bool, found)) / 2:
        return texts, 1.0
    usual = counts.most_common(1)[0][0]
    if len(counts) > 1 and not counts.keys() <= _DAYS_IN.keys():
        raise InputError(
            f"The {role} {str(column.name)!r} holds numbers in several units: {listing(counts)}. "
            "Convert them to one, or, if they are categories, say so with --categorical."
        )
    bare = texts_of(
        cell["number"] if cell else text for cell, text in zip(found, texts, strict=True)
    )
    days = np.array([_DAYS_IN.get(unit or usual, 1) for unit in units])
    return bare, days / _DAYS_IN.get(usual, 1)


def as_levels(column: pd.Series, notes: list[str]) -> np.ndarray:
    """A column as text, with one spelling, the most common, for each level.

    Case tells levels apart only in a Categorical, and in genotypes such as AA, Aa and aa.
    """
    texts = texts_of(column)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return texts
    spellings: dict[str, list[str]] = {}
    for text, _ in sorted(Counter(texts).items(), key=lambda item: (-item[1], item[0])):
        spellings.setdefault(text if _GENOTYPE.fullmatch(text) else folded(text), []).append(text)
    for same in spellings.values():
        if len(same) > 1 and not is_gap(same[0]):
            notes.append(
                f"In {str(column.name)!r}, {listing(same)} are one level, {same[0]!r}. "
                "--categorical keeps them apart."
            )
    spelling = {text: same[0] for same in spellings.values() for text in same}
    return np.array([spelling[text] for text in texts], dtype=object)


def in_alphabetical_order(levels: set[str]) -> list[str]:
    """Case decides only between levels that are otherwise the same."""
    return sorted(levels, key=lambda level: (folded(level), level))


def gap_texts(column: pd.Series) -> set[str]:
    """Which of a column's texts mean "no value". NA may also be North America or Namibia."""
    is_declared = isinstance(column.dtype, pd.CategoricalDtype)
    if is_declared and column.cat.categories.name == LITERAL_LEVELS:
        return {""}
    written = set(texts_of(column.unique()))
    found = set(filter(is_gap, written))
    levels = written - found
    are_codes = bool(levels) and all(map(words.SHORT_CODE.fullmatch, levels))
    are_places = any(map(words.REGION.fullmatch, levels))
    is_of_places = words.PLACE_HEADING.search(str(column.name)) is not None
    if are_places or (are_codes and (is_declared or is_of_places)):
        found.discard("NA")
    return found


def no_level_texts(column: pd.Series) -> set[str]:
    """The `gap_texts` but "None", which among categories is an answer: no treatment, say."""
    return {text for text in gap_texts(column) if folded(text) != "none"}


def missing(column: pd.Series) -> np.ndarray:
    """Which samples have no value in a column of levels."""
    return pd.Index(texts_of(column)).isin(gap_texts(column))


def covariate_values(column: pd.Series, notes: list[str]) -> tuple[np.ndarray, bool]:
    """A covariate as numbers, or else as the codes of its levels; and whether it is numbers.

    NaN marks a gap.
    """
    values = None if _is_code(column) else as_numbers(column, "covariate")
    if values is not None:
        return values, True
    texts = as_levels(column, notes)
    levels = in_alphabetical_order(set(texts))
    absent = no_level_texts(column)
    codes = {level: np.nan if level in absent else k for k, level in enumerate(levels)}
    return np.array([codes[text] for text in texts], dtype=float), False


def _is_code(column: pd.Series) -> bool:
    """Digits with leading zeros name a batch or a place, and measure nothing."""
    if column.dtype.kind != "O":
        return False
    texts = [text for text in set(texts_of(column)) if not is_gap(text)]
    return all(text.isdigit() for text in texts) and any(map(is_padded, texts))
