"""What a user may say about how to read a file."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import attrs

from perturbkit.errors import InputError, unknown
from perturbkit.study.dates import DAY_FIRST, MONTH_FIRST
from perturbkit.study.lineage import RANKS
from perturbkit.study.orientation import IN_COLUMNS, IN_ROWS

StrPath = str | PathLike[str]
#: Of marks that fit a file equally well, the first is taken: commas may be decimal marks.
DELIMITER_NAMES = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "bar", " ": "space"}


def _one_of(kind: str, value: str | None, choices: Iterable[str], **aliases: str) -> str | None:
    meaning = {choice: choice for choice in choices} | aliases
    if value is not None and str(value).casefold() not in meaning:
        raise unknown(kind, value, meaning)
    return None if value is None else meaning[str(value).casefold()]


def files_in(path: Path) -> list[Path]:
    """A folder's visible files, or else the path itself."""
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.iterdir() if file.is_file() and file.name[0] != ".")


def as_rank(value: str | int | None) -> str | None:
    """One of `RANKS`, or the number of a level."""
    if str(value).isdigit() and int(str(value)) > 0:
        return str(value)
    return _one_of("rank", None if value is None else str(value), RANKS, superkingdom="domain")


def _orientation(value: str | None) -> str | None:
    return _one_of("orientation", value, [IN_ROWS, IN_COLUMNS], rows=IN_ROWS, columns=IN_COLUMNS)


def _decimal(value: str | None) -> str | None:
    return _one_of("decimal mark", value, ".,", point=".", comma=",")


def _empty_cells(value: str) -> str:
    return _one_of("treatment of empty cells", value, ["error", "zero", "leave-out"]) or "error"


def _below_limit(value: str | None) -> str | None:
    return _one_of("treatment of detection limits", value, ["zero", "half"])


def _dates(value: str | None) -> str | None:
    return _one_of("order of dates", value, [DAY_FIRST, MONTH_FIRST])


def _delimiter(value: str | None) -> str | None:
    marks = {name: mark for mark, name in DELIMITER_NAMES.items()}
    return _one_of("delimiter", value, DELIMITER_NAMES, **marks)


def _three_columns(value: str | Iterable[str] | None) -> tuple[str, ...]:
    names = _names(value.split(",") if isinstance(value, str) else value)
    if len(names) not in (0, 3):
        raise InputError(f"--long takes three columns, SAMPLE,PART,AMOUNT, and not {value!r}.")
    return tuple(name.strip() for name in names)


def _names(value: object) -> tuple[str, ...]:
    if isinstance(value, Iterable) and not isinstance(value, str):
        return tuple(map(str, value))
    return () if value is None else (str(value),)


@attrs.frozen(kw_only=True)
class Reading:
    """The reading options of `read_table`, checked."""

    parts: tuple[str, ...] = attrs.field(default=(), converter=_names)
    exclude: tuple[str, ...] = attrs.field(default=(), converter=_names)
    id_column: str | None = None
    orientation: str | None = attrs.field(default=None, converter=_orientation)
    rank: str | None = attrs.field(default=None, converter=as_rank)
    taxonomy: StrPath | None = None
    keep_unclassified: bool = False
    below_limit: str | None = attrs.field(default=None, converter=_below_limit)
    empty_cells: str = attrs.field(default="error", converter=_empty_cells)
    sheet: str | None = None
    decimal: str | None = attrs.field(default=None, converter=_decimal)
    encoding: str | None = None
    delimiter: str | None = attrs.field(default=None, converter=_delimiter)
    format: str | None = None
    long: tuple[str, ...] = attrs.field(default=(), converter=_three_columns)
    missing: tuple[str, ...] = attrs.field(default=(), converter=_names)
    dates: str | None = attrs.field(default=None, converter=_dates)
    where: str | None = None
    min_depth: float | None = None
    as_is: bool = False
    signed: bool = False
