"""A table joined to an outcome that may have any number of classes."""

from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd

from perturbkit.errors import InputError, listing
from perturbkit.simplex import Array
from perturbkit.study import align
from perturbkit.study.cells import folded, gaps, texts_of
from perturbkit.study.coding import levels_of, read_outcome
from perturbkit.study.foreign import as_pandas
from perturbkit.study.variables import as_levels, as_numbers

#: Whole numbers with at most this many values are taken for class codes.
MOST_CODES = 10


@attrs.frozen(eq=False)
class Labelled:
    """The usable samples, in order of ID. `y` holds positions in `classes`, or else numbers."""

    table: Array
    ids: pd.Index
    parts: pd.Index
    y: Array
    classes: list[str] | None
    outcome_name: str
    groups: Array | None
    left_out: dict[str, list[Any]]
    notes: list[str]

    def remarks(self) -> list[str]:
        """The notes, and a sentence for each reason that samples were left out."""
        left_out = self.left_out.items()
        return self.notes + [
            f"{len(i):,} left out ({why}): {listing(i, 3)}." for why, i in left_out
        ]

    def without(self, reason: str, which: Array) -> Self:
        """Leave these samples out, and with them any class that has no other."""
        if not which.any():
            return self
        y, classes = self.y[~which], self.classes
        if classes is not None:
            present, y = np.unique(y, return_inverse=True)
            classes = [classes[int(code)] for code in present]
        return attrs.evolve(
            self,
            table=self.table[~which],
            ids=self.ids[~which],
            y=y,
            classes=classes,
            groups=None if self.groups is None else self.groups[~which],
            left_out=self.left_out | {reason: self.ids[which].tolist()},
        )


def label(
    table: Any,
    outcome: Any,
    groups: Any = None,
    compare: Sequence[object] | None = None,
    numeric: bool | None = None,
) -> Labelled:
    """Match the outcome to the table. With `numeric=None`, its values say which kind it is."""
    outcome = as_pandas(outcome)
    outcome = outcome.squeeze(axis=1) if isinstance(outcome, pd.DataFrame) else outcome
    if np.ndim(outcome) != 1:
        raise InputError("The outcome must be one column of values, such as metadata['diagnosis'].")
    samples = align(table, outcome, groups=groups)
    (column,), notes = samples.columns("outcome"), list(samples.notes)
    group = samples.column("group")
    y, classes, other = _encode(column, compare, numeric, notes)
    labelled = Labelled(
        table=samples.values.toarray(),
        ids=samples.ids,
        parts=samples.table.parts,
        y=y if classes is None else np.nan_to_num(y).astype(int),
        classes=classes,
        outcome_name=str(column.name),
        groups=None if group is None else pd.factorize(as_levels(group, notes))[0],
        left_out=samples.left_out,
        notes=list(dict.fromkeys(notes)),
    )
    labelled = labelled.without("another level of the outcome", other)
    labelled = labelled.without("no outcome", np.isnan(y[~other]))
    if not len(labelled.y):
        raise InputError(f"The outcome {labelled.outcome_name!r} has no values.")
    if labelled.table.shape[1] < 2:
        raise InputError("A composition needs at least two parts; the table has one.")
    return labelled


def _encode(
    column: pd.Series, compare: Sequence[object] | None, numeric: bool | None, notes: list[str]
) -> tuple[Array, list[str] | None, Array]:
    """The outcome (NaN where unusable), its classes if any, and who has a class not asked for."""
    nobody = np.zeros(len(column), dtype=bool)
    values = None if compare is not None or numeric is False else as_numbers(column, "outcome")
    if values is None and numeric:
        raise InputError(f"The outcome {str(column.name)!r} holds classes, not numbers.")
    if values is not None:
        distinct = np.unique(values[~np.isnan(values)])
        coded = len(distinct) == 2 or (len(distinct) <= MOST_CODES and not (distinct % 1).any())
        if numeric or not coded:
            return values, None, nobody
    if compare is not None:
        (pair,) = read_outcome(column, None, compare, notes)
        return pair.values, list(pair.levels or ()), np.isnan(pair.values) & ~gaps(texts_of(column))
    texts = as_levels(column, notes)
    missing = gaps(texts)
    if values is None:  # among words, "None" is an answer
        missing &= np.array([folded(text) != "none" for text in texts])
    levels = sorted(set(texts[~missing]), key=lambda t: (t.isdigit() and len(t), folded(t)))
    if values is None and len(levels) == 2:  # the natural baseline comes first
        levels = levels_of(column, texts)
    if len(levels) > max(len(texts) / 2, MOST_CODES):
        raise InputError(
            f"The outcome {str(column.name)!r} has {len(levels)} different values in "
            f"{len(texts)} samples, like an ID, so they cannot be classes."
        )
    return np.where(missing, np.nan, pd.Index(levels).get_indexer(texts)), levels, nobody
