"""Which of a sheet's columns hold amounts, and what is in their cells."""

import fnmatch
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from perturbkit.errors import InputError, listing, unknown
from perturbkit.io import vocabulary as words
from perturbkit.io.amounts import Amounts
from perturbkit.io.identifiers import is_part_label
from perturbkit.io.options import Reading
from perturbkit.io.sheet import Sheet, find_name
from perturbkit.study import cells
from perturbkit.study.lineage import is_named
from perturbkit.study.orientation import IN_ROWS
from perturbkit.study.table import cell_error

_DURATION = re.compile(r"\d+(:[0-5]\d){1,2}")
NAME_THE_PARTS = (
    "Name the parts with --parts-columns (parts= in Python): names, a pattern such as "
    "'votes_*', or a range FIRST:LAST."
)


class PartsNotNamedError(InputError):
    """A file that has parts and other columns side by side, with no word on which is which."""


def select(header: Sequence[str], specs: Sequence[str], file: str) -> list[int]:
    """The columns that names, comma-separated lists, patterns and ranges stand for."""
    chosen: list[int] = []
    for spec in specs:
        ends = [find_name(header, end) for end in spec.split(":")]
        if (position := find_name(header, spec)) is not None:
            chosen += [k for k, name in enumerate(header) if name == header[position]]
        elif "," in spec:
            chosen += select(header, [s.strip() for s in spec.split(",") if s.strip()], file)
        elif len(ends) == 2 and ends[0] is not None and ends[1] is not None:
            chosen += range(min(ends[0], ends[1]), max(ends[0], ends[1]) + 1)
        else:
            pattern = re.compile(fnmatch.translate(spec.replace("[", "[[]")), re.IGNORECASE)
            found = [k for k, name in enumerate(header) if pattern.match(name)]
            if not found:
                missing = spec.split(":")[ends.index(None)] if len(ends) == 2 else spec
                raise unknown(f"column of {file}:", missing, filter(None, header))
            chosen += found
    return list(dict.fromkeys(chosen))


def text_columns(sheet: Sheet, positions: Sequence[int]) -> list[int]:
    """The columns of words. One of numbers with some words in it is an error, found later."""
    codes, distinct = pd.factorize(sheet.sample[:, positions].ravel())
    has_amount = np.array([_is_amount(text) for text in distinct])[codes]
    doubtful = has_amount.reshape(len(sheet.sample), -1).mean(axis=0) < 0.5
    found = []
    for k in np.flatnonzero(doubtful)[:200]:
        given = [text for text in sheet.text(positions[k]) if not cells.is_gap(text)]
        is_spacer = not given and not sheet.header[positions[k]]
        if is_spacer or sum(map(_is_amount, given)) < len(given) / 2:
            found.append(positions[k])
    return found


def _is_amount(text: str) -> bool:
    is_number = any(not np.isnan(cells.number(text, mark)) for mark in ".,")
    return is_number or words.BELOW_LIMIT.fullmatch(text) is not None


def unnamed_parts(sheet: Sheet, free: list[int], *, alone: bool) -> list[int]:
    """The parts of a table with samples in rows, where the user has not named them.

    `alone` means that neither a metadata file nor a list of exclusions came with it.
    """
    header, text = sheet.header, set(text_columns(sheet, free))
    described = [k for k in free if k in text or words.VARIABLE.fullmatch(header[k])]
    numeric = sorted(set(free) - set(described))
    names = [header[k] for k in described if header[k]]
    if not numeric:
        raise PartsNotNamedError(f"{sheet.name} has no columns of amounts, only {listing(names)}.")
    if not names:
        return numeric
    # Beside such columns, only an unbroken run of taxa is safely a composition.
    taxa = [k for k in numeric if is_part_label(header[k]) or header[k].isdigit()]
    outside = [header[k] for k in numeric if not taxa or not taxa[0] <= k <= taxa[-1]]
    if all(not is_named(name) or words.DOMAIN.fullmatch(name) for name in outside):
        return numeric
    if not alone and len(taxa) < len(numeric) / 2:
        return numeric
    raise PartsNotNamedError(
        f"{sheet.name} has columns that describe the samples ({listing(names)}), so its other "
        f"columns ({listing(outside)}) may not all be parts. {NAME_THE_PARTS}"
    )


