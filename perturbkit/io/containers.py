"""Each kind of file, opened as a `Sheet`."""

import io
import re
import zipfile
from collections.abc import Iterable
from typing import Any

import pandas as pd

from perturbkit.errors import InputError, listing, unknown
from perturbkit.io.delimited import NAMES, text_rows
from perturbkit.io.options import Reading
from perturbkit.io.rows import SEP, Row, find_body
from perturbkit.io.sheet import Sheet, TypedSheet, find_name
from perturbkit.io.source import MAX_CELLS, Source, check_cell_count, decoding
from perturbkit.study.cells import text_of

_USUAL_DECIMAL = {",": ".", " ": ".", ";": ","}
_EXCEL_COLUMNS = 16_384
_EXCEL_CELL_BYTES = 32


def open_sheet(source: Source, reading: Reading) -> Sheet:
    """The table in a text, Excel or Parquet file."""
    notes: list[str] = []
    usual_decimal: str | None
    if source.kind == "parquet":
        return _parquet(source, reading)
    if source.kind == "workbook":
        rows, title = _workbook_rows(source, reading.sheet, notes)
        format, usual_decimal = f"spreadsheet (sheet {title!r})", "."
    elif source.kind == "text":
        rows, delimiter = text_rows(source, reading.encoding, notes)
        format, usual_decimal = NAMES[delimiter], _USUAL_DECIMAL.get(delimiter)
    else:
        raise InputError(f"{source.name} is a BIOM, JSON or HDF5 file, not rows and columns.")
    check_cell_count(source.name, len(rows) * max(row.width for row in rows[:50] or [Row(0, "")]))
    body = find_body(rows, source.name, notes)
    return Sheet(
        name=source.name,
        format=source.describe(format),
        header=body.header,
        notes=notes,
        rows=body.rows,
        declared=body.declared,
        decimal=reading.decimal,
        usual_decimal=usual_decimal,
    )


def _parquet(source: Source, reading: Reading) -> Sheet:
    from pyarrow import parquet

    with decoding(source.name, "Parquet"):
        file = parquet.ParquetFile(io.BytesIO(source.data))
        check_cell_count(source.name, file.metadata.num_rows * file.metadata.num_columns)
        frame = file.read().to_pandas()
    if frame.empty:
        raise InputError(f"{source.name} has no rows of data.")
    frame.attrs = {}
    if frame.index.name or not isinstance(frame.index, pd.RangeIndex):
        names = [name or "" for name in frame.index.names]
        index = frame.index.to_frame(index=False).set_axis(names, axis=1)
        frame = pd.concat([index, frame.reset_index(drop=True)], axis=1)
    categories = [isinstance(dtype, pd.CategoricalDtype) for dtype in frame.dtypes]
    return TypedSheet(
        name=source.name,
        format=source.describe("Parquet"),
        header=[text_of(name) for name in frame.columns],
        notes=[],
        frame=frame,
        declared=["categorical" if is_category else "" for is_category in categories],
        decimal=reading.decimal,
        usual_decimal=".",
    )


def _workbook_rows(source: Source, wanted: str | None, notes: list[str]) -> tuple[list[Row], str]:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with decoding(source.name, "a spreadsheet"):
        _check_extent(source)
        book = CalamineWorkbook.from_filelike(io.BytesIO(source.data))
        titles = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if wanted is not None:
            position = find_name(book.sheet_names, wanted)
            if position is None:
                raise unknown(f"sheet of {source.name}:", wanted, book.sheet_names)
            titles = [book.sheet_names[position]]
        grids = {}
        for title in titles:
            grids[title] = _grid(book, title)
            if _holds_numbers(grids[title]):
                break
        else:
            title = max(grids, key=lambda other: sum(map(len, grids[other])))
    if len(titles) > 1:
        others = listing(other for other in titles if other != title)
        notes.append(f"Sheet {title!r} of {source.name} is read; it also has {others}.")
    return [Row(line, _joined(row)) for line, row in enumerate(grids[title], 1)], title


def _grid(book: Any, title: str) -> list[list[Any]]:
    """A sheet's cells. One that is merged down a column belongs to each of its rows."""
    from python_calamine import MergedCellsNotSupported

    try:
        sheet = book.get_sheet_by_name(title, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # OpenDocument
        sheet, merged = book.get_sheet_by_name(title, load_merged_cells=False), []
    grid = sheet.to_python(skip_empty_area=False) if sheet.height else []
    for (top, left), (bottom, right) in merged:
        if left == right and top < len(grid) and left < len(grid[top]):
            for row in grid[top + 1 : bottom + 1]:
                row[left] = grid[top][left]
    return grid


def _joined(row: Iterable[Any]) -> str:
    return SEP.join(text_of(cell).replace(SEP, " ") for cell in row)


def _holds_numbers(grid: list[list[Any]]) -> bool:
    """Whether a sheet is more than a page of notes."""
    wide = [row for row in grid[:50] if sum(cell != "" for cell in row) > 1]
    return sum(any(type(cell) in (int, float) for cell in row) for row in wide) >= 3


def _check_extent(source: Source) -> None:
    """The reader allocates the whole rectangle, so one stray cell far out can exhaust memory."""
    if not source.data.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(source.data)) as archive:
        for member in archive.namelist():
            xml = archive.read(member) if "/worksheets/sheet" in member else b""
            height = max(map(int, re.findall(rb'<row r="(\d+)"', xml)), default=0)
            if height * _EXCEL_COLUMNS * _EXCEL_CELL_BYTES > 8 * MAX_CELLS:
                used = set(re.findall(rb'<c r="([A-Z]+)\d+"[^>/]*>', xml))
                widths = (sum((c - 64) * 26**k for k, c in enumerate(u[::-1])) for u in used)
                width = max(widths, default=0)
                if height * width * _EXCEL_CELL_BYTES > 8 * MAX_CELLS:
                    raise InputError(
                        f"A sheet of {source.name} spans {height:,} rows and {width:,} columns; "
                        f"the limit is {8 * MAX_CELLS // _EXCEL_CELL_BYTES:,} cells."
                    )
