"""Writing results: checked before the computing starts, and whole or not at all."""

import gzip
import hashlib
import io
import json
import math
import os
import platform
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from perturbkit.errors import InputError, listing
from perturbkit.files import atomic, temporary_beside
from perturbkit.io.options import StrPath
from perturbkit.io.sheet import with_index_as_columns

DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": "\t", ".csv.gz": ",", ".tsv.gz": "\t"}
TABLE_SUFFIXES = (*DELIMITERS, ".parquet", ".xlsx", ".json")
FORMAT_VERSION = 2
#: A workbook's record has keys of at most this many steps, so that the last may hold any text.
RECORD_KEY_DEPTH = 3
_LIBRARIES = ("perturbkit", "numpy", "scipy", "pandas", "scikit-learn")
#: Beyond this many rows Arrow writes the text: five times as fast as pandas, but with more quotes.
_LONG_TABLE = 100_000
_EXCEL_SHAPE, _EXCEL_CELL = (1_048_575, 16_384), 32_767
#: What a spreadsheet would evaluate, or would look like it once escaped. A number is harmless.
FORMULA = re.compile(r"'*(?![-+][\d.]+$)(\s*[-=+@]|[\t\r])")


def check_output(
    path: StrPath, inputs: Iterable[StrPath] = (), suffixes: Iterable[str] = TABLE_SUFFIXES
) -> None:
    """Refuse a path that has an unknown extension, is an input, or cannot be written."""
    file, inputs = Path(path).expanduser(), [Path(source).expanduser() for source in inputs]
    is_delimited = format_of(file, suffixes) in DELIMITERS
    for target in (file, record_path(file)) if is_delimited else (file,):
        if os.path.exists(target):
            if any(os.path.exists(source) and target.samefile(source) for source in inputs):
                raise InputError(f"The output {target} would overwrite an input.")
            if not target.is_file() or not os.access(target, os.W_OK):
                raise InputError(f"Cannot write {target}: it is not a writable file.")
        with temporary_beside(target):
            pass


def record_path(path: StrPath) -> Path:
    """Where the record of a CSV or TSV file goes."""
    return Path(f"{path}.record.json")


def run_record(options: Mapping[str, Any], inputs: Iterable[StrPath] = ()) -> dict[str, Any]:
    """What it takes to repeat a run: versions, options (the seed among them) and checksums."""
    versions = {name: metadata.version(name) for name in _LIBRARIES}
    return {
        "format_version": FORMAT_VERSION,
        "versions": {**versions, "python": platform.python_version()},
        "options": plain(options),
        "inputs": [{"path": str(path), "sha256": _checksum(Path(path))} for path in inputs],
    }


def _checksum(file: Path) -> str | None:
    if not file.expanduser().is_file():  # a pipe cannot be read twice
        return None
    with file.expanduser().open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def write_table(
    frame: pd.DataFrame,
    path: StrPath,
    record: Mapping[str, Any] | None = None,
    tables: Mapping[str, pd.DataFrame] | None = None,
) -> None:
    """Write CSV, TSV, Parquet, Excel or JSON, by the extension. Text never becomes a formula.

    The index is written if it is named or holds labels. `record` goes inside the file, or for
    CSV and TSV into `<path>.record.json`. Further `tables` go into the record, and in a workbook
    each also gets a sheet.
    """
    suffix, frame = format_of(path), _flat(frame)
    tables = {name: _flat(table) for name, table in (tables or {}).items()}
    stamped = None if record is None else _stamped(record, frame, tables)
    with atomic(path) as temporary:
        if suffix == ".json":
            _write_json(frame, temporary, stamped)
        elif suffix == ".parquet":
            frame = _map_text(frame, str)
            frame.attrs = {} if stamped is None else {"record": stamped}
            frame.to_parquet(temporary, index=False)
        elif suffix == ".xlsx":
            _write_excel({"results": frame, **tables}, temporary, stamped)
        else:
            _write_delimited(frame, temporary, suffix)
            if stamped is None:  # one from an earlier run would now be false
                record_path(path).unlink(missing_ok=True)
            else:
                with atomic(record_path(path)) as beside:
                    beside.write_text(_readable(stamped), encoding="utf-8")


def _stamped(
    record: Mapping[str, Any], frame: pd.DataFrame, tables: Mapping[str, pd.DataFrame]
) -> dict[str, Any]:
    """The record with its version, and with what a reader needs to get every table back."""
    further = {
        name: {"types": _types(table), "rows": _plain_rows(table)} for name, table in tables.items()
    }
    layout = {"format_version": FORMAT_VERSION, "types": _types(frame), "tables": further}
    return plain(record) | layout


def _readable(record: Mapping[str, Any]) -> str:
    """JSON with a line for each setting, but not for each cell of a table."""
    entries = [
        f"{json.dumps(key)}: {json.dumps(value, indent=None if key in ('types', 'tables') else 1)}"
        for key, value in record.items()
    ]
    return "{\n" + ",\n".join(entries) + "\n}\n"


def _plain_rows(frame: pd.DataFrame) -> list[tuple[Any, ...]]:
    return list(zip(*(plain(column.to_numpy()) for _, column in frame.items()), strict=True))


def _types(frame: pd.DataFrame) -> list[tuple[str, str]]:
    """What each column holds, since text cannot show that a part called 001 is no number."""
    return [(name, pd.api.types.infer_dtype(column)) for name, column in frame.items()]


