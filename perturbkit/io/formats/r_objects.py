"""R's .rds, .rda and .RData files, with no R installed."""

import io
import re
import warnings
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from perturbkit.errors import InputError, listing, unknown
from perturbkit.io.formats.plain import read_sheet
from perturbkit.io.limits import decoding
from perturbkit.io.reader import Reader, metadata_in
from perturbkit.io.sheet import Sheet, TypedSheet
from perturbkit.io.source import Source
from perturbkit.io.taxonomy import lineages_in_frame
from perturbkit.study.amounts import Amounts
from perturbkit.study.cells import texts_of
from perturbkit.study.orientation import IN_COLUMNS, IN_ROWS

_MAGIC = re.compile(rb"RD[XAB][23]\r?\n|X\n\0\0\0[\2\3]|A\r?\n[23]\r?\n\d{6}")


class RObjects(Reader):
    """A phyloseq object, a (Tree)SummarizedExperiment, a matrix or a data frame, saved by R."""

    def recognises(self, source: Source) -> bool:
        return _MAGIC.match(source.data) is not None

    def read(self, source: Source) -> Amounts:
        found = _load(source)
        return read_sheet(found, source) if isinstance(found, Sheet) else found

    def read_metadata(self, source: Source) -> Sheet | pd.DataFrame:
        found = _load(source)
        return found if isinstance(found, Sheet) else metadata_in(found, source)


def _load(source: Source) -> Amounts | Sheet:
    """A study, or else a table whose columns and orientation are still to be worked out."""
    # rdata warns of each class that it leaves as plain slots, which is what is wanted here.
    with decoding(source.name, "an R file"), warnings.catch_warnings(action="ignore"):
        chosen, assay = _choose(_objects(source.data), source)
        if hasattr(chosen, "otu_table"):
            return _phyloseq(chosen)
        if hasattr(chosen, "assays"):
            return _experiment(chosen, assay, source.name)
        if _is_sparse(chosen):
            values, parts, samples = _matrix(chosen)
            return Amounts(
                values=values.T,
                samples=samples,
                parts=parts,
                format="R matrix",
                orientation=IN_COLUMNS,
            )
        return TypedSheet.of_frame(_frame(chosen), source.name, "R table", source.options.decimal)


def _objects(data: bytes) -> dict[str, Any]:
    """The saved objects by name. Those of a lone list count as such."""
    import rdata

    parsed, kinds = rdata.parser.parse_file(io.BytesIO(data)), rdata.parser.RObjectType
    known = rdata.conversion.DEFAULT_CLASS_MAP
    classes = {**known, "sample_data": known["data.frame"], "Date": _dates}
    classes |= {"otu_table": _with_attributes, "taxonomyTable": _with_attributes}
    encoding = parsed.extra.encoding or "utf-8"

    def convert(node: Any) -> Any:
        value = rdata.conversion.convert(node, classes, default_encoding=encoding)
        if node.info.type is kinds.STR and node.attributes and not node.info.object:
            return _with_attributes(value, convert(node.attributes))
        return value

    node, objects = parsed.object, {}
    if node.info.type is not kinds.LIST:
        saved = convert(node)
        return saved if isinstance(saved, dict) else {"": saved}
    # A workspace is a chain of named objects. Its functions need not be understood.
    while node.info.type is kinds.LIST:
        name, (value, node) = convert(node.tag), node.value
        if value.info.type is not kinds.CLO:
            objects[name] = convert(value)
    return objects


def _with_attributes(value: Any, attributes: Mapping[str, Any]) -> Any:
    """rdata drops the shape of a matrix of text, and the slots of a class that is a matrix."""
    return SimpleNamespace(cells=value, **attributes)


def _dates(days: Any, attributes: Mapping[str, Any]) -> Any:
    return pd.to_datetime(np.ma.filled(days.astype(float), np.nan), unit="D")


def _choose(objects: dict[str, Any], source: Source) -> tuple[Any, str | None]:
    """The object to read, and the assay. `sheet` may name either."""
    studies = {k: v for k, v in objects.items() if hasattr(v, "otu_table") or hasattr(v, "assays")}
    tables = studies | {k: v for k, v in objects.items() if _is_table(v)}
    wanted = source.options.sheet
    if wanted in tables:
        return tables[wanted], None
    candidates = list((studies or tables).values())
    if len(candidates) == 1 and (wanted is None or hasattr(candidates[0], "assays")):
        return candidates[0], wanted
    if not tables:
        raise InputError(
            f"{source.name} holds no phyloseq object, SummarizedExperiment, data frame or matrix."
        )
    if wanted is not None:
        raise unknown(f"object of {source.name}:", wanted, tables)
    raise InputError(
        f"{source.name} holds several tables: {listing(tables, 12)}. Name one with --sheet, or "
        "with --metadata-sheet for the metadata."
    )


