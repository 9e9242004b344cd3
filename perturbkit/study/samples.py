"""A table's samples, matched by ID with their variables. Nothing is encoded here."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy import sparse

from perturbkit.errors import InputError
from perturbkit.simplex import Array
from perturbkit.study.cells import texts_of
from perturbkit.study.depth import FEWEST_READS, nearly_empty
from perturbkit.study.foreign import as_pandas, is_polars
from perturbkit.study.guards.foreign_columns import refuse_variable_among_parts
from perturbkit.study.matching import match_ids, no_ids_in_common
from perturbkit.study.orientation import oriented
from perturbkit.study.outcomes import Survival
from perturbkit.study.table import Table, as_table, refuse_repeated_ids
from perturbkit.study.variables import missing

#: The roles that take one column, and those among them that every sample must have.
_ONE_COLUMN = ("group", "person", "subgroup", "weight", "fold", "time", "event")
_LABELS = ("group", "person", "subgroup")


@attrs.frozen(eq=False)
class Samples:
    """Matched samples, in an order that does not depend on the order of labelled input.

    Attributes:
        rows: Their rows in the table.
        variables: For each role that was given, its columns, indexed by sample ID.
        left_out: The IDs of the other samples, by reason.
        called: What messages call the outcome.
    """

    table: Table
    rows: Array
    variables: dict[str, pd.DataFrame]
    left_out: dict[str, list[Any]]
    notes: list[str]
    called: str = "outcome"

    @property
    def ids(self) -> pd.Index:
        return self.table.ids[self.rows]

    @cached_property
    def values(self) -> sparse.csr_array:
        return self.table.values[self.rows]

    def columns(self, role: str) -> list[pd.Series]:
        return [column for _, column in self.variables.get(role, {}).items()]

    def column(self, role: str) -> pd.Series | None:
        return next(iter(self.columns(role)), None)

    def without(self, reason: str, which: Array) -> "Samples":
        """Leave out the samples that the mask marks, and list them."""
        if not which.any():
            return self
        left_out = self.left_out | {reason: [*self.left_out.get(reason, []), *self.ids[which]]}
        if which.all():
            raise _none_left(left_out)
        variables = {role: frame[~which] for role, frame in self.variables.items()}
        return attrs.evolve(self, rows=self.rows[~which], variables=variables, left_out=left_out)


def align(
    table: Any,
    outcome: Any = None,
    *,
    covariates: Any = None,
    groups: Any = None,
    within: Any = None,
    weights: Any = None,
    subgroups: Any = None,
    folds: Any = None,
    depth: bool | None = None,
    signed: bool = False,
    called: str = "outcome",
) -> Samples:
    """Match the variables to the table's samples, and leave out those that cannot be used.

    With `depth=False`, samples with next to no reads are kept. Messages name the outcome by
    `called`.
    """
    given = {"outcome": outcome}
    if isinstance(outcome, Survival):
        given = {"time": outcome.time, "event": outcome.event}
    roster = _Roster(as_table(oriented(table, next(iter(given.values()))), signed))
    given |= {"covariate": covariates, "group": groups, "person": within, "weight": weights}
    given |= {"subgroup": subgroups, "fold": folds}
    frames = {
        role: roster.align(obj, role, called if role == "outcome" else role)
        for role, obj in given.items()
        if obj is not None
    }
    for role, frame in frames.items():
        if role in _ONE_COLUMN and frame.shape[1] != 1:
            raise InputError(f"The {role} must be one column, but has {frame.shape[1]}.")
    values = roster.table.values
    roster.leave_out("empty", np.diff(values.indptr)[roster.rows] == 0)
    if depth is not False and roster.table.unit is None:
        roster.leave_out(f"fewer than {FEWEST_READS} reads", nearly_empty(values)[roster.rows])
    for role in _LABELS:
        if role in frames:
            roster.leave_out(f"no {role}", missing(roster.in_use(frames[role]).iloc[:, 0]))
    variables = {role: roster.in_use(frame) for role, frame in frames.items()}
    samples = Samples(roster.table, roster.rows, variables, roster.left_out, roster.notes, called)
    for frame in variables.values():
        frame.attrs = {"as_is": samples.table.as_is}
    if not samples.table.as_is:
        _refuse_variables_as_parts(samples)
    return samples


def _refuse_variables_as_parts(samples: Samples) -> None:
    """Under a name of its own, a variable may equal a part by design, and is let pass."""
    table = samples.table
    for role in ("outcome", "time", "covariate"):
        for column in samples.columns(role):
            if column.name in table.parts or (column.name == samples.called and table.labelled):
                refuse_variable_among_parts(samples.values, table.parts, column)


def _none_left(left_out: dict[str, list[Any]]) -> InputError:
    counts = "; ".join(f"{why}: {len(ids)}" for why, ids in left_out.items())
    return InputError(f"No samples are left ({counts}).")


class _Roster:
    """The table's rows that are still in use, and why the others are not."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.notes = list(table.notes)
        self.left_out = {why: list(ids) for why, ids in table.left_out.items()}
        self.ids = list(texts_of(table.ids)) if table.labelled else None
        self.rows = np.array(_canonical(self.ids)) if self.ids else np.arange(len(table.ids))

    def leave_out(self, reason: str, which: np.ndarray) -> None:
        if which.any():
            self.left_out.setdefault(reason, []).extend(self.table.ids[self.rows[which]].tolist())
            self.rows = self.rows[~which]
        if not self.rows.size:
            raise _none_left(self.left_out)

    def in_use(self, frame: pd.DataFrame) -> pd.DataFrame:
        """An aligned frame, for the samples in use and indexed by their IDs."""
        return frame.loc[self.rows].set_axis(self.table.ids[self.rows])

    def align(self, obj: Any, role: str, called: str) -> pd.DataFrame:
        """A variable as a frame that is indexed by row of the table."""
        frame, labelled = _as_frame(obj, called, self.table.ids.name)
        n = len(self.table.ids)
        theirs = list(texts_of(frame.index)) if labelled else None
        if theirs is None or self.ids is None or theirs == self.ids:
            if len(frame) != n:
                advice = "Without sample IDs on both, they are matched by position."
                if isinstance(obj, list) and all(isinstance(cell, str) for cell in obj):
                    advice += " If these are names, give their columns, as in metadata[['age']]."
                raise InputError(
                    f"The table has {n} samples but the {called} has {len(frame)} values. {advice}"
                )
            # An unlabelled table takes the labels of its first variable, for the others to match.
            self.ids = self.ids or theirs
            return frame.reset_index(drop=True)
        where = "the metadata" if role in ("outcome", "time") else f"the {role}s"
        match = match_ids(self.ids, theirs, where)
        if not match.count:
            raise self._unmatched(theirs, where, isinstance(frame.index, pd.RangeIndex))
        found = match.rows >= 0
        used = {theirs[row] for row in match.rows[found]}
        refuse_repeated_ids((name for name in theirs if name in used), where)
        if match.renamed:
            ours, other = min(match.renamed)
            self.notes.append(
                f"{len(match.renamed)} sample IDs are spelled differently in the table and were "
                f"matched one to one, such as {ours!r} with {other!r}."
            )
        self.leave_out(f"not in {where}", ~found[self.rows])
        if role in ("outcome", "time"):
            set_aside = [name for ids in self.table.left_out.values() for name in ids]
            used |= {theirs[row] for row in match_ids(set_aside, theirs).rows if row >= 0}
            if unused := [frame.index[k] for k in _canonical(theirs) if theirs[k] not in used]:
                self.left_out["not in the table"] = unused
        return frame.iloc[match.rows[found]].set_axis(np.flatnonzero(found))

    def _unmatched(self, theirs: list[str], where: str, numbered: bool) -> InputError:
        hint = ""
        if not set(theirs).isdisjoint(texts_of(self.table.parts)):
            hint = " The table's columns do match: transpose it, so that samples are in rows."
        elif numbered or isinstance(self.table.ids, pd.RangeIndex):
            hint = " Put the IDs in the index of both, or pass arrays to match by position."
        return InputError(f"{no_ids_in_common(self.ids or [], theirs, where)}{hint}")


