"""The limits on a file's size, and a library's failures as the file's fault."""

from collections.abc import Iterator
from contextlib import contextmanager

from perturbkit.errors import InputError

MAX_BYTES = 2 * 2**30
MAX_CELLS = 500_000_000
MAX_SHEET_CELLS = 125_000_000  # the spreadsheet reader takes 32 bytes for each, used or not
# Sparse tables compress about 100-fold; a run of one byte compresses 1,000-fold.
MAX_EXPANSION, FREE_BYTES = 500, 128 * 2**20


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


def unpacked_limit(packed_size: int) -> int:
    """The most bytes that a file of this size may unpack to."""
    return min(MAX_BYTES, max(FREE_BYTES, MAX_EXPANSION * packed_size))


def check_size(name: str, size: int, limit: int = MAX_BYTES) -> None:
    if size > limit:
        raise InputError(
            f"{name} holds more than {limit / 2**20:,.0f} MiB. The limit is "
            f"{MAX_BYTES // 2**30} GiB, and {MAX_EXPANSION} times the size of a compressed file."
        )
