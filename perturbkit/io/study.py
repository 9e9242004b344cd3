"""Reading a table, its metadata, or both together."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy import sparse

from perturbkit.errors import InputError, listing, unknown
from perturbkit.io import biom_files
from perturbkit.io.amounts import Amounts
from perturbkit.io.containers import open_sheet
from perturbkit.io.identifiers import NO_ID_COLUMN
from perturbkit.io.layouts import check_totals, find_layout, sheet_amounts
from perturbkit.io.metadata import metadata_frame
from perturbkit.io.options import Reading, StrPath
from perturbkit.io.parts import NAME_THE_PARTS
from perturbkit.io.profiles import drop_strata, unstack
from perturbkit.io.sheet import Sheet, find_name
from perturbkit.io.source import open_source
from perturbkit.io.taxonomy import attach_taxonomy, sum_to_rank
from perturbkit.study.cells import texts_of
from perturbkit.study.matching import match_ids


@attrs.frozen(eq=False)
class Study:
    """A table with samples in rows, what is known of the samples, and the files read."""

    table: pd.DataFrame
    metadata: pd.DataFrame | None
    inputs: list[Path]

    def column(self, name: str) -> pd.Series:
        """A column of the metadata, indexed by sample ID."""
        frame = self.metadata if self.metadata is not None else self.table.iloc[:, :0]
        names = [*map(str, frame.columns), str(frame.index.name or "")]
        position = find_name(names, name)
        if position == len(frame.columns):
            return frame.index.to_series()
        if position is not None:
            if f"{names[position]} #2" in names:
                raise InputError(f"Two columns are called {name!r}. Rename or remove one.")
            return frame.iloc[:, position]
        if find_name(list(self.table.columns), name) is not None:
            raise InputError(f"The column {name!r} is being read as a part. {NAME_THE_PARTS}")
        if self.metadata is None:
            raise InputError(f"There is no column {name!r}: give the file with --metadata.")
        raise unknown("column", name, frame.columns)


def read_table(
    path: StrPath,
    *,
    metadata: StrPath | pd.DataFrame | None = None,
    parts: str | Iterable[str] | None = None,
    exclude: str | Iterable[str] | None = None,
    id_column: str | None = None,
    orientation: str | None = None,
    rank: str | None = None,
    taxonomy: StrPath | None = None,
    keep_unclassified: bool = False,
    below_limit: str = "zero",
    empty_cells: str = "error",
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    signed: bool = False,
) -> pd.DataFrame:
    """Read a table of amounts as a DataFrame with samples in rows and text IDs.

    The frame is sparse if the file is. Its `attrs` hold `notes` on whatever was skipped or
    assumed, and the parts' `taxonomy`.

    Args:
        path: Text, Excel, Parquet, BIOM or QIIME 2 file, compressed or not.
        metadata: Metadata, or its file, whose sample IDs settle the orientation.
        parts: The columns that are parts: names, patterns with `*`, or ranges `FIRST:LAST`.
        exclude: Columns that are not parts, in the same forms.
        id_column: The column of IDs, or "none" to number the rows.
        orientation: "samples-in-rows" or "samples-in-columns".
        rank: The taxonomic rank to sum the parts to.
        taxonomy: A file with the parts' lineages.
        keep_unclassified: Keep MetaPhlAn's UNCLASSIFIED as a part.
        below_limit: Read cells such as `<0.01` as "zero", or as "half" the limit.
        empty_cells: Treat them as an "error", as "zero", or "leave-out" their samples.
        sheet: The sheet of a workbook.
        decimal: "." or ",", where the numbers do not show which.
        encoding: The text encoding, if it is neither Unicode nor Windows-1252.
        signed: Accept negative numbers, for a domain such as the sphere.
    """
    return load_study(
        path,
        metadata,
        parts=parts,
        exclude=exclude,
        id_column=id_column,
        orientation=orientation,
        rank=rank,
        taxonomy=taxonomy,
        keep_unclassified=keep_unclassified,
        below_limit=below_limit,
        empty_cells=empty_cells,
        sheet=sheet,
        decimal=decimal,
        encoding=encoding,
        signed=signed,
    ).table


def read_metadata(
    path: StrPath,
    *,
    id_column: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read sample metadata as a DataFrame indexed by text IDs. Options are as in `read_table`.

    A column is numeric if all its cells are numbers or gaps, such as `NA` or `not provided`.
    """
    source, reading = open_source(path), Reading(sheet=sheet, decimal=decimal, encoding=encoding)
    if source.kind not in biom_files.KINDS:
        return metadata_frame(open_sheet(source, reading), id_column)
    found = biom_files.biom_amounts(biom_files.open_biom(source), source, reading, None).others
    if found is None:
        raise InputError(f"{source.name} is a BIOM table with no sample metadata in it.")
    return found


