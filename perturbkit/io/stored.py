"""Reading back what `write_table` wrote, in this version of the format or an earlier one."""

import json
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd

from perturbkit.errors import InputError, listing
from perturbkit.io.options import StrPath
from perturbkit.io.output import (
    DELIMITERS,
    FORMAT_VERSION,
    FORMULA,
    RECORD_KEY_DEPTH,
    format_of,
    record_path,
)

#: A record of version 1 does not list the columns' types. These held text, and counts.
_TEXT_IN_VERSION_1 = {"effect", "part", "name", "outcome", "subgroup", "learner", "status", "note"}
_COUNTS_IN_VERSION_1 = {"n", "n_moving", "n_undefined"}
_ALWAYS_NUMBERS = {"estimate", "std_error", "ci_low", "ci_high", "p_value", "q_value"}
_NUMBERS = {"floating", "integer", "mixed-integer-float"}

Read = tuple[pd.DataFrame, dict[str, Any] | None]


@attrs.frozen(eq=False)
class Stored:
    """A file's main table, its further tables, and the record of its run, if it has one."""

    frame: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    record: dict[str, Any]


def read_stored(path: StrPath) -> Stored:
    """Every cell comes back with the value and the type that it was written with."""
    from python_calamine import CalamineError

    file = Path(path).expanduser()
    readers = {".json": _read_json, ".parquet": _read_parquet, ".xlsx": _read_excel}
    reader = readers.get(format_of(file), _read_delimited)
    try:
        frame, found = reader(file)
        record = dict(found or {})
        if record.get("format_version", 1) > FORMAT_VERSION:
            raise InputError(f"{file} was written by a later version of perturbkit. Upgrade it.")
        tables = {
            name: _typed(pd.DataFrame(t["rows"], columns=list(dict(t["types"]))), t["types"])
            for name, t in record.pop("tables", {}).items()
        }
        types = record.pop("types", None) or _types_in_version_1(frame)
        return Stored(_typed(frame, types), tables, record)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror or error}.") from error
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, CalamineError) as error:
        raise InputError(
            f"{file} is damaged, or is not a result as perturbkit saved it ({error})."
        ) from error


def _read_json(file: Path) -> Read:
    document = json.loads(file.read_bytes())
    return pd.DataFrame(document["rows"]), document["record"]


def _read_parquet(file: Path) -> Read:
    frame = pd.read_parquet(file)
    return frame, frame.attrs.pop("record", None)


def _read_excel(file: Path) -> Read:
    from python_calamine import CalamineWorkbook

    with file.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
        sheets: dict[str, list[list[Any]]] = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
            for name in {"results", "record"}.intersection(book.sheet_names)
        }
    record: dict[str, Any] = {}
    for key, *cells in sheets.get("record", [])[1:]:
        *above, last = key.split(".", RECORD_KEY_DEPTH - 1)
        branch = record
        for step in above:
            branch = branch.setdefault(step, {})
        branch[last] = json.loads("".join(cells))
    header, *rows = sheets["results"]
    return pd.DataFrame([list(map(_whole, row)) for row in rows], columns=header), record


def _whole(cell: Any) -> Any:
    """A workbook keeps every number as a float, even a part's position."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _read_delimited(file: Path) -> Read:
    frame = pd.read_csv(
        file, sep=DELIMITERS[format_of(file)], dtype=object, na_filter=False, index_col=False
    )
    beside = record_path(file)
    record = json.loads(beside.read_bytes()) if beside.exists() else None
    frame = frame.rename(columns=_unescaped)
    kinds = dict((record or {}).get("types", []))
    for name in frame.columns:
        if kinds.get(name) not in _NUMBERS:
            frame[name] = frame[name].map({cell: _unescaped(cell) for cell in frame[name].unique()})
    return frame, record


def _unescaped(text: str) -> str:
    return text[1:] if text.startswith("'") and FORMULA.match(text[1:]) else text


def _types_in_version_1(frame: pd.DataFrame) -> list[tuple[str, str]]:
    """A column that is not known by its name holds numbers if they all parse."""

    def kind(name: str, column: pd.Series) -> str:
        words = pd.to_numeric(column, errors="coerce").isna() & column.notna() & (column != "")
        if name in _TEXT_IN_VERSION_1 or (words.any() and name not in _ALWAYS_NUMBERS):
            return "string"
        return "integer" if name in _COUNTS_IN_VERSION_1 else "floating"

    return [(str(name), kind(str(name), column)) for name, column in frame.items()]


def _typed(frame: pd.DataFrame, types: Iterable[tuple[str, str]]) -> pd.DataFrame:
    """Give the columns the types that `pandas.api.types.infer_dtype` found in them."""
    kinds: Mapping[str, str] = dict(types)
    if frame.columns.empty:  # JSON with no rows names no columns
        frame = pd.DataFrame(columns=list(kinds))
    if lost := [name for name in kinds if name not in frame]:
        raise ValueError(f"it lacks the columns {listing(lost)}")
    return pd.DataFrame({name: _column(frame[name], kinds.get(name)) for name in frame})


def _column(cells: pd.Series, kind: str | None) -> pd.Series | np.ndarray:
    if kind in _NUMBERS:
        values = cells.to_numpy(dtype=object, na_value=np.nan)
        numbers = np.where(values == "", np.nan, values).astype(float)
        return numbers.astype(int) if kind == "integer" and not np.isnan(numbers).any() else numbers
    if kind == "boolean":
        return cells.astype(str).str.lower() == "true"
    if kind == "mixed":
        return cells.map(lambda cell: tuple(cell) if isinstance(cell, list) else cell)
    return cells
