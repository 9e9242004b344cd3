"""Reading a table, its metadata, or both together."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd

from perturbkit.errors import InputError, listing, unknown
from perturbkit.io.choice import choose_samples
from perturbkit.io.metadata import MetadataFile, with_stated_meanings
from perturbkit.io.opening import open_metadata, open_with_metadata
from perturbkit.io.options import Reading, StrPath, files_in
from perturbkit.io.sheet import Sheet, find_name
from perturbkit.io.taxonomy import attach_taxonomy, sum_to_rank
from perturbkit.study import guards
from perturbkit.study.amounts import Amounts
from perturbkit.study.cells import texts_of
from perturbkit.study.guards.evidence import NAME_THE_PARTS
from perturbkit.study.matching import match_ids
from perturbkit.study.table import distinct_parts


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
    rank: str | int | None = None,
    taxonomy: StrPath | None = None,
    keep_unclassified: bool = False,
    below_limit: str | None = None,
    empty_cells: str = "error",
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    format: str | None = None,
    long: str | Iterable[str] | None = None,
    missing: str | float | Iterable[str | float] | None = None,
    dates: str | None = None,
    where: str | None = None,
    min_depth: float | None = None,
    as_is: bool = False,
    signed: bool = False,
) -> pd.DataFrame:
    """Read a table of amounts as a DataFrame with samples in rows and text IDs.

    The frame is sparse if the file is. Its `attrs` hold `notes` on whatever was skipped or
    assumed, and the parts' `taxonomy`.

    Args:
        path: A text, Excel, Parquet, BIOM, QIIME 2, R or AnnData file, compressed or not, or a
            folder with a report for each sample.
        metadata: Metadata, or its file, whose sample IDs settle the orientation.
        parts: The columns that are parts: names, patterns with `*`, or ranges `FIRST:LAST`.
        exclude: Columns that are not parts, in the same forms.
        id_column: The column of IDs, or "none" to number the rows.
        orientation: "samples-in-rows" or "samples-in-columns".
        rank: The taxonomic rank to sum the parts to, or the number of a level of the lineages.
        taxonomy: A file with the parts' lineages.
        keep_unclassified: Keep the reads that a profiler could not assign, as parts.
        below_limit: Read cells such as `<0.01` as "zero", the default, or as "half" the limit.
            If it is given, small negative readings are read so too.
        empty_cells: Treat them as an "error", as "zero", or "leave-out" their samples.
        sheet: The sheet of a workbook, the object or assay of an R file, or an AnnData layer.
        decimal: "." or ",", where the numbers do not show which.
        encoding: The text encoding, if it is neither Unicode nor Windows-1252.
        delimiter: "tab", "comma", "semicolon", "bar" or "space", if it is mistaken.
        format: The name of a reader, if the file is not recognised.
        long: The columns of a long table that hold the sample, the part and the amount.
        missing: Codes for a gap in the metadata: -999 in every column, or "smoker=9" in one.
        dates: "day-first" or "month-first", where the metadata's dates do not show which.
        where: A condition on the metadata that samples must meet, such as "age < 18".
        min_depth: The least total that a sample must have.
        as_is: Take every column as a part and every value as an amount, without the guards.
        signed: Accept negative numbers, for a domain such as the sphere.
    """
    given = locals()
    options = {name: given[name] for name in attrs.fields_dict(Reading)}
    return load_study(path, metadata, **options).table


def read_metadata(
    path: StrPath,
    *,
    id_column: str | None = None,
    orientation: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    missing: str | float | Iterable[str | float] | None = None,
    dates: str | None = None,
) -> pd.DataFrame:
    """Read sample metadata as a DataFrame indexed by text IDs. Options are as in `read_table`.

    A column is numeric if all its cells are numbers or gaps, such as `NA` or `not provided`.
    """
    reading = Reading(
        orientation=orientation,
        sheet=sheet,
        decimal=decimal,
        encoding=encoding,
        delimiter=delimiter,
        missing=missing,
        dates=dates,
    )
    found = open_metadata(path, reading)
    if isinstance(found, Sheet):
        found = MetadataFile(found, id_column, reading.orientation).frame()
    return with_stated_meanings(found, reading.missing, reading.dates)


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
    amounts, frame = open_with_metadata(table, metadata, metadata_sheet, reading)
    if frame is not None:
        amounts.notes += frame.attrs.get("notes", ())
        if not reading.parts and not reading.as_is:
            _refuse_metadata_as_parts(amounts, frame)
    _settle_parts(amounts, reading)
    paths = [table, metadata, reading.taxonomy]
    given = [Path(p) for p in paths if p is not None and not isinstance(p, pd.DataFrame)]
    inputs = [file for path in given for file in files_in(path)]
    if (frame := _joined(frame, amounts.metadata)) is not None:
        frame = with_stated_meanings(frame, reading.missing, reading.dates)
    # The metadata answers for `where` before the table has its final rows.
    no_rows = pd.DataFrame(np.empty((0, len(amounts.parts))), columns=amounts.parts)
    study = Study(no_rows, frame, inputs)
    codes = {study.column(name).name: "category" for name in categorical or ()}
    if codes and study.metadata is not None:
        codes.pop(study.metadata.index.name, None)
        study = attrs.evolve(study, metadata=study.metadata.astype(codes))
    choose_samples(amounts, reading, study.column)
    study = attrs.evolve(study, table=amounts.to_frame())
    study.table.attrs["as_is"] = reading.as_is
    return study


def _settle_parts(amounts: Amounts, reading: Reading) -> None:
    """Run the guards, and bring the parts to the rank that was asked for."""
    at_rank = guards.profiles.count_once(amounts, reading.rank, reading.keep_unclassified)
    amounts.parts = distinct_parts(pd.Index(amounts.parts), amounts.notes).tolist()
    if reading.taxonomy is not None:
        taxonomy = open_metadata(reading.taxonomy, Reading(encoding=reading.encoding))
        attach_taxonomy(amounts, taxonomy)
    if not reading.signed and not reading.as_is:
        guards.check_amounts(amounts, named=bool(reading.parts))
    if reading.rank and not at_rank:
        sum_to_rank(amounts, reading.rank)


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