def _is_sparse(value: Any) -> bool:
    return all(hasattr(value, slot) for slot in ("i", "p", "x", "Dim"))


def _is_table(value: Any) -> bool:
    is_classed = any(hasattr(value, slot) for slot in ("dim", "rownames"))
    return getattr(value, "ndim", 0) == 2 or is_classed or _is_sparse(value)


def _slot(value: Any, *names: str) -> Any:
    """A slot of a slot; None if one is absent or NULL, which rdata gives as a symbol's name."""
    for name in names:
        value = getattr(value, name, None)
    return None if isinstance(value, str) else value


def _labels(names: Any, count: int) -> list[str]:
    return list(texts_of(range(1, count + 1) if names is None else np.asarray(names)))


def _matrix(value: Any) -> tuple[Any, list[str], list[str]]:
    """A dense or sparse matrix, with its row and column names. R numbers those that it lacks."""
    if _is_sparse(value):
        cells = sparse.csc_array((value.x, value.i, value.p), tuple(value.Dim))
        cells.check_format(full_check=True)
        names = value.Dimnames
    elif hasattr(value, "cells"):
        cells = np.reshape(np.asarray(value.cells), value.dim, order="F")
        names = getattr(value, "dimnames", [None, None])
    elif hasattr(value, "dims"):  # rdata's form of a matrix with names
        cells, names = value.to_numpy(), [value.indexes.get(axis) for axis in value.dims]
    else:
        cells, names = np.ma.filled(value.astype(float), np.nan), [None, None]
    rows, columns = names.values() if isinstance(names, dict) else names
    return cells, _labels(rows, cells.shape[0]), _labels(columns, cells.shape[1])


def _frame(value: Any) -> pd.DataFrame:
    """A data frame, Bioconductor's DataFrame, or a matrix."""
    if isinstance(value, pd.DataFrame):
        return value
    if not hasattr(value, "listData"):
        return pd.DataFrame(*_matrix(value))
    columns = {
        name: getattr(column, "data", column) if hasattr(column, "dims") else column
        for name, column in dict(value.listData).items()
        if getattr(column, "ndim", 0) == 1  # others are nested tables or sequences
    }
    return pd.DataFrame(columns, index=_labels(_slot(value, "rownames"), int(value.nrows[0])))


def _metadata(frame: pd.DataFrame) -> pd.DataFrame | None:
    return frame.set_axis(texts_of(frame.index)).rename(columns=str) if frame.shape[1] else None


def _phyloseq(study: Any) -> Amounts:
    values, samples, parts = _matrix(study.otu_table)
    if taxa_are_rows := bool(study.otu_table.taxa_are_rows[0]):
        values, samples, parts = values.T, parts, samples
    amounts = Amounts(
        values=values,
        samples=samples,
        parts=parts,
        format="phyloseq object",
        orientation=IN_COLUMNS if taxa_are_rows else IN_ROWS,
    )
    if (taxonomy := _slot(study, "tax_table")) is not None:
        amounts.lineages = lineages_in_frame(_frame(taxonomy).reindex(parts))
    if (described := _slot(study, "sam_data")) is not None:
        amounts.metadata = _metadata(described)
    return amounts


def _experiment(study: Any, wanted: str | None, file: str) -> Amounts:
    assays = study.assays.data.listData
    assays = assays if isinstance(assays, dict) else {str(k): a for k, a in enumerate(assays, 1)}
    name = wanted or ("counts" if "counts" in assays else next(iter(assays)))
    if name not in assays:
        raise unknown(f"object or assay of {file}:", name, assays)
    # The names that count are those of the experiment: an assay's own may be absent or stale.
    values, samples = _matrix(assays[name])[0].T, _frame(study.colData)
    ranges = _slot(study, "rowRanges")
    places = [(study, "NAMES"), (ranges, "partitioning", "NAMES"), (ranges, "ranges", "NAMES")]
    parts = next((names for place in places if (names := _slot(*place)) is not None), None)
    return Amounts(
        values=values,
        samples=list(samples.index),
        parts=_labels(parts, values.shape[1]),
        lineages=lineages_in_frame(_frame((ranges or study).elementMetadata)),
        metadata=_metadata(samples),
        format=f"SummarizedExperiment (assay {name!r})",
        orientation=IN_COLUMNS,
    )
