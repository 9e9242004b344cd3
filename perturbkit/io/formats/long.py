"""Long tables, with a row for each sample and part."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from perturbkit.errors import InputError, listing
from perturbkit.io import vocabulary as words
from perturbkit.io.columns import text_columns
from perturbkit.io.identifiers import refuse_blank_ids
from perturbkit.io.limits import check_cell_count
from perturbkit.io.lines import Coded
from perturbkit.io.metadata import typed_frame
from perturbkit.io.odd_cells import resolve_cells
from perturbkit.io.options import Reading
from perturbkit.io.reader import SheetReader
from perturbkit.io.sheet import Sheet
from perturbkit.io.source import Source
from perturbkit.io.taxonomy import lineage_columns, lineages_in
from perturbkit.study.amounts import Amounts
from perturbkit.study.cells import folded
from perturbkit.study.orientation import ASSUMED
from perturbkit.study.variables import as_levels

_NAME_THE_COLUMNS = "Name the columns with --long SAMPLE,PART,AMOUNT (long= in Python)."
_MOST_COLUMNS = 200


class LongColumns(NamedTuple):
    """Where the three columns are, and whether only their order told the first two apart."""

    sample: int
    part: int
    amount: int
    assumed: bool = False


class Long(SheetReader):
    """A row for each sample and part, with the amount."""

    generic = True

    def recognises(self, source: Source) -> bool:
        return bool(source.header and find_long_columns(source.sheet, source.options))

    def read(self, source: Source) -> Amounts:
        columns = find_long_columns(source.sheet, source.options)
        if columns is None:
            raise InputError(f"{source.name} does not look like a long table. {_NAME_THE_COLUMNS}")
        return read_long(source.sheet, columns, source.options)


def find_long_columns(sheet: Sheet, reading: Reading) -> LongColumns | None:
    """The columns that the user names, or that their headings or their contents show."""
    if reading.long:
        sample, part, amount = map(sheet.position, reading.long)
        return LongColumns(sample, part, amount)
    header = sheet.header
    if not 3 <= len(header) <= _MOST_COLUMNS or reading.orientation:
        return None
    named = [k for k, name in enumerate(header) if not words.ROW_NUMBERS.fullmatch(name)]
    samples, parts, amounts = (
        [k for k in named if pattern.fullmatch(header[k])]
        for pattern in (words.LONG_SAMPLE, words.LONG_PART, words.LONG_AMOUNT)
    )
    # Beside an OTU's ID or a species, the higher ranks only describe the part.
    parts.sort(key=lambda k: -_n_distinct(sheet, k))
    samples.sort(key=lambda k: -_n_distinct(sheet, k))
    assumed = not samples and not parts
    if len(named) == 3:
        amounts = amounts[:1] or named[-1:]
        keys = [k for k in named if k not in amounts]
        if len(keys) == 2 and (parts or keys[1] in text_columns(sheet, keys)):
            samples = samples or [k for k in keys if k not in parts]
            parts = parts or [k for k in reversed(keys) if k not in samples[:1]]
    elif parts and amounts and not samples:
        samples = [
            k for k in named if k not in parts + amounts and _is_pair_key(sheet, k, parts[0])
        ]
    if not (samples and parts and amounts) or text_columns(sheet, amounts[:1]):
        return None
    found = LongColumns(samples[0], parts[0], amounts[0], assumed)
    if len(set(found[:3])) < 3 or _n_distinct(sheet, found.part) == sheet.n_rows:
        return None
    # A wide table with a few repeated IDs is a mistake to report.
    return found if _n_distinct(sheet, found.sample) <= 0.75 * sheet.n_rows else None


def _n_distinct(sheet: Sheet, column: int) -> int:
    return len(sheet.coded(column).distinct)


def _is_pair_key(sheet: Sheet, one: int, other: int) -> bool:
    return pd.MultiIndex.from_arrays([sheet.coded(k).codes for k in (one, other)]).is_unique


def read_long(sheet: Sheet, columns: LongColumns, reading: Reading) -> Amounts:
    """Spread a long table. Columns that are fixed for each sample become its metadata."""
    refuse_blank_ids(sheet, columns.sample)
    sample_of, samples = sheet.coded(columns.sample)
    part_of, parts = _one_spelling(sheet, columns.part, sample_of)
    check_cell_count(sheet.name, len(samples) * len(parts))
    row_of = np.full((len(samples), len(parts)), -1)
    row_of[sample_of, part_of] = np.arange(sheet.n_rows)
    is_given = row_of >= 0
    if np.count_nonzero(is_given) < sheet.n_rows:
        row = int(np.argmax(row_of[sample_of, part_of] != np.arange(sheet.n_rows)))
        raise InputError(
            f"{sheet.name} has more than one row for the sample {samples[sample_of[row]]!r} and "
            f"the part {parts[part_of[row]]!r}, first on line {sheet.line(row)}. Add them up, or "
            f"give each visit an ID of its own. {_NAME_THE_COLUMNS}"
        )
    sample, part, amount = (sheet.header[k] for k in columns[:3])
    amounts = Amounts(
        values=np.where(is_given, sheet.numbers([columns.amount])[row_of, 0], 0),
        samples=list(samples),
        parts=list(parts),
        notes=[*sheet.notes, ASSUMED] if columns.assumed else [*sheet.notes],
        format=f"long table of {amount!r} by {sample!r} and {part!r}, as {sheet.format}",
        id_name=sample,
    )
    if absent := row_of.size - sheet.n_rows:
        amounts.notes.append(f"{absent:,} pairs of a sample and a part have no row, and are zero.")
    _describe(amounts, sheet, columns, sample_of, part_of)
    resolve_cells(
        amounts, sheet, reading, lambda i, j: (row_of[i, j], np.full(len(i), columns.amount))
    )
    return amounts


def _one_spelling(sheet: Sheet, column: int, sample_of: np.ndarray) -> Coded:
    """The parts' names, merged as levels are, unless one sample has two of them: Co and CO."""
    written = sheet.coded(column)
    if len(set(map(folded, written.distinct))) == len(written.distinct):
        return written
    notes: list[str] = []
    merged = as_levels(pd.Series(written.texts, name=sheet.header[column]), notes)
    if not notes or pd.MultiIndex.from_arrays([sample_of, merged]).has_duplicates:
        return written
    sheet.notes.append(f"In {sheet.name}, parts that differ only in case or spacing are one part.")
    return Coded.of(merged)


