"""A sheet as samples by parts: its IDs, its orientation, and the cells that hold amounts."""

from collections.abc import Sequence
from itertools import takewhile

import attrs
import numpy as np
import pandas as pd

from perturbkit.errors import InputError, listing
from perturbkit.io import identifiers
from perturbkit.io import vocabulary as words
from perturbkit.io.choice import choose_parts
from perturbkit.io.columns import is_amount, select, text_columns, unnamed_parts
from perturbkit.io.metadata import typed_frame
from perturbkit.io.odd_cells import resolve_cells
from perturbkit.io.options import Reading
from perturbkit.io.sheet import Sheet
from perturbkit.io.source import Source
from perturbkit.io.taxonomy import lineage_columns, lineages_in
from perturbkit.study.amounts import Amounts
from perturbkit.study.cells import is_gap
from perturbkit.study.guards.evidence import NAME_THE_PARTS, PartsNotNamedError
from perturbkit.study.lineage import is_lineage, is_part_label
from perturbkit.study.orientation import ASSUMED, IN_COLUMNS, IN_ROWS, orientation_from_ids
from perturbkit.study.table import refuse_repeated_ids, why_synthetic
from perturbkit.study.vocabulary import VARIABLE

_MOST_VARIABLES = 200  # rows of metadata above the parts


@attrs.define(eq=False)
class Layout:
    """A sheet's row labels, and the columns that may hold amounts, with their labels.

    The reader of a tool's output states the tool and its orientation, and each row's lineage if
    the rows are `clades` that may contain one another.
    """

    sheet: Sheet
    id_position: int | None
    rows: list[str]
    columns: dict[int, str]
    tool: str = ""
    orientation: str | None = None
    clades: list[str] | None = None

    @property
    def corner(self) -> str:
        return "" if self.id_position is None else self.sheet.header[self.id_position]

    @property
    def labels(self) -> tuple[list[str], list[str]]:
        # Rows that only have numbers are never matched: that would be matching by position.
        return [] if self.id_position is None else self.rows, list(self.columns.values())


def plain_layout(sheet: Sheet, reading: Reading) -> Layout:
    """The layout of a sheet that has a column of IDs, or none, and amounts in any of the others."""
    if len(sheet.header) < 2:
        raise InputError(
            f"{sheet.name} has only one column, {sheet.header[0][:60]!r}. If it has more, give "
            "their --delimiter."
        )
    position = identifiers.id_position(sheet, reading.id_column, _named(sheet, reading))
    return Layout(sheet, position, identifiers.row_labels(sheet, position), _rest(sheet, position))


def _rest(sheet: Sheet, id_position: int | None) -> dict[int, str]:
    """The columns besides the IDs and the row numbers that R and pandas write."""
    skipped = {id_position}
    for position, name in enumerate(sheet.header[:2]):
        if words.ROW_NUMBERS.fullmatch(name) and (name or position == 0):
            texts = sheet.text(position)
            if identifiers.is_key(texts) and all(map(str.isdigit, texts)):
                skipped.add(position)
    return {k: name for k, name in enumerate(sheet.header) if k not in skipped}


def _named(sheet: Sheet, reading: Reading) -> list[int]:
    """The columns that the user calls parts, unless the names are those of rows."""
    try:
        return select(sheet.header, reading.parts, sheet.name)
    except InputError:
        return []


def sheet_amounts(layout: Layout, source: Source) -> Amounts:
    """Read a sheet's amounts, following the source's options and its metadata's IDs."""
    reading, known = source.options, source.known_ids(*layout.labels)
    if known is not None and not layout.tool:
        _move_ids(layout, reading, known)
    if _orientation(layout, reading, known) == IN_ROWS:
        amounts = _samples_in_rows(layout, reading, known)
    else:
        amounts = _samples_in_columns(layout, reading)
    format = layout.sheet.format
    amounts.format = f"{layout.tool} table as {format}" if layout.tool else format
    amounts.options_applied = True
    return amounts


