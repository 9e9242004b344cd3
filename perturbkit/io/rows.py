"""Finding the header and the data among a file's rows of titles, comments and totals."""

import re
from statistics import median
from typing import NamedTuple

import attrs
import numpy as np

from perturbkit.errors import InputError, listing
from perturbkit.io import vocabulary as words
from perturbkit.study.cells import is_gap, number, text_of

SEP = "\x1f"
_CONTENT = re.compile(r"\S")  # SEP counts as white space


class Row(NamedTuple):
    """A row's number in the file, and its cells joined by SEP: far cheaper than a list."""

    line: int
    text: str

    @property
    def width(self) -> int:
        return self.text.count(SEP) + 1

    @property
    def first(self) -> str:
        return text_of(self.text[:300].partition(SEP)[0])

    def cells(self, most: int | None = None) -> list[str]:
        return [text_of(cell) for cell in self.text.split(SEP, most or -1)[:most]]

    def filled(self) -> list[str]:
        """The cells that have content, among the first few hundred."""
        return [cell for cell in self.cells(300) if cell]


@attrs.frozen
class Body:
    """A header, rows of the same width, and the column types that a QIIME 2 file declares."""

    header: list[str]
    rows: list[Row]
    declared: list[str]


def find_body(all_rows: list[Row], name: str, notes: list[str]) -> Body:
    """Set aside what surrounds the table, and say so in `notes`."""
    rows = [row for row in all_rows if _CONTENT.search(row.text) and row.text[:3] != "```"]
    if not rows:
        raise InputError(f"{name} is empty.")
    margin = min(len(row.text) - len(row.text.lstrip(SEP)) for row in rows)
    rows = [Row(row.line, row.text[margin:]) for row in rows] if margin else rows
    start = _header_position(rows[:60])
    header, titles, rows = rows[start].cells(), rows[:start], rows[start + 1 :]
    declared = next((row.cells() for row in rows[:50] if "#q2:types" in row.text), [])
    rows, asides = _without_asides(rows, header)
    if skipped := [row.filled()[0][:40] for row in titles + asides if row.first[:1] != "#"]:
        notes.append(f"In {name}, rows that are not data were skipped: {listing(skipped, 3)}.")
    if hidden := [row.first for row in asides if row.first[:1] == "#" and len(row.filled()) > 1]:
        notes.append(f"In {name}, rows that start with # are comments: {listing(hidden, 3)}.")
    if not rows:
        raise InputError(f"{name} has no rows of data below its first row, {listing(header, 3)}.")
    widths = [row.width for row in rows]
    header = _with_corner(header, rows, widths, name)
    _refuse_numbers_as_header(header, name)
    return Body(header, _fitted(rows, widths, len(header), name), declared)


def _is_number(cell: str) -> bool:
    return not (np.isnan(number(cell)) and np.isnan(number(cell, ",")))


def _has_numbers(row: Row) -> bool:
    return any(map(_is_number, row.filled()))


def _header_position(head: list[Row]) -> int:
    """The first row that is about as full as the rows of data."""
    sizes = [len(row.filled()) for row in head]
    typical = median([size for size in sizes[1:] if size > 1] or [1])
    for position, row in enumerate(head):
        size, later = sizes[position], head[position + 1 :]
        below = [r for r in later if r.first[:1] != "#" or words.OPENS_HEADER.match(r.first)][:2]
        is_known = words.OPENS_HEADER.fullmatch(row.first) or words.QIIME_ID.fullmatch(row.first)
        if is_known and size >= typical:
            return position
        if below and words.OPENS_HEADER.fullmatch(below[0].first) and len(below[0].filled()) > 1:
            continue
        tops_data = any(map(_is_data, later[:1]))
        is_one_short = (size > 1 or tops_data) and any(r.width == row.width + 1 for r in below)
        is_full = size + (not row.first or is_one_short) >= 0.75 * typical
        # A header may have blank names, and then it is still the last row above the numbers.
        has_blanks = tops_data and size >= max(2, typical / 2) and not _has_numbers(row)
        # A comment or a title can be as wide as a narrow table. The header then follows it.
        may_be_title = row.first.startswith("#") or (size < typical and bool(row.first))
        if (is_full or has_blanks or (is_known and size > 1)) and not (
            may_be_title and _starts_table(below, typical)
        ):
            return position
    return 0


def _is_data(row: Row) -> bool:
    return bool(row.first) and _has_numbers(row) and not words.ID_LIKE.search(row.first)


