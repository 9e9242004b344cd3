"""BIOM 1.0 (JSON) and 2.1 (HDF5) tables."""

import io
import json
from collections.abc import Sequence
from typing import Any

import pandas as pd
from scipy import sparse

from perturbkit.errors import InputError
from perturbkit.io.amounts import Amounts
from perturbkit.io.metadata import typed_column
from perturbkit.io.options import Reading
from perturbkit.io.parts import select
from perturbkit.io.source import Source, check_cell_count, decoding
from perturbkit.study.cells import text_of, texts_of
from perturbkit.study.foreign import biom_lineages
from perturbkit.study.orientation import IN_COLUMNS, IN_ROWS, orientation_from_ids
from perturbkit.study.table import check_cells, distinct_parts, refuse_repeated_ids

KINDS = {"json": "BIOM 1.0", "hdf5": "BIOM 2.1"}


def open_biom(source: Source) -> Any:
    """The file as a `biom.Table`."""
    import biom
    import biom.err

    # Repeated IDs are dealt with later, by name.
    tolerant = biom.err.errstate(obsdup="ignore", sampdup="ignore")
    with decoding(source.name, KINDS[source.kind]), tolerant:
        if source.kind == "json":
            document = json.loads(source.data)
            if not {"rows", "columns", "data"} <= document.keys():
                raise InputError(f"{source.name} is JSON, but not a BIOM table.")
            return biom.Table.from_json(document)
        import h5py

        with h5py.File(io.BytesIO(source.data)) as file:
            if "observation" not in file:
                raise InputError(
                    f"{source.name} is HDF5, but not a BIOM table. If it is an AnnData file, "
                    "load it with anndata and pass the object in Python."
                )
            check_cell_count(source.name, file["sample/matrix/data"].size)
            return biom.Table.from_hdf5(file)


def biom_amounts(
    table: Any, source: Source, reading: Reading, known: Sequence[str] | None
) -> Amounts:
    """A BIOM table's counts, still sparse, with its lineages and sample metadata."""
    if table.is_empty():
        raise InputError(f"{source.name} has no samples or no parts.")
    samples, parts = (
        list(texts_of(table.ids(axis).tolist())) for axis in ("sample", "observation")
    )
    orientation = reading.orientation or IN_COLUMNS
    if known is not None and not reading.orientation:
        orientation = orientation_from_ids(parts, samples, known, usual=IN_COLUMNS)
    values, lineages, entries = table.matrix_data.T, biom_lineages(table), table.metadata()
    if orientation == IN_ROWS:
        samples, parts, values, entries = parts, samples, values.T, None
    refuse_repeated_ids(samples, source.name)
    notes: list[str] = []
    labels = distinct_parts(pd.Index(parts), notes)
    amounts = Amounts(
        values=sparse.csr_array(values, dtype=float),
        samples=samples,
        parts=labels.tolist(),
        format=source.describe(KINDS[source.kind]),
        orientation=orientation,
        notes=notes,
        lineages={new: lineages.get(old, "") for new, old in zip(labels, parts, strict=True)},
        others=_sample_metadata(entries, samples) if entries else None,
    )
    amounts.values.eliminate_zeros()
    check_cells(amounts.values, pd.Index(samples), labels, signed=reading.signed)
    chosen = set(select(amounts.parts, reading.parts, source.name) or range(len(parts)))
    chosen -= set(select(amounts.parts, reading.exclude, source.name))
    amounts.keep_parts([position in chosen for position in range(len(parts))])
    return amounts


def _sample_metadata(entries: Sequence[Any], samples: list[str]) -> pd.DataFrame:
    frame = pd.DataFrame([dict(entry or {}) for entry in entries])
    columns = {text_of(name): typed_column(texts_of(frame[name]), ".") for name in frame}
    return pd.DataFrame(columns, index=pd.Index(samples))
