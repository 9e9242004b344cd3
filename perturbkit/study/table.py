"""Any in-memory table of samples by parts, as one validated sparse matrix."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy import sparse

from perturbkit.errors import InputError, listing
from perturbkit.study import guards
from perturbkit.study.amounts import Amounts
from perturbkit.study.cells import numbers, text_of, texts_of
from perturbkit.study.foreign import as_pandas, biom_lineages
from perturbkit.study.lineage import lineages_of, short_name

# `augment` names its rows so, and makes at least half of them. A few mock communities may pass.
_SYNTHETIC_ID, _MOST_SYNTHETIC = re.compile(r"_*synthetic_\d+"), 1 / 3


@attrs.frozen(eq=False)
class Table:
    """Samples by parts, as given: not closed, and with no stored zeros.

    A table with a `unit` holds measurements, and not read counts. `left_out` has the IDs of the
    samples that were set aside in reading, by reason. `as_is` turns the guards off.
    """

    values: sparse.csr_array
    ids: pd.Index
    labelled: bool
    parts: pd.Index
    names: list[str]
    lineages: list[str]
    notes: list[str]
    unit: str | None = None
    left_out: dict[str, list[Any]] = attrs.field(factory=dict)
    as_is: bool = False


def as_table(obj: Any, signed: bool = False) -> Table:
    """Validate a DataFrame, array, sparse matrix, AnnData, `biom.Table` or polars frame.

    Negative cells are refused unless `signed`. The table passes the guards, unless it has done
    so in `read_table` and is unchanged since.
    """
    if isinstance(obj, Table):
        return obj
    obj = as_pandas(obj, find_ids=True)
    known: Mapping[Any, Any] = {}
    ids = parts = None
    if isinstance(obj, pd.DataFrame):
        cells, ids, parts, known = obj, obj.index, obj.columns, obj.attrs
    elif hasattr(obj, "obs_names") and hasattr(obj, "X"):
        cells, ids, parts = obj.X, obj.obs_names, obj.var_names
        cells = cells.to_memory() if hasattr(cells, "to_memory") else cells
    elif hasattr(obj, "matrix_data"):
        cells, ids, parts = obj.matrix_data.T, obj.ids("sample"), obj.ids("observation")
        known = {"taxonomy": biom_lineages(obj)}
    else:
        cells = obj
    if not isinstance(cells, pd.DataFrame) and not sparse.issparse(cells):
        cells = _as_array(cells)
    if cells.ndim != 2 or 0 in cells.shape:
        raise InputError(
            f"The table must have samples in rows and parts in columns; its shape is {cells.shape}."
        )
    labelled, notes = ids is not None, list(known.get("notes", ()))
    ids = pd.RangeIndex(cells.shape[0]) if ids is None else _flat(ids)
    parts = pd.RangeIndex(cells.shape[1]) if parts is None else distinct_parts(_flat(parts), notes)
    samples, labels = texts_of(ids), texts_of(parts)
    refuse_repeated_ids(samples, "the table")
    values = _matrix(cells, ids, parts, notes)
    check_cells(values, ids, parts, signed=signed)
    taxonomy, as_is = known.get("taxonomy", {}), bool(known.get("as_is"))
    amounts = Amounts(
        values=values,
        samples=list(samples),
        parts=list(labels),
        lineages=[taxonomy.get(part, "") for part in parts],
        notes=notes,
    )
    amounts.common_unit = known.get("unit")
    if not as_is and (reason := why_synthetic(samples)):
        raise InputError(reason)
    if not signed and known.get("checked") != amounts.fingerprint():
        guards.profiles.count_once(amounts)
        if not as_is:
            guards.check_amounts(amounts, named=not labelled)
    parts = parts[pd.Index(labels).isin(amounts.parts)]
    lineages = lineages_of(parts, taxonomy)
    return Table(
        values=amounts.values,
        ids=ids[pd.Index(samples).isin(amounts.samples)],
        labelled=labelled,
        parts=parts,
        names=[
            short_name(lineage) or str(part) for part, lineage in zip(parts, lineages, strict=True)
        ],
        lineages=lineages,
        notes=amounts.notes,
        unit=amounts.common_unit,
        left_out=dict(known.get("left_out", {})),
        as_is=as_is,
    )


def why_synthetic(ids: Sequence[str] | np.ndarray) -> str:
    """The reason to refuse rows that were made from other rows, or blank if these are samples."""
    synthetic = [name for name in ids if _SYNTHETIC_ID.fullmatch(name)]
    if len(synthetic) < _MOST_SYNTHETIC * len(ids):
        return ""
    return (
        f"The table is the output of augment: {len(synthetic):,} of its rows "
        f"({listing(synthetic, 2)}) were made from the others, and are not samples. Use the "
        "table that it was made from."
    )


def refuse_repeated_ids(ids: Iterable[str], where: str, hint: str = "") -> None:
    """Two rows with one ID cannot be told apart, nor matched."""
    if repeated := [name for name, count in Counter(ids).items() if count > 1]:
        raise InputError(
            f"Duplicate sample IDs in {where}: {listing(repeated)}. "
            f"Give each sample its own ID, or remove the repeats. {hint}".strip()
        )


def distinct_parts(parts: pd.Index, notes: list[str]) -> pd.Index:
    """Give blank names a label and repeated names a suffix, and add to `notes` what changed."""
    texts = texts_of(parts)
    taken = set(texts)
    if len(taken) == len(texts) and "" not in taken:
        return parts
    labels, seen, renamed = list(parts), Counter[str](), []
    for position, text in enumerate(texts):
        seen[text] += 1
        if text and seen[text] == 1:
            continue
        stem = label = text or "unnamed"
        copy = seen[text]
        while label in taken or (copy > 1 and label == stem):
            label, copy = f"{stem} #{max(copy, 2)}", max(copy, 2) + 1
        taken.add(label)
        labels[position] = label
        renamed.append(label)
    notes.append(f"Parts with a blank or repeated name are kept apart as {listing(renamed)}.")
    return pd.Index(labels, name=parts.name, tupleize_cols=False)


def cell_error(
    problem: str, cells: Sequence[tuple[Any, Any, Any]], count: int, fix: str
) -> InputError:
    """The error for `count` bad cells, the first few given as (sample, part, content)."""
    shown = "; ".join(
        f"sample {str(sample)!r}, part {str(part)!r}" + (f" holds {held!r}" if held else "")
        for sample, part, held in cells[:3]
    )
    more = f"; and {count - 3:,} more" if count > 3 else ""
    return InputError(f"The table has {problem}: {shown}{more}. {fix}")


def are_amounts(cells: np.ndarray, *, signed: bool) -> bool:
    """Whether all are finite and, unless `signed`, none is negative."""
    least, most = cells.min(initial=0), cells.max(initial=0)
    return bool(np.isfinite(least) and np.isfinite(most) and (signed or least >= 0))


def check_cells(values: Any, ids: pd.Index, parts: pd.Index, *, signed: bool) -> None:
    """Refuse the cells of an array, or of a sparse matrix, that are not amounts."""
    if are_amounts(values.data if sparse.issparse(values) else values, signed=signed):
        return
    values = sparse.csr_array(values)
    checks: list[tuple[str, Callable[..., Any], str]] = [
        ("empty or missing (NaN) cells", np.isnan, "Write 0 where a part is absent."),
        ("infinite values", np.isinf, "Amounts must be finite."),
    ]
    if not signed:
        fix = "Give counts, shares or percentages, not log-ratios or differences."
        checks.append(("negative values", lambda cells: cells < 0, fix))
    for problem, test, fix in checks:
        bad = np.flatnonzero(test(values.data))
        if bad.size:
            rows = np.searchsorted(values.indptr, bad[:3], side="right") - 1
            cells = [
                (ids[row], parts[values.indices[k]], text_of(values.data[k]))
                for row, k in zip(rows, bad, strict=False)
            ]
            raise cell_error(problem, cells, bad.size, fix)


def _as_array(obj: Any) -> np.ndarray:
    if isinstance(obj, str) or hasattr(obj, "__fspath__"):
        raise InputError(f"The table is a path, {str(obj)!r}. Read it with read_table first.")
    if np.ma.isMaskedArray(obj):
        return np.ma.filled(obj.astype(float), np.nan)
    try:
        return np.asarray(obj)
    except ValueError as error:
        raise InputError("The table's rows differ in length.") from error


def _flat(labels: Any) -> pd.Index:
    return labels.to_flat_index() if isinstance(labels, pd.Index) else pd.Index(labels)


def _matrix(cells: Any, ids: pd.Index, parts: pd.Index, notes: list[str]) -> sparse.csr_array:
    if isinstance(cells, pd.DataFrame):
        dtypes = cells.dtypes.tolist()
        if all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in dtypes):
            cells = cells.sparse.to_coo()
        elif any(isinstance(dtype, pd.SparseDtype) for dtype in dtypes):
            cells = _sparse_columns(cells, ids, parts, notes)
        elif all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
            cells = cells.to_numpy()
        elif all(dtype.kind in "biuf" for dtype in dtypes):
            cells = cells.to_numpy(dtype=float, na_value=np.nan)
        else:
            cells = cells.to_numpy(dtype=object)
    if not sparse.issparse(cells):
        return compressed(cells if cells.dtype.kind in "biuf" else _parse(cells, ids, parts))
    values = sparse.csr_array(cells, dtype=np.float64, copy=True)
    values.sum_duplicates()
    values.eliminate_zeros()
    return values


def compressed(dense: np.ndarray) -> sparse.csr_array:
    """One pass in memory order, several times faster than SciPy's conversion through COO."""
    if dense.flags.f_contiguous and not dense.flags.c_contiguous:
        return sparse.csr_array(compressed(dense.T).T)
    n, d = dense.shape
    stored = np.flatnonzero(dense != 0)
    index = np.int32 if stored.size < 2**31 else np.int64
    starts = np.searchsorted(stored, np.arange(n + 1) * d).astype(index)
    data = dense.ravel()[stored].astype(np.float64)
    return sparse.csr_array((data, (stored % d).astype(index), starts), shape=(n, d))


