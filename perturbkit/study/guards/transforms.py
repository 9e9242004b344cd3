"""Tables that hold a function of the amounts, whose ratios mean something else."""

from collections.abc import Callable

import numpy as np

from perturbkit.errors import InputError
from perturbkit.study.guards.evidence import AS_IS, rounding_steps

Inverse = Callable[[np.ndarray], np.ndarray]
_INVERSES: dict[str, Inverse] = {
    "log(1 + x)": np.expm1,
    "log2(1 + x)": lambda values: np.exp2(values) - 1,
    "log10(1 + x)": lambda values: 10**values - 1,
    "the square root": np.square,
    "the arcsine of the square root": lambda values: np.sin(values) ** 2,
}
_LARGEST = 2000  # the root of four million reads; no logarithm comes near
_FEWEST = 8  # agreements, each with a chance of a tenth at most
_FEWEST_BINARY_ROWS = 20


def refuse_transformed(rows: np.ndarray) -> None:
    """Refuse presences, and values that a usual transform's inverse makes counts or shares."""
    given = rows[rows > 0]
    is_binary = given.size < rows.size and (given == 1).all()
    if is_binary and len(rows) >= _FEWEST_BINARY_ROWS and given.size > len(rows):
        raise InputError(
            "The table holds only 0 and 1, which mark presence and are not amounts. Give the "
            f"counts, shares or percentages that it was made from. {AS_IS}"
        )
    if given.max() > _LARGEST or (given == np.floor(given)).all():
        return
    distinct = np.unique(given[:: max(1, given.size // 2000)])
    step = rounding_steps(distinct[:, None])[0]
    for name, inverse in _INVERSES.items():
        with np.errstate(over="ignore", invalid="ignore"):
            found = _gives_counts(distinct, step, inverse) or _gives_shares(rows, inverse)
        if found:
            raise InputError(
                f"The table holds {name} of counts or shares, and not the amounts themselves. "
                f"Give the table that it was made from. {AS_IS}"
            )


def _gives_counts(distinct: np.ndarray, step: float, inverse: Inverse) -> bool:
    """Whether each value comes back whole, among those with enough digits to tell."""
    counts = inverse(distinct)
    doubt = abs(inverse(distinct + step) - counts)
    telling = doubt < 0.05
    is_whole = (abs(counts - np.round(counts)) <= doubt) & (counts > 0.5)
    return bool(len(np.unique(np.round(counts[telling]))) >= _FEWEST and is_whole[telling].all())


def _gives_shares(rows: np.ndarray, inverse: Inverse) -> bool:
    """Whether the samples come back with one total, 1 or 100 or a million, that they now lack."""
    if len(rows) < _FEWEST:
        return False
    whole = 10 ** np.round(np.log10(inverse(rows[0]).sum()))
    if not np.isclose(inverse(rows[0]).sum(), whole, rtol=1e-3):
        return False
    restored, totals = inverse(rows).sum(axis=1) / whole, rows.sum(axis=1)
    is_closed = np.allclose(restored, 1, rtol=1e-3)
    return bool(is_closed and totals.std() / totals.mean() > 10 * restored.std() + 1e-6)
