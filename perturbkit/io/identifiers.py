"""Which column holds the IDs, and which way round a table is."""

from collections.abc import Callable, Sequence

import numpy as np

from perturbkit.errors import InputError, listing
from perturbkit.io import vocabulary as words
from perturbkit.io.columns import is_amount
from perturbkit.io.sheet import Sheet
from perturbkit.study.cells import is_padded
from perturbkit.study.lineage import is_part_label
from perturbkit.study.orientation import IN_COLUMNS, IN_ROWS
from perturbkit.study.vocabulary import VARIABLE

NO_ID_COLUMN = "none"
OTHER_ID_COLUMN = "If the IDs are in another column, name it with --id-column."


def id_position(sheet: Sheet, wanted: str | None, parts: Sequence[int] = ()) -> int | None:
    """The column that names the rows, or None if they only have numbers."""
    if wanted is not None:  # a column may itself be called "none"
        return sheet.find(wanted) if wanted.casefold() == NO_ID_COLUMN else sheet.position(wanted)
    header, taken = sheet.header, set(parts)
    free = [position for position in range(len(header)) if position not in taken]
    if not free:
        return None
    first = sheet.text(free[0])
    counts_rows = _counts_rows(first)
    if not header[free[0]] and all(first) and not all(map(str.isdigit, first)):
        return free[0]
    for pattern, among in [
        (words.QIIME_ID, free[:1]),
        (words.OPENS_HEADER, free),
        (words.PART_ID, free[:1]),
        (words.SAMPLE_ID, free),
        (words.QIIME_ID, free),
    ]:
        for position in among:
            if pattern.fullmatch(header[position]):
                return _unless_repeated(sheet, position, free)
    nearly_distinct = _nearly_distinct(first)
    is_named = not header[free[0]] or words.ID_LIKE.search(header[free[0]])
    if not counts_rows and nearly_distinct and (is_named or _are_codes(first)):
        return free[0]
    if counts_rows and header[free[0]]:
        return free[0]
    for position in sorted(free[1:], key=lambda k: not words.CODE_NAME.search(header[k])):
        if _are_codes(sheet.sample[:, position]) and is_key(sheet.text(position)):
            return position
    return free[0] if counts_rows else None


def _unless_repeated(sheet: Sheet, position: int, free: list[int]) -> int:
    """A column that is named like the IDs, unless it repeats and another is plainly the key."""
    if _nearly_distinct(sheet.text(position)):
        return position
    for other in free:
        if other == free[0] or words.CODE_NAME.search(sheet.header[other]):
            texts = sheet.text(other)
            if is_key(texts) and _are_codes(texts):
                return other
    return position


def _nearly_distinct(texts: np.ndarray) -> bool:
    """A few repeats among IDs are a mistake to report, not a reason to look further."""
    return len(set(texts)) > 0.75 * len(texts)


def is_key(texts: np.ndarray) -> bool:
    """Whether every row has a value of its own."""
    return all(texts) and len(set(texts)) == len(texts)


def _counts_rows(texts: np.ndarray) -> bool:
    start = 0 if texts[0] == "0" else 1
    return all(text == str(row) for row, text in enumerate(texts, start))


def _are_codes(texts: np.ndarray) -> bool:
    are_words = sum(not is_amount(text) for text in texts) > len(texts) / 2
    return are_words or any(map(is_padded, texts))


def row_labels(sheet: Sheet, position: int | None) -> list[str]:
    """The IDs in a column, or the rows' numbers."""
    if position is None:
        return [str(row + 1) for row in range(sheet.n_rows)]
    return list(sheet.text(position))


def refuse_blank_ids(sheet: Sheet, position: int | None) -> None:
    """A row with no ID cannot be matched, and must not vanish."""
    if position is not None and "" in sheet.coded(position).distinct:
        lines = [sheet.line(row) for row in np.flatnonzero(sheet.text(position) == "").tolist()]
        raise InputError(f"{sheet.name} has no sample ID on lines {listing(lines)}.")


def orientation_from_labels(corner: str, rows: Sequence[str], columns: Sequence[str]) -> str | None:
    """The way round that the labels themselves show, if they do."""
    rows_are_parts = mostly(is_part_label, rows)
    if rows_are_parts != mostly(is_part_label, columns):
        return IN_COLUMNS if rows_are_parts else IN_ROWS
    if words.SAMPLE_ID.fullmatch(corner):
        return IN_ROWS
    if words.PART_ID.fullmatch(corner) or any(map(words.LINEAGE_COLUMN.fullmatch, columns)):
        return IN_COLUMNS
    if any(map(VARIABLE.fullmatch, rows[:20])):
        return IN_COLUMNS
    rows_are_samples = mostly(words.SAMPLE_LABEL.match, rows)
    if rows_are_samples != mostly(words.SAMPLE_LABEL.match, columns):
        return IN_ROWS if rows_are_samples else IN_COLUMNS
    return None


def mostly(test: Callable[[str], object], labels: Sequence[str]) -> bool:
    """Whether most of the first labels pass a test."""
    return sum(bool(test(label)) for label in labels[:200]) > len(labels[:200]) / 2
