"""A file's bytes, out of whatever packs them. Content, not name, tells the packing."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

from perturbkit.errors import InputError, listing
from perturbkit.io.limits import MAX_BYTES, check_size, decoding, unpacked_limit

ZIP = b"PK\x03\x04"
_STREAMS: dict[bytes, tuple[str, Callable[..., Any]]] = {
    b"\x1f\x8b": ("gzip", gzip.open),
    **{b"BZh%d" % level: ("bzip2", bz2.open) for level in range(1, 10)},
    b"\xfd7zXZ": ("xz", lzma.open),
}
_MOST_WRAPPERS = 3
_QIIME_DATA = ("feature-table.biom", "taxonomy.tsv")


class Unpacked(NamedTuple):
    """Content, what it was packed in from the outside in, and a QIIME 2 artifact's type."""

    data: bytes
    wrappers: tuple[str, ...]
    semantic_type: str


def unpack(file: Path) -> Unpacked:
    """Read a file, and take its content out of any archives."""
    name = file.name
    try:
        check_size(name, file.stat().st_size)
        with file.open("rb") as stream:
            data = _read_at_most(stream, name, MAX_BYTES)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error
    limit, semantic_type = unpacked_limit(len(data)), ""
    wrappers: list[str] = []
    while len(wrappers) <= _MOST_WRAPPERS:
        if data.startswith(ZIP):
            with decoding(name, "a zip archive"), zipfile.ZipFile(io.BytesIO(data)) as archive:
                check_size(name, sum(member.file_size for member in archive.infolist()), limit)
                if {"[Content_Types].xml", "content.xml"} & set(archive.namelist()):
                    return Unpacked(data, tuple(wrappers), "")  # a workbook
                member, semantic_type = _member(archive, name)
                with archive.open(member) as unzipped:
                    data = _read_at_most(unzipped, name, limit)
            wrappers.append("a QIIME 2 artifact" if semantic_type else "zip")
        elif magic := next(filter(data.startswith, _STREAMS), None):
            wrapper, unpacking = _STREAMS[magic]
            with decoding(name, wrapper), unpacking(io.BytesIO(data)) as stream:
                data = _read_at_most(stream, name, limit)
            wrappers.append(wrapper)
        elif data[257:262] == b"ustar":
            raise InputError(f"{name} is a tar archive. Unpack it, and name the file to read.")
        elif not data or data.isspace():
            raise InputError(f"{name} is empty.")
        else:
            return Unpacked(data, tuple(wrappers), semantic_type)
    raise InputError(f"{name} is an archive within an archive, too many times over.")


def _read_at_most(stream: IO[bytes], name: str, limit: int) -> bytes:
    blocks, size = [], 0
    while block := stream.read(2**24):
        size += len(block)
        check_size(name, size, limit)
        blocks.append(block)
    return b"".join(blocks)


def _member(archive: zipfile.ZipFile, name: str) -> tuple[str, str]:
    """The one file in an archive that holds the data, and its type if it is QIIME 2's."""
    files = [PurePosixPath(member.filename) for member in archive.infolist() if not member.is_dir()]
    files = [f for f in files if "__MACOSX" not in f.parts and not f.name.startswith(".")]
    if version := next((file for file in files if file.parts[1:] == ("VERSION",)), None):
        about = archive.read(str(version.with_name("metadata.yaml"))).decode()
        data = [file for file in files if file.parts[1:2] == ("data",)]
        for file in data:
            if file.name in _QIIME_DATA:
                return str(file), re.findall(r"(?m)^type: *(.+)", about)[0].strip()
        raise InputError(
            f"{name} is a QIIME 2 artifact with neither a feature table nor a taxonomy: "
            f"it holds {listing(file.name for file in data)}."
        )
    if len(files) > 1:
        files = [file for file in files if not file.name.lower().startswith(("readme", "licen"))]
    if len(files) != 1:
        raise InputError(
            f"{name} holds {len(files)} files ({listing(files)}). Unpack it, and name the file to "
            "read, or the folder of reports."
        )
    return str(files[0]), ""
