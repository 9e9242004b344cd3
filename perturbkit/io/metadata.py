"""Sample metadata, by the QIIME 2 specification and as spreadsheets save it."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import attrs
import numpy as np
import pandas as pd

from perturbkit.errors import InputError, listing, unknown
from perturbkit.io import identifiers
from perturbkit.io import vocabulary as words
from perturbkit.io.sheet import Sheet, find_name
from perturbkit.study import cells
from perturbkit.study.dates import as_dates
from perturbkit.study.matching import AmbiguousIdsError
from perturbkit.study.orientation import IN_COLUMNS, matches
from perturbkit.study.table import distinct_parts, refuse_repeated_ids
from perturbkit.study.variables import LITERAL_LEVELS

_TYPES = ("", "numeric", "categorical")
_INSDC_TERMS = ("not applicable", "missing", "not collected", "not provided", "restricted access")
# The terms that each #q2:missing scheme makes gaps, besides the empty cell.
_MISSING_TERMS = {"blank": (), "no-missing": (), "insdc:missing": _INSDC_TERMS}


@attrs.frozen
class MetadataFile:
    """A sheet of metadata. Where its IDs are may depend on the labels of the table."""

    sheet: Sheet
    id_column: str | None = None
    orientation: str | None = None

    def ids(self, *table_labels: Sequence[str]) -> list[str]:
        sheet, position = self._locate(table_labels)
        return list(sheet.text(position))

    def frame(self, *table_labels: Sequence[str]) -> pd.DataFrame:
        """The metadata, indexed by sample ID."""
        sheet, position = self._locate(table_labels)
        ids, id_name, notes = list(sheet.text(position)), sheet.header[position], [*sheet.notes]
        if sheet is not self.sheet:
            notes.append(f"The samples of {sheet.name} are its columns.")
        elif position != self._usual_position():
            notes.append(f"The sample IDs of {sheet.name} are in {id_name!r}.")
        identifiers.refuse_blank_ids(sheet, position)
        refuse_repeated_ids(ids, f"{sheet.name} (column {id_name!r})", identifiers.OTHER_ID_COLUMN)
        others = [k for k in range(len(sheet.header)) if k != position]
        frame = typed_frame(sheet, others, pd.Index(ids, name=id_name or None))
        frame.attrs = {"format": sheet.format, "notes": tuple(notes)}
        return frame

    def _usual_position(self) -> int:
        return identifiers.id_position(self.sheet, self.id_column) or 0

    def _locate(self, table_labels: Sequence[Sequence[str]]) -> tuple[Sheet, int]:
        """The sheet with samples in rows, and its column of IDs."""
        sheet, labels = self.sheet, [some for some in table_labels if some]
        unsaid = not (self.orientation or self.id_column or labels)
        if self.orientation == IN_COLUMNS or (unsaid and _has_samples_in_columns(sheet)):
            return sheet.transposed(), 0
        usual = self._usual_position()
        if self.id_column or not labels:
            return sheet, usual
        ids = sheet.text(usual)
        # Whether they match as written is far quicker to see than how many match in any way.
        do_match = not all(map(set(ids).isdisjoint, labels)) or _overlap(ids, labels)
        if identifiers.is_key(ids) and do_match:
            return sheet, usual
        keys = [k for k in range(len(sheet.header)) if identifiers.is_key(sheet.text(k))]
        found = {k: _overlap(sheet.text(k), labels) for k in keys}
        best = max(found, key=found.__getitem__, default=usual)
        if found.get(best, 0) >= max(2, min(sheet.n_rows, *map(len, labels)) / 2):
            return sheet, best
        in_header = _overlap(sheet.header[1:], labels) > len(sheet.header) / 4
        return (sheet.transposed(), 0) if in_header and not do_match else (sheet, usual)


def _overlap(ids: Iterable[str], table_labels: Iterable[Sequence[str]]) -> int:
    ids = list(ids)
    with suppress(AmbiguousIdsError):
        return max(matches(labels, ids) for labels in table_labels)
    return len(ids)


def _has_samples_in_columns(sheet: Sheet) -> bool:
    """With no table to ask: whether the columns are named as samples, or the rows have types."""
    width = len(sheet.header) - 1
    if width <= max(sheet.n_rows, 2):
        return False
    if identifiers.mostly(words.SAMPLE_LABEL.match, sheet.header[1:]):
        return not identifiers.mostly(words.SAMPLE_LABEL.match, list(sheet.text(0)))
    given = [texts[~cells.gaps(texts)] for texts in sheet.sample[:, 1:]]
    numeric = {np.mean(~np.isnan(cells.numbers(texts))) for texts in given if len(texts)}
    return numeric == {0, 1} and sheet.n_rows > 1


def typed_frame(sheet: Sheet, positions: Iterable[int], index: pd.Index) -> pd.DataFrame:
    """Some columns, each as numbers or as text."""
    names, columns = [], []
    for position in positions:
        name, texts = sheet.header[position], sheet.text(position)
        kind = _directive(sheet, "types", sheet.types, position, _TYPES)
        scheme = _directive(sheet, "missing", sheet.missing, position, ("", *_MISSING_TERMS))
        if not name and not any(texts):
            continue
        column = sheet.categorical(position)
        if column is None:
            texts = np.where(np.isin(texts, _MISSING_TERMS.get(scheme, ())), "", texts)
            column = typed_column(texts, sheet.decimal_mark(texts), kind)
        if scheme and column.dtype.kind == "O" and cells.gaps(texts[texts != ""]).any():
            levels = pd.Index(sorted(set(texts) - {""}), name=LITERAL_LEVELS)
            column = pd.Categorical(column, levels)
        names.append(name)
        columns.append(column)
    frame = pd.DataFrame(dict(enumerate(columns)), index=index)
    return frame.set_axis(distinct_parts(pd.Index(names, dtype=object), []), axis=1)


def _directive(sheet: Sheet, name: str, row: list[str], position: int, known: Sequence[str]) -> str:
    """What one of QIIME 2's #q2: rows says of a column."""
    value = row[position].casefold() if 0 < position < len(row) else ""
    if value not in known:
        raise InputError(
            f"In {sheet.name}, the #q2:{name} row gives {sheet.header[position]!r} the value "
            f"{value!r}. It may be {listing(known[1:])}."
        )
    return value


def with_stated_meanings(
    metadata: pd.DataFrame, missing: Iterable[str], dates: str | None
) -> pd.DataFrame:
    """The metadata with the user's codes as gaps, and its dates read in the user's order.

    A code is given as VALUE for every column, or as COLUMN=VALUE for one.
    """
    metadata = metadata.copy()
    for code in missing:
        name, _, value = code.rpartition("=")
        position = find_name(list(map(str, metadata.columns)), name)
        if name and position is None:
            raise unknown("column", name, metadata.columns)
        for label in metadata.columns[[position]] if name else metadata.columns:
            texts = cells.texts_of(metadata[label])
            is_code = (texts == value) | (cells.numbers(texts) == cells.number(value))
            if is_code.any():
                metadata[label] = metadata[label].mask(is_code)
    for label in metadata.columns if dates else ():
        with suppress(InputError):  # a faulty column matters only if it is used
            found = as_dates(metadata[label], "column", dates)
            metadata[label] = metadata[label] if found is None else found
    return metadata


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
