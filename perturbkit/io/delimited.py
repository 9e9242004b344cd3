"""Delimited text as a sheet."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

import pyarrow.compute as pc

from perturbkit.errors import InputError
from perturbkit.io.limits import decoding
from perturbkit.io.lines import SEP, Lines
from perturbkit.io.options import DELIMITER_NAMES, Reading
from perturbkit.io.sheet import Sheet

# Statistics cannot tell legacy code pages apart in a table that is nearly all digits.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_LINES_TRIED, _QUOTED = 50, re.compile(r'"[^"]*"')
_HEAD_BYTES = 100_000
_USUAL_DECIMAL = {",": ".", " ": ".", ";": ","}


def decode(data: bytes, name: str, encoding: str | None, notes: list[str]) -> str:
    """Bytes as text, with every line ending in a newline character alone."""
    import chardet

    telling = _HEAD_BYTES if data.isascii() else len(data)
    found = (
        encoding
        or chardet.detect(data, max_bytes=telling, include_encodings=_ENCODINGS)["encoding"]
    )
    if found is None:
        raise InputError(f"{name} is not text, nor in any table format that is read.")
    if encoding is None and "1252" in found:
        notes.append(f"{name} is read as Windows-1252. If names look wrong, give its --encoding.")
    try:
        return io.TextIOWrapper(io.BytesIO(data), found).read().removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{name} is not readable ({error}). Give its --encoding.") from None


def open_sheet(data: bytes, name: str, options: Reading) -> Sheet:
    notes: list[str] = []
    # Fixed-width exports pad with NUL, and DOS ends a file with a control character.
    text = decode(data, name, options.encoding, notes).replace("\0", "").rstrip("\x1a")
    delimiter = options.delimiter or _delimiter(text)
    return Sheet.of_lines(
        _lines(text, delimiter, name),
        name=name,
        format=f"{DELIMITER_NAMES[delimiter]}-separated text",
        notes=notes,
        decimal=options.decimal,
        usual_decimal=_USUAL_DECIMAL.get(delimiter),
    )


def _delimiter(whole: str) -> str:
    """The mark that splits the most lines into equally many cells.

    General sniffers are misled by the semicolons, bars and spaces in every lineage. So a tab on
    most lines decides, and spaces count only where no other mark does.
    """
    texts = (line[0] for line in re.finditer(".+", whole) if not line[0].isspace())
    head = [_QUOTED.sub("", text) for text in islice(texts, _LINES_TRIED)]
    head = [text for text in head if not text.startswith("# ")] or head

    def merit(mark: str) -> tuple[bool, bool, int]:
        counts = Counter(text.count(mark) for text in head if mark in text)
        is_common = mark != " " and counts.total() >= len(head) / 2
        # R writes a header that is one cell short.
        agreeing = max((counts[count] + min(counts[count - 1], 1) for count in counts), default=0)
        return is_common and mark == "\t", is_common, agreeing

    return max(DELIMITER_NAMES, key=merit)


def _lines(text: str, delimiter: str, name: str) -> Lines:
    """The records. Where no quotation mark protects anything, as in R's files, each is a line."""
    bare = f'[^"{delimiter}\n]*'
    cell = f'(?:"{bare}"|{bare})'
    needless_quotes = f"^{cell}(?:[{delimiter}\n]{cell})*$"
    needs_parsing = '"' in text and not pc.match_substring_regex(text, needless_quotes).as_py()
    if needs_parsing or delimiter == " ":
        return Lines.of(_parsed(text.split("\n"), delimiter, name))
    return Lines.of_text(text.replace('"', ""), delimiter)


def _parsed(texts: list[str], delimiter: str, name: str) -> Iterator[tuple[int, str]]:
    """Each record's line, and its cells joined by `SEP`. Only quotes and padding need parsing."""
    numbered = enumerate(texts, 1)
    for number, text in numbered:
        if '"' not in text and delimiter != " ":
            yield number, text.replace(delimiter, SEP)
            continue
        onward = (f"{line}\n" for _, line in chain([(number, text)], numbered))
        with decoding(name, f"delimited text, at line {number}"):
            cells = next(csv.reader(onward, delimiter=delimiter, skipinitialspace=True))
        if any("\n" in cell and cell.count(delimiter) >= max(len(cells) - 1, 1) for cell in cells):
            raise InputError(
                f'On line {number} of {name}, a quotation mark (") opens a cell that takes in the '
                "rows below. Remove it, or close it on that line."
            )
        yield number, SEP.join(cells)
