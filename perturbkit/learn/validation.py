"""Held-out predictions of a model on labelled samples."""

import warnings
from numbers import Integral
from typing import Any

import attrs
import numpy as np
import pandas as pd

from perturbkit.errors import InputError, listing
from perturbkit.learn.base import AssumptionWarning
from perturbkit.learn.folds import make_splits
from perturbkit.learn.labelled import Labelled
from perturbkit.learn.synthesis import draw_seed
from perturbkit.simplex import Array


@attrs.frozen(eq=False)
class Fold:
    """One split, and the seed of the models that are fitted on it."""

    repeat: int
    #: Its number, or the cohort that it tests on.
    name: int | str
    train: Array
    test: Array
    seed: int


def testable(data: Labelled) -> Labelled:
    """Without the classes that cannot be both trained on and tested."""
    if data.classes is None:
        if not np.ptp(data.y):
            raise InputError(f"The outcome {data.outcome_name!r} is the same in every sample.")
        return data
    sizes, unit = _class_sizes(data), "sample" if data.groups is None else "group"
    if (sizes > 1).sum() < 2:
        found = listing(f"{name}: {size}" for name, size in zip(data.classes, sizes, strict=True))
        raise InputError(
            f"Cross-validation needs two classes with at least two {unit}s each. "
            f"The outcome {data.outcome_name!r} has {found}."
        )
    return data.without(f"only one {unit} in its class", sizes[data.y] < 2)


def plan_folds(
    data: Labelled, folds: int, repeats: int, rng: np.random.Generator
) -> tuple[list[Fold], list[str]]:
    """One fold for each cohort if there are cohorts, else random ones; and any notes."""
    for name, value, least in [("folds", folds, 2), ("repeats", repeats, 1)]:
        if not isinstance(value, Integral) or value < least:
            raise InputError(f"`{name}` must be a whole number, {least} or more, not {value!r}.")

    if data.cohorts is not None:
        return [
            Fold(0, *split, draw_seed(rng)) for split in _by_cohort(data.cohorts, data.groups)
        ], []
    classes, notes = data.classes is not None, []
    if classes and (most := int(np.sort(_class_sizes(data))[-2])) < folds:
        notes.append(f"The classes are too small for {folds} folds, so there are {most}.")
        folds = most
    planned = [
        Fold(repeat, k, *split, draw_seed(rng))
        for repeat in range(repeats)
        for k, split in enumerate(make_splits(folds, data.y, data.groups, rng, classes=classes))
    ]
    return planned, notes


def fit_rows(model: Any, data: Labelled, rows: Array) -> Any:
    """Fit on these samples. Classes are coded afresh: some learners insist on 0, 1, 2, ..."""
    y = data.y[rows] if data.classes is None else np.unique(data.y[rows], return_inverse=True)[1]
    groups = None if data.groups is None else data.groups[rows]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AssumptionWarning)  # `data` has the same notes, once
        return model.fit(y=y, groups=groups, **data.inputs(rows))


def held_out(model: Any, data: Labelled, fold: Fold) -> Array:
    """A column for each class's probability, or one column of numbers."""
    present, inputs = np.unique(data.y[fold.train]), data.inputs(fold.test)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AssumptionWarning)
        if data.classes is None:
            return fit_rows(model, data, fold.train).predict(**inputs)[:, None]
        probabilities = np.zeros((len(fold.test), len(data.classes)))
        if len(present) == 1:
            probabilities[:, present] = 1
        else:
            probabilities[:, present] = fit_rows(model, data, fold.train).predict_proba(**inputs)
    return probabilities


def _class_sizes(data: Labelled) -> Array:
    units = np.arange(len(data.y)) if data.groups is None else data.groups
    return pd.Series(units).groupby(data.y).nunique().to_numpy()


def _by_cohort(cohorts: Array, groups: Array | None) -> list[tuple[str, Array, Array]]:
    """A group that has samples in the cohort left out is not trained on either."""
    units, splits = np.arange(len(cohorts)) if groups is None else groups, []
    for cohort in sorted(set(cohorts)):
        test = np.flatnonzero(cohorts == cohort)
        train = np.flatnonzero(~np.isin(units, units[test]))
        if not len(train):
            others = "cohort" if len(test) == len(cohorts) else "cohort with groups of its own"
            raise InputError(f"Leaving out the cohort {cohort!r} leaves no {others} to train on.")
        splits.append((cohort, train, test))
    return splits