def _canonical(ids: list[str]) -> list[int]:
    """Order by text; whole numbers by size, so that a default index keeps an array's order."""
    rows = sorted(range(len(ids)), key=ids.__getitem__)
    return sorted(rows, key=lambda row: len(ids[row])) if all(map(str.isdigit, ids)) else rows


def _as_frame(obj: Any, role: str, id_name: object) -> tuple[pd.DataFrame, bool]:
    """A variable's columns, and whether its rows have labels."""
    if isinstance(obj, str):
        raise InputError(f"Give the {role}'s values, such as metadata[{obj!r}], not its name.")
    labelled = isinstance(obj, pd.Series | pd.DataFrame)
    if is_polars(obj):
        obj = as_pandas(obj)
        if isinstance(obj, pd.DataFrame) and id_name in obj.columns:
            obj, labelled = obj.set_index(id_name), True
    elif isinstance(obj, list | tuple) and obj and all(isinstance(c, pd.Series) for c in obj):
        obj, labelled = pd.concat(obj, axis=1), True
    elif isinstance(obj, Mapping):
        by_id = all(map(pd.api.types.is_scalar, obj.values()))
        labelled = by_id or any(isinstance(column, pd.Series) for column in obj.values())
        obj = pd.Series(obj) if by_id else pd.DataFrame(obj)
    elif isinstance(obj, pd.Categorical | pd.Index):
        obj = pd.Series(obj)
    elif not labelled:
        cells = obj.toarray() if sparse.issparse(obj) else obj
        cells = cells if isinstance(cells, np.ndarray) else np.array(cells, dtype=object)
        if cells.ndim not in (1, 2):
            raise InputError(f"The {role} needs one value per sample; its shape is {cells.shape}.")
        obj = pd.DataFrame(cells).infer_objects()
        same_name = role in ("outcome", "exposure") or obj.shape[1] == 1
        obj.columns = [role if same_name else f"{role} {j}" for j in obj.columns]
    if isinstance(obj, pd.Series):
        obj = obj.to_frame(role if obj.name is None else obj.name)
    return obj, labelled
