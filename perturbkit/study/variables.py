"""What a column holds: numbers, levels or dates. Each Series here is indexed by sample ID."""

from collections import Counter

import numpy as np
import pandas as pd

from perturbkit.errors import InputError, listing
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


def looks_numeric(texts: np.ndarray, values: np.ndarray) -> bool:
    """Whether a column is one of numbers, even if a few of its cells are mistyped."""
    good = ~np.isnan(values)
    n_good, n_bad = good.sum(), (~good & ~gaps(texts)).sum()
    many_values = len(np.unique(values[good])) > 10
    return bool(n_good > n_bad and (n_bad <= max(1, n_good / 10) or many_values))


def as_numbers(column: pd.Series, role: str) -> np.ndarray | None:
    """A column as floats, with NaN for gaps, or None if it holds categories."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype) or dtype.kind == "b":
        return None
    if dtype.kind in "Mm":
        origin = column.min() if dtype.kind == "M" else pd.Timedelta(0)
        return ((column - origin) / pd.Timedelta(days=1)).to_numpy(dtype=float)
    if dtype.kind in "iuf":
        values = column.to_numpy(dtype=float, na_value=np.nan)
        bad = np.isinf(values)
    else:
        texts = texts_of(column)
        mark = decimal_mark(texts)
        values = numbers(texts, mark or ".")
        if not looks_numeric(texts, values):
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
    return values


def as_levels(column: pd.Series, notes: list[str]) -> np.ndarray:
    """A column as text, with one spelling, the most common, for each level."""
    texts = texts_of(column)
    spellings: dict[str, list[str]] = {}
    for text, _ in sorted(Counter(texts).items(), key=lambda item: (-item[1], item[0])):
        spellings.setdefault(folded(text), []).append(text)
    for same in spellings.values():
        if len(same) > 1 and not is_gap(same[0]):
            notes.append(f"In {str(column.name)!r}, {listing(same)} are one level, {same[0]!r}.")
    spelling = {text: same[0] for same in spellings.values() for text in same}
    return np.array([spelling[text] for text in texts], dtype=object)


def covariate_values(column: pd.Series, notes: list[str]) -> tuple[np.ndarray, bool]:
    """A covariate as numbers, or else as the codes of its levels; and whether it is numbers.

    NaN marks a gap.
    """
    values = None if _is_code(column) else as_numbers(_dates_if_any(column), "covariate")
    if values is not None:
        return values, True
    texts = as_levels(column, notes)
    keys = np.array([folded(text) for text in texts], dtype=object)
    codes = np.unique(keys, return_inverse=True)[1]
    return np.where(gaps(texts) & (keys != "none"), np.nan, codes), False


def _is_code(column: pd.Series) -> bool:
    """Digits with leading zeros name a batch or a place, and measure nothing."""
    if column.dtype.kind != "O":
        return False
    texts = [text for text in set(texts_of(column)) if not is_gap(text)]
    return all(text.isdigit() for text in texts) and any(map(is_padded, texts))


def _dates_if_any(column: pd.Series) -> pd.Series:
    """Dates written year first are times. Any other order would be a guess."""
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
        return column
    texts = pd.Series(texts_of(column), index=column.index, name=column.name)
    given = ~gaps(texts.to_numpy())
    if not given.any() or not texts[given].str.match(r"\d{4}-\d\d-\d\d").all():
        return column
    dates = pd.to_datetime(texts.where(given), format="ISO8601", errors="coerce", utc=True)
    return dates if dates[given].notna().all() else column
