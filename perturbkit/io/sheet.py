"""A header above a grid of cells, which are parsed as numbers only when asked."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd

from perturbkit.errors import InputError, unknown
from perturbkit.io.limits import check_cell_count
from perturbkit.io.lines import SEP, Coded, Grid, Lines
from perturbkit.io.table_body import find_body
from perturbkit.study import cells

#: Numbers are parsed so many cells at a time, and all the text of a larger sheet is never kept.
_CHUNK_CELLS, _KEPT_CELLS = 250_000, 10_000_000
#: Up to this many columns, as in a long table, all are split when one is asked for.
_NARROW = 8


@attrs.define(slots=False, kw_only=True, eq=False)
class Sheet:
    """What CSV, Excel and Parquet files have in common.

    `decimal` is the user's word on the decimal mark. `usual_decimal` is what the format
    implies where the cells prove nothing. `types`, `missing` and `units` are as in `Body`.
    """

    name: str
    format: str
    header: list[str]
    notes: list[str]
    rows: Lines = attrs.field(factory=Lines.of, repr=False)
    types: list[str] = attrs.field(factory=list)
    missing: list[str] = attrs.field(factory=list)
    units: list[str] = attrs.field(factory=list)
    decimal: str | None = None
    usual_decimal: str | None = None
    _columns: dict[int, Coded] = attrs.field(factory=dict, init=False, repr=False)

    @classmethod
    def of_lines(cls, lines: Lines, *, name: str, notes: list[str], **fields: Any) -> Self:
        """The table among a file's lines."""
        check_cell_count(name, len(lines) * max((line.width for line in lines.head(50)), default=0))
        body = attrs.asdict(find_body(lines, name, notes), recurse=False)
        return cls(name=name, notes=notes, **body, **fields)

    @property
    def n_rows(self) -> int:
        return len(self.rows)

    @cached_property
    def bare_header(self) -> list[str]:
        """The columns' names as `bare_name` gives them."""
        return [bare_name(name).lstrip("#") for name in self.header]

    def first_of(self, bare_names: Sequence[str]) -> int | None:
        """The position of the first of these columns that there is."""
        return next((self.bare_header.index(n) for n in bare_names if n in self.bare_header), None)

    def among(self, rows: Sequence[int]) -> Self:
        """The sheet with only some of its rows."""
        return attrs.evolve(self, rows=self.rows.at(rows))

    def transposed(self, columns: Sequence[int] | None = None) -> "Sheet":
        """The sheet with its first column as the header, and these others, or all, as the rows."""
        body = self.block(range(self.n_rows), range(len(self.header)))
        grid = np.vstack([self.header, body]).T
        columns = columns or [k for k in range(1, len(grid)) if any(grid[k])]
        return Sheet(
            name=self.name,
            format=self.format,
            header=list(grid[0]),
            notes=self.notes,
            rows=Lines.of((k + 1, SEP.join(grid[k])) for k in columns),
            decimal=self.decimal,
            usual_decimal=self.usual_decimal,
        )

    def categorical(self, column: int) -> pd.Categorical | None:
        """A column that the file itself stores as levels, with their order."""
        return None

    def find(self, name: str) -> int | None:
        """The position of the column with this name, in any case if none has it exactly."""
        return find_name(self.header, name)

    def position(self, name: str) -> int:
        """Like `find`, for a column that must exist."""
        position = self.find(name)
        if position is None:
            raise unknown(f"column of {self.name}:", name, filter(None, self.header))
        return position

    def line(self, row: int) -> int:
        """Where a row is in the file."""
        return self.rows[row].number

    def block(self, rows: Sequence[int], columns: Sequence[int]) -> np.ndarray:
        """The text of some cells."""
        return self.rows.at(rows).grid(len(self.header)).columns(columns).trimmed().texts

    def cells_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The text of scattered cells, given in the order of their rows."""
        split = lru_cache(maxsize=1)(lambda row: self.rows[row].text.split(SEP))
        places = zip(rows.tolist(), columns.tolist(), strict=True)
        return cells.texts_of([split(row)[column] for row, column in places])

    def text(self, column: int) -> np.ndarray:
        """The text of one column."""
        return self.coded(column).texts

    def coded(self, column: int) -> Coded:
        """One column, as positions among its distinct texts."""
        if column not in self._columns:
            self._columns[column] = self._split_off(column)
        return self._columns[column]

    def _split_off(self, column: int) -> Coded:
        width = len(self.header)
        is_at_an_end = min(column, width - 1 - column) < _NARROW / 2
        if width > _NARROW and (is_at_an_end or self.n_rows * width > _KEPT_CELLS):
            alone = self.rows.column(column, width)
        else:
            alone = self._grid.columns([column])
        codes, distinct = alone.trimmed()
        return Coded(codes[:, 0], distinct)

    @cached_property
    def _grid(self) -> Grid:
        return self.rows.grid(len(self.header))

    def _chunks(self) -> Iterator[tuple[slice, Grid]]:
        """Runs of rows, with their cells."""
        width = len(self.header)
        if width <= _NARROW:
            yield slice(None), self._grid
            return
        step = max(1, _CHUNK_CELLS // width)
        for start in range(0, self.n_rows, step):
            yield slice(start, start + step), self.rows.between(start, start + step).grid(width)

    @cached_property
    def sample(self) -> np.ndarray:
        """The text of some rows, spread over the file."""
        count = min(self.n_rows, max(5, min(100, 50_000 // len(self.header))))
        rows = np.linspace(0, self.n_rows - 1, count).astype(int).tolist()
        return self.block(rows, range(len(self.header)))

    def decimal_mark(self, texts: np.ndarray) -> str | None:
        """The decimal mark for these cells: stated, proved by them or by their file, or usual."""
        if mark := self.decimal or cells.decimal_mark(texts) or self._file_mark:
            return mark
        # Semicolons go with decimal commas, but say nothing of what 1.234 is.
        has_points = self.usual_decimal == "," and any("." in text for text in texts)
        return None if has_points else self.usual_decimal

    @cached_property
    def _file_mark(self) -> str | None:
        # The first column is left out because IDs such as 1001.12 are not numbers.
        texts = pd.unique(self.sample[:, 1:].ravel())
        marks = {m for m in ".," if any(cells.decimal_mark([t]) == m for t in texts if m in t)}
        return marks.pop() if len(marks) == 1 else None

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """The columns as floats, with NaN for each cell that is not a number."""
        values = np.empty((self.n_rows, len(columns)))
        mark = self.decimal or cells.decimal_mark(pd.unique(self.sample[:, columns].ravel()))
        positions, unsettled = np.array(columns), []
        for rows, grid in self._chunks():
            grid = grid.columns(positions)
            values[rows] = grid.plain_numbers(mark)
            if np.isnan(values[rows]).any():
                unsettled.append((values[rows], grid.trimmed()))
        if unsettled:
            self._settle(unsettled, mark)
        return values

    def _settle(self, chunks: list[tuple[np.ndarray, Coded]], mark: str | None) -> None:
        """Fill in the numbers that have signs, units or a decimal mark that is yet to be proved."""
        seen = np.concatenate([coded.distinct for _, coded in chunks])
        mark = mark or self.decimal_mark(seen)
        if doubt := cells.ambiguity(seen, mark):
            raise InputError(f"{self.name} {doubt}")
        for values, coded in chunks:
            odd = np.isnan(values)
            values[odd] = cells.numbers(coded.distinct[coded.codes[odd]], mark or ".")


@attrs.define(slots=False, kw_only=True, eq=False)
class TypedSheet(Sheet):
    """A sheet whose numbers are already numbers."""

    frame: pd.DataFrame = attrs.field(repr=False)

    @classmethod
    def of_frame(cls, frame: pd.DataFrame, name: str, format: str, decimal: str | None) -> Self:
        """A frame as a sheet. Its index becomes the first column, unless it only counts rows."""
        if frame.empty:
            raise InputError(f"{name} has no rows of data.")
        frame.attrs = {}
        if frame.index.name or not isinstance(frame.index, pd.RangeIndex):
            frame = with_index_as_columns(frame, unnamed="")
        header = list(cells.texts_of(frame.columns))
        return cls(
            name=name,
            format=format,
            header=header,
            notes=[],
            frame=frame,
            decimal=decimal,
            usual_decimal=".",
        )

    @property
    def n_rows(self) -> int:
        return len(self.frame)

    def among(self, rows: Sequence[int]) -> Self:
        return attrs.evolve(self, frame=self.frame.iloc[list(rows)])

    def categorical(self, column: int) -> pd.Categorical | None:
        values = self.frame.iloc[:, column].array
        if not isinstance(values, pd.Categorical):
            return None
        levels = pd.unique(cells.texts_of(values.categories))
        texts = self.text(column)
        given = np.where(texts == "", np.nan, texts)
        return pd.Categorical(given, levels[levels != ""], values.ordered)

    def cells_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        used, places = np.unique(columns, return_inverse=True)
        return cells.texts_of(self.frame.iloc[:, used].to_numpy(dtype=object)[rows, places])

    def line(self, row: int) -> int:
        return row + 1

    def block(self, rows: Sequence[int], columns: Sequence[int]) -> np.ndarray:
        chosen = self.frame.iloc[list(rows), list(columns)].to_numpy(dtype=object)
        return cells.texts_of(chosen.ravel()).reshape(chosen.shape)

    def _split_off(self, column: int) -> Coded:
        return Coded.of(cells.texts_of(self.frame.iloc[:, column]))

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        chosen = self.frame.iloc[:, list(columns)]
        typed = np.array([dtype.kind in "iuf" for dtype in chosen.dtypes])
        values = np.empty(chosen.shape)
        values[:, typed] = chosen.iloc[:, typed].to_numpy(dtype=float, na_value=np.nan)
        for k in np.flatnonzero(~typed).tolist():
            texts = self.text(columns[k])
            values[:, k] = cells.numbers(texts, self.decimal_mark(texts) or ".")
        return values


def with_index_as_columns(frame: pd.DataFrame, unnamed: str) -> pd.DataFrame:
    """A frame with its row labels in the first columns, even if a column has the same name."""
    names = [name or unnamed for name in frame.index.names]
    index = frame.index.to_frame(index=False).set_axis(names, axis=1)
    return pd.concat([index, frame.reset_index(drop=True)], axis=1)


def bare_name(name: str) -> str:
    """A column's name without its case, or whatever separates its words."""
    return re.sub(r"[\s._-]+", "", cells.folded(name))


def find_name(names: Sequence[str], name: str) -> int | None:
    """The position of a name, ignoring case and spacing if that leaves only one."""
    if name in names:
        return names.index(name)
    wanted = bare_name(name)
    alike = [position for position, other in enumerate(names) if bare_name(other) == wanted]
    return alike[0] if len(alike) == 1 else None
