"""Choosing parents, and labelling and weighting the samples that an augmenter makes of them."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import attrs
import numpy as np
import pandas as pd

from perturbkit import registry
from perturbkit.errors import InputError, unknown
from perturbkit.execution import memory
from perturbkit.perturbations import Perturbation
from perturbkit.perturbations.augmenter import Augmenter, RandomPerturbation
from perturbkit.simplex import Array

Method = str | Augmenter | Perturbation

#: A numeric outcome pairs a sample with one at most this many places away in the order of y.
NEIGHBOURS = 5
#: More synthetic samples for each real one teach a model nothing, and only fill the disk.
MOST_FACTOR = 1000
#: scikit-learn takes a seed below this.
SEEDS = 2**31 - 1


@attrs.frozen(eq=False)
class Synthetic:
    """New closed samples, their outcomes, and the rows that they were made from."""

    z: Array
    y: Array
    first: Array
    second: Array


def as_augmenter(method: Method, parts: Any) -> Augmenter:
    """The augmenter that `method` stands for, bound to these column labels.

    A name is looked up among the augmenters, and then among the effects.
    """
    if isinstance(method, str):
        entries = registry.current().entries
        if method in entries["augmenter"]:
            method = registry.augmenter(method)
        elif method in entries["effect"]:
            method = registry.perturbation(method)
        else:
            known = entries["augmenter"] | entries["effect"]
            message = str(unknown("augmentation method", method, known))
            raise InputError(" ".join([message, *registry.current().problems]))
    if isinstance(method, Perturbation):
        method = RandomPerturbation(method)
    if not isinstance(method, Augmenter):
        raise InputError(f"`method` takes a name, an Augmenter or a Perturbation, not {method!r}.")
    return method.bind(_position_among(parts))


def parts_of(X: Any, n_parts: int) -> Any:
    """A table's column labels, or else its column positions."""
    return X.columns if isinstance(X, pd.DataFrame) else range(n_parts)


def synthesise(
    augmenter: Augmenter,
    table: Array,
    y: Array,
    first: Array,
    rng: np.random.Generator,
    *,
    classes: bool,
    out: Array | None = None,
) -> Synthetic:
    """One new sample from each of the rows `first`, none of which may be empty."""
    if not augmenter.mixes:
        second = first
    else:
        usable = np.flatnonzero(table.any(axis=1))
        keys = pd.factorize(y)[0] if classes else y
        second = _partners(keys, usable, first, rng, classes)
    z, proportion = augmenter.generate(table, first, second, rng, out)
    mixed = y[first] if classes else proportion * y[first] + (1 - proportion) * y[second]
    return Synthetic(z, mixed, first, second)


def spread(rows: Array, count: int, rng: np.random.Generator) -> Array:
    """`count` draws from the rows, each row as often as any other to within one."""
    if not len(rows):
        raise InputError("Every sample is empty, so there is nothing to augment.")
    rounds, rest = divmod(count, len(rows))
    return np.concatenate([np.tile(rows, rounds), rng.choice(rows, rest, replace=False)])


def check_amounts(factor: Any, shape: tuple[int, ...], synthetic_share: Any = 0.5) -> None:
    """Refuse a number or a share of synthetic samples that makes no sense, or will not fit."""
    if not isinstance(factor, Integral) or not 0 <= int(factor) <= MOST_FACTOR:
        raise InputError(
            f"`factor`, the synthetic samples for each real one, must be a whole number from 0 to "
            f"{MOST_FACTOR:,}, not {factor!r}."
        )
    if not isinstance(synthetic_share, Real) or not 0 < float(synthetic_share) < 1:
        raise InputError(f"`synthetic_share` must lie between 0 and 1, not {synthetic_share!r}.")
    # Eight bytes a cell, and the table is copied once to be fitted or written.
    memory.require(
        2 * 8 * (int(factor) + 1) * shape[0] * shape[1],
        f"Ask for fewer than {factor} synthetic samples for each of {shape[0]:,}, or merge parts.",
    )


def generator(random_state: Any) -> np.random.Generator:
    """A generator from a scikit-learn `random_state`. None never reads the global state."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(SEEDS)
    if isinstance(random_state, Integral) and random_state < 0:
        raise InputError(f"The seed must not be negative; it is {random_state}.")
    return np.random.default_rng(random_state)


def draw_seed(rng: np.random.Generator) -> int:
    """A seed for scikit-learn or PyTorch."""
    return int(rng.integers(SEEDS))


def _partners(
    keys: Array, usable: Array, first: Array, rng: np.random.Generator, classes: bool
) -> Array:
    """Another row of the same class, or near in y. A row with no such other pairs with itself."""
    shuffled = rng.permutation(usable)
    order = shuffled[np.argsort(keys[shuffled], kind="stable")]
    places = np.empty(len(keys), dtype=int)
    places[order] = np.arange(len(order))
    place = places[first]
    low = np.searchsorted(keys[order], keys[first], side="left")
    high = np.searchsorted(keys[order], keys[first], side="right")
    if not classes:
        low, high = (
            np.maximum(place - NEIGHBOURS, 0),
            np.minimum(place + NEIGHBOURS + 1, len(order)),
        )
    width = high - low
    return order[low + (place - low + rng.integers(1, np.maximum(width, 2))) % width]


def _position_among(parts: Any) -> Callable[[Any], int]:
    positions: dict[Any, int] = {}
    for column, part in enumerate(parts):
        positions.setdefault(part, column)

    def position(label: Any) -> int:
        if label not in positions:
            raise unknown("part", label, positions)
        return positions[label]

    return position
