"""An opened file, as every reader is given it."""

import io
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

import attrs

from perturbkit.errors import InputError
from perturbkit.io import delimited, workbooks
from perturbkit.io.limits import check_cell_count, decoding
from perturbkit.io.options import Reading, StrPath, files_in
from perturbkit.io.sheet import Sheet, TypedSheet
from perturbkit.io.unpacking import ZIP, unpack

_WORKBOOKS, _PARQUET, HDF5 = (ZIP, b"\xd0\xcf\x11\xe0"), b"PAR1", b"\x89HDF"


def without_extensions(name: str) -> str:
    """A file's name without its extensions. Digits after a dot belong to the sample's ID."""
    return re.sub(r"(?<=.)(\.[A-Za-z]\w*)+$", "", name)


@attrs.define(slots=False, eq=False)
class Source:
    """A file or a folder, with the user's options for reading it.

    Attributes:
        name: The file's name, for messages.
        data: Its content, out of any gzip, bzip2, xz or zip. A folder has none.
        options: The options of `read_table`.
        files: A folder's files.
        wrappers: What the content was packed in, from the outside in.
        semantic_type: The type of a QIIME 2 artifact, such as "FeatureTable[Frequency]".
        known_ids: Given a table's row and column labels, the metadata's sample IDs; None if
            there is no metadata.
    """

    name: str
    data: bytes = attrs.field(repr=False)
    options: Reading
    wrappers: tuple[str, ...] = ()
    semantic_type: str = ""
    files: Sequence[Path] = ()
    known_ids: Callable[..., list[str] | None] = lambda *labels: None

    @classmethod
    def open(cls, path: StrPath, options: Reading) -> Self:
        """Read and unpack a file, or list a folder."""
        file = Path(path).expanduser()
        if not file.is_dir():
            data, wrappers, semantic_type = unpack(file)
            return cls(file.name, data, options, wrappers, semantic_type)
        if not (files := files_in(file)):
            raise InputError(f"The folder {file} has no files.")
        return cls(file.resolve().name, b"", options, files=files)

    @property
    def sample_name(self) -> str:
        """The ID of the sample, if the file holds only one."""
        return without_extensions(self.name)

    @property
    def text(self) -> str:
        """The content, decoded."""
        return delimited.decode(self.data, self.name, self.options.encoding, [])

    @cached_property
    def sheet(self) -> Sheet:
        """The rows and columns of a text, Excel or Parquet file, without what surrounds them."""
        if self.data.startswith(_PARQUET):
            return self._parquet()
        if self.data.startswith(_WORKBOOKS):
            return workbooks.open_sheet(self.data, self.name, self.options)
        if self.files or self.data.startswith(HDF5) or self.data[:20].lstrip().startswith(b'{"'):
            raise InputError(
                f"{self.name} is a folder, JSON or HDF5, but not a BIOM table, an AnnData file "
                "or rows and columns."
            )
        return delimited.open_sheet(self.data, self.name, self.options)

    @cached_property
    def header(self) -> list[str]:
        """The names of the columns; none if the file is not rows and columns."""
        try:
            return self.sheet.header
        except InputError:
            return []

    def has_columns(self, *names: str) -> bool:
        """Whether the file has all these columns, named in lower case with no separators."""
        return bool(self.header) and all(name in self.sheet.bare_header for name in names)

    def _parquet(self) -> Sheet:
        from pyarrow import parquet

        with decoding(self.name, "Parquet"):
            file = parquet.ParquetFile(io.BytesIO(self.data))
            check_cell_count(self.name, file.metadata.num_rows * file.metadata.num_columns)
            frame = file.read().to_pandas()
        return TypedSheet.of_frame(frame, self.name, "Parquet", self.options.decimal)