def _parse(cells: np.ndarray, ids: pd.Index, parts: pd.Index) -> np.ndarray:
    texts = texts_of(cells.ravel()).reshape(cells.shape)
    values = numbers(texts)
    bad = np.argwhere(np.isnan(values) & (texts != ""))
    if len(bad):
        found = [(ids[i], parts[j], texts[i, j]) for i, j in bad[:3]]
        fix = "Every column must be a part, and sample IDs belong in the index."
        raise cell_error("cells that are not numbers", found, len(bad), fix)
    return values


def _sparse_columns(
    frame: pd.DataFrame, ids: pd.Index, parts: pd.Index, notes: list[str]
) -> sparse.csc_array:
    columns = [column.array for _, column in frame.items()]
    stored = [c.sp_values for c in columns if isinstance(c, pd.arrays.SparseArray)]
    # pandas 3 fills a frame made from a SciPy matrix with NaN. Such a frame stores no zero,
    # whereas one whose NaNs are real gaps stores all of its zeros.
    nan_is_zero = bool(np.concatenate(stored).all())
    rows, data, filled = [], [], False
    for j, column in enumerate(columns):
        dense = np.asarray(column)[:, None]
        dense = dense if dense.dtype.kind in "biuf" else _parse(dense, ids, parts[j : j + 1])
        if nan_is_zero and pd.isna(getattr(column, "fill_value", 0)):
            filled |= bool(np.isnan(dense).any())
            dense = np.where(np.isnan(dense), 0, dense)
        rows.append(np.flatnonzero(dense))
        data.append(dense[rows[-1], 0])
    if filled:
        notes.append("The cells that the sparse frame does not store are read as zeros.")
    starts = np.cumsum([0, *map(len, rows)])
    return sparse.csc_array((np.concatenate(data), np.concatenate(rows), starts), shape=frame.shape)
