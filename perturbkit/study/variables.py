"""Outcomes, covariates and groups as numbers. Each Series here is indexed by sample ID."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from perturbkit.errors import InputError, listing, unknown
from perturbkit.study.cells import (
    ambiguity,
    decimal_mark,
    folded,
    gaps,
    is_gap,
    is_padded,
    numbers,
    text_of,
    texts_of,
)

# Of two levels, one of these is the natural baseline.
_BASELINES = (
    *("no", "n", "false", "control", "controls", "ctrl", "healthy", "normal", "negative"),
    *("absent", "placebo", "untreated", "female", "f", "none"),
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


def encode_outcome(
    column: pd.Series, reference: object, compare: Sequence[object] | None, notes: list[str]
) -> tuple[np.ndarray, tuple[str, str] | None, np.ndarray]:
    """The outcome (NaN where unusable), its levels if it has two, and who has another level."""
    name = str(column.name)
    nobody = np.zeros(len(column), dtype=bool)
    if reference is None and compare is None:
        values = as_numbers(column, "outcome")
        if values is not None:
            is_indicator = set(np.unique(values[~np.isnan(values)])) == {0, 1}
            return values, ("0", "1") if is_indicator else None, nobody
    texts = as_levels(column, notes)
    written = sorted(set(texts) - {""}, key=folded)
    levels = [level for level in written if not is_gap(level)]
    # Beside "mild" and "severe", "None" is an answer. Beside "yes" and "no", it is a gap.
    numeric = not np.isnan(numbers(np.array(levels, dtype=object))).any()
    if not numeric and not any(folded(level) in _BASELINES for level in levels):
        levels = [level for level in written if level in levels or folded(level) == "none"]
    if compare is not None:
        chosen = [] if isinstance(compare, str) else [_level(c, written, name) for c in compare]
        if len(chosen) != 2 or chosen[0] == chosen[1]:
            raise InputError(f"Compare two different levels of {name!r}: {listing(levels, 12)}.")
    elif len(levels) > 2:
        raise InputError(
            f"The outcome {name!r} has {len(levels)} levels: {listing(levels, 12)}. Pick two, "
            f"the reference first, with --compare {levels[0]!r} {levels[1]!r} "
            f"(in Python, compare=({levels[0]!r}, {levels[1]!r}))."
        )
    else:
        baseline = {word: rank for rank, word in enumerate(_BASELINES)}
        chosen = sorted(levels, key=lambda level: baseline.get(folded(level), len(baseline)))
    if len(chosen) < 2:
        found = f"is constant: every sample has {chosen[0]!r}" if chosen else "has no values"
        raise InputError(f"The outcome {name!r} {found}.")
    if reference is not None and _level(reference, chosen, name) != chosen[0]:
        chosen.reverse()
    y = np.where(texts == chosen[1], 1.0, np.where(texts == chosen[0], 0.0, np.nan))
    return y, (chosen[0], chosen[1]), np.isnan(y) & np.isin(texts, levels)


def _level(wanted: object, levels: list[str], name: str) -> str:
    for level in levels:
        if folded(level) == folded(text_of(wanted)):
            return level
    raise unknown(f"level of {name!r}:", wanted, levels)


def encode_covariate(column: pd.Series, notes: list[str]) -> np.ndarray:
    """One covariate as columns with no gaps. The most common level has no indicator."""
    name = str(column.name)
    values = None if _is_code(column) else as_numbers(_dates_if_any(column), "covariate")
    if values is not None:
        missing = np.isnan(values)
        filled = np.where(missing, 0 if missing.all() else np.median(values[~missing]), values)
        block = np.column_stack([filled, missing])
        treatment = "filled with the median and marked by an indicator"
    else:
        texts = as_levels(column, notes)
        missing = gaps(texts) & np.array([folded(text) != "none" for text in texts])
        keys = np.array([folded(text) for text in np.where(missing, "", texts)], dtype=object)
        levels, codes, counts = np.unique(keys, return_inverse=True, return_counts=True)
        if len(levels) > max(len(column) / 2, 5):
            raise InputError(
                f"The covariate {name!r} has {len(levels)} different values in {len(column)} "
                f"samples ({listing(pd.unique(texts), 3)}), like an ID, so nothing can be "
                "adjusted for it. If it marks repeated measures, give it as the group."
            )
        block = codes[:, None] == np.delete(np.arange(len(levels)), counts.argmax())
        treatment = "a level of their own"
    block = block[:, (block != block[0]).any(axis=0)].astype(float)
    if not block.size:
        notes.append(f"The covariate {name!r} does not vary, and adjusts for nothing.")
    elif missing.any():
        notes.append(f"The covariate {name!r} has gaps in {missing.sum()} samples: {treatment}.")
    return block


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
