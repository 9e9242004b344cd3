"""Class labels as they come in real metadata."""

from typing import Any

import numpy as np
import pandas as pd

from perturbkit.errors import listing
from perturbkit.simplex import Array
from perturbkit.study.cells import folded, texts_of
from perturbkit.study.variables import as_levels, no_level_texts


def unlabelled(column: pd.Series) -> Array:
    """Which samples have no level. Among words, "None" is an answer, such as no treatment."""
    return pd.Index(texts_of(column)).isin(no_level_texts(column))


def clean_labels(labels: Array, given: Any) -> tuple[Array, Array, list[str]]:
    """One spelling for each class, which samples have a class, and a note of each change.

    `labels` is the outcome as an array, and `given` is how it came. Only words are changed.
    """
    everyone, notes = np.ones(len(labels), dtype=bool), list[str]()
    if not all(isinstance(label, str) for label in labels):
        return labels, everyone, notes
    column = given if isinstance(given, pd.Series) else pd.Series(labels, dtype=object)
    column = column.rename("outcome") if column.name is None else column
    cleaned, gap = as_levels(column, notes).astype(labels.dtype), unlabelled(column)
    # Of "known" and "unknown", or of "+" and "-", both are classes.
    if not gap.any() or len(set(cleaned[~gap])) < 2:
        return cleaned, everyone, notes
    notes.append(
        f"{gap.sum():,} samples have no class and are left out: {listing(np.unique(labels[gap]))}."
    )
    return cleaned, ~gap, notes


def class_codes(labels: Any, classes: Any) -> Array:
    """Each label's position among a model's classes or levels, however it is spelt, or −1."""
    names = texts_of(classes)
    exact = {name: k for k, name in enumerate(names)}
    loose = {folded(name): k for k, name in enumerate(names)}
    if len(loose) < len(names):  # case has a meaning, as in the genotypes Aa and aa
        loose = {}
    return np.array([exact.get(text, loose.get(folded(text), -1)) for text in texts_of(labels)])