def resolve_cells(amounts: Amounts, sheet: Sheet, columns: list[int], reading: Reading) -> None:
    """Settle each cell that is not a finite, non-negative number, or refuse it by name."""
    in_rows = amounts.orientation == IN_ROWS
    grid = amounts.values if in_rows else amounts.values.T
    least = np.finfo(float).min if reading.signed else 0
    if grid.min() >= least and grid.max() < np.inf:
        return
    odd = ~(np.isfinite(grid) & (grid >= least))
    where = np.nonzero(odd)
    texts = np.concatenate(
        [sheet.block([row], columns)[0, odd[row]] for row in np.unique(where[0])]
    )
    if _read_durations(grid, odd, texts):
        amounts.notes.append(f"Durations such as {texts[0]!r} are read as hours.")
        return
    samples, parts = where if in_rows else where[::-1]
    codes, distinct = pd.factorize(texts)
    limits = [words.BELOW_LIMIT.fullmatch(text) for text in distinct]
    below = np.array([limit is not None for limit in limits])[codes]
    empty = cells.gaps(texts)
    negative = (grid[where] < 0) & (not reading.signed)
    checks = [
        (negative, "negative values", "Amounts cannot be negative. " + _hint(in_rows)),
        (~(below | empty | negative), "cells that are not finite numbers", "Correct them."),
        (
            empty & (reading.empty_cells == "error"),
            "empty or missing cells",
            "If they mean zero, say so with --empty-cells zero; to do without those samples, "
            "--empty-cells leave-out. If they end the file, it may be truncated.",
        ),
    ]
    for bad, problem, fix in checks:
        if bad.any():
            found = [
                (amounts.samples[samples[k]], amounts.parts[parts[k]], texts[k])
                for k in np.flatnonzero(bad)[:3]
            ]
            line = sheet.line(where[0][bad][0])
            place = f"{problem}, from line {line} of {sheet.name}"
            raise cell_error(place, found, int(bad.sum()), fix)
    grid[where] = 0
    if below.any():
        treatment = "zero"
        if reading.below_limit == "half":
            stated = cells.texts_of(limit and limit["limit"] for limit in limits)
            limit = cells.numbers(stated, sheet.decimal_mark(stated) or ".")[codes]
            smallest = np.min(amounts.values, axis=0, where=amounts.values > 0, initial=np.inf)
            limit = np.where(np.isnan(limit), np.nan_to_num(smallest, posinf=0)[parts], limit)
            amounts.values[samples[below], parts[below]] = limit[below] / 2
            treatment = "half the limit, or half the part's least value where none is stated"
        amounts.notes.append(
            f"{below.sum()} cells below a detection limit ({listing(pd.unique(texts[below]), 3)}) "
            f"are read as {treatment}."
        )
    if empty.any() and reading.empty_cells == "zero":
        amounts.notes.append(f"{empty.sum()} empty cells are read as zero.")
    elif empty.any():
        gapped = np.unique(samples[empty])
        names = listing(amounts.samples[sample] for sample in gapped)
        amounts.notes.append(f"{len(gapped)} samples with empty cells are left out: {names}.")
        amounts.keep_samples(~np.isin(np.arange(len(amounts.samples)), gapped))


def _read_durations(grid: np.ndarray, odd: np.ndarray, texts: np.ndarray) -> bool:
    """Read a table of time use, if all its cells other than zeros are written as 7:30."""
    if not all(map(_DURATION.fullmatch, texts)) or grid[~odd].any():
        return False
    grid[odd] = [sum(int(n) / 60**k for k, n in enumerate(text.split(":"))) for text in texts]
    return True


def _hint(in_rows: bool) -> str:
    other = " If that column is not a part, leave it out with --exclude-column." if in_rows else ""
    return f"Give counts, shares or percentages.{other}"