def _starts_table(rows: list[Row], width: float) -> bool:
    """Whether a full row of names stands above a row with numbers."""
    if len(rows) < 2 or _has_numbers(rows[0]) or not any(map(_is_number, rows[1].filled()[1:])):
        return False
    names = [cell for cell in rows[0].filled() if not is_gap(cell)]
    return len(names) + (not rows[0].first) >= width and not words.BELOW_LIMIT.fullmatch(names[-1])


def _without_asides(rows: list[Row], header: list[str]) -> tuple[list[Row], list[Row]]:
    """The rows of data, and the comments, units, totals and footnotes."""
    rows = [row for row in rows if "#q2:" not in row.text]
    marked = [row for row in rows if "#" in row.text[:9] and row.first.startswith("#")]
    is_qiime = words.QIIME_ID.fullmatch(header[0]) and not words.PART_ID.fullmatch(header[0])
    are_comments = is_qiime and len(marked) < len(rows) / 2
    asides = [row for row in marked if are_comments or len(row.filled()) == 1]
    comments = {row.line for row in asides}
    rows = [row for row in rows if row.line not in comments]
    if len(rows) > 1 and _is_units(rows[0], rows[1:50]):
        asides.append(rows.pop(0))
    while len(rows) > 1 and _is_footer(rows[-1], rows[: min(50, len(rows) - 1)]):
        asides.append(rows.pop())
    return rows, asides


def _is_units(row: Row, below: list[Row]) -> bool:
    ids = {other.first for other in below} - {""}
    lacks_id = row.first.casefold() in ("", "unit", "units") and len(ids) == len(below)
    is_units = lacks_id or all(map(words.UNIT.fullmatch, row.filled()))
    return is_units and not _has_numbers(row) and _has_numbers(below[0])


def _is_footer(row: Row, above: list[Row]) -> bool:
    label, *others = row.filled() or [""]
    if not others and len(above[0].filled()) > 1:
        is_sentence = label.count(" ") > max(other.first.count(" ") for other in above)
        if is_sentence and not re.search("__|;", label):
            return True
    # "Average" may also be a level in the first column.
    return (
        words.SUMMARY_ROW.fullmatch(label) is not None
        and all(is_gap(cell) or _is_number(cell) for cell in others)
        and all(other.first != label for other in above)
    )


def _refuse_numbers_as_header(header: list[str], name: str) -> None:
    """Numbers may name samples or parts, but not with repeats, nor in the corner too."""
    names = [cell for cell in header[1:] if cell]
    if len(names) < 2 or not all(map(_is_number, names)) or words.ID_LIKE.search(header[0]):
        return
    repeats = len(set(names)) < len(names)
    if header[0] and (repeats or (_is_number(header[0]) and header[:3] != ["0", "1", "2"])):
        raise InputError(
            f"The first row of {name} holds numbers ({listing(header, 4)}). "
            "Add a row of column names above it."
        )


def _with_corner(header: list[str], rows: list[Row], widths: list[int], name: str) -> list[str]:
    """The header, aligned with the data. R leaves out the cell above the row names."""
    named = max(position for position, cell in enumerate(header) if cell) + 1
    width = max(len(header), round(median(widths)))
    spare = [row.cells()[named:] for row in rows[:20]] if width > named else [[]]
    one_more = all(cells and cells[0] and not any(cells[1:]) for cells in spare)
    ids_come_last = one_more and len(header) > named and _is_number(rows[0].first)
    ids_come_last = ids_come_last and not any(_is_number(cells[0]) for cells in spare)
    if one_more and header[0] and not header[0].startswith("#") and not ids_come_last:
        shapes = {re.sub(r"\d+", "0", cell) for cell in header[:2]}
        if len(header) == named or (named > 1 and len(shapes) == 1):
            return ["", *header[:named]]
        if not words.ID_LIKE.search(header[0]):
            raise InputError(
                f"In {name}, the last column has no name. Either name it, or, if the names have "
                f"slipped left, insert an empty cell before {header[0]!r}."
            )
    if one_more:
        return [*header[:named], ""]
    return header


def _fitted(rows: list[Row], widths: list[int], width: int, name: str) -> list[Row]:
    """Pad short rows. A row that overflows has had its cells shifted."""
    fitted = []
    for row, own in zip(rows, widths, strict=True):
        if own > width:
            cells = row.text.split(SEP)
            if any(cell.strip() for cell in cells[width:]):
                raise InputError(
                    f"Line {row.line} of {name} ({row.first!r}) has {own} cells, but the header "
                    f"has {width}. A cell may hold the separator without quotes around it."
                )
            row = Row(row.line, SEP.join(cells[:width]))
        fitted.append(Row(row.line, row.text + SEP * (width - own)) if own < width else row)
    return fitted
