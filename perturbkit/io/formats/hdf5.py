"""What the readers of HDF5 files share."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from scipy import sparse

from perturbkit.io.limits import check_cell_count, decoding
from perturbkit.io.source import HDF5, Source


@contextmanager
def opened(source: Source, format: str) -> Iterator[Any]:
    """The source as an `h5py.File`."""
    import h5py

    with decoding(source.name, format), h5py.File(io.BytesIO(source.data)) as file:
        yield file


def has_groups(source: Source, *names: str) -> bool:
    """Whether the source is HDF5, with these groups."""
    if not source.data.startswith(HDF5):
        return False
    with opened(source, "HDF5") as file:
        return all(name in file for name in names)


def compressed_rows(group: Any, shape: tuple[int, int], file: str) -> sparse.csr_array:
    """The sparse matrix in a group. Indices from a file are checked before any is followed."""
    check_cell_count(file, group["data"].size)
    matrix = sparse.csr_array(tuple(group[key][:] for key in ("data", "indices", "indptr")), shape)
    matrix.check_format(full_check=True)
    return matrix