def format_of(path: StrPath, suffixes: Iterable[str] = TABLE_SUFFIXES) -> str:
    """The ending that decides a file's format."""
    file, known = Path(path), list(suffixes)
    for suffix in known:
        if file.name.lower().endswith(suffix):
            return suffix
    raise InputError(f"Cannot tell the format of {file}: end its name in {listing(known, 12)}.")


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    """A dense copy with text headers, and the index as a column if it says anything."""
    if any(isinstance(dtype, pd.SparseDtype) for dtype in frame.dtypes):
        columns = {k: np.asarray(column) for k, (_, column) in enumerate(frame.items())}
        frame = pd.DataFrame(columns, index=frame.index).set_axis(frame.columns, axis=1)
    if any(frame.index.names) or (len(frame) and frame.index.dtype.kind not in "iu"):
        frame = with_index_as_columns(frame, unnamed="sample")
    frame = frame.rename(columns=str)
    frame.attrs = {}
    return frame


def _map_text(frame: pd.DataFrame, change: Callable[[Any], str]) -> pd.DataFrame:
    """Change each distinct value once: a long result repeats a few names and notes."""
    frame = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            codes, distinct = pd.factorize(frame.iloc[:, position].astype(object))
            frame.isetitem(position, np.array([*map(change, distinct), None], object)[codes])
    return frame


def inert(value: object) -> str:
    """As text that no spreadsheet takes for a formula."""
    text = str(value).replace("\r", "\n")
    return f"'{text}" if isinstance(value, str) and FORMULA.match(text) else text


def _write_delimited(frame: pd.DataFrame, file: Path, suffix: str) -> None:
    safe, delimiter = _map_text(frame, inert).rename(columns=inert), DELIMITERS[suffix]
    with file.open("wb") as raw, _packing(raw, suffix) as stream:
        if len(frame) <= _LONG_TABLE:
            safe.to_csv(stream, sep=delimiter, index=False)
            return
        import pyarrow.csv

        table = pyarrow.Table.from_arrays([c for _, c in safe.items()], list(safe.columns))
        pyarrow.csv.write_csv(table, stream, pyarrow.csv.WriteOptions(delimiter=delimiter))


def _packing(raw: BinaryIO, suffix: str) -> Any:
    """With no name and no time in gzip's header, the same table gives the same bytes."""
    return gzip.GzipFile("", "wb", 3, raw, mtime=0) if suffix.endswith(".gz") else raw


def _write_excel(
    frames: Mapping[str, pd.DataFrame], file: Path, record: Mapping[str, Any] | None
) -> None:
    import xlsxwriter

    sheets = {}
    for title, frame in frames.items():
        if frame.shape[0] > _EXCEL_SHAPE[0] or frame.shape[1] > _EXCEL_SHAPE[1]:
            raise InputError(
                f"A table of shape {frame.shape} is too large for Excel. Write Parquet."
            )
        sheets[title] = [list(frame.columns), *frame.to_numpy(dtype=object).tolist()]
    if record is not None:
        sheets["record"] = [["key", "value"], *_record_lines(record)]
    # Built in memory, so that a full disk is met by one plain write and not inside the library.
    packed = io.BytesIO()
    with xlsxwriter.Workbook(packed, {"in_memory": True}) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            sheet.freeze_panes(1, 0)
            for i, row in enumerate(plain(rows)):
                for j, value in enumerate(row):
                    # The general `write` would take "=1+1" and "{=1+1}" for formulas.
                    if isinstance(value, int | float):
                        sheet.write(i, j, value)
                    elif isinstance(value, list):  # only for the eye: the record has it whole
                        sheet.write_string(i, j, ", ".join(map(str, value)))
                    elif value is not None and sheet.write_string(i, j, value):
                        raise InputError(
                            f"A cell of {len(value):,} characters is too long for Excel, in row "
                            f"{i} of {title!r}. Write CSV or Parquet."
                        )
            sheet.autofit(400)
    file.write_bytes(packed.getvalue())


def _record_lines(record: Mapping[str, Any], above: tuple[str, ...] = ()) -> Iterator[list[str]]:
    """A dotted key and its value as JSON, which runs on into the next cells if it is long."""
    for key, value in record.items():
        if value and isinstance(value, Mapping) and len(above) + 1 < RECORD_KEY_DEPTH:
            yield from _record_lines(value, (*above, key))
        else:
            text = json.dumps(value)
            starts = range(0, len(text), _EXCEL_CELL)
            yield [".".join((*above, key)), *(text[k : k + _EXCEL_CELL] for k in starts)]


def _write_json(frame: pd.DataFrame, file: Path, record: Mapping[str, Any] | None) -> None:
    names = list(frame.columns)
    rows = [dict(zip(names, row, strict=True)) for row in _plain_rows(frame)]
    document = {"format_version": FORMAT_VERSION, "record": record, "rows": rows}
    file.write_text(json.dumps(document, allow_nan=False) + "\n", encoding="utf-8")


def plain(value: Any) -> Any:
    """A value in the types of strict JSON: a gap is null, and an infinity is text."""
    if isinstance(value, int | str):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind == "f" and not np.isinf(value).any():
        return np.where(np.isnan(value), None, value).tolist()  # type: ignore[call-overload]
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return None if pd.api.types.is_scalar(value) and pd.isna(value) else str(value)
