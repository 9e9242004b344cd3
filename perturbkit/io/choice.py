"""The user's choice of parts and of samples."""

from collections.abc import Callable
from itertools import compress

import numpy as np
import pandas as pd

from perturbkit.errors import InputError
from perturbkit.io.columns import select
from perturbkit.io.conditions import holds
from perturbkit.io.options import Reading
from perturbkit.study.amounts import Amounts
from perturbkit.study.cells import texts_of
from perturbkit.study.matching import match_ids


def choose_parts(amounts: Amounts, reading: Reading, file: str) -> None:
    """Apply `parts` and `exclude`. An exclusion may name a sample."""
    n_parts, labels = len(amounts.parts), amounts.parts + amounts.samples
    keep = np.ones(len(labels), dtype=bool)
    if reading.parts:
        keep[:n_parts] = np.isin(range(n_parts), select(amounts.parts, reading.parts, file))
    keep[select(labels, reading.exclude, file)] = False
    amounts.keep_samples(keep[n_parts:])
    amounts.keep_parts(keep[:n_parts])


def choose_samples(amounts: Amounts, reading: Reading, column: Callable[[str], pd.Series]) -> None:
    """Apply `where` and `min_depth`. `column` gives a column of the metadata by its name."""
    if reading.where is not None:

        def aligned(name: str) -> pd.Series:
            """A sample that the metadata lacks has a gap."""
            found = column(name)
            rows = match_ids(amounts.samples, list(texts_of(found.index))).rows
            return found.reset_index(drop=True).reindex(rows).set_axis(amounts.samples)

        _keep(amounts, holds(reading.where, aligned), f"not where {reading.where}")
    if reading.min_depth is not None:
        _keep(
            amounts, amounts.totals() >= reading.min_depth, f"depth below {reading.min_depth:,.10g}"
        )


def _keep(amounts: Amounts, keep: np.ndarray, reason: str) -> None:
    if not keep.any():
        raise InputError(f"All {len(keep):,} samples are left out: {reason}.")
    if not keep.all():
        amounts.left_out[reason] = list(compress(amounts.samples, ~keep))
        amounts.keep_samples(keep)
