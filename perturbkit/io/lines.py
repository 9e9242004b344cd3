"""A file's rows as text, kept in Arrow so that no step costs a Python object for each."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from perturbkit.study.cells import text_of, texts_of

SEP = "\x1f"  # it counts as white space, so trimming a cell removes it
_TEXT, _BYTES = pa.large_string(), pa.large_binary()  # with 64-bit offsets


class Line(NamedTuple):
    """A row's number in the file, and its cells joined by SEP: far cheaper than a list."""

    number: int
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


class Coded(NamedTuple):
    """Cells as positions among their distinct texts, which are in order of first appearance."""

    codes: np.ndarray
    distinct: np.ndarray

    @classmethod
    def of(cls, texts: np.ndarray) -> Self:
        codes, distinct = pd.factorize(texts.ravel())
        return cls(codes.reshape(texts.shape), distinct)

    @property
    def texts(self) -> np.ndarray:
        return self.distinct[self.codes]


@attrs.frozen(eq=False)
class Grid:
    """Rows by columns of positions in `written`, which has each text once, untrimmed."""

    codes: np.ndarray
    written: pa.Array

    @classmethod
    def of(cls, cells: pa.Array, width: int) -> Self:
        encoded = cells.dictionary_encode()
        return cls(encoded.indices.to_numpy().reshape(-1, width), encoded.dictionary)

    def columns(self, positions: Sequence[int] | np.ndarray) -> "Grid":
        return Grid(self.codes.take(positions, axis=1), self.written)

    def trimmed(self) -> Coded:
        """The cells, each as `text_of` gives it."""
        codes, used = pd.factorize(self.codes.ravel())
        merged, distinct = pd.factorize(texts_of(self.written.take(used).to_pylist()))
        return Coded(merged.astype(np.int32)[codes].reshape(self.codes.shape), distinct)

    def plain_numbers(self, mark: str | None) -> np.ndarray:
        """The cells that are bare numbers, and NaN for the others. No mark means whole numbers."""
        digits = rf"\d+([{mark}]\d+)?([eE][-+]?\d+)?" if mark else r"\d+"
        texts = pc.ascii_trim(self.written, f" {SEP}")
        plain = pc.if_else(pc.match_substring_regex(texts, f"^-?{digits}$"), texts, None)
        if mark == ",":
            plain = pc.replace_substring(plain, ",", ".")
        return plain.cast(pa.float64()).to_numpy(zero_copy_only=False).take(self.codes)


@attrs.frozen(eq=False)
class Lines:
    """Each row's number in the file, and its text, in which a SEP ends every cell."""

    numbers: np.ndarray
    texts: pa.Array

    @classmethod
    def of(cls, lines: Iterable[tuple[int, str]] = ()) -> Self:
        ended = {number: text + SEP for number, text in lines}
        return cls(np.array(list(ended), dtype=int), pa.array(ended.values(), _TEXT))

    @classmethod
    def of_text(cls, text: str, delimiter: str) -> Self:
        """A row for each line, with cells that end at each delimiter."""
        data = (text if text.endswith("\n") else f"{text}\n").encode()
        to_separator = bytes.maketrans(f"{delimiter}\n".encode(), (2 * SEP).encode())
        texts = _cut(data.translate(to_separator), _ends(data, "\n"))
        return cls(np.arange(1, len(texts) + 1), texts)

    def __len__(self) -> int:
        return len(self.texts)

    def __iter__(self) -> Iterator[Line]:
        return map(Line, self.numbers.tolist(), (text[:-1] for text in self.texts.to_pylist()))

    def __getitem__(self, row: int) -> Line:
        return Line(int(self.numbers[row]), self.texts[row].as_py()[:-1])

    def head(self, count: int) -> list[Line]:
        return list(self.between(0, count))

    def between(self, start: int | None, stop: int | None) -> "Lines":
        return Lines(self.numbers[start:stop], self.texts[start:stop])

    def at(self, rows: Sequence[int]) -> "Lines":
        positions = np.array(rows, dtype=int)
        return Lines(self.numbers[positions], self.texts.take(positions))

    def where(self, keep: np.ndarray) -> "Lines":
        return self if keep.all() else Lines(self.numbers[keep], self.texts.filter(keep))

    def have(self, text: str, within: int | None = None) -> np.ndarray:
        """Which rows hold this text: anywhere, or within so many bytes of their start."""
        texts = pc.binary_slice(self.texts.cast(_BYTES), 0, within) if within else self.texts
        return np.asarray(pc.match_substring(texts, text))

    def start_with(self, text: str) -> np.ndarray:
        return np.asarray(pc.starts_with(self.texts, text))

    def are_blank(self) -> np.ndarray:
        return np.asarray(pc.utf8_is_space(self.texts))

    def widths(self) -> np.ndarray:
        return np.asarray(pc.count_substring(self.texts, SEP))

    def grid(self, width: int) -> Grid:
        """All the cells, of rows that have this width."""
        *_, data = pa.concat_arrays([self.texts]).buffers()  # a slice's buffer holds other rows too
        return Grid.of(_cut(data, _ends(data, SEP)), width)

    def column(self, position: int, width: int) -> Grid:
        """One column, split off from the nearer end of rows that have this width."""
        if position < width / 2:
            pieces = pc.split_pattern(self.texts, SEP, max_splits=position + 1)
            return Grid.of(pc.list_element(pieces, position), 1)
        pieces = pc.split_pattern(self.texts, SEP, max_splits=width - position + 1, reverse=True)
        return Grid.of(pc.list_element(pieces, 1), 1)


def _ends(data: bytes | pa.Buffer, mark: str) -> np.ndarray:
    """The position after each occurrence of a one-byte mark."""
    return np.flatnonzero(np.frombuffer(data, np.uint8) == ord(mark)) + 1


def _cut(data: bytes | pa.Buffer, ends: np.ndarray) -> pa.Array:
    """UTF-8 as texts that lie end to end. Unlike a split, this copies none of them."""
    offsets = np.concatenate([[0], ends], dtype=np.int64)
    return pa.LargeStringArray.from_buffers(len(ends), pa.py_buffer(offsets), pa.py_buffer(data))