def load_study(
    table: StrPath,
    metadata: StrPath | pd.DataFrame | None = None,
    *,
    metadata_sheet: str | None = None,
    categorical: Iterable[str] | None = None,
    **options: Any,
) -> Study:
    """Read a table with its metadata, which may be other columns of the same file.

    `categorical` names columns whose numbers are codes. The other options are `read_table`'s.
    """
    reading = Reading(**options)
    described: Sheet | pd.DataFrame | None
    if metadata is None or isinstance(metadata, pd.DataFrame):
        described = metadata
    else:
        described = open_sheet(open_source(metadata), attrs.evolve(reading, sheet=metadata_sheet))
    amounts, frame = _read(table, reading, described)
    if frame is not None:
        amounts.notes += frame.attrs.get("notes", ())
        if not reading.parts:
            _refuse_metadata_as_parts(amounts, frame)
    paths = [table, metadata, reading.taxonomy]
    inputs = [Path(p) for p in paths if p is not None and not isinstance(p, pd.DataFrame)]
    study = Study(amounts.to_frame(), _joined(frame, amounts.others), inputs)
    codes = {study.column(name).name: "category" for name in categorical or ()}
    if codes and study.metadata is not None:
        codes.pop(study.metadata.index.name, None)
        return attrs.evolve(study, metadata=study.metadata.astype(codes))
    return study


def _read(
    path: StrPath, reading: Reading, metadata: Sheet | pd.DataFrame | None
) -> tuple[Amounts, pd.DataFrame | None]:
    source, wanted = open_source(path), reading.id_column
    in_metadata = isinstance(metadata, Sheet) and wanted and metadata.find(wanted) is not None
    if source.kind in biom_files.KINDS:
        table = biom_files.open_biom(source)
        labels = [table.ids("sample").tolist(), table.ids("observation").tolist()]
        frame, known = _with_ids(metadata, wanted, labels)
        amounts = biom_files.biom_amounts(table, source, reading, known)
    else:
        sheet = open_sheet(source, reading)
        del source
        if in_metadata and wanted != NO_ID_COLUMN and sheet.find(wanted or "") is None:
            reading = attrs.evolve(reading, id_column=None)
        layout = find_layout(sheet, reading)
        frame, known = _with_ids(metadata, wanted if in_metadata else None, layout.labels)
        amounts = sheet_amounts(layout, reading, known)
    drop_strata(amounts)
    one_rank = unstack(amounts, reading)
    if not one_rank and not reading.signed and not sparse.issparse(amounts.values):
        check_totals(amounts, reading)
    if reading.taxonomy is not None:
        plain = Reading(encoding=reading.encoding)
        attach_taxonomy(amounts, open_sheet(open_source(reading.taxonomy), plain))
    if reading.rank and not one_rank:
        sum_to_rank(amounts, reading.rank)
    return amounts, frame


def _with_ids(
    metadata: Sheet | pd.DataFrame | None, id_column: str | None, labels: Sequence[list[str]]
) -> tuple[pd.DataFrame | None, list[str] | None]:
    frame = metadata_frame(metadata, id_column, labels) if isinstance(metadata, Sheet) else metadata
    return frame, None if frame is None else list(texts_of(frame.index))


def _refuse_metadata_as_parts(amounts: Amounts, metadata: pd.DataFrame) -> None:
    """A column that both files have, with the same numbers, describes the samples."""
    numeric = metadata.select_dtypes("number")
    shared = [k for k, part in enumerate(amounts.parts) if part in numeric.columns]
    if not shared:
        return
    rows = match_ids(amounts.samples, list(texts_of(metadata.index))).rows
    names = [amounts.parts[k] for k in shared]
    theirs = numeric[names].to_numpy(dtype=float, na_value=np.nan)[rows[rows >= 0]]
    same = np.isclose(amounts.columns(shared)[rows >= 0], theirs).all(axis=0)
    if same.any():
        raise InputError(
            f"The columns {listing(np.compress(same, names))} are in both the table and the "
            f"metadata, so they may not be parts. {NAME_THE_PARTS}"
        )


def _joined(metadata: pd.DataFrame | None, own: pd.DataFrame | None) -> pd.DataFrame | None:
    """The metadata file's columns, and then those of the table's file that it lacks."""
    if metadata is None or own is None:
        return own if metadata is None else metadata
    rows = match_ids(list(own.index), list(texts_of(metadata.index))).rows
    extra = own.loc[rows >= 0, own.columns.difference(metadata.columns, sort=False)]
    joined = metadata.join(extra.set_axis(metadata.index[rows[rows >= 0]]))
    joined.attrs = metadata.attrs
    return joined
