"""A sheet as samples by parts: the layouts of mothur, Bracken, BIOM text and plain tables."""

from collections.abc import Sequence

import attrs
import numpy as np
import pandas as pd

from perturbkit.errors import InputError, listing
from perturbkit.inputs.table import distinct_parts, refuse_repeated_ids
from perturbkit.io import identifiers
from perturbkit.io import vocabulary as words
from perturbkit.io.amounts import Amounts
from perturbkit.io.metadata import typed_frame
from perturbkit.io.options import IN_COLUMNS, IN_ROWS, Reading
from perturbkit.io.parts import NAME_THE_PARTS, resolve_cells, select, text_columns, unnamed_parts
from perturbkit.io.sheet import Sheet
from perturbkit.io.taxonomy import lineage_columns, lineages_in
from perturbkit.io.totals import drop_totals, refuse_subtotals


@attrs.define(eq=False)
class Layout:
    """A sheet's row labels, and the columns that may hold amounts, with their labels."""

    sheet: Sheet
    id_position: int | None
    rows: list[str]
    columns: dict[int, str]
    tool: str = ""
    orientation: str | None = None

    @property
    def corner(self) -> str:
        return "" if self.id_position is None else self.sheet.header[self.id_position]

    @property
    def labels(self) -> tuple[list[str], list[str]]:
        return self.rows, list(self.columns.values())


def find_layout(sheet: Sheet, reading: Reading) -> Layout:
    """Recognise the tool that wrote a sheet."""
    header = sheet.header
    if len(header) < 2:
        raise InputError(f"{sheet.name} has only one column, {header[0][:60]!r}.")
    lowered = [name.casefold() for name in header]
    if lowered[:2] == ["label", "group"] and lowered[2:3] in (["numotus"], ["numasvs"]):
        return _mothur(sheet)
    position = identifiers.id_position(sheet, reading.id_column, _named(sheet, reading))
    if "taxonomy_lvl" in lowered and "name" in lowered:
        counts = {k: name[:-4] for k, name in enumerate(header) if lowered[k].endswith("_num")}
        if not counts:
            raise InputError(
                f"{sheet.name} is Bracken's report on one sample. Combine the samples first, "
                "with Bracken's combine_bracken_outputs.py."
            )
        position = lowered.index("name")
        return Layout(sheet, position, list(sheet.text(position)), counts, "Bracken", IN_COLUMNS)
    columns = {k: name for k, name in enumerate(header) if k != position}
    layout = Layout(sheet, position, identifiers.row_labels(sheet, position), columns)
    if layout.corner.casefold().lstrip("#") == "clade_name":
        layout.tool = "MetaPhlAn"
    elif layout.corner == "#OTU ID":
        layout.tool = "classic BIOM"
    return layout


def _named(sheet: Sheet, reading: Reading) -> list[int]:
    """The columns that the user calls parts, unless the names are those of rows."""
    try:
        return select(sheet.header, reading.parts, sheet.name)
    except InputError:
        return []


def _mothur(sheet: Sheet) -> Layout:
    labels = sheet.text(0)
    if len(set(labels)) > 1:
        sheet.notes.append(
            f"{sheet.name} repeats its samples for the labels {listing(pd.unique(labels))}; "
            f"the first, {labels[0]!r}, is read."
        )
        sheet.rows = [
            row for row, label in zip(sheet.rows, labels, strict=True) if label == labels[0]
        ]
        sheet = attrs.evolve(sheet)
    count = sheet.text(2)[0]
    end = min(len(sheet.header), 3 + int(count)) if count.isdigit() else len(sheet.header)
    columns = {k: sheet.header[k] for k in range(3, end)}
    return Layout(sheet, 1, list(sheet.text(1)), columns, "mothur shared", IN_ROWS)


