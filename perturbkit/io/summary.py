"""What was understood of a file, in words."""

from itertools import chain
from typing import Any

import attrs
import numpy as np
import pandas as pd

from perturbkit.errors import InputError, listing
from perturbkit.io.identifiers import id_position, row_labels
from perturbkit.io.metadata import typed_frame
from perturbkit.io.options import Reading, StrPath
from perturbkit.io.reader import reader_for
from perturbkit.io.sheet import Sheet
from perturbkit.io.source import Source
from perturbkit.io.study import load_study
from perturbkit.study import as_table
from perturbkit.study.dates import as_dates
from perturbkit.study.depth import are_whole
from perturbkit.study.guards.evidence import PartsNotNamedError
from perturbkit.study.matching import match_ids
from perturbkit.study.variables import as_levels, as_numbers, covariate_values, missing

COLUMN_FACTS = ("column", "type", "values", "gaps")


@attrs.frozen
class Summary:
    """Facts by name, a row of `COLUMN_FACTS` for each metadata column, and the readers' notes."""

    facts: dict[str, str]
    columns: list[tuple[str, str, str, int]]
    notes: list[str]


def summarise(table: StrPath, metadata: StrPath | None = None, **options: Any) -> Summary:
    """Describe a table, a metadata file, or both. The options are those of `load_study`."""
    try:
        study = load_study(table, metadata, **options)
    except PartsNotNamedError as error:
        known = attrs.fields_dict(Reading).keys() & options.keys()
        source = Source.open(table, Reading(**{name: options[name] for name in known}))
        sheet = reader_for(source).read_metadata(source)
        if not isinstance(sheet, Sheet):
            raise
        sheet.notes.append(str(error))
        return _columns_only(sheet, source.options)
    facts = _table_facts(study.table)
    for reason, ids in study.table.attrs["left_out"].items():
        facts[f"Left out, {reason}"] = f"{len(ids):,} samples"
    if metadata is not None and study.metadata is not None:
        facts |= _match_facts(
            [*study.table.index, *chain(*study.table.attrs["left_out"].values())],
            list(study.metadata.index),
        )
    return Summary(facts, _column_facts(study.metadata), list(study.table.attrs["notes"]))


def _columns_only(sheet: Sheet, reading: Reading) -> Summary:
    position = id_position(sheet, reading.id_column)
    ids = row_labels(sheet, position)
    frame = typed_frame(
        sheet, [k for k in range(len(sheet.header)) if k != position], pd.Index(ids)
    )
    source = "row numbers" if position is None else f"column {sheet.header[position]!r}"
    repeats = len(ids) - len(set(ids))
    facts = {
        "Format": sheet.format,
        "Read as": "metadata; if some columns are parts, name them with --parts-columns",
        "Size": f"{len(frame):,} rows, {frame.shape[1]:,} columns",
        "IDs": f"{source}: {listing(ids, 3)}" + (f" ({repeats} are repeats)" if repeats else ""),
    }
    return Summary(facts, _column_facts(frame), sheet.notes)


def _table_facts(frame: pd.DataFrame) -> dict[str, str]:
    table = as_table(frame)
    (n, d), totals = table.values.shape, table.values.sum(axis=1)
    facts = {
        "Format": frame.attrs["format"],
        "Orientation": frame.attrs["orientation"].replace("-", " "),
        "Size": f"{n:,} samples, {d:,} parts",
        "Samples": listing(table.ids, 3),
        "Parts": listing((name[:40] + "..." * (len(name) > 40) for name in table.names), 3),
        "Zeros": f"{1 - table.values.nnz / (n * d):.1%} of the cells",
    }
    if frame.attrs["taxonomy"]:
        facts["Taxonomy"] = f"lineages for {len(frame.attrs['taxonomy']):,} parts"
    if (totals == 0).any():
        facts["Empty samples"] = listing(table.ids[totals == 0])
    totals = totals[totals > 0]
    if not totals.size:
        return facts
    low, middle, high = np.quantile(totals, [0, 0.5, 1])
    spread = f"{low:,.10g} to {high:,.10g}, median {middle:,.10g}"
    if table.unit:
        return facts | {"Values": f"amounts in {table.unit}", "Totals": spread}
    if abs(middle - 1) < 0.05 and high < 1.05:
        return facts | {"Values": "shares", "Totals": f"{low:.4g} to {high:.4g}"}
    if abs(middle - 100) < 5 and high < 105:
        return facts | {"Values": "percentages", "Totals": f"{low:.4g} to {high:.4g}"}
    if not are_whole(table.values):
        return facts | {"Values": "amounts, not all whole", "Totals": spread}
    rarefied = f"yes, to {high:,.0f}" if low == high and totals.size > 1 else "no"
    return facts | {"Values": "counts", "Depth": spread, "Rarefied": rarefied}


def _match_facts(table_ids: list[str], metadata_ids: list[str]) -> dict[str, str]:
    match = match_ids(table_ids, metadata_ids)
    facts = {"Matched": f"{match.count:,} samples"}
    if match.renamed:
        ours, theirs = match.renamed[0]
        facts["Matched"] += f"; {len(match.renamed):,} by renaming, as {ours!r} with {theirs!r}"
    unmatched = {
        "Not in the metadata": np.compress(match.rows < 0, table_ids),
        "Not in the table": np.delete(metadata_ids, match.rows[match.rows >= 0]),
    }
    return facts | {
        why: f"{len(ids):,}: {listing(ids)}" for why, ids in unmatched.items() if len(ids)
    }


def _column_facts(frame: pd.DataFrame | None) -> list[tuple[str, str, str, int]]:
    if frame is None:
        return []
    return [
        (str(name), *_type_and_values(column), int(missing(column).sum()))
        for name, column in frame.items()
    ]


def _type_and_values(column: pd.Series) -> tuple[str, str]:
    texts = as_levels(column, [])
    levels = pd.Series(texts[~missing(column)]).value_counts().index
    if levels.empty:
        return "empty", ""
    try:
        values, dates = as_numbers(column, "column"), as_dates(column, "column")
    except InputError as error:
        return "unclear", str(error).partition(". ")[0]
    if values is not None and dates is not None:
        return "dates", f"{dates.min():%Y-%m-%d} to {dates.max():%Y-%m-%d}"
    if values is not None and covariate_values(column, [])[1]:
        return "numeric", f"{np.nanmin(values):.8g} to {np.nanmax(values):.8g}"
    return "categorical", listing((level[:30] for level in levels), 3)
