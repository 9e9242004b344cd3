"""Columns that describe the samples, and stand among the parts."""

from itertools import compress

import numpy as np
import pandas as pd
from scipy import sparse

from perturbkit.errors import listing
from perturbkit.study import vocabulary as words
from perturbkit.study.amounts import Amounts
from perturbkit.study.guards.evidence import AS_IS, NAME_THE_PARTS, PartsNotNamedError
from perturbkit.study.lineage import is_lineage, is_named, is_part_label

_MOST_BESIDE = 40  # columns at either end of a table that are tried as strangers
_FEWEST_ROWS = 8


def beside_lineages(labels: list[str]) -> np.ndarray:
    """Which labels stand before or after a run of lineages, and do not name a taxon."""
    beside = _outside_run(np.array([is_lineage(label) for label in labels]), fewest=2)
    for k in np.flatnonzero(beside):
        label = labels[k]
        beside[k] = is_named(label) and ";" not in label and not words.DOMAIN.fullmatch(label)
    return beside


def _outside_run(is_inside: np.ndarray, fewest: int) -> np.ndarray:
    """What lies beyond the first and the last of a nearly unbroken run."""
    inside, outside = np.flatnonzero(is_inside), np.zeros(len(is_inside), dtype=bool)
    if len(inside) >= fewest and is_inside[inside[0] : inside[-1] + 1].mean() > 0.75:
        outside[: inside[0]] = outside[inside[-1] + 1 :] = True
    return outside


def refuse_variables(amounts: Amounts, rows: np.ndarray) -> None:
    """Refuse columns whose names or numbers set them apart from the parts."""
    if len(rows) < _FEWEST_ROWS:
        return
    parts = amounts.parts
    signs = {
        "are named as variables are": words.which_are(words.VARIABLE, parts),
        "stand beside lineages, and are not taxa": beside_lineages(parts),
        "hold fractions, beside a table of counts": _beside_counts(rows, amounts),
    }
    for sign, suspects in signs.items():
        for k in np.flatnonzero(suspects):
            suspects[k] = not amounts.lineages[k] and np.ptp(rows[:, k]) > 0
        if suspects.any():
            raise PartsNotNamedError(
                f"The columns {listing(compress(parts, suspects))} {sign}, so they may not be "
                f"parts. {NAME_THE_PARTS} {AS_IS}"
            )


def _beside_counts(rows: np.ndarray, amounts: Amounts) -> np.ndarray:
    """Measurements at either end of a run of counts, which do not follow the counts' depth."""
    parts, is_whole = amounts.parts, (rows == np.floor(rows)).all(axis=0)
    beside = _outside_run(is_whole, fewest=max(3, len(parts) // 2))
    depth = rows @ is_whole
    # Assays also give their larger amounts as whole numbers.
    is_assay = amounts.common_unit or all(map(words.ELEMENT.fullmatch, parts))
    if is_assay or (beside == is_whole).any() or np.median(depth) < 100:
        return np.zeros(len(parts), dtype=bool)
    for k in np.flatnonzero(beside):
        column = rows[:, k]
        is_measured = np.mean(column % 1 > 0) > 0.75 and np.ptp(column) > 0
        follows = is_measured and np.ptp(depth) > 0 and np.corrcoef(column, depth)[0, 1] > 0.5
        beside[k] = is_measured and not follows and not is_part_label(parts[k])
    return beside


def refuse_variable_among_parts(
    values: sparse.csr_array, parts: pd.Index, column: pd.Series
) -> None:
    """Refuse a table that holds a variable as one of its parts, as `counts.join(metadata)` does."""
    if column.dtype.kind not in "biuf" or len(column) < _FEWEST_ROWS:
        return
    own = column.to_numpy(dtype=float, na_value=np.nan)
    # Only a part that agrees in one telling sample needs to be compared in all.
    row = np.nan_to_num(abs(own)).argmax()
    stored = slice(*values.indptr[row : row + 2])
    candidates = values.indices[stored][values.data[stored] == own[row]]
    for part, amounts in zip(candidates, values[:, candidates].T.tocsr(), strict=True):
        if ((amounts.toarray() == own) | np.isnan(own)).all():
            raise PartsNotNamedError(
                f"The variable {str(column.name)!r} is also in the table, as the part "
                f"{str(parts[part])!r}, and would explain itself. Pass only the parts as the "
                f"table. {AS_IS}"
            )


def refuse_beside_closed_block(rows: np.ndarray, parts: list[str]) -> None:
    """Refuse columns beside a run of others that has the same total in every sample.

    The run must vary inside far more than its total does, and so must a column outside it. In
    a composition that is closed as a whole, the outside varies just as much as the run's total.
    """
    n, d = rows.shape
    if n < _FEWEST_ROWS or d < 3:
        return
    starts = np.arange(min(d - 1, _MOST_BESIDE + 1))
    stops = np.arange(max(2, d - _MOST_BESIDE), d + 1)
    # A run's total is the sum up to its stop, less the sum up to its start.
    before, through = (rows @ (np.arange(d)[:, None] < ends) for ends in (starts, stops))
    runs = through[:, None, :] - before[:, :, None]
    sizes, wobble = runs.mean(axis=0), runs.std(axis=0)
    # Analyses of rocks come to 100% within about 1.5%.
    closed = (starts[:, None] < stops) & (wobble < 0.015 * sizes) & (sizes < 0.98 * sizes[0, -1])
    if not closed.any():
        return
    spreads = rows.std(axis=0)
    for i, j in sorted(np.argwhere(closed).tolist(), key=lambda at: wobble[*at] / sizes[*at]):
        inside = slice(starts[i], stops[j])
        moves_inside = spreads[inside].max() > 2 * wobble[i, j] + 1e-6 * sizes[i, j]
        if moves_inside and np.delete(spreads, inside).max() > 10 * wobble[i, j]:
            raise PartsNotNamedError(
                f"The columns from {parts[inside][0]!r} to {parts[inside][-1]!r} add up to "
                f"{sizes[i, j]:.4g} in every sample, so {listing(np.delete(parts, inside))} may "
                f"not be parts, or may be in another unit. {NAME_THE_PARTS} {AS_IS}"
            )
