"""A sheet as samples by parts: the layouts of mothur, Bracken, BIOM text and plain tables."""

from collections.abc import Sequence
from itertools import compress

import attrs
import numpy as np
import pandas as pd

from perturbkit.errors import InputError, listing
from perturbkit.io import identifiers
from perturbkit.io import vocabulary as words
from perturbkit.io.amounts import Amounts
from perturbkit.io.metadata import typed_frame
from perturbkit.io.options import Reading
from perturbkit.io.parts import (
    NAME_THE_PARTS,
    PartsNotNamedError,
    resolve_cells,
    select,
    text_columns,
    unnamed_parts,
)
from perturbkit.io.sheet import Sheet, bare_name
from perturbkit.io.taxonomy import lineage_columns, lineages_in
from perturbkit.io.totals import drop_totals, refuse_subtotals
from perturbkit.study.orientation import ASSUMED, IN_COLUMNS, IN_ROWS, orientation_from_ids
from perturbkit.study.table import distinct_parts, refuse_repeated_ids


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
        # Rows that only have numbers are never matched: that would be matching by position.
        return [] if self.id_position is None else self.rows, list(self.columns.values())


def find_layout(sheet: Sheet, reading: Reading) -> Layout:
    """Recognise the tool that wrote a sheet."""
    header = sheet.header
    if len(header) < 2:
        raise InputError(f"{sheet.name} has only one column, {header[0][:60]!r}.")
    bare = [bare_name(name) for name in header]
    if {"label", "group"} <= set(bare) and {"numotus", "numasvs"} & set(bare):
        return _mothur(sheet, bare)
    if {"name", "taxonomylvl"} <= set(bare):
        return _bracken(sheet, bare)
    position = identifiers.id_position(sheet, reading.id_column, _named(sheet, reading))
    layout = Layout(
        sheet, position, identifiers.row_labels(sheet, position), _rest(sheet, position)
    )
    if bare_name(layout.corner).lstrip("#") == "cladename":
        layout.tool = "MetaPhlAn"
    elif layout.corner == "#OTU ID":
        layout.tool = "classic BIOM"
    return layout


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


def _mothur(sheet: Sheet, bare: list[str]) -> Layout:
    labels, position = sheet.text(bare.index("label")), bare.index("group")
    if len(set(labels)) > 1 and len(set(sheet.text(position))) <= sheet.n_rows / 2:
        sheet.notes.append(
            f"{sheet.name} repeats its samples for the labels {listing(pd.unique(labels))}; "
            f"the first, {labels[0]!r}, is read."
        )
        sheet = attrs.evolve(sheet, rows=list(compress(sheet.rows, labels == labels[0])))
    fixed = ("", "label", "group", "numotus", "numasvs")
    columns = {k: name for k, name in enumerate(sheet.header) if bare[k] not in fixed}
    return Layout(sheet, position, list(sheet.text(position)), columns, "mothur shared", IN_ROWS)


def _bracken(sheet: Sheet, bare: list[str]) -> Layout:
    names = enumerate(sheet.header)
    counts = {k: name[:-4] for k, name in names if name[-4:].casefold() in ("_num", " num")}
    if not counts:
        raise InputError(
            f"{sheet.name} has Bracken's columns, but no sample's _num column. Combine the "
            "samples first, with Bracken's combine_bracken_outputs.py."
        )
    position = bare.index("name")
    return Layout(sheet, position, list(sheet.text(position)), counts, "Bracken", IN_COLUMNS)


def sheet_amounts(layout: Layout, reading: Reading, known: Sequence[str] | None) -> Amounts:
    """Read a sheet's amounts. `known` has the metadata's sample IDs, if there is any."""
    sheet = layout.sheet
    if known is not None and not layout.tool:
        _move_ids(layout, reading, known)
    in_rows = _orientation(layout, reading, known) == IN_ROWS
    columns = _part_columns(layout, reading, known) if in_rows else _sample_columns(layout)
    if not columns:
        raise PartsNotNamedError(f"{sheet.name} has no columns of amounts.")
    labels = [layout.columns[k] for k in columns]
    samples, parts = (layout.rows, labels) if in_rows else (labels, layout.rows)
    if in_rows:
        identifiers.refuse_blank_ids(sheet, samples)
    elif "" in samples:
        raise InputError(f"Column {columns[samples.index('')] + 1} of {sheet.name} has no name.")
    refuse_repeated_ids(samples, sheet.name)
    if parts.count("") > max(1, len(parts) / 2):
        raise InputError(f"In {sheet.name}, {parts.count('')} of {len(parts)} parts have no name.")
    values = sheet.numbers(columns)
    if in_rows and len(columns) < len(layout.columns) and ASSUMED in sheet.notes:
        sheet.notes.remove(ASSUMED)  # the columns that describe the rows confirm it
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
    return None if rows_agree == columns_agree else IN_ROWS if rows_agree else IN_COLUMNS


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
