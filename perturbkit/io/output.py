"""Writing results: checked before the computing starts, and whole or not at all."""

import hashlib
import json
import math
import os
import platform
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from perturbkit.errors import InputError, listing
from perturbkit.io.options import StrPath

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": "\t", ".csv.gz": ",", ".tsv.gz": "\t"}
TABLE_SUFFIXES = (*_DELIMITERS, ".parquet", ".xlsx", ".json")
FORMAT_VERSION = 1
_LIBRARIES = ("perturbkit", "numpy", "scipy", "pandas", "scikit-learn")
_EXCEL_SHAPE = (1_048_575, 16_384)
# What a spreadsheet would evaluate. A plain signed number is harmless.
_FORMULA = re.compile(r"(?![-+][\d.]+$)(\s*[-=+@]|[\t\r])")


def check_output(
    path: StrPath, inputs: Iterable[StrPath] = (), suffixes: Iterable[str] = TABLE_SUFFIXES
) -> None:
    """Refuse a path that has an unknown extension, is an input, or cannot be written."""
    file, inputs = Path(path).expanduser(), [Path(source).expanduser() for source in inputs]
    is_delimited = _suffix(file, suffixes) in _DELIMITERS
    for target in (file, record_path(file)) if is_delimited else (file,):
        if os.path.exists(target):
            if any(os.path.exists(source) and target.samefile(source) for source in inputs):
                raise InputError(f"The output {target} would overwrite an input.")
            if not target.is_file() or not os.access(target, os.W_OK):
                raise InputError(f"Cannot write {target}: it is not a writable file.")
        with _beside(target):
            pass


def record_path(path: StrPath) -> Path:
    """Where the record of a CSV or TSV file goes."""
    return Path(f"{path}.record.json")


@contextmanager
def atomic(path: StrPath) -> Iterator[Path]:
    """A temporary path to write to, which replaces `path` if the block succeeds."""
    file = Path(path).expanduser()
    with _beside(file) as temporary:
        yield temporary
        if file.exists():
            temporary.chmod(file.stat().st_mode)
        temporary.replace(file.resolve())


@contextmanager
def _beside(file: Path) -> Iterator[Path]:
    """A new file in the same folder, with the same ending, as writers go by the extension."""
    try:
        temporary = file.resolve().with_name(f".{uuid.uuid4().hex[:8]}.{file.name}")
        temporary.touch(exist_ok=False)
        try:
            yield temporary
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        missing = isinstance(error, FileNotFoundError) and not file.parent.exists()
        cause = "its folder does not exist" if missing else error.strerror or error
        raise InputError(f"Cannot write {file}: {cause}.") from error


def run_record(options: Mapping[str, Any], inputs: Iterable[StrPath] = ()) -> dict[str, Any]:
    """What it takes to repeat a run: versions, options (the seed among them) and checksums."""
    versions = {name: metadata.version(name) for name in _LIBRARIES}
    return {
        "format_version": FORMAT_VERSION,
        "versions": {**versions, "python": platform.python_version()},
        "options": _plain(options),
        "inputs": [{"path": str(path), "sha256": _checksum(Path(path))} for path in inputs],
    }


def _checksum(file: Path) -> str | None:
    if not file.expanduser().is_file():  # a pipe cannot be read twice
        return None
    with file.expanduser().open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def write_table(
    frame: pd.DataFrame, path: StrPath, record: Mapping[str, Any] | None = None
) -> None:
    """Write CSV, TSV, Parquet, Excel or JSON, by the extension. Text never becomes a formula.

    The index is written if it is named or holds labels. `record` goes inside the file, or for
    CSV and TSV into `<path>.record.json`.
    """
    suffix = _suffix(Path(path), TABLE_SUFFIXES)
    frame = _flat(frame)
    stamped = None if record is None else {"format_version": FORMAT_VERSION, **_plain(record)}
    with atomic(path) as temporary:
        if suffix == ".json":
            rows = _plain(frame.to_dict("records"))
            _write_json(
                {"format_version": FORMAT_VERSION, "record": stamped, "rows": rows}, temporary
            )
        elif suffix == ".parquet":
            frame = _map_text(frame, str)
            frame.attrs = {} if stamped is None else {"record": stamped}
            frame.to_parquet(temporary, index=False)
        elif suffix == ".xlsx":
            _write_excel(frame, temporary, stamped)
        else:
            packing = {"method": "gzip", "compresslevel": 3} if suffix.endswith(".gz") else None
            safe = _map_text(frame, _inert).rename(columns=_inert)
            safe.to_csv(temporary, sep=_DELIMITERS[suffix], index=False, compression=packing)
            if stamped is None:  # one from an earlier run would now be false
                record_path(path).unlink(missing_ok=True)
            else:
                with atomic(record_path(path)) as beside:
                    _write_json(stamped, beside)


def _suffix(file: Path, suffixes: Iterable[str]) -> str:
    known = list(suffixes)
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
        names = [name or "sample" for name in frame.index.names]
        index = frame.index.to_frame(index=False).set_axis(names, axis=1)
        frame = pd.concat([index, frame.reset_index(drop=True)], axis=1)
    frame = frame.rename(columns=str)
    frame.attrs = {}
    return frame


def _map_text(frame: pd.DataFrame, change: Any) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            column = frame.iloc[:, position].astype(object)
            frame.isetitem(position, column.map(change, na_action="ignore"))
    return frame


def _inert(value: object) -> str:
    text = str(value).replace("\r", "\n")
    return f"'{text}" if isinstance(value, str) and _FORMULA.match(text) else text


def _write_excel(frame: pd.DataFrame, file: Path, record: Mapping[str, Any] | None) -> None:
    import xlsxwriter

    if frame.shape[0] > _EXCEL_SHAPE[0] or frame.shape[1] > _EXCEL_SHAPE[1]:
        raise InputError(f"A table of shape {frame.shape} is too large for Excel. Write Parquet.")
    sheets = {"results": [list(frame.columns), *frame.to_numpy(dtype=object).tolist()]}
    if record is not None:
        entries = _plain(pd.json_normalize(dict(record)).to_dict("records")[0]).items()
        sheets["record"] = [["key", "value"], *([key, json.dumps(v)] for key, v in entries)]
    with file.open("wb") as stream, xlsxwriter.Workbook(stream, {"in_memory": True}) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            sheet.freeze_panes(1, 0)
            for i, row in enumerate(_plain(rows)):
                for j, value in enumerate(row):
                    # The general `write` would take "=1+1" and "{=1+1}" for formulas.
                    if isinstance(value, int | float):
                        sheet.write(i, j, value)
                    elif value is not None:
                        sheet.write_string(i, j, str(value))
            sheet.autofit(400)


def _write_json(document: Mapping[str, Any], file: Path) -> None:
    file.write_text(json.dumps(document, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def _plain(value: Any) -> Any:
    """A value in the types of strict JSON: a gap is null, and an infinity is text."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return None if pd.api.types.is_scalar(value) and pd.isna(value) else str(value)
