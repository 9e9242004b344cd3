"""Folds that keep each class's share and never split a group."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold, check_cv

from perturbkit.errors import InputError
from perturbkit.simplex import Array

Split = tuple[Array, Array]


def as_groups(groups: Any, n_samples: int) -> Array | None:
    """Groups numbered by first appearance."""
    if groups is None:
        return None
    codes = pd.factorize(np.asarray(groups))[0]
    if len(codes) != n_samples or (codes < 0).any():
        raise InputError(f"`groups` needs one value for each of the {n_samples} samples.")
    return codes


def make_splits(
    cv: Any, y: Array, groups: Any, rng: np.random.Generator, *, classes: bool = True
) -> list[Split]:
    """Training and test rows. A number means that many shuffled folds, or as many as can be had."""
    groups = as_groups(groups, len(y))
    if cv is not None and not isinstance(cv, Integral):
        return list(check_cv(cv).split(y, y, groups))
    units = len(y) if groups is None else groups.max() + 1
    count = min(5 if cv is None else int(cv), units)
    if count < 2:
        what = "samples" if groups is None else "groups"
        raise InputError(
            f"Cross-validation needs two folds and two {what}, not {units} {what[:-1]}(s)."
        )
    strata = pd.factorize(y)[0] if classes else np.zeros(len(y), dtype=int)
    if groups is None:
        # Dealt like cards, so that a class smaller than the number of folds is no obstacle.
        shuffled = rng.permutation(len(y))
        fold = np.empty(len(y), dtype=int)
        fold[shuffled[np.argsort(strata[shuffled], kind="stable")]] = np.arange(len(y)) % count
        return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(count)]
    strata = strata if np.bincount(strata).max() >= count else np.zeros_like(strata)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        # Renumbered here, because `shuffle=True` loses the stratification in older releases.
        splits = StratifiedGroupKFold(count).split(y, strata, rng.permutation(units)[groups])
        return [(train, test) for train, test in splits if len(train) and len(test)]
