"""Writing a file whole or not at all."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from perturbkit.errors import InputError


@contextmanager
def atomic(path: str | PathLike[str]) -> Iterator[Path]:
    """A temporary path to write to, which replaces `path` if the block succeeds."""
    file = Path(path).expanduser()
    with temporary_beside(file) as temporary:
        yield temporary
        if file.exists():
            temporary.chmod(file.stat().st_mode)
        temporary.replace(file.resolve())


@contextmanager
def temporary_beside(file: Path) -> Iterator[Path]:
    """A new file in the same folder, with the same ending, as writers go by the extension."""
    try:
        temporary = file.resolve().with_name(f".{uuid.uuid4().hex[:8]}.{file.name}")
        temporary.touch(exist_ok=False)
        try:
            yield temporary
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        missing = isinstance(error, FileNotFoundError) and not file.parent.exists()
        cause = "its folder does not exist" if missing else error.strerror or error
        raise InputError(f"Cannot write {file}: {cause}.") from error
