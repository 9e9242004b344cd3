"""Finished batches on disk, so that an interrupted run can go on.

A folder holds `checkpoint.json`, which says what run it belongs to, and one NumPy archive for each
batch. Nothing in it is pickled.
"""

import json
import zipfile
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from perturbkit.errors import InputError
from perturbkit.estimation.estimates import Estimate
from perturbkit.execution.fingerprint import fingerprint
from perturbkit.files import atomic

FORMAT_VERSION = 2
#: Raise this with every change to what the engine computes. A run resumes only its own method.
METHOD_VERSION = 3
MANIFEST = "checkpoint.json"
_ARRAYS = "contributions", "details"  # the fields of an estimate that are no JSON
_DIGITS = 12  # of the digest, in the name of each batch's file

Answers = list[list[Estimate]]  # by job, then by outcome


class Checkpoint:
    """The folder of one run, which `identity` describes in full.

    Where the folder holds the work of another method, that is left as it is, and this run's goes
    into a folder inside it.

    Attributes:
        earlier: What the same run told `describe` before it was interrupted, if anything.
    """

    def __init__(self, folder: str | PathLike[str], identity: object) -> None:
        self.folder, self.digest = (
            Path(folder).expanduser(),
            fingerprint([METHOD_VERSION, identity]),
        )
        try:
            self.moved = _method_in(self.folder) != METHOD_VERSION
            if self.moved:
                self.folder /= f"method-{METHOD_VERSION}"
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot use {self.folder} for a checkpoint: {error}") from None
        self._check_owner()
        found = read_manifest(self.folder) or {}
        self.earlier = found if found.get("digest") == self.digest else {}

    def describe(self, about: Mapping[str, Any]) -> None:
        """Write the manifest, with what a reader of the batches needs to know."""
        versions = {"format_version": FORMAT_VERSION, "method_version": METHOD_VERSION}
        with atomic(self.folder / MANIFEST) as temporary:
            temporary.write_text(json.dumps({**versions, "digest": self.digest, **about}))

    def save(self, problem: int, jobs: Sequence[int], answers: Answers) -> None:
        arrays: dict[str, Any] = {"jobs": np.array(jobs)}
        rows: list[list[dict[str, Any]]] = [[] for _ in answers]
        for job, estimates in enumerate(answers):
            for outcome, estimate in enumerate(estimates):
                fields = attrs.asdict(estimate, recurse=False)
                for name in [name for name in _ARRAYS if fields[name] is not None]:
                    arrays[f"{name}-{job}-{outcome}"] = np.asarray(fields.pop(name))
                rows[job].append(fields)
        text = json.dumps(rows, default=np.generic.item)
        with atomic(self._path(problem, jobs)) as temporary:
            np.savez(temporary, rows=np.array(text.encode()), **arrays)

    def load(self, problem: int, jobs: Sequence[int]) -> Answers | None:
        """None for a batch that is not done yet, or damaged: either way it is computed again."""
        batch = read_batch(self._path(problem, jobs))
        return batch.answers if batch and batch.jobs == list(jobs) else None

    def _check_owner(self) -> None:
        """The batches' names tell whose they are, so a damaged manifest can be written again."""
        owners = {file.name[:_DIGITS] for file in batch_files(self.folder)}
        if owners == {self.digest[:_DIGITS]}:
            return
        if (self.folder / MANIFEST).exists() and read_manifest(self.folder) is None:
            cause = f"has a damaged {MANIFEST}, and none of this run's work"
        elif owners:
            cause = "was made from other data or options, or with other code in a learner or effect"
        else:
            return
        raise InputError(
            f"The checkpoint in {self.folder} {cause}. "
            "Choose another folder, or delete it to start again."
        )

    def _path(self, problem: int, jobs: Sequence[int]) -> Path:
        return self.folder / f"{self.digest[:_DIGITS]}-{problem}-{jobs[0]}.npz"


@attrs.frozen(eq=False)
class Batch:
    """The answers to some jobs on one problem. Format 1 names only the first of the jobs."""

    problem: int
    jobs: list[int]
    answers: Answers


def batch_files(folder: Path, digest: str | None = None) -> list[Path]:
    """The batches of the run with this digest, or of any run."""
    owner = "[0-9a-f]" * _DIGITS if digest is None else digest[:_DIGITS]
    return list(folder.glob(f"{owner}-[0-9]*-[0-9]*.npz"))


def read_batch(file: Path) -> Batch | None:
    """None if the file is absent or damaged."""
    try:
        problem, first = map(int, file.stem.split("-")[1:])
        with file.open("rb") as stream, np.load(stream, allow_pickle=False) as saved:
            arrays = dict(saved)
        rows, jobs = json.loads(arrays.pop("rows").item()), arrays.pop("jobs", [first])
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None
    for key, array in arrays.items():
        name, job, outcome = key.split("-")
        rows[int(job)][int(outcome)][name] = array
    answers = [[Estimate(**fields) for fields in by_outcome] for by_outcome in rows]
    return Batch(problem, list(map(int, jobs)), answers)


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """None if it is absent or damaged."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        known = manifest["format_version"] in range(1, FORMAT_VERSION + 1)
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None
    if not known:
        raise InputError(
            f"The checkpoint in {folder} has a format that this version does not know. "
            "Upgrade perturbkit, or choose another folder."
        )
    return {"method_version": 1} | manifest


def _method_in(folder: Path) -> int:
    return (read_manifest(folder) or {}).get("method_version", METHOD_VERSION)
