"""A file's bytes, unpacked within the limits on size. Content, not name, tells the format."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

import attrs

from perturbkit.errors import InputError, listing
from perturbkit.io.options import StrPath

MAX_BYTES = 2 * 2**30
MAX_CELLS = 500_000_000
# Sparse tables compress about 100-fold; a run of one byte compresses 1,000-fold.
MAX_EXPANSION, FREE_BYTES = 500, 128 * 2**20

_STREAMS: dict[bytes, tuple[str, Callable[..., Any]]] = {
    b"\x1f\x8b": ("gzip", gzip.open),
    b"BZh9": ("bzip2", bz2.open),
    b"\xfd7zXZ": ("xz", lzma.open),
}
_KINDS = {b"\x89HDF": "hdf5", b"PAR1": "parquet", b"\xd0\xcf\x11\xe0": "workbook"}
_QIIME_DATA = ("feature-table.biom", "taxonomy.tsv")


@attrs.frozen
class Source:
    """Unpacked content. `kind` is text, json, hdf5, parquet or workbook."""

    name: str
    data: bytes = attrs.field(repr=False)
    kind: str
    wrappers: tuple[str, ...]

    def describe(self, format: str) -> str:
        """The format's name, with what it was packed in."""
        return ", in ".join([format, *reversed(self.wrappers)])


@contextmanager
def decoding(name: str, format: str) -> Iterator[None]:
    """Report a library's failure on a file as the file's fault. They raise errors of any type."""
    try:
        yield
    except (InputError, ImportError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"{name} cannot be read as {format}; it may be truncated or corrupt ({error})."
        ) from error


def check_cell_count(name: str, cells: int) -> None:
    """Refuse a table that would not fit in memory."""
    if cells > MAX_CELLS:
        raise InputError(f"{name} has {cells:,} cells; the limit is {MAX_CELLS:,}.")


def open_source(path: StrPath) -> Source:
    """Read and unpack a file."""
    file = Path(path).expanduser()
    name = file.name or str(file)
    try:
        _check_size(name, file.stat().st_size, MAX_BYTES)
        with file.open("rb") as stream:
            data = _read_at_most(stream, name, MAX_BYTES)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error
    limit = min(MAX_BYTES, max(FREE_BYTES, MAX_EXPANSION * len(data)))
    wrappers: list[str] = []
    while len(wrappers) < 4:
        if data.startswith(b"PK\x03\x04"):
            with decoding(name, "a zip archive"), zipfile.ZipFile(io.BytesIO(data)) as archive:
                _check_size(name, sum(member.file_size for member in archive.infolist()), limit)
                if {"[Content_Types].xml", "content.xml"} & set(archive.namelist()):
                    return Source(name, data, "workbook", tuple(wrappers))
                wrapper, member = _member(archive, name)
                with archive.open(member) as unzipped:
                    data = _read_at_most(unzipped, name, limit)
        elif magic := next(filter(data.startswith, _STREAMS), None):
            wrapper, unpack = _STREAMS[magic]
            with decoding(name, wrapper), unpack(io.BytesIO(data)) as stream:
                data = _read_at_most(stream, name, limit)
        elif data[257:262] == b"ustar":
            raise InputError(f"{name} is a tar archive. Unpack it, and name the file to read.")
        elif not data or data.isspace():
            raise InputError(f"{name} is empty.")
        else:
            text = "json" if re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', data) else "text"
            return Source(name, data, _KINDS.get(data[:4], text), tuple(wrappers))
        wrappers.append(wrapper)
    raise InputError(f"{name} is an archive within an archive, too many times over.")


def _check_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"{name} holds more than {limit / 2**20:,.0f} MiB. The limit is "
            f"{MAX_BYTES // 2**30} GiB, and {MAX_EXPANSION} times the size of a compressed file."
        )


def _read_at_most(stream: Any, name: str, limit: int) -> bytes:
    blocks, size = [], 0
    while block := stream.read(2**24):
        size += len(block)
        _check_size(name, size, limit)
        blocks.append(block)
    return b"".join(blocks)


def _member(archive: zipfile.ZipFile, name: str) -> tuple[str, str]:
    """The kind of archive, and the one file in it that holds the data."""
    files = [PurePosixPath(member.filename) for member in archive.infolist() if not member.is_dir()]
    files = [f for f in files if "__MACOSX" not in f.parts and not f.name.startswith(".")]
    if any(file.parts[1:] == ("VERSION",) for file in files):
        data = [file for file in files if file.parts[1:2] == ("data",)]
        for file in data:
            if file.name in _QIIME_DATA:
                return "a QIIME 2 artifact", str(file)
        raise InputError(
            f"{name} is a QIIME 2 artifact with neither a feature table nor a taxonomy: "
            f"it holds {listing(file.name for file in data)}."
        )
    if len(files) > 1:
        files = [file for file in files if not file.name.lower().startswith(("readme", "licen"))]
    if len(files) != 1:
        raise InputError(
            f"{name} holds {len(files)} files ({listing(files)}). Unpack it, and name the one."
        )
    return "zip", str(files[0])
