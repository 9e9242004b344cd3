"""A header above a grid of cells, which are parsed as numbers only when asked."""

import re
import warnings
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd

from perturbkit.errors import InputError, unknown
from perturbkit.io.limits import check_cell_count
from perturbkit.io.table_body import SEP, Lines, find_body
from perturbkit.study import cells

_CHUNK_CELLS = 500_000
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
    rows: Lines = attrs.field(factory=lambda: Lines([], []), repr=False)
    types: list[str] = attrs.field(factory=list)
    missing: list[str] = attrs.field(factory=list)
    units: list[str] = attrs.field(factory=list)
    decimal: str | None = None
    usual_decimal: str | None = None
    _texts: dict[int, np.ndarray] = attrs.field(factory=dict, init=False, repr=False)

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
        return attrs.evolve(self, rows=Lines.of(self.rows[row] for row in rows))

    def transposed(self, columns: Sequence[int] | None = None) -> "Sheet":
        """The sheet with its first column as the header, and these others, or all, as the rows."""
        grid = np.vstack([self.header, self._all_text]).T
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
        return _trimmed(self._grid([self.rows.texts[row] for row in rows])[:, columns])

    def _grid(self, lines: list[str]) -> np.ndarray:
        """The cells as written. One split of all the lines is far quicker than one for each."""
        written = SEP.join(lines).split(SEP)
        return np.array(written, dtype=object).reshape(len(lines), len(self.header))

    def cells_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The text of scattered cells, given in the order of their rows."""
        split = lru_cache(maxsize=1)(lambda row: self.rows.texts[row].split(SEP))
        places = zip(rows.tolist(), columns.tolist(), strict=True)
        return _trimmed(np.array([split(row)[column] for row, column in places], dtype=object))

    def text(self, column: int) -> np.ndarray:
        """The text of one column."""
        if column not in self._texts:
            self._texts[column] = self._split_off(column)
        return self._texts[column]

    def _split_off(self, column: int) -> np.ndarray:
        after = len(self.header) - 1 - column
        splits_most = min(column, after) > 3 or len(self.header) <= _NARROW
        if splits_most and self.n_rows * len(self.header) <= 20 * _CHUNK_CELLS:
            return self._all_text[:, column]
        if column <= after:
            texts = [text.split(SEP, column + 1)[column] for text in self.rows.texts]
        else:
            texts = [text.rsplit(SEP, after + 1)[1] for text in self.rows.texts]
        return _trimmed(np.array(texts, dtype=object))

    @cached_property
    def _all_text(self) -> np.ndarray:
        return _trimmed(self._grid(self.rows.texts))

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
        step = max(1, _CHUNK_CELLS // len(self.header))
        pending = []
        for start in range(0, self.n_rows, step):
            rows = range(start, min(start + step, self.n_rows))
            parsed = _plain_numbers(self.rows.texts[rows.start : rows.stop], columns, mark)
            if parsed is None:
                codes, distinct = pd.factorize(self.block(rows, columns).ravel())
                mark = mark or cells.decimal_mark(distinct)
                pending.append((rows, codes.astype(np.int32), distinct))
            else:
                values[rows.start : rows.stop] = parsed
        if pending:
            seen = np.concatenate([distinct for *_, distinct in pending])
            mark = mark or self.decimal_mark(seen)
            if doubt := cells.ambiguity(seen, mark):
                raise InputError(f"{self.name} {doubt}")
        for rows, codes, distinct in pending:
            parsed = cells.numbers(distinct, mark or ".")[codes]
            values[rows.start : rows.stop] = parsed.reshape(len(rows), -1)
        return values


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
            names = [name or "" for name in frame.index.names]
            index = frame.index.to_frame(index=False).set_axis(names, axis=1)
            frame = pd.concat([index, frame.reset_index(drop=True)], axis=1)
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

    def text(self, column: int) -> np.ndarray:
        return cells.texts_of(self.frame.iloc[:, column])

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        chosen = self.frame.iloc[:, list(columns)]
        typed = np.array([dtype.kind in "iuf" for dtype in chosen.dtypes])
        values = np.empty(chosen.shape)
        values[:, typed] = chosen.iloc[:, typed].to_numpy(dtype=float, na_value=np.nan)
        for k in np.flatnonzero(~typed).tolist():
            texts = self.text(columns[k])
            values[:, k] = cells.numbers(texts, self.decimal_mark(texts) or ".")
        return values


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


def _trimmed(texts: np.ndarray) -> np.ndarray:
    codes, distinct = pd.factorize(texts.ravel())
    return cells.texts_of(distinct)[codes].reshape(texts.shape)


def _plain_numbers(lines: list[str], columns: Sequence[int], mark: str | None) -> np.ndarray | None:
    """Parse rows in C, or give None if some cell needs a closer look."""
    if mark == ",":  # a point is then a thousands mark, and must not parse
        lines = [line.replace(".", "!").replace(",", ".") for line in lines]
    lines = [line.replace("\n", " ") for line in lines]
    for dtype in (np.int64, np.float64) if mark else (np.int64,):
        try:
            with warnings.catch_warnings():
                # Before 2.3, NumPy truncates a fraction to an integer with only a warning.
                warnings.simplefilter("error", DeprecationWarning)
                return np.loadtxt(
                    lines, dtype, None, SEP, usecols=columns, ndmin=2, max_rows=len(lines)
                )
        except (ValueError, DeprecationWarning):
            continue
    return None
