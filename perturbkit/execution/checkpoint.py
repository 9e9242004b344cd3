"""Finished batches on disk, so that an interrupted run can go on.

The folder holds `checkpoint.json`, with the format's version and a digest of the data and
options, and one NumPy archive for each batch. Nothing in it is pickled.
"""

import hashlib
import json
import re
import zipfile
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from scipy import sparse

from perturbkit.errors import InputError
from perturbkit.estimation.estimates import Estimate
from perturbkit.execution.engine import Answers
from perturbkit.io import atomic
from perturbkit.perturbations import Perturbation
from perturbkit.study import Design

FORMAT_VERSION = 1
_ARRAYS = ("contributions", "details")


class Checkpoint:
    """A folder that belongs to one run, which `identity` describes in full."""

    def __init__(self, folder: str | PathLike[str], identity: object) -> None:
        self.folder, self.digest = Path(folder).expanduser(), _digest(identity, {})
        manifest = self.folder / "checkpoint.json"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            found = json.loads(manifest.read_text()) if manifest.exists() else None
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot use {self.folder} for a checkpoint: {error}") from None
        wanted = {"format_version": FORMAT_VERSION, "digest": self.digest}
        if found is None:
            with atomic(manifest) as temporary:
                temporary.write_text(json.dumps(wanted))
        elif found != wanted:
            same_format = isinstance(found, dict) and found.get("format_version") == FORMAT_VERSION
            cause = (
                "was made from other data or options"
                if same_format
                else "has a format that this version does not know"
            )
            raise InputError(
                f"The checkpoint in {self.folder} {cause}. "
                "Choose another folder, or delete it to start again."
            )

    def save(self, key: str, answers: Answers) -> None:
        arrays: dict[str, Any] = {}
        rows = []
        for job, estimates in enumerate(answers):
            rows.append(
                [{"numbers": e.numbers, "status": e.status, "note": e.note} for e in estimates]
            )
            for outcome, estimate in enumerate(estimates):
                found = {f"{name}-{job}-{outcome}": getattr(estimate, name) for name in _ARRAYS}
                arrays |= {name: array for name, array in found.items() if array is not None}
        with atomic(self._path(key)) as temporary:
            np.savez(
                temporary,
                rows=np.array(json.dumps(rows, default=np.generic.item).encode()),
                **arrays,
            )

    def load(self, key: str) -> Answers | None:
        try:
            with self._path(key).open("rb") as stream, np.load(stream, allow_pickle=False) as saved:
                return [
                    [
                        Estimate(
                            **row,
                            **{name: saved.get(f"{name}-{job}-{outcome}") for name in _ARRAYS},
                        )
                        for outcome, row in enumerate(rows)
                    ]
                    for job, rows in enumerate(json.loads(saved["rows"].item()))
                ]
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            return None  # not done yet, or damaged: either way it is computed again

    def _path(self, key: str) -> Path:
        return self.folder / f"{self.digest[:12]}-{key}.npz"


def _digest(value: Any, seen: dict[int, tuple[Any, str]]) -> str:
    """A hash that is the same in every process, which that of a pickle is not."""
    if id(value) not in seen:
        inner = _content(value)
        data = (
            inner
            if isinstance(inner, bytes)
            else " ".join(_digest(item, seen) for item in inner).encode()
        )
        seen[id(value)] = value, hashlib.sha256(data).hexdigest()
    return seen[id(value)][1]


def _content(value: Any) -> bytes | list[Any]:
    kind = type(value).__qualname__
    if hasattr(value, "to_numpy"):
        return [value.index.tolist(), value.to_numpy()]
    if isinstance(value, np.ndarray):
        # Whole numbers have one width here, whatever the platform or the reader gave them.
        plain = value.astype(np.int64) if value.dtype.kind in "iu" else value
        return (
            value.tolist()
            if value.dtype == object
            else repr(value.shape).encode() + plain.tobytes()
        )
    if sparse.issparse(value):
        return [value.data, value.indices, value.indptr]
    if isinstance(value, Design):
        return [value.groups]
    if isinstance(value, type):
        return value.__qualname__.encode()
    if hasattr(value, "get_params"):
        return [kind, value.get_params(deep=False)]
    if isinstance(value, Perturbation):
        return [kind, value.parameters()]
    if attrs.has(type(value)):
        return [kind, attrs.asdict(value, recurse=False)]
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return list(value)
    if hasattr(value, "__code__"):
        return [value.__qualname__, value.__code__.co_code, value.__code__.co_consts]
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value)).encode()
