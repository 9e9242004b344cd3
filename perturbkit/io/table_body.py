"""Finding the header and the data among a file's rows of titles, comments and totals."""

import re
from itertools import takewhile

import attrs
import numpy as np

from perturbkit.errors import InputError, listing
from perturbkit.io import vocabulary as words
from perturbkit.io.lines import SEP, Line, Lines
from perturbkit.study.cells import is_gap, is_number


@attrs.frozen
class Body:
    """A header, rows of the same width, and the rows that annotate the columns, if any."""

    header: list[str]
    rows: Lines
    types: list[str]  # QIIME 2's #q2:types
    missing: list[str]  # QIIME 2's #q2:missing
    units: list[str]


def find_body(all_rows: Lines, name: str, notes: list[str]) -> Body:
    """Set aside what surrounds the table, and say so in `notes`."""
    rows = all_rows.where(~all_rows.are_blank() & ~all_rows.start_with("```"))
    if not rows:
        raise InputError(f"{name} is empty.")
    if not rows[0].first and rows.start_with(SEP).all():
        margin = min(len(row.text) - len(row.text.lstrip(SEP)) for row in rows)
        rows = Lines.of((row.number, row.text[margin:]) for row in rows)
    start = _header_position(rows.head(60))
    header, titles, rows = rows[start].cells(), rows.head(start), rows.between(start + 1, None)
    types, missing = (
        next((row.cells() for row in rows.head(50) if directive in row.text), [])
        for directive in ("#q2:types", "#q2:missing")
    )
    rows, asides = _without_comments(rows, header, is_qiime_2=bool(types or missing))
    units: list[str] = []
    if len(rows) > 1 and _is_units(rows[0], rows.head(50)[1:]):
        units, rows = rows[0].cells(), rows.between(1, None)
    while footer := _footer_length(rows):
        rows, asides = rows.between(0, -footer), [*asides, *rows.between(-footer, None)]
    if skipped := [row.filled()[0][:40] for row in titles + asides if row.first[:1] != "#"]:
        notes.append(f"In {name}, rows that are not data were skipped: {listing(skipped, 3)}.")
    if hidden := [row.first for row in asides if row.first[:1] == "#" and len(row.filled()) > 1]:
        notes.append(f"In {name}, rows that start with # are comments: {listing(hidden, 3)}.")
    if not rows:
        raise InputError(f"{name} has no rows of data below its first row, {listing(header, 3)}.")
    widths = rows.widths()
    header = _with_corner(header, rows.head(20), widths, name)
    _refuse_numbers_as_header(header, name)
    return Body(header, _fitted(rows, widths, len(header), name), types, missing, units)


def _has_numbers(row: Line) -> bool:
    return any(map(is_number, row.filled()))


def _header_position(head: list[Line]) -> int:
    """The first row that is about as full as the rows of data."""
    sizes = [len(row.filled()) for row in head]
    typical = float(np.median([size for size in sizes[1:] if size > 1] or [1]))
    for position, row in enumerate(head):
        size, later = sizes[position], head[position + 1 :]
        below = [r for r in later if r.first[:1] != "#" or words.OPENS_HEADER.match(r.first)][:2]
        is_known = words.OPENS_HEADER.fullmatch(row.first) or words.QIIME_ID.fullmatch(row.first)
        names_ids = is_known or words.ID_HEADING.fullmatch(row.first)
        if names_ids and size >= typical:
            return position
        if below and not names_ids and _is_plainly_header(below[0], typical):
            continue
        if below and words.OPENS_HEADER.fullmatch(below[0].first) and len(below[0].filled()) > 1:
            continue
        tops_data = any(map(_is_data, later[:1]))
        is_one_short = (size > 1 or tops_data) and any(r.width == row.width + 1 for r in below)
        is_full = size + (not row.first or is_one_short) >= 0.75 * typical
        # A header may have blank names, and then it is still the last row above the numbers.
        has_blanks = tops_data and size >= max(2, typical / 2) and not _has_numbers(row)
        # A comment or a title can be as wide as a narrow table. The header then follows it.
        is_narrow = size < typical or (typical == 2 and not words.ID_LIKE.search(row.first))
        may_be_title = row.first.startswith("#") or (is_narrow and bool(row.first))
        if (is_full or has_blanks or (is_known and size > 1)) and not (
            may_be_title and _starts_table(below, typical)
        ):
            return position
    return 0


def _is_plainly_header(row: Line, width: float) -> bool:
    is_full = len(row.filled()) >= width
    return is_full and bool(words.ID_HEADING.fullmatch(row.first)) and not _has_numbers(row)


