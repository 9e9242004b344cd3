"""Delimited text as rows."""

import csv
import re

from perturbkit.errors import InputError
from perturbkit.io.rows import SEP, Row
from perturbkit.io.source import Source

# Statistics cannot tell legacy code pages apart in a table that is nearly all digits.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
NAMES = {
    "\t": "tab-separated text",
    ",": "comma-separated text",
    ";": "semicolon-separated text",
    "|": "bar-separated text",
    " ": "space-separated text",
}


def text_rows(source: Source, encoding: str | None, notes: list[str]) -> tuple[list[Row], str]:
    """The rows of a text file, and its delimiter."""
    text = _decode(source, encoding, notes)
    for old, new in [("\r\n", "\n"), ("\r", "\n"), ("\0", ""), ("\x1a", ""), (SEP, " ")]:
        if old[0] in text:
            text = text.replace(old, new)
    lines = text.removeprefix("\ufeff").split("\n")
    del text
    if declared := re.fullmatch(r'"?sep=([\t,;| ])"?\W*', lines[0]):
        lines[0] = ""
    delimiter = declared[1] if declared else _delimiter(lines)
    rows, position = [], 0
    while position < len(lines):
        line, used = lines[position], 1
        if '"' in line:
            cells, used = _quoted_record(lines, position, delimiter)
            line = SEP.join(cells)
        else:
            line = SEP.join(line.split()) if delimiter == " " else line.replace(delimiter, SEP)
        rows.append(Row(position + 1, line))
        lines[position] = ""  # so that the file is in memory once
        position += used
    return rows, delimiter


def _decode(source: Source, encoding: str | None, notes: list[str]) -> str:
    data = source.data
    if encoding is None and data.isascii() and b"\0" not in data[:4]:
        encoding = "ascii"
    elif encoding is None:
        import chardet

        encoding = chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS)[
            "encoding"
        ]
        if encoding is None:
            raise InputError(f"{source.name} is not text, nor in any table format that is read.")
        if "1252" in encoding:
            notes.append(
                f"{source.name} is read as Windows-1252. If names look wrong, give its --encoding."
            )
    try:
        return data.decode(encoding)
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{source.name} is not readable ({error}). Give its --encoding.") from None


def _delimiter(lines: list[str]) -> str:
    """Lineages hold semicolons, bars and spaces, so being frequent does not make a delimiter."""
    head = [line for line in lines[:200] if line.strip()]
    head = ([line for line in head if not line.startswith("# ")] or head)[:40]
    bare = [re.sub(r'"[^"]*"', "", line[:5000]) for line in head]
    share = {mark: sum(mark in line for line in bare) / max(len(bare), 1) for mark in NAMES}
    frequent = [mark for mark in ",;|" if share[mark] >= 0.5]
    if share["\t"] >= 0.5 or (share["\t"] and not frequent):
        return "\t"
    if len(frequent) <= 1:
        return frequent[0] if frequent else max(",;| ", key=share.__getitem__)
    import clevercsv

    enough = max(4, 30_000 // max(map(len, head)))
    dialect = clevercsv.Detector().detect("\n".join(head[:enough]), delimiters=frequent)
    return dialect.delimiter if dialect and dialect.delimiter else frequent[0]


def _quoted_record(lines: list[str], start: int, delimiter: str) -> tuple[list[str], int]:
    """The cells of the record that starts on a line, and the number of lines that it takes."""
    following = (lines[k].rstrip(" ") + "\n" for k in range(start, len(lines)))
    reader = csv.reader(following, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        cells = next(reader)
        taken = lines[start : start + reader.line_num]
        # If each line is a whole row, the quotes are ditto or inch marks and join nothing.
        if len(taken) == 1 or any(line.count(delimiter) < max(len(cells) - 1, 1) for line in taken):
            return cells, len(taken)
    except csv.Error:
        pass
    cells = lines[start].split(delimiter)
    return [re.sub(r'^\s*"(.*)"\s*$', r"\1", cell) for cell in cells], 1
