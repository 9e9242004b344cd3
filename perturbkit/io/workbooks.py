"""A sheet of an Excel or OpenDocument workbook."""

import io
import re
import zipfile
from collections.abc import Iterable
from typing import Any

from perturbkit.errors import InputError, listing, unknown
from perturbkit.io.limits import MAX_SHEET_CELLS, decoding
from perturbkit.io.lines import SEP, Lines
from perturbkit.io.options import Reading
from perturbkit.io.sheet import Sheet, find_name
from perturbkit.io.unpacking import ZIP
from perturbkit.study.cells import text_of

_EXCEL_COLUMNS = 16_384


def open_sheet(data: bytes, name: str, options: Reading) -> Sheet:
    """The sheet that the user named, or else the first visible one with a table of numbers."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    wanted, notes = options.sheet, []
    with decoding(name, "a spreadsheet"):
        _check_extent(data, name)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        titles = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if wanted is not None:
            position = find_name(book.sheet_names, wanted)
            if position is None:
                raise unknown(f"sheet of {name}:", wanted, book.sheet_names)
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
        notes.append(f"Sheet {title!r} of {name} is read; it also has {others}.")
    return Sheet.of_lines(
        Lines.of(enumerate(map(_joined, grids[title]), 1)),
        name=name,
        format=f"spreadsheet (sheet {title!r})",
        notes=notes,
        decimal=options.decimal,
        usual_decimal=".",
    )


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


def _check_extent(data: bytes, name: str) -> None:
    """The reader allocates the whole rectangle, so one stray cell far out can exhaust memory."""
    if not data.startswith(ZIP):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for member in archive.namelist():
            xml = archive.read(member) if "/worksheets/sheet" in member else b""
            height = max(map(int, re.findall(rb'<row r="(\d+)"', xml)), default=0)
            if height * _EXCEL_COLUMNS > MAX_SHEET_CELLS:
                used = set(re.findall(rb'<c r="([A-Z]+)\d+"[^>/]*>', xml))
                widths = (sum((c - 64) * 26**k for k, c in enumerate(u[::-1])) for u in used)
                width = max(widths, default=0)
                if height * width > MAX_SHEET_CELLS:
                    raise InputError(
                        f"A sheet of {name} spans {height:,} rows and {width:,} columns; "
                        f"the limit is {MAX_SHEET_CELLS:,} cells."
                    )
