"""What a user may say about how to read a file."""

from collections.abc import Callable, Iterable
from os import PathLike
from typing import Any

import attrs

from perturbkit.errors import unknown
from perturbkit.inputs.lineage import RANKS

StrPath = str | PathLike[str]
IN_ROWS, IN_COLUMNS = "samples-in-rows", "samples-in-columns"


def _one_of(kind: str, choices: Iterable[str], **aliases: str) -> Callable[[Any], str | None]:
    meaning = {choice: choice for choice in choices} | aliases

    def convert(value: Any) -> str | None:
        if value is not None and str(value).casefold() not in meaning:
            raise unknown(kind, value, meaning)
        return None if value is None else meaning[str(value).casefold()]

    return convert


def _names(value: str | Iterable[str] | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(map(str, () if value is None else value))


as_rank = _one_of("rank", RANKS, domain="kingdom")
_orientation = _one_of("orientation", [IN_ROWS, IN_COLUMNS], rows=IN_ROWS, columns=IN_COLUMNS)
_decimal = _one_of("decimal mark", ".,", point=".", comma=",")
_empty_cells = _one_of("treatment of empty cells", ["error", "zero", "leave-out"])
_below_limit = _one_of("treatment of cells below a detection limit", ["zero", "half"])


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
    below_limit: str | None = attrs.field(default="zero", converter=_below_limit)
    empty_cells: str | None = attrs.field(default="error", converter=_empty_cells)
    sheet: str | None = None
    decimal: str | None = attrs.field(default=None, converter=_decimal)
    encoding: str | None = None