def _samples_in_rows(layout: Layout, reading: Reading, known: Sequence[str] | None) -> Amounts:
    sheet, samples = layout.sheet, layout.rows
    columns = _part_columns(layout, reading, known)
    parts = [layout.columns[k] for k in columns]
    identifiers.refuse_blank_ids(sheet, layout.id_position)
    _check_labels(samples, parts, sheet, identifiers.OTHER_ID_COLUMN)
    others = sorted(layout.columns.keys() - set(columns))
    if others and ASSUMED in sheet.notes:
        sheet.notes.remove(ASSUMED)  # the columns that describe the rows confirm it
    metadata = typed_frame(sheet, others, pd.Index(samples, name=layout.corner or None))
    units = dict(enumerate(sheet.units))
    amounts = Amounts(
        values=sheet.numbers(columns),
        samples=samples,
        parts=parts,
        units=[units.get(k, "") for k in columns],
        metadata=metadata if metadata.shape[1] else None,
        notes=sheet.notes,
        id_name=layout.corner,
    )
    resolve_cells(amounts, sheet, reading, lambda sample, part: (sample, np.take(columns, part)))
    return amounts


def _samples_in_columns(layout: Layout, reading: Reading) -> Amounts:
    sheet, parts, above = layout.sheet, layout.rows, None
    if count := _variables_above(layout, reading):
        sheet.notes.append(f"In {sheet.name}, these rows are not parts: {listing(parts[:count])}.")
        above, sheet = sheet.among(range(count)), sheet.among(range(count, sheet.n_rows))
    columns = _sample_columns(sheet, layout.columns)
    samples = [layout.columns[k] for k in columns]
    if "" in samples:
        raise InputError(f"Column {columns[samples.index('')] + 1} of {sheet.name} has no name.")
    _check_labels(samples, parts[count:], sheet)
    amounts = Amounts(
        values=sheet.numbers(columns).T,
        samples=samples,
        parts=parts[count:],
        notes=sheet.notes,
        orientation=IN_COLUMNS,
        is_profile=layout.clades is not None,
    )
    amounts.lineages = layout.clades or lineages_in(sheet, list(layout.columns)) or amounts.lineages
    for k, name in layout.columns.items():
        if words.UNIT_HEADING.fullmatch(name):
            amounts.units = list(sheet.text(k))
    if above is not None:
        variables = above.transposed(columns)
        amounts.metadata = typed_frame(variables, range(1, count + 1), pd.Index(samples))
    resolve_cells(amounts, sheet, reading, lambda sample, part: (part, np.take(columns, sample)))
    choose_parts(amounts, reading, sheet.name)
    return amounts


def _check_labels(samples: list[str], parts: list[str], sheet: Sheet, hint: str = "") -> None:
    if not samples or not parts:
        raise PartsNotNamedError(f"{sheet.name} has no columns of amounts.")
    refuse_repeated_ids(samples, sheet.name, hint)
    if parts.count("") > max(1, len(parts) / 2):
        raise InputError(f"In {sheet.name}, {parts.count('')} of {len(parts)} parts have no name.")


def _variables_above(layout: Layout, reading: Reading) -> int:
    """How many of the first rows describe the samples, as in a PCL file.

    They run to the last that holds words or has a variable's name, or to the first part.
    """
    sheet, labels = layout.sheet, layout.rows
    head = list(takewhile(lambda label: not is_part_label(label), labels[:_MOST_VARIABLES]))
    if layout.tool or layout.id_position != 0 or not head:
        return 0
    count = 0
    for row, texts in enumerate(sheet.block(range(len(head)), list(layout.columns)[-20:])):
        n_words = sum(not is_amount(text) and not is_gap(text) for text in texts)
        if n_words > max(2, len(texts) / 2) or VARIABLE.fullmatch(head[row]):
            count = row + 1
    if count and reading.parts:
        return min(select(labels, reading.parts, sheet.name))
    if count and any(map(is_lineage, labels[len(head) :][:1])):
        return len(head)
    return count if count < len(labels) - 1 else 0


