"""From a path to what its reader finds there, with the samples in rows."""

import attrs
import pandas as pd
from scipy import sparse

from perturbkit.errors import InputError
from perturbkit.io.choice import choose_parts
from perturbkit.io.identifiers import NO_ID_COLUMN
from perturbkit.io.metadata import MetadataFile
from perturbkit.io.options import Reading, StrPath
from perturbkit.io.reader import reader_for
from perturbkit.io.sheet import Sheet, find_name
from perturbkit.io.source import Source
from perturbkit.study.amounts import Amounts
from perturbkit.study.cells import texts_of
from perturbkit.study.orientation import ASSUMED, IN_COLUMNS, IN_ROWS, orientation_from_ids
from perturbkit.study.table import check_cells, refuse_repeated_ids


def open_metadata(path: StrPath, reading: Reading) -> Sheet | pd.DataFrame:
    """A file of metadata or of lineages, as its reader gives it."""
    source = Source.open(path, reading)
    return reader_for(source).read_metadata(source)


def open_with_metadata(
    path: StrPath, metadata: StrPath | pd.DataFrame | None, sheet: str | None, reading: Reading
) -> tuple[Amounts, pd.DataFrame | None]:
    """The table as its reader gives it, and the metadata. Each shows where the other's IDs are."""
    source = Source.open(path, reading)
    if metadata is None:
        return _read_amounts(source), None
    if not isinstance(metadata, pd.DataFrame):
        shared = Reading(sheet=sheet, decimal=reading.decimal, encoding=reading.encoding)
        metadata = open_metadata(metadata, shared)
    if isinstance(metadata, pd.DataFrame):
        ids = list(texts_of(metadata.index))
        source.known_ids = lambda *labels: ids
        return _read_amounts(source), metadata
    # The column of IDs that the user names may be in either file, or in both.
    wanted = reading.id_column
    if wanted not in (None, NO_ID_COLUMN) and find_name(source.header, wanted or "") is None:
        described = MetadataFile(metadata, wanted)
        source.options = attrs.evolve(reading, id_column=None)
    else:
        is_in_both = wanted is not None and metadata.find(wanted) is not None
        described = MetadataFile(metadata, wanted if is_in_both else None)
    source.known_ids = described.ids
    amounts = _read_amounts(source)
    return amounts, described.frame(amounts.samples)


def _read_amounts(source: Source) -> Amounts:
    """Ask the file's reader, and do what it has left to be done for every format alike."""
    amounts, reading = reader_for(source).read(source), source.options
    amounts.format = ", in ".join([amounts.format or "a table", *reversed(source.wrappers)])
    if amounts.options_applied:
        return amounts
    if not amounts.samples or not amounts.parts:
        raise InputError(f"{source.name} has no samples or no parts.")
    if _is_turned(amounts, source):
        amounts = Amounts(
            values=amounts.values.T,
            samples=amounts.parts,
            parts=amounts.samples,
            notes=amounts.notes,
            format=amounts.format,
            orientation=IN_ROWS if amounts.orientation == IN_COLUMNS else IN_COLUMNS,
        )
    refuse_repeated_ids(amounts.samples, source.name)
    choose_parts(amounts, reading, source.name)
    if sparse.issparse(amounts.values):
        amounts.values.eliminate_zeros()
    samples, parts = pd.Index(amounts.samples), pd.Index(amounts.parts)
    check_cells(amounts.values, samples, parts, signed=reading.signed)
    return amounts


def _is_turned(amounts: Amounts, source: Source) -> bool:
    """Whether the user, or the metadata's IDs, say that the reader's parts are the samples."""
    known = source.known_ids(amounts.samples, amounts.parts)
    if ASSUMED in amounts.notes and (known or source.options.orientation):
        amounts.notes.remove(ASSUMED)
    if source.options.orientation or known is None:
        return source.options.orientation not in (None, amounts.orientation)
    return orientation_from_ids(amounts.samples, amounts.parts, known, IN_ROWS) == IN_COLUMNS
