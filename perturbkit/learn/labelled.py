"""A table joined to an outcome that may have any number of classes."""

from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd

from perturbkit.errors import InputError, listing
from perturbkit.learn.base import labelled_frame
from perturbkit.learn.covariates import encode, fit_covariates
from perturbkit.learn.labels import unlabelled
from perturbkit.simplex import Array
from perturbkit.study import Samples, align
from perturbkit.study.cells import folded
from perturbkit.study.coding import levels_of, read_outcome
from perturbkit.study.foreign import as_pandas
from perturbkit.study.repeats import refuse_copies
from perturbkit.study.variables import as_levels, as_numbers, missing

#: Whole numbers with at most this many values are taken for class codes.
MOST_CODES = 10


@attrs.frozen(eq=False)
class Labelled:
    """The usable samples, in order of ID. `y` holds positions in `classes`, or else numbers."""

    table: Array
    ids: pd.Index
    parts: pd.Index
    lineages: list[str]
    y: Array
    classes: list[str] | None
    outcome_name: str
    covariates: pd.DataFrame | None
    groups: Array | None
    cohorts: Array | None
    left_out: dict[str, list[Any]]
    notes: list[str]

    def without(self, reason: str, which: Array) -> Self:
        """Leave these samples out, and with them any class that has no other."""
        if not which.any():
            return self
        y, classes = self.y[~which], self.classes
        if classes is not None:
            present, y = np.unique(y, return_inverse=True)
            classes = [classes[int(code)] for code in present]
        by_sample = {
            n: getattr(self, n) for n in ("table", "ids", "covariates", "groups", "cohorts")
        }
        return attrs.evolve(
            self,
            **{name: values[~which] for name, values in by_sample.items() if values is not None},
            y=y,
            classes=classes,
            left_out=self.left_out | {reason: self.ids[which].tolist()},
        )

    def by_label(self) -> Self:
        """With the parts sorted, so that their order in the file cannot matter."""
        order = np.argsort(self.parts.map(str), kind="stable")
        lineages = [self.lineages[part] for part in order]
        return attrs.evolve(
            self, table=self.table[:, order], parts=self.parts[order], lineages=lineages
        )

    def inputs(self, rows: Array) -> dict[str, Any]:
        """What an estimator predicts from, for these samples, as keywords."""
        covariates = None if self.covariates is None else self.covariates.iloc[rows]
        table = labelled_frame(self.table[rows], self.parts, self.lineages)
        return {"X": table.set_axis(self.ids[rows]), "covariates": covariates}


def remarks(samples: Labelled | Samples) -> list[str]:
    """The notes, and a sentence for each reason that samples were left out."""
    left_out = samples.left_out.items()
    return samples.notes + [f"{len(i):,} left out ({why}): {listing(i, 3)}." for why, i in left_out]


def label(
    table: Any,
    outcome: Any,
    *,
    covariates: Any = None,
    groups: Any = None,
    cohorts: Any = None,
    compare: Sequence[object] | None = None,
    numeric: bool | None = None,
) -> Labelled:
    """Match the variables to the table. With `numeric=None`, the outcome's values say its kind."""
    outcome = as_pandas(outcome)
    outcome = outcome.squeeze(axis=1) if isinstance(outcome, pd.DataFrame) else outcome
    if np.ndim(outcome) != 1:
        raise InputError("The outcome must be one column of values, such as metadata['diagnosis'].")
    samples = align(table, outcome, covariates=covariates, groups=groups, subgroups=cohorts)
    refuse_copies(samples)
    (column,), notes = samples.columns("outcome"), list(samples.notes)
    for covariate in samples.columns("covariate"):
        if covariate.equals(column):
            raise InputError(f"The covariate {str(covariate.name)!r} is the outcome itself.")
    group, cohort = samples.column("group"), samples.column("subgroup")
    y, classes, other = _encode(column, compare, numeric, notes)
    labelled = Labelled(
        table=samples.values.toarray(),
        ids=samples.ids,
        parts=samples.table.parts,
        lineages=samples.table.lineages,
        y=y if classes is None else np.nan_to_num(y).astype(int),
        classes=classes,
        outcome_name=str(column.name),
        covariates=samples.variables.get("covariate"),
        groups=None if group is None else pd.factorize(as_levels(group, notes))[0],
        cohorts=None if cohort is None else as_levels(cohort, notes),
        left_out={why.replace("subgroup", "cohort"): ids for why, ids in samples.left_out.items()},
        notes=list(dict.fromkeys(notes)),
    )
    labelled = labelled.without("another level of the outcome", other)
    labelled = labelled.without("no outcome", np.isnan(y[~other]))
    if not len(labelled.y):
        raise InputError(f"The outcome {labelled.outcome_name!r} has no values.")
    if labelled.table.shape[1] < 2:
        raise InputError("A composition needs at least two parts; the table has one.")
    given, n = labelled.covariates, len(labelled.y)
    return attrs.evolve(labelled, notes=labelled.notes + encode(fit_covariates(given), given, n)[1])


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
        return pair.values, list(pair.levels or ()), np.isnan(pair.values) & ~missing(column)
    texts = as_levels(column, notes)
    gap = unlabelled(column) if values is None else missing(column)
    levels = sorted(set(texts[~gap]), key=lambda t: (t.isdigit() and len(t), folded(t), t))
    if values is None and len(levels) == 2:  # the natural baseline comes first
        levels = levels_of(column, texts)
    if len(levels) > max(len(texts) / 2, MOST_CODES):
        raise InputError(
            f"The outcome {str(column.name)!r} has {len(levels)} different values in "
            f"{len(texts)} samples, like an ID, so they cannot be classes."
        )
    return np.where(gap, np.nan, pd.Index(levels).get_indexer(texts)), levels, nobody
