"""Rows and columns that add up others, and so are neither parts nor samples."""

from itertools import combinations

import numpy as np

from perturbkit.errors import InputError, listing
from perturbkit.io import vocabulary as words
from perturbkit.io.amounts import Amounts

_FEW_PARTS = 40


def drop_totals(amounts: Amounts, *, named: bool) -> None:
    """Leave out totals. If the user `named` one as a part, that is an error."""
    is_total = np.array([bool(words.TOTAL.fullmatch(sample)) for sample in amounts.samples])
    if len(is_total) > 3 and (summed := _sum_of_others(amounts.values.T)) is not None:
        is_total[summed] = True
    if is_total.any():
        names = listing(np.compress(is_total, amounts.samples))
        amounts.notes.append(f"{names} holds totals, and is not read as a sample.")
        amounts.keep_samples(~is_total)
    while (total := _total_part(amounts)) is not None:
        name = amounts.parts[total]
        if named:
            raise InputError(
                f"The column {name!r} is a total of the other parts, and would count them twice. "
                "Leave it out of the parts, or give it to --exclude-column."
            )
        amounts.notes.append(f"{name!r} holds totals, and is not read as a part.")
        amounts.keep_parts(np.arange(len(amounts.parts)) != total)


def _total_part(amounts: Amounts) -> int | None:
    """A part that equals the sum of the others, or is called a total and is never exceeded."""
    values = amounts.values
    if len(amounts.parts) < 3:
        return None
    for position, name in enumerate(amounts.parts):
        if words.TOTAL.fullmatch(name):
            return position
    largest, totals = int(values.sum(axis=0).argmax()), values.sum(axis=1)
    if words.HAS_TOTAL.search(amounts.parts[largest]):
        # "Total iron" may be most of an ore, but then the whole comes to 100% with it.
        completes = any(np.allclose(totals, whole, rtol=0.1) for whole in (1, 100))
        if not completes and np.mean(values[:, largest] >= 0.48 * totals) > 0.9:
            return largest
    return _sum_of_others(values)


def _sum_of_others(values: np.ndarray) -> int | None:
    """The column that adds up the others. In a tiny table, one can do so by chance."""
    largest = int(values.sum(axis=0).argmax())
    column = values[:, largest]
    if (column > 0).sum() < 5 or values[np.flatnonzero(column)[:200]].any(axis=0).sum() < 3:
        return None
    return largest if np.allclose(2 * column, values.sum(axis=1), rtol=0.006) else None


def refuse_subtotals(amounts: Amounts) -> None:
    """Refuse a part that is the sum of two others in every sample, up to rounding."""
    values, (n, d) = amounts.values, amounts.values.shape
    if not 3 < d <= _FEW_PARTS or n < 20:
        return
    units = (10.0**-k for k in range(7))
    unit = next((u for u in units if np.allclose(values / u, np.round(values / u), rtol=0)), 1e-6)
    substantial = np.flatnonzero((values > 4 * unit).sum(axis=0) >= 10)
    means = values.mean(axis=0)
    for a, b in combinations(substantial, 2):
        for c in np.flatnonzero(abs(means - means[a] - means[b]) <= unit):
            if (abs(values[:, c] - values[:, a] - values[:, b]) <= 1.01 * unit).all():
                raise InputError(
                    f"The part {amounts.parts[c]!r} is the sum of {amounts.parts[a]!r} and "
                    f"{amounts.parts[b]!r} in every sample, and would count them twice. Leave out "
                    "either it or them, with --exclude-column."
                )