def _orientation(layout: Layout, reading: Reading, known: Sequence[str] | None) -> str:
    if stated := reading.orientation or layout.orientation:
        return stated
    if _named(layout.sheet, reading):
        return IN_ROWS
    if known is not None:
        return orientation_from_ids(*layout.labels, known)
    shown = identifiers.orientation_from_labels(layout.corner, *layout.labels)
    shown = shown or _orientation_from_totals(layout)
    if shown is None and not reading.parts:
        layout.sheet.notes.append(ASSUMED)
    return shown or IN_ROWS


def _orientation_from_totals(layout: Layout) -> str | None:
    """Shares, percentages and rarefied counts have the same total in every sample."""
    sheet, columns = layout.sheet, list(layout.columns)
    if sheet.n_rows * len(columns) > 1_000_000 or text_columns(sheet, columns):
        return None
    values = sheet.numbers(columns)
    rows_agree, columns_agree = (
        len(totals) > 2 and np.allclose(totals, totals[0], rtol=0.02)
        for totals in (values.sum(axis=1), values.sum(axis=0))
    )
    if rows_agree == columns_agree:
        return None
    return IN_ROWS if rows_agree else IN_COLUMNS


def _move_ids(layout: Layout, reading: Reading, known: Sequence[str]) -> None:
    """Take the IDs from another column if that one, and not the usual one, has the metadata's."""
    sheet, wanted = layout.sheet, set(known)
    if reading.id_column or not all(map(wanted.isdisjoint, layout.labels)):
        return
    for position in layout.columns:
        if np.mean([text in wanted for text in sheet.sample[:, position]]) > 0.5:
            ids = sheet.text(position)
            if identifiers.is_key(ids):
                layout.id_position, layout.rows = position, list(ids)
                layout.columns = _rest(sheet, position)
                return


def _part_columns(layout: Layout, reading: Reading, known: Sequence[str] | None) -> list[int]:
    sheet = layout.sheet
    excluded = set(select(sheet.header, reading.exclude, sheet.name))
    chosen = select(sheet.header, reading.parts, sheet.name) or layout.columns
    free = [k for k in chosen if k in layout.columns and k not in excluded]
    if reading.parts or not free:
        return free
    if layout.id_position is None and reading.id_column is None and free[0] == 0:
        first = sheet.text(0)
        if identifiers.is_key(first) and len(first) > 20 and all(map(str.isdigit, first)):
            raise InputError(
                f"The first column of {sheet.name}, {sheet.header[0]!r}, could be IDs or a part. "
                f"Give --id-column {sheet.header[0]!r}, or --id-column none. {NAME_THE_PARTS}"
            )
    try:
        parts = unnamed_parts(sheet, free, alone=known is None and not excluded)
    except PartsNotNamedError as error:
        if not reading.as_is and (reason := why_synthetic(layout.rows)):
            raise PartsNotNamedError(reason) from error  # naming the parts would only lead to this
        raise
    _note_unread(sheet, sorted(set(free) - set(parts)), "parts")
    return parts


def _sample_columns(sheet: Sheet, columns: dict[int, str]) -> list[int]:
    annotations = set(lineage_columns(sheet, list(columns)))
    free = [
        k
        for k, name in columns.items()
        if k not in annotations and not words.ANNOTATION_COLUMN.fullmatch(name)
    ]
    text = text_columns(sheet, free) if free else []
    _note_unread(sheet, text, "samples")
    return sorted(set(free) - set(text))


def _note_unread(sheet: Sheet, positions: list[int], kind: str) -> None:
    if names := [sheet.header[k] for k in positions if sheet.header[k]]:
        sheet.notes.append(f"In {sheet.name}, these columns are not {kind}: {listing(names)}.")
