"""Cells among the amounts that are not plain, non-negative numbers."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from perturbkit.errors import listing
from perturbkit.io import vocabulary as words
from perturbkit.io.options import Reading
from perturbkit.io.sheet import Sheet
from perturbkit.study import cells
from perturbkit.study.amounts import Amounts
from perturbkit.study.table import are_amounts, cell_error

# From the positions of samples and parts to the rows and columns of the sheet.
Locator = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
_DURATION = re.compile(r"\d+(:[0-5]\d){1,2}")
_NOT_NEGATIVE = (
    "Give counts, shares or percentages. If that is not a part, leave it out with "
    "--exclude-column. Small negative readings of an instrument follow --below-limit, if given."
)
_NOT_EMPTY = (
    "If they mean zero, say so with --empty-cells zero; to do without those samples, "
    "--empty-cells leave-out. If they end the file, it may be truncated."
)


def resolve_cells(amounts: Amounts, sheet: Sheet, reading: Reading, locate: Locator) -> None:
    """Settle each cell that is not a finite, non-negative number, or refuse it by name."""
    values = amounts.values
    if are_amounts(values, signed=reading.signed):
        return
    least = -np.inf if reading.signed else 0
    odd = ~(np.isfinite(values) & (values >= least))
    samples, parts = np.nonzero(odd)
    in_file_order = np.argsort(locate(samples, parts)[0], kind="stable")
    samples, parts = samples[in_file_order], parts[in_file_order]
    rows, columns = locate(samples, parts)
    texts = sheet.cells_at(rows, columns)
    if all(map(_DURATION.fullmatch, texts)) and not values[~odd].any():
        values[samples, parts] = [_hours(text) for text in texts]
        amounts.notes.append(f"Durations such as {texts[0]!r} are read as hours.")
        return

    codes, distinct = pd.factorize(texts)
    limits = [words.BELOW_LIMIT.fullmatch(text) for text in distinct]
    below = np.array([limit is not None for limit in limits])[codes]
    empty, negative = cells.gaps(texts), values[samples, parts] < least
    if reading.below_limit:
        below |= negative & (-values[samples, parts] <= _typical(values, parts))
    checks = [
        (negative & ~below, "negative values", _NOT_NEGATIVE),
        (~(below | empty | negative), "cells that are not finite numbers", "Correct them."),
        (empty & (reading.empty_cells == "error"), "empty or missing cells", _NOT_EMPTY),
    ]
    for bad, problem, fix in checks:
        if first := np.flatnonzero(bad)[:3].tolist():
            found = [
                (amounts.samples[samples[k]], amounts.parts[parts[k]], texts[k]) for k in first
            ]
            place = f"{problem}, from line {sheet.line(rows[first[0]])} of {sheet.name}"
            raise cell_error(place, found, int(bad.sum()), fix)

    values[odd] = 0
    if below.any():
        treatment = "zero"
        if reading.below_limit == "half":
            stated = cells.texts_of(limit and limit["limit"] for limit in limits)
            limit = cells.numbers(stated, sheet.decimal_mark(stated) or ".")[codes]
            smallest = np.min(values, axis=0, where=values > 0, initial=np.inf)
            limit = np.where(np.isnan(limit), np.nan_to_num(smallest, posinf=0)[parts], limit)
            values[samples[below], parts[below]] = limit[below] / 2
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


def _hours(duration: str) -> float:
    return sum(int(n) / 60**k for k, n in enumerate(duration.split(":")))


def _typical(values: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Each of these parts' median positive value. Noise around zero is smaller; −999 is not."""
    used, places = np.unique(parts, return_inverse=True)
    chosen = pd.DataFrame(values[:, used])
    return chosen[chosen > 0].median().to_numpy()[places]
