"""Parameters that hold a number for each part, put in the order of the table's columns."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from perturbkit.errors import InputError, listing
from perturbkit.simplex import Array

Position = Callable[[Any], int]


def by_position(name: str, value: Any, position: Position) -> Any:
    """A Series or mapping over parts as a mapping by column. A sequence stays as it is."""
    if not _has_labels(value) or np.ndim(value) > 1:
        return value
    if _is_numbered(value) and not any_part(value.keys(), position):
        return value
    columns = columns_of(name, value.keys(), position)
    return {column: number for column, (_, number) in zip(columns, value.items(), strict=True)}


def in_column_order(name: str, value: Any, position: Position) -> Any:
    """A Series, mapping or DataFrame over parts, sorted by column. Anything else is unchanged.

    The class has not said that the parameter is over parts, so its labels must show that.
    """
    if not _has_labels(value):
        return value
    import pandas as pd

    if isinstance(value, Mapping):
        numbers = all(isinstance(number, Real) for number in value.values())
        if not (numbers and any_part(value, position)):
            return value
        value = pd.Series(value)
    for axis, labels in enumerate(value.axes):
        if any_part(labels, position):
            value = value.take(np.argsort(columns_of(name, labels, position)), axis=axis)
        elif axis == value.ndim - 1 and not _is_numbered(value):
            raise InputError(
                f"The labels of `{name}` name no part: {listing(labels, 3)}. If it has a value "
                "for each sample, the class must list it in `sample_fields`. If the labels mean "
                "nothing, pass an array."
            )
    return value


def as_vector(name: str, value: Any, left_out: float, n_parts: int) -> Array:
    """One finite number for each part, or a row of them for each sample."""
    if isinstance(value, Mapping):
        for column in value.keys() - range(n_parts):
            raise InputError(f"`{name}` names {column!r}, which is none of the {n_parts} columns.")
        value = [value.get(column, left_out) for column in range(n_parts)]
    try:
        vector = np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"`{name}` must hold numbers, not {value!r}.") from None
    if vector.shape[-1:] != (n_parts,) or not np.isfinite(vector).all():
        raise InputError(f"`{name}` needs one finite number for each of the {n_parts} parts.")
    return vector


def incomplete(name: str, missing: Any) -> InputError:
    """The error for a parameter that leaves parts out, where its class gives them no number."""
    return InputError(
        f"`{name}` gives no number for the parts {listing(missing)}. Give one for each, or have "
        "the class list it in `vector_fields`."
    )


def _has_labels(value: Any) -> bool:
    return isinstance(value, Mapping) or hasattr(value, "axes")


def _is_numbered(value: Any) -> bool:
    """Whether pandas made up its labels, as for a Series that was made from a list."""
    return hasattr(value, "axes") and list(value.keys()) == list(range(value.shape[-1]))


def any_part(labels: Any, position: Position) -> bool:
    """Whether any of the labels names a part."""
    for label in labels:
        try:
            position(label)
        except InputError:
            continue
        return True
    return False


def columns_of(name: str, labels: Any, position: Position) -> list[int]:
    """The column of each label, for the parameter of this name."""
    try:
        columns = [position(label) for label in labels]
    except InputError as error:
        raise InputError(f"In `{name}`: {error}") from None
    if len(set(columns)) < len(columns):
        twice = [label for label, k in zip(labels, columns, strict=True) if columns.count(k) > 1]
        raise InputError(f"`{name}` names a part more than once: {listing(twice)}.")
    return columns