def _describe(
    amounts: Amounts, sheet: Sheet, columns: LongColumns, sample_of: np.ndarray, part_of: np.ndarray
) -> None:
    """Give each further column to the samples or to the parts."""
    others = [k for k, name in enumerate(sheet.header) if name and k not in columns[:3]]
    of_samples, by_sample = _fixed_within(sheet, others, sample_of)
    of_parts, by_part = _fixed_within(sheet, others, part_of)
    taxonomy = lineage_columns(by_part, sorted([*of_parts, columns.part]))
    if set(taxonomy) - {columns.part}:
        amounts.lineages = lineages_in(by_part, taxonomy)
    for k in others:
        if words.UNIT_HEADING.fullmatch(sheet.header[k]):
            if k not in of_parts:
                raise InputError(
                    f"In {sheet.name}, one part has several units. Convert them to one."
                )
            amounts.units = list(by_part.text(k))
    if described := [k for k in of_samples if k not in taxonomy]:
        ids = pd.Index(amounts.samples, name=amounts.id_name)
        amounts.metadata = typed_frame(by_sample, described, ids)
    if unread := [sheet.header[k] for k in others if k not in {*of_samples, *of_parts}]:
        amounts.notes.append(
            f"The amounts are {sheet.header[columns.amount]!r}; {listing(unread)} are not read."
        )


def _fixed_within(sheet: Sheet, columns: list[int], codes: np.ndarray) -> tuple[list[int], Sheet]:
    """The columns with one value for each code, and the sheet with one row for each."""
    row_of = np.empty(codes.max() + 1, dtype=int)
    row_of[codes] = np.arange(len(codes))  # any of a code's rows will do
    coded = {k: sheet.coded(k).codes for k in columns}
    fixed = [k for k in columns if (coded[k] == coded[k][row_of][codes]).all()]
    return fixed, sheet.among(row_of.tolist())
