"""Covariates as a model reads them: the same way in a new cohort as in training."""

from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd

from perturbkit.errors import InputError, listing
from perturbkit.learn.labels import class_codes, unlabelled
from perturbkit.simplex import Array
from perturbkit.study.dates import as_dates
from perturbkit.study.variables import as_levels, as_numbers, missing

#: A category with more levels than this, and than half of the samples, is taken for an ID.
_FEW_LEVELS = 5


@attrs.frozen(eq=False)
class Covariate:
    """A number, standardised, or a centred indicator for each level.

    A gap, or a level that training did not have, gets the training average, so the prediction
    rests on what is known of the sample.
    """

    name: str
    #: None for a number.
    levels: list[str] | None
    centre: Array
    scale: float

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        name = str(column.name)
        if (values := _numbers(column)) is not None:
            known = values[~np.isnan(values)]
            mean, sd = (known.mean(), known.std()) if len(known) else (0, 0)
            return cls(name, None, np.array([mean], dtype=float), float(sd or np.inf))
        levels, counts = np.unique(as_levels(column, [])[~unlabelled(column)], return_counts=True)
        if len(levels) > max(len(column) / 2, _FEW_LEVELS):
            raise InputError(
                f"The covariate {name!r} has {len(levels)} different values in {len(column)} "
                "samples, like an ID, so nothing can be learnt from it."
            )
        return cls(name, levels.tolist(), counts / max(counts.sum(), 1), 1.0)

    def read(self, column: pd.Series) -> Array:
        """The columns for these samples, with NaN where the value cannot be used."""
        if self.levels is not None:
            codes = class_codes(column, self.levels)[:, None]
            values = np.where(codes < 0, np.nan, codes == np.arange(len(self.levels)))
        elif missing(column).all():
            values = np.full((len(column), 1), np.nan)
        elif (numbers := _numbers(column)) is not None:
            values = numbers[:, None]
        else:
            raise InputError(
                f"The covariate {self.name!r} held numbers in training, and now holds categories "
                f"such as {listing(column.dropna().unique()[:3])}."
            )
        return (values - self.centre) / self.scale


def fit_covariates(covariates: Any) -> list[Covariate]:
    """How to read each column, in order of name."""
    frame = as_frame(covariates)
    return [Covariate.fit(frame[name]) for name in sorted(frame.columns)]


def encode(known: Sequence[Covariate], covariates: Any, n_samples: int) -> tuple[Array, list[str]]:
    """The covariates as numbers with no gaps, and a note for each that had gaps."""
    frame, blocks, notes = as_frame(covariates), [np.empty((n_samples, 0))], []
    if absent := [covariate.name for covariate in known if covariate.name not in frame]:
        raise InputError(f"The model needs the covariates {listing(absent, 12)}.")
    if known and len(frame) != n_samples:
        raise InputError(f"The table has {n_samples} samples but the covariates have {len(frame)}.")
    for covariate in known:
        block = covariate.read(frame[covariate.name])
        if (gaps := np.isnan(block).any(axis=1)).any():
            notes.append(
                f"The covariate {covariate.name!r} has a gap or a new level in {gaps.sum():,} "
                f"samples, which get its training average: {listing(frame.index[gaps], 3)}."
            )
        blocks.append(np.nan_to_num(block))
    return np.hstack(blocks), notes


def as_frame(covariates: Any) -> pd.DataFrame:
    """Covariates under names that are text. Those of an array are its positions."""
    frame = pd.DataFrame(covariates).infer_objects().rename(columns=str)
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()]
        raise InputError(f"Several covariates are called {listing(repeated)}.")
    return frame


def _numbers(column: pd.Series) -> Array | None:
    """Dates count from 1970, and not from a cohort's first, so that every cohort agrees."""
    if (dates := as_dates(column, "covariate")) is not None:
        column = dates - pd.Timestamp(0, tz="UTC")
    return as_numbers(column, "covariate")
