"""What the guards look at, and how a user answers them."""

import numpy as np

from perturbkit.errors import InputError
from perturbkit.study.amounts import Amounts

# An identity that holds in this many samples is no accident, and more would only cost time.
_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 200, 1_000_000, 30
_MOST_DECIMALS = 7

NAME_THE_PARTS = (
    "Name the parts with --parts-columns: names, a pattern such as 'votes_*', or a range "
    "FIRST:LAST (in Python, parts= to read_table, or select the frame's columns)."
)
AS_IS = (
    "If the table is right as it is, give --as-is (in Python, as_is=True to read_table, or "
    "table.attrs['as_is'] = True)."
)


class PartsNotNamedError(InputError):
    """A table that has parts and other columns side by side, with no word on which is which."""


def glimpse(amounts: Amounts) -> np.ndarray:
    """Some non-empty samples as a dense array, picked by their totals and not by their order."""
    totals = amounts.totals()
    ranked = np.argsort(totals)[np.count_nonzero(totals == 0) :]
    room = np.clip(_MOST_CELLS // len(amounts.parts), _FEWEST_ROWS, _MOST_ROWS)
    return amounts.rows(ranked[np.linspace(0, len(ranked) - 1, min(room, len(ranked)), dtype=int)])


def rounding_steps(columns: np.ndarray) -> np.ndarray:
    """For each column, the step that it was rounded to: 1 for counts, 0.01 for 62.53.

    No step is below a millionth of the column's largest value, as files keep about six digits.
    """
    steps = np.zeros(columns.shape[1])
    for decimals in reversed(range(_MOST_DECIMALS)):
        scaled = columns * 10**decimals
        steps[(abs(scaled - np.round(scaled)) <= 1e-9 * scaled).all(axis=0)] = 10.0**-decimals
    return np.maximum(steps, 1e-6 * columns.max(axis=0))
