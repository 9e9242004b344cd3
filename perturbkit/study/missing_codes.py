"""Numbers that stand for "no value", such as −999, or a 9 among zeros and ones."""

import re

import numpy as np
import pandas as pd

from perturbkit.errors import InputError
from perturbkit.study.cells import text_of

_CODE = re.compile(r"-?(9+|9+[78]|88+|77+)(\.9+)?|-1")


def refuse_missing_codes(values: np.ndarray, column: pd.Series, role: str) -> None:
    """Refuse a value that is written as such codes are, and lies far from all the others."""
    given = values[~np.isnan(values)]
    if not given.size or not (_looks_like_code(given.min()) or _looks_like_code(given.max())):
        return
    distinct, counts = np.unique(given, return_counts=True)
    suspect = np.array([_looks_like_code(value) for value in distinct])
    others = distinct[~suspect]
    if len(others) < 2:
        return
    for code, count in zip(distinct[suspect], counts[suspect], strict=True):
        if _stands_apart(code, count, others):
            shown = text_of(code)
            raise InputError(
                f"The {role} {str(column.name)!r} is {shown} in {count} sample(s), and otherwise "
                f"{others[0]:.6g} to {others[-1]:.6g}. If {shown} means that the value is missing, "
                f"give --missing '{column.name}={shown}' (in Python, replace it by NaN). If it is "
                "a real value, give --as-is (in Python, table.attrs['as_is'] = True)."
            )


def _looks_like_code(value: float) -> bool:
    return _CODE.fullmatch(text_of(value)) is not None


def _stands_apart(code: float, count: int, others: np.ndarray) -> bool:
    low, high = others[0], others[-1]
    if code == -1:  # as often a level as a code, except far below quantities such as ages
        return bool(low >= 5)
    if code < 0 <= low:
        return True
    # A 9 is a code only beside other codes: 0, 1, 2 and so on. Doses run 1, 3, 9.
    if code == 9 and (np.diff(others) != 1).any():
        return False
    # A single value may be an outlier, and must lie further out than one that recurs.
    distance = max(low - code, code - high)
    return bool(distance >= (high - low) * (1 if count > 1 or abs(code) > 99 else 3))
