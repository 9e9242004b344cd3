"""A run's checkpoint, and the finished rows of any checkpoint as a table."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd

from perturbkit import defaults
from perturbkit.api.columns import frame_of
from perturbkit.api.effect_rows import EffectRow, outcome_labels
from perturbkit.api.plan import Plan
from perturbkit.api.steps import Step, step_of
from perturbkit.errors import InputError, listing
from perturbkit.execution import checkpoint
from perturbkit.execution.checkpoint import MANIFEST, Batch, Checkpoint
from perturbkit.perturbations import Perturbation

_NO_SAMPLES = np.empty(0, dtype=int)


def checkpoint_for(plan: Plan, request: object) -> Checkpoint | None:
    """The checkpoint that the options ask for. `request` says what is asked of the problems."""
    if plan.options.checkpoint is None:
        return None
    store = Checkpoint(plan.options.checkpoint, [plan.problems, request])
    if store.moved:
        plan.description.notes.append(
            "The checkpoint held the rows of another version's method. They were neither used nor "
            f"changed, and this run's work is in {store.folder}."
        )
    return store


def label_jobs(
    store: Checkpoint, plan: Plan, labels: Sequence[dict[str, Any]], effects: Sequence[Perturbation]
) -> None:
    """Keep with a checkpoint all that `finished_rows` needs to name its rows."""
    from perturbkit.io.output import plain

    steps = [step_of(e, own).naming(own["name"]) for e, own in zip(effects, labels, strict=True)]
    about = {
        "analysis": attrs.asdict(plan.description),
        "jobs": [(own, attrs.astuple(step)) for own, step in zip(labels, steps, strict=True)],
        "problems": [
            [(outcome_labels(outcome, subgroup), outcome.scale) for outcome in problem.outcomes]
            for problem, subgroup in zip(plan.problems, plan.subgroups, strict=True)
        ],
    }
    store.describe(plain(about))


def earlier_labels(store: Checkpoint) -> list[dict[str, Any]]:
    """The jobs' labels as the same run kept them before, if it got that far."""
    return [labels for labels, _ in store.earlier.get("jobs", [])]


def finished_rows(folder: Path) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The rows that a checkpoint holds, and a record of their run."""
    inner = sorted(file.parent for file in folder.glob(f"*/{MANIFEST}"))
    notes = []
    if inner:
        notes.append(f"It holds further checkpoints, each opened by its path: {listing(inner)}.")
    if not (folder / MANIFEST).exists():
        raise InputError(" ".join([f"The folder {folder} has no {MANIFEST}.", *notes]))
    if (record := checkpoint.read_manifest(folder)) is None:
        raise InputError(f"{folder / MANIFEST} is damaged. Repeating its run mends it.")

    files = checkpoint.batch_files(folder, record["digest"])
    batches = [batch for batch in map(checkpoint.read_batch, files) if batch]
    batches.sort(key=lambda batch: (batch.problem, batch.jobs))
    if "jobs" in record:
        jobs, problems = record.pop("jobs"), record.pop("problems")
        rows = _named_rows(batches, jobs, problems)
        notes.append(f"{len(rows):,} of {len(jobs) * sum(map(len, problems)):,} rows are finished.")
    else:
        rows = [row for batch in batches for row in _numbered_rows(batch)]
        notes.append(
            "A checkpoint of format 1 keeps no names or options, so its rows are numbered."
        )
    if damaged := len(files) - len(batches):
        notes.append(f"{damaged} damaged batch(es) could not be read.")
    analysis = record.setdefault("analysis", {})
    analysis["notes"] = analysis.get("notes", []) + notes
    return frame_of(rows, analysis.get("settings", {}).get("level", defaults.LEVEL)), record


def _named_rows(batches: list[Batch], jobs: list[Any], problems: list[Any]) -> list[EffectRow]:
    """In the order of a result: by outcome, and then by job."""
    rows = {}
    for batch in batches:
        for job, estimates in zip(batch.jobs, batch.answers, strict=True):
            labels, step = jobs[job]
            for k, (where, scale) in enumerate(problems[batch.problem]):
                rows[batch.problem, k, job] = EffectRow(
                    labels | where, estimates[k], _NO_SAMPLES, scale=scale, step=Step(*step)
                )
    return [rows[key] for key in sorted(rows)]


def _numbered_rows(batch: Batch) -> Iterator[EffectRow]:
    for place, estimates in enumerate(batch.answers):
        name = f"job {batch.jobs[0]}" + f", row {place} of its batch" * (len(batch.answers) > 1)
        for k, estimate in enumerate(estimates):
            outcome = f"outcome {k} of problem {batch.problem}"
            labels = {"effect": "unknown", "part": name, "name": name, "outcome": outcome}
            yield EffectRow(labels, estimate, _NO_SAMPLES)
