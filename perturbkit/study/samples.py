"""A table joined to its outcome, covariates and groups, ready for estimation."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy import sparse

from perturbkit.errors import InputError
from perturbkit.study.cells import gaps, text_of, texts_of
from perturbkit.study.foreign import as_pandas, is_polars
from perturbkit.study.matching import match_ids, no_ids_in_common
from perturbkit.study.orientation import oriented
from perturbkit.study.table import Table, as_table, refuse_repeated_ids
from perturbkit.study.variables import as_levels, encode_covariate, encode_outcome


@attrs.frozen(eq=False)
class Samples:
    """The usable samples, in an order that does not depend on the order of labelled input."""

    values: sparse.csr_array
    ids: pd.Index
    parts: pd.Index
    names: list[str]
    y: np.ndarray
    outcome_name: str
    levels: tuple[str, str] | None
    covariates: np.ndarray
    covariate_names: list[str]
    groups: np.ndarray | None
    group_name: str | None
    subgroups: np.ndarray | None
    left_out: dict[str, list[Any]]
    notes: list[str]


def prepare(
    table: Any,
    outcome: Any,
    *,
    covariates: Any = None,
    groups: Any = None,
    subgroups: Any = None,
    reference: object = None,
    compare: Sequence[object] | None = None,
    signed: bool = False,
) -> Samples:
    """Match the variables to the table's samples, encode them, and leave out unusable samples.

    `reference` is the level coded 0. `compare` picks two levels out of more, the reference first.
    """
    if outcome is None:
        raise InputError("No outcome was given.")
    roster = _Roster(as_table(oriented(table, outcome), signed))
    table, notes = roster.table, roster.notes
    given = {"outcome": outcome, "covariate": covariates, "group": groups, "subgroup": subgroups}
    frames = {role: roster.align(obj, role) for role, obj in given.items() if obj is not None}
    for role, frame in frames.items():
        if role != "covariate" and frame.shape[1] != 1:
            raise InputError(f"The {role} must be one column, but has {frame.shape[1]}.")
    roster.leave_out("empty", np.diff(table.values.indptr)[roster.rows] == 0)
    for role in ("group", "subgroup"):
        if role in frames:
            roster.leave_out(f"no {role}", gaps(texts_of(roster.column(frames[role]))))

    column = roster.column(frames["outcome"])
    outcome_name = str(column.name)
    y, levels, other_level = encode_outcome(column, reference, compare, notes)
    if np.isnan(y).all():
        raise InputError(f"The outcome {outcome_name!r} has no values.")
    roster.leave_out("another level of the outcome", other_level)
    roster.leave_out("no outcome", np.isnan(y[~other_level]))
    y = y[~np.isnan(y)]
    if np.ptp(y) == 0:
        raise InputError(
            f"The outcome {outcome_name!r} is constant: all {len(y)} samples have {text_of(y[0])}."
        )

    adjusted = frames.get("covariate", pd.DataFrame())
    names = [str(name) for name in adjusted.columns]
    blocks = [np.empty((len(y), 0))]
    for position in np.argsort(names, kind="stable"):
        covariate = roster.column(adjusted, position)
        if covariate.equals(roster.column(frames["outcome"])):
            raise InputError(f"The covariate {names[position]!r} is the outcome itself.")
        blocks.append(encode_covariate(covariate, notes))
    group = roster.column(frames["group"]) if "group" in frames else None
    subgroup = roster.column(frames["subgroup"]) if "subgroup" in frames else None
    return Samples(
        values=table.values[roster.rows],
        ids=table.ids[roster.rows],
        parts=table.parts,
        names=table.names,
        y=y,
        outcome_name=outcome_name,
        levels=levels,
        covariates=np.hstack(blocks),
        covariate_names=names,
        # Numbered by first appearance, so that renaming the groups changes nothing.
        groups=None if group is None else pd.factorize(as_levels(group, notes))[0],
        group_name=None if group is None else str(group.name),
        subgroups=None if subgroup is None else as_levels(subgroup, notes),
        left_out=roster.left_out,
        notes=list(dict.fromkeys(notes)),
    )


class _Roster:
    """The table's rows that are still in use, and why the others are not."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.notes = list(table.notes)
        self.left_out: dict[str, list[Any]] = {}
        self.ids = list(texts_of(table.ids)) if table.labelled else None
        self.rows = np.array(_canonical(self.ids)) if self.ids else np.arange(len(table.ids))

    def leave_out(self, reason: str, which: np.ndarray) -> None:
        if which.any():
            self.left_out.setdefault(reason, []).extend(self.table.ids[self.rows[which]].tolist())
            self.rows = self.rows[~which]
        if not self.rows.size:
            counts = "; ".join(f"{why}: {len(ids)}" for why, ids in self.left_out.items())
            raise InputError(f"No samples are left ({counts}).")

    def column(self, frame: pd.DataFrame, position: int = 0) -> pd.Series:
        """A column of an aligned frame, for the samples in use."""
        return frame.iloc[:, position].loc[self.rows].set_axis(self.table.ids[self.rows])

    def align(self, obj: Any, role: str) -> pd.DataFrame:
        """A variable as a frame that is indexed by row of the table."""
        frame, labelled = _as_frame(obj, role, self.table.ids.name)
        n = len(self.table.ids)
        theirs = list(texts_of(frame.index)) if labelled else None
        if theirs is None or self.ids is None or theirs == self.ids:
            if len(frame) != n:
                raise InputError(
                    f"The table has {n} samples but the {role} has {len(frame)} values. "
                    "Without sample IDs on both, they are matched by position."
                )
            # An unlabelled table takes the labels of its first variable, for the others to match.
            self.ids = self.ids or theirs
            return frame.reset_index(drop=True)
        where = "the metadata" if role == "outcome" else f"the {role}s"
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
        if role == "outcome" and len(used) < len(theirs):
            self.left_out["not in the table"] = [
                frame.index[row] for row in _canonical(theirs) if theirs[row] not in used
            ]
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
    by_size = all(name.isdigit() for name in ids)
    return sorted(range(len(ids)), key=lambda row: (by_size and len(ids[row]), ids[row]))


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
        obj.columns = [role] if obj.shape[1] == 1 else [f"{role} {j}" for j in obj.columns]
    if isinstance(obj, pd.Series):
        obj = obj.to_frame(role if obj.name is None else obj.name)
    return obj, labelled
