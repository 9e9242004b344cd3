"""Which way round a table is, by the sample IDs that come with it."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from perturbkit.errors import InputError, listing
from perturbkit.study.cells import texts_of
from perturbkit.study.matching import AmbiguousIdsError, match_ids

IN_ROWS, IN_COLUMNS = "samples-in-rows", "samples-in-columns"
ASSUMED = (
    "Samples are taken to be the table's rows. If they are its columns, give the metadata, "
    f"or --orientation {IN_COLUMNS}."
)


def oriented(table: Any, outcome: Any) -> Any:
    """A table whose reader had to assume its orientation, turned to match the outcome's IDs."""
    notes = table.attrs.get("notes", ()) if isinstance(table, pd.DataFrame) else ()
    if ASSUMED not in notes or not isinstance(outcome, pd.Series | pd.DataFrame):
        return table
    rows, columns, known = (list(texts_of(ids)) for ids in (*table.axes, outcome.index))
    way = orientation_from_ids(rows, columns, known)
    turned = table.T if way == IN_COLUMNS else table.copy(deep=False)
    turned.attrs = table.attrs | {"notes": tuple(note for note in notes if note != ASSUMED)}
    return turned


def matches(labels: Sequence[str], known: Sequence[str]) -> int:
    """How many labels are sample IDs."""
    return match_ids(list(dict.fromkeys(labels)), known).count


def orientation_from_ids(
    rows: Sequence[str], columns: Sequence[str], known: Sequence[str], usual: str | None = None
) -> str:
    """The way round in which the table matches the metadata's IDs."""
    counts, ambiguity = [], None
    for labels in (rows, columns):
        try:
            counts.append(matches(labels, known))
        except AmbiguousIdsError as error:
            counts.append(0)
            ambiguity = error
    if not any(counts):
        raise ambiguity or InputError(
            f"No sample IDs in common: the metadata has {listing(known, 3)}, while the table has "
            f"the rows {listing(rows, 3) or '(no IDs)'} and the columns {listing(columns, 3)}. "
            "If the IDs are in another column, name it with --id-column."
        )
    if min(counts) <= max(counts) / 2:
        return IN_ROWS if counts[0] > counts[1] else IN_COLUMNS
    if usual:
        return usual
    raise InputError(
        f"The metadata's sample IDs match both the table's rows ({counts[0]}) and its columns "
        f"({counts[1]}). Give the orientation: --orientation {IN_ROWS} or {IN_COLUMNS}."
    )