def _is_data(row: Line) -> bool:
    return bool(row.first) and _has_numbers(row) and not words.ID_LIKE.search(row.first)


def _starts_table(rows: list[Line], width: float) -> bool:
    """Whether a full row of names stands above a row with numbers."""
    if len(rows) < 2 or _has_numbers(rows[0]) or not any(map(is_number, rows[1].filled()[1:])):
        return False
    names = [cell for cell in rows[0].filled() if not is_gap(cell)]
    return len(names) + (not rows[0].first) >= width and not words.BELOW_LIMIT.fullmatch(names[-1])


def _without_comments(rows: Lines, header: list[str], is_qiime_2: bool) -> tuple[Lines, list[Line]]:
    """The rows of data, and the comments. Outside QIIME's metadata, an ID may start with #."""
    if is_qiime_2:
        rows = rows.where(~rows.have("#q2:"))
    marked = [row for row in rows.where(rows.have("#", within=9)) if row.first.startswith("#")]
    if not marked:
        return rows, []
    is_qiime = words.QIIME_ID.fullmatch(header[0]) and not words.PART_ID.fullmatch(header[0])
    are_comments = is_qiime_2 or (is_qiime and len(marked) < len(rows))
    comments = [row for row in marked if are_comments or len(row.filled()) == 1]
    return rows.where(~np.isin(rows.numbers, [row.number for row in comments])), comments


def _is_units(row: Line, below: list[Line]) -> bool:
    ids = {other.first for other in below} - {""}
    lacks_id = row.first.casefold() in ("", "unit", "units") and len(ids) == len(below)
    is_units = lacks_id or all(map(words.UNIT.fullmatch, row.filled()))
    return is_units and not _has_numbers(row) and _has_numbers(below[0])


def _footer_length(rows: Lines) -> int:
    """How many of the last rows are footnotes, or a row of totals."""
    if len(rows) < 2:
        return 0
    # A row with only its first cell may be a sample that has no values, so a note must be prose.
    lone = list(takewhile(lambda row: len(row.filled()) == 1, reversed(rows)))[::-1]
    above = rows.head(min(50, len(rows) - max(len(lone), 1)))
    most_spaces = max((row.first.count(" ") for row in above), default=np.inf)
    for position, row in enumerate(lone):
        text = row.filled()[0]
        if (text.count(" ") > most_spaces or text.endswith(":")) and "__" not in text:
            return len(lone) - position if above else 0
    label, *others = rows[-1].filled() or [""]
    # "Average" may also be a level in the first column.
    return int(
        words.SUMMARY_ROW.fullmatch(label) is not None
        and all(is_gap(cell) or is_number(cell) for cell in others)
        and all(row.first != label for row in above)
    )


def _refuse_numbers_as_header(header: list[str], name: str) -> None:
    """Numbers may name samples or parts, but not with repeats, nor in the corner too."""
    names = [cell for cell in header[1:] if cell]
    if len(names) < 2 or not all(map(is_number, names)) or words.ID_LIKE.search(header[0]):
        return
    repeats = len(set(names)) < len(names)
    if header[0] and (repeats or (is_number(header[0]) and header[:3] != ["0", "1", "2"])):
        raise InputError(
            f"The first row of {name} holds numbers ({listing(header, 4)}). "
            "Add a row of column names above it."
        )


def _with_corner(header: list[str], rows: list[Line], widths: np.ndarray, name: str) -> list[str]:
    """The header, aligned with the data. R leaves out the cell above the row names."""
    named = max(position for position, cell in enumerate(header) if cell) + 1
    width = max(len(header), round(np.median(widths)))
    spare = [row.cells()[named:] for row in rows] if width > named else [[]]
    one_more = all(cells and cells[0] and not any(cells[1:]) for cells in spare)
    ids_come_last = one_more and len(header) > named and is_number(rows[0].first)
    ids_come_last = ids_come_last and not any(is_number(cells[0]) for cells in spare)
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


def _fitted(rows: Lines, widths: np.ndarray, width: int, name: str) -> Lines:
    """Pad short rows. A row that overflows has had its cells shifted."""
    if (widths == width).all():
        return rows
    fitted = []
    for row, own in zip(rows, widths, strict=True):
        if own <= width:
            fitted.append((row.number, row.text + SEP * (width - own)))
            continue
        *cells, beyond = row.text.split(SEP, width)
        if beyond.strip():
            raise InputError(
                f"Line {row.number} of {name} ({row.first!r}) has {own} cells, but the "
                f"header has {width}. A cell may hold the separator without quotes around it, "
                "or the separator is another: give --delimiter."
            )
        fitted.append((row.number, SEP.join(cells)))
    return Lines.of(fitted)
