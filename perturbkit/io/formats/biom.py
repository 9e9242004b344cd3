"""BIOM tables, also inside QIIME 2 artifacts."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from perturbkit.errors import InputError
from perturbkit.io.formats import hdf5
from perturbkit.io.limits import decoding
from perturbkit.io.metadata import typed_column
from perturbkit.io.reader import Reader
from perturbkit.io.source import Source
from perturbkit.study.amounts import Amounts
from perturbkit.study.cells import text_of, texts_of
from perturbkit.study.foreign import biom_lineage
from perturbkit.study.guards.evidence import AS_IS
from perturbkit.study.orientation import IN_COLUMNS

Entries = Sequence[Mapping[str, Any] | None]
_AMOUNT_TYPES = ("FeatureTable[Frequency", "FeatureTable[RelativeFrequency")
_PSEUDOCOUNT_TYPE = "FeatureTable[Composition"


class BiomJson(Reader):
    """BIOM 1.0, with its taxonomy and sample metadata."""

    def recognises(self, source: Source) -> bool:
        is_json = re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', source.data) is not None
        return is_json and b'"rows"' in source.data

    def read(self, source: Source) -> Amounts:
        with decoding(source.name, "BIOM 1.0"):
            document = json.loads(source.data)
            parts, samples = document["rows"], document["columns"]
            cells = np.array(document["data"], dtype=float)
            if document["matrix_type"] == "sparse":
                rows, columns, given = cells.reshape(-1, 3).T
                places = rows.astype(int), columns.astype(int)
                cells = sparse.coo_array((given, places), (len(parts), len(samples)))
            return _amounts(
                sparse.csr_array(cells.reshape(len(parts), len(samples)).T),
                ids=[[entry["id"] for entry in axis] for axis in (samples, parts)],
                entries=[[entry.get("metadata") for entry in axis] for axis in (samples, parts)],
                format="BIOM 1.0",
            )


class BiomHdf5(Reader):
    """BIOM 2.0 and 2.1, and QIIME 2 feature tables."""

    def recognises(self, source: Source) -> bool:
        return hdf5.has_groups(source, "observation", "sample")

    def read(self, source: Source) -> Amounts:
        with hdf5.opened(source, "BIOM 2") as file:
            axes = file["sample"], file["observation"]
            ids = [axis["ids"][:] for axis in axes]
            amounts = _amounts(
                hdf5.compressed_rows(
                    file["sample/matrix"], (len(ids[0]), len(ids[1])), source.name
                ),
                ids=ids,
                entries=[_entries(axis) for axis in axes],
                format="BIOM " + ".".join(map(str, file.attrs.get("format-version", [2]))),
            )
        _check_semantic_type(source, amounts.notes)
        return amounts


def _entries(axis: Any) -> Entries:
    """Each ID's metadata. BIOM 2.1 has a data set for each key, and 2.0 one JSON text."""
    metadata, nothing = axis.get("metadata", {}), [None] * len(axis["ids"])
    if hasattr(metadata, "shape"):
        return json.loads(np.ravel(metadata[()])[0]) or nothing
    keys = [key.replace("@@SLASH@@", "/") for key in metadata]
    columns = [column[:].tolist() for column in metadata.values()]
    return [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)] or nothing


def _amounts(values: Any, ids: Sequence[Any], entries: Sequence[Entries], format: str) -> Amounts:
    """`ids` and `entries` are each given for the samples and then for the parts."""
    samples, parts = (list(texts_of(labels)) for labels in ids)
    described = pd.DataFrame([entry or {} for entry in entries[0]])
    columns = {text_of(name): typed_column(texts_of(described[name]), ".") for name in described}
    return Amounts(
        values=values,
        samples=samples,
        parts=parts,
        lineages=[biom_lineage(entry) for entry in entries[1]],
        metadata=pd.DataFrame(columns, index=pd.Index(samples)) if columns else None,
        format=format,
        orientation=IN_COLUMNS,
    )


def _check_semantic_type(source: Source, notes: list[str]) -> None:
    """QIIME 2 stores presences, percentiles and balances in the same format as counts."""
    kind = source.semantic_type
    if not kind or kind.startswith(_AMOUNT_TYPES):
        return
    is_shifted = kind.startswith(_PSEUDOCOUNT_TYPE)
    fault = "has a pseudocount in every cell" if is_shifted else "does not hold amounts"
    if not source.options.as_is:
        raise InputError(
            f"{source.name} is a {kind}, which {fault}. Give the FeatureTable[Frequency] that it "
            f"was made from. {AS_IS}"
        )
    notes.append(f"{source.name} is a {kind}, which {fault}.")