def sheet_amounts(layout: Layout, reading: Reading, known: Sequence[str] | None) -> Amounts:
    """Read a sheet's amounts. `known` has the metadata's sample IDs, if there is any."""
    sheet = layout.sheet
    in_rows = _orientation(layout, reading, known) == IN_ROWS
    columns = _part_columns(layout, reading, known) if in_rows else _sample_columns(layout)
    if not columns:
        raise InputError(f"{sheet.name} has no columns of amounts.")
    labels = [layout.columns[k] for k in columns]
    samples, parts = (layout.rows, labels) if in_rows else (labels, layout.rows)
    if in_rows:
        identifiers.refuse_blank_ids(sheet, samples)
    elif "" in samples:
        raise InputError(f"Column {columns[samples.index('')] + 1} of {sheet.name} has no name.")
    refuse_repeated_ids(samples, sheet.name)
    values = sheet.numbers(columns)
    amounts = Amounts(
        values=values if in_rows else values.T,
        samples=samples,
        parts=distinct_parts(pd.Index(parts), sheet.notes).tolist(),
        format=f"{layout.tool} table as {sheet.format}" if layout.tool else sheet.format,
        orientation=IN_ROWS if in_rows else IN_COLUMNS,
        notes=sheet.notes,
        id_name=layout.corner if in_rows else None,
    )
    if in_rows and (others := sorted(layout.columns.keys() - set(columns))):
        frame = typed_frame(sheet, others, pd.Index(samples, name=layout.corner or None))
        amounts.others = frame if frame.shape[1] else None
    elif not in_rows and (lineages := lineages_in(sheet, list(layout.columns))):
        amounts.lineages = dict(zip(amounts.parts, lineages, strict=True))
    resolve_cells(amounts, sheet, columns, reading)
    if not in_rows:
        _choose_rows(amounts, reading, sheet.name)
    return amounts


def check_totals(amounts: Amounts, reading: Reading) -> None:
    """Keep totals and subtotals out of a table that people may have added them to."""
    drop_totals(amounts, named=bool(reading.parts))
    if amounts.orientation == IN_ROWS:
        refuse_subtotals(amounts)


def _orientation(layout: Layout, reading: Reading, known: Sequence[str] | None) -> str:
    if stated := reading.orientation or layout.orientation:
        return stated
    if _named(layout.sheet, reading):
        return IN_ROWS
    if known is not None:
        rows, columns = layout.labels
        # Rows that only have numbers are never matched: that would be matching by position.
        rows = rows if layout.id_position is not None else []
        return identifiers.orientation_from_ids(rows, columns, known)
    shown = identifiers.orientation_from_labels(layout.corner, *layout.labels)
    if shown is None and not reading.parts:
        layout.sheet.notes.append(
            f"Samples are taken to be the rows of {layout.sheet.name}. If they are its columns, "
            f"give the metadata, or --orientation {IN_COLUMNS}."
        )
    return shown or IN_ROWS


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
    parts = unnamed_parts(sheet, free, alone=known is None and not excluded)
    _note_unread(sheet, sorted(set(free) - set(parts)), "parts")
    return parts


def _sample_columns(layout: Layout) -> list[int]:
    sheet = layout.sheet
    annotations = set(lineage_columns(sheet, list(layout.columns)))
    free = [
        k
        for k, name in layout.columns.items()
        if k not in annotations and not words.ANNOTATION_COLUMN.fullmatch(name)
    ]
    text = text_columns(sheet, free) if free else []
    _note_unread(sheet, text, "samples")
    return sorted(set(free) - set(text))


def _note_unread(sheet: Sheet, positions: list[int], kind: str) -> None:
    if names := [sheet.header[k] for k in positions if sheet.header[k]]:
        sheet.notes.append(f"In {sheet.name}, these columns are not {kind}: {listing(names)}.")


def _choose_rows(amounts: Amounts, reading: Reading, file: str) -> None:
    """Apply the user's choice of parts where they are rows. An exclusion may name a sample."""
    positions = np.arange(len(amounts.parts))
    excluded = np.array(select(amounts.parts + amounts.samples, reading.exclude, file), dtype=int)
    chosen = select(amounts.parts, reading.parts, file) or positions
    amounts.keep_samples(~np.isin(np.arange(len(amounts.samples)) + len(positions), excluded))
    amounts.keep_parts(np.isin(positions, chosen) & ~np.isin(positions, excluded))
