"""Parameters with a value for each sample, matched to the table's rows by sample ID."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from perturbkit.api.jobs import position_finder
from perturbkit.errors import InputError, listing, unknown
from perturbkit.perturbations import Perturbation, labelled
from perturbkit.simplex import Array
from perturbkit.study import Table, align
from perturbkit.study.variables import as_numbers


def with_sample_values(
    effect: Perturbation, table: Table, outcome: Any, covariates: Any
) -> Perturbation:
    """The effect with each such parameter as an array over the table's rows. NaN marks a gap.

    The outcome lends its IDs to a table that has none.
    """
    arrays = {}
    for name, value in effect.arguments().items():
        is_vector = name in effect.vector_fields
        if is_vector and isinstance(value, str):
            arrays[name] = _sample_called(value, table)
        elif np.ndim(value) == 2 and (is_vector or name in effect.sample_fields):
            columns = _over_parts(name, value, table, effect.vector_fields.get(name))
            arrays[name] = _by_row(name, columns, table, outcome)
        elif name in effect.sample_fields and not is_vector and not _is_one_number(value):
            column = _covariate(name, value, table, outcome, covariates)
            arrays[name] = _by_row(name, column, table, outcome)[:, 0]
    return effect.replace(**arrays) if arrays else effect


def gaps_in(effects: Sequence[Perturbation]) -> dict[str, Array]:
    """The table's rows that lack a value, under the reason for leaving them out."""
    gaps: dict[str, Array] = {}
    for effect in effects:
        for name, values in effect.sample_values().items():
            reason = f"no value for the parameter {name!r}"
            lacking = np.isnan(values.reshape(len(values), -1)).any(axis=1)
            gaps[reason] = lacking | gaps.get(reason, False)
    return gaps


def _is_one_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number)


def _sample_called(label: str, table: Table) -> Array:
    """One of the table's own samples, as a donor may be."""
    ids = [str(name) for name in table.ids]
    if label not in ids:
        raise unknown("sample", label, ids)
    return table.values[[ids.index(label)]].toarray()[0]


def _covariate(name: str, value: Any, table: Table, outcome: Any, covariates: Any) -> Any:
    """The values as given, or those of the covariate that they name."""
    if value is None:
        raise InputError(f"`{name}` needs a value for each sample, or the name of a covariate.")
    if not isinstance(value, str):
        return value
    columns = {}
    if covariates is not None:
        samples = align(table, outcome, covariates=covariates, depth=False)
        columns = {str(column.name): column for column in samples.columns("covariate")}
    if value not in columns:
        known = f"The covariates are {listing(columns, 12)}." if columns else "None was given."
        raise InputError(
            f"`{name}` reads the covariate {value!r}. {known} Add it with --covariate (in Python, "
            "covariates=)."
        )
    column = columns[value].set_axis(samples.rows).reindex(range(len(table.ids)))
    return column.set_axis(table.ids) if table.labelled else column.to_numpy()


def _over_parts(name: str, value: Any, table: Table, left_out: float | None) -> Any:
    """A table whose columns are parts, with all the parts in order. Other tables stay."""
    position = position_finder(table)
    if not isinstance(value, pd.DataFrame):
        return value
    if not labelled.any_part(value.columns, position) and left_out is None:
        return value
    value = value.set_axis(labelled.columns_of(name, value.columns, position), axis=1)
    if left_out is None and value.shape[1] < len(table.parts):
        raise labelled.incomplete(name, table.parts.delete(value.columns))
    return value.reindex(columns=range(len(table.parts)), fill_value=left_out)


def _by_row(name: str, value: Any, table: Table, outcome: Any) -> Array:
    """Numbers (rows of the table, k)."""
    try:
        samples = align(table, outcome, covariates=value, depth=False)
    except InputError as error:
        raise InputError(f"In `{name}`: {error}") from None
    columns = samples.columns("covariate")
    numbers = np.full((len(table.ids), len(columns)), np.nan)
    for k, column in enumerate(columns):
        found = as_numbers(column.astype(float) if column.dtype.kind == "b" else column, "column")
        if found is None:
            raise InputError(
                f"`{name}` takes numbers, and was given {listing(column.dropna().unique(), 3)}. "
                "Code the levels as the perturbation expects them."
            )
        numbers[samples.rows, k] = found
    return numbers
