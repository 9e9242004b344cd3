"""Sample metadata, by the QIIME 2 specification and as spreadsheets save it."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from perturbkit.errors import InputError, listing
from perturbkit.io.identifiers import id_position, is_key, refuse_blank_ids
from perturbkit.io.sheet import Sheet
from perturbkit.study import cells
from perturbkit.study.matching import AmbiguousIdsError
from perturbkit.study.orientation import matches
from perturbkit.study.table import distinct_parts, refuse_repeated_ids

_TYPES = ("", "numeric", "categorical")


def metadata_frame(
    sheet: Sheet, id_column: str | None, table_labels: Sequence[Sequence[str]] = ()
) -> pd.DataFrame:
    """A sheet as metadata. If the usual ID column matches no table label, another one may."""
    position = id_position(sheet, id_column) or 0
    if id_column is None and table_labels and not _overlap(sheet.text(position), table_labels):
        keys = [k for k in range(len(sheet.header)) if is_key(sheet.text(k))]
        found = {k: _overlap(sheet.text(k), table_labels) for k in keys}
        best = max(found, key=found.__getitem__, default=position)
        if found.get(best, 0) >= max(
            2, min(sheet.n_rows, *map(len, filter(None, table_labels))) / 2
        ):
            position = best
            sheet.notes.append(f"The sample IDs of {sheet.name} are in {sheet.header[best]!r}.")
    ids = list(sheet.text(position))
    refuse_blank_ids(sheet, ids)
    refuse_repeated_ids(ids, f"{sheet.name} (column {sheet.header[position]!r})")
    others = [k for k in range(len(sheet.header)) if k != position]
    frame = typed_frame(sheet, others, pd.Index(ids, name=sheet.header[position] or None))
    frame.attrs = {"format": sheet.format, "notes": tuple(sheet.notes)}
    return frame


def _overlap(ids: np.ndarray, table_labels: Iterable[Sequence[str]]) -> int:
    with suppress(AmbiguousIdsError):
        return max(matches(labels, list(ids)) for labels in table_labels)
    return len(ids)


def typed_frame(sheet: Sheet, positions: Iterable[int], index: pd.Index) -> pd.DataFrame:
    """Some columns, each as numbers or as text."""
    declared = [kind.casefold() for kind in sheet.declared] + [""] * len(sheet.header)
    names, columns = [], []
    for position in positions:
        name, texts, kind = sheet.header[position], sheet.text(position), declared[position]
        if kind not in _TYPES:
            raise InputError(
                f"In {sheet.name}, the #q2:types row gives {name!r} the type {kind!r}. "
                f"The types are {listing(_TYPES[1:])}."
            )
        if name or any(texts):
            names.append(name)
            columns.append(typed_column(texts, sheet.decimal_mark(texts), kind))
    frame = pd.DataFrame(dict(enumerate(columns)), index=index)
    return frame.set_axis(distinct_parts(pd.Index(names, dtype=object), []), axis=1)


def typed_column(texts: np.ndarray, decimal: str | None, declared: str = "") -> Any:
    """Numbers if every cell is a number or a gap, and nothing is lost by it; otherwise text.

    Text stays as written, since "None" or "NA" may be a level. A mistyped number leaves its
    column as text too, so that it is an error only if the column is used.
    """
    text = np.where(texts == "", np.nan, texts)
    if declared == "categorical":
        return pd.Categorical(text)
    codes, distinct = pd.factorize(texts)
    if not all(cells.is_gap(t) or not np.isnan(cells.number(t, decimal or ".")) for t in distinct):
        return text
    values = cells.numbers(distinct, decimal or ".")
    given = distinct[~np.isnan(values)]
    if not len(given) or cells.ambiguity(given, decimal):
        return text
    if declared != "numeric" and _are_codes(given, values[~np.isnan(values)]):
        return text
    is_whole = np.isfinite(values).all() and (values % 1 == 0).all() and abs(values).max() < 2**53
    return values[codes].astype(int if is_whole else float)


def _are_codes(texts: np.ndarray, values: np.ndarray) -> bool:
    """Whether reading as numbers would drop leading zeros, or merge 1.1 with 1.10."""
    plain = np.array(
        [re.fullmatch(r"[0-9]+(\.[0-9]*[1-9]0*)?", text) is not None for text in texts]
    )
    return any(map(cells.is_padded, texts)) or plain.sum() > len(np.unique(values[plain]))
