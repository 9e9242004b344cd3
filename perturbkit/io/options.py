"""What a user may say about how to read a file."""

from collections.abc import Iterable
from os import PathLike

import attrs

from perturbkit.errors import unknown
from perturbkit.study.lineage import RANKS
from perturbkit.study.orientation import IN_COLUMNS, IN_ROWS

StrPath = str | PathLike[str]


def _one_of(kind: str, value: str | None, choices: Iterable[str], **aliases: str) -> str | None:
    meaning = {choice: choice for choice in choices} | aliases
    if value is not None and str(value).casefold() not in meaning:
        raise unknown(kind, value, meaning)
    return None if value is None else meaning[str(value).casefold()]


def as_rank(value: str | None) -> str | None:
    """One of `RANKS`."""
    return _one_of("rank", value, RANKS, domain="kingdom")


def _orientation(value: str | None) -> str | None:
    return _one_of("orientation", value, [IN_ROWS, IN_COLUMNS], rows=IN_ROWS, columns=IN_COLUMNS)


def _decimal(value: str | None) -> str | None:
    return _one_of("decimal mark", value, ".,", point=".", comma=",")


def _empty_cells(value: str) -> str:
    return _one_of("treatment of empty cells", value, ["error", "zero", "leave-out"]) or "error"


def _below_limit(value: str) -> str:
    return _one_of("treatment of detection limits", value, ["zero", "half"]) or "zero"


def _names(value: str | Iterable[str] | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(map(str, () if value is None else value))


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
    below_limit: str = attrs.field(default="zero", converter=_below_limit)
    empty_cells: str = attrs.field(default="error", converter=_empty_cells)
    sheet: str | None = None
    decimal: str | None = attrs.field(default=None, converter=_decimal)
    encoding: str | None = None
    signed: bool = False
