"""What a format's reader is, and how a file finds its reader."""

from abc import ABC, abstractmethod
from typing import ClassVar

import pandas as pd

from perturbkit import registry
from perturbkit.errors import InputError
from perturbkit.io.sheet import Sheet
from perturbkit.io.source import Source
from perturbkit.study.amounts import Amounts


class Reader(ABC):
    """One file format. Register it through the hook `perturbkit_readers`.

    A reader only takes the numbers and labels out of the file. Checking the cells, matching IDs,
    the guards, ranks and the choice of samples follow for every format alike.

    Attributes:
        generic: Whether the format has no mark of its own, so that others are asked first.
    """

    generic: ClassVar[bool] = False

    @abstractmethod
    def recognises(self, source: Source) -> bool:
        """Whether the file is in this format, by its content. Any file may be asked about."""

    @abstractmethod
    def read(self, source: Source) -> Amounts:
        """The file's table. Raise `InputError`, naming the cause, if it cannot be read."""

    def read_metadata(self, source: Source) -> Sheet | pd.DataFrame:
        """The file as metadata: by default, what it says of its samples beside the table."""
        return metadata_in(self.read(source), source)


def metadata_in(amounts: Amounts, source: Source) -> pd.DataFrame:
    """What a table's file says of its samples, which must be something."""
    if amounts.metadata is None:
        raise InputError(f"{source.name} is a table with no sample metadata in it.")
    return amounts.metadata


class SheetReader(Reader):
    """A format that is rows and columns, so that any such file may also be metadata."""

    def read_metadata(self, source: Source) -> Sheet:
        return source.sheet


def reader_for(source: Source) -> Reader:
    """The reader that the user named, or else the first that recognises the file."""
    if source.options.format is not None:
        return registry.current().find("reader", source.options.format).factory()
    readers: list[Reader] = [e.factory() for e in registry.current().entries["reader"].values()]
    for reader in sorted(readers, key=lambda reader: reader.generic):
        if reader.recognises(source):
            return reader
    raise InputError(" ".join([f"No reader knows {source.name}.", *registry.current().problems]))
