"""Stand-ins for the table and the samples that a perturbation is checked without."""

import itertools
from typing import Any

import numpy as np

from perturbkit.errors import InputError
from perturbkit.perturbations import Perturbation
from perturbkit.perturbations.base import as_list
from perturbkit.simplex import Array


def placed(effect: Perturbation, n_parts: int) -> Perturbation:
    """The effect with its parts in columns: those given by number first, and then the others."""
    if effect.screened and not effect.focus():
        # A set is tried with two parts, unless another set would then have none.
        one = effect.screened in effect.part_fields or n_parts <= len(effect.named_parts())
        effect = effect.aimed_at([object() for _ in range(1 if one else 2)])
    labels = [part for parts in effect.named_parts().values() for part in as_list(parts)]
    numbered = {label for label in labels if isinstance(label, int | np.integer)}
    free = (column for column in itertools.count() if column not in numbered)
    columns: dict[Any, int] = {}

    def position(label: Any) -> int:
        if label not in columns:
            columns[label] = int(label) if isinstance(label, int | np.integer) else next(free)
        if not 0 <= columns[label] < n_parts:
            raise InputError(
                f"The perturbation names more parts than the {n_parts} that it is checked on. "
                "Raise n_parts (--n-parts)."
            )
        return columns[label]

    return effect.bind(position)


def with_samples(effect: Perturbation, z: Array) -> Perturbation:
    """The effect with a value for each row of z, in every parameter that takes one."""
    given, values = effect.arguments(), effect.sample_values()
    turns = {name: rows[np.arange(len(z)) % len(rows)] for name, rows in values.items()}
    for name in effect.sample_fields:
        if given[name] is None or isinstance(given[name], str):
            turns[name] = np.random.default_rng(0).uniform(0.5, 2, len(z))
    return effect.replace(**turns)
