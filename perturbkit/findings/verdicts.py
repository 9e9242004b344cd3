"""One verdict for each part, from whether it differs and whether it drives."""

import enum
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from perturbkit.findings.drivers.selection import Candidate
from perturbkit.simplex import Array

MOST_NAMED = 3
#: The drivers account for a part's difference if they carry this share of it.
ACCOUNTED = 0.5
#: Parts that differ are compared with this many of the others, the strongest first.
MOST_COMPARED = 300
#: Parts move together from this correlation on.
TOGETHER = 0.3


class Code(enum.StrEnum):
    """The kinds of verdict, from the most telling to the least."""

    DRIVES = "drives"
    OPPOSITE = "opposite"
    IN_SET = "in_set"
    UNCONFIRMED = "unconfirmed"
    ACCOUNTED_FOR = "accounted_for"
    DIFFERS = "differs"
    NO_EVIDENCE = "no_evidence"
    TOO_RARE = "too_rare"


class Verdict(NamedTuple):
    """`sets` are positions among the drivers: its own, or those that account for its difference.
    `company` holds the parts that it cannot be told from."""

    code: Code
    direction: int = 0
    sets: tuple[int, ...] = ()
    company: tuple[int, ...] = ()


def verdicts(
    drivers: Sequence[Candidate],
    differs: Array,
    own: Array,
    levels: Callable[[Array], Array],
    y: Array,
) -> list[Verdict]:
    """The verdict on every part.

    Args:
        drivers: The reported sets.
        differs: The signed strength of each part's difference; 0 if none, NaN if untested.
        own: The sign of its effect in the screen's rows; 0 if none, NaN if untested.
        levels: Gives the residual levels (k, n) of some parts.
        y: The response.
    """
    untested = np.isnan(differs) & np.isnan(own)
    found = [Verdict(Code.TOO_RARE if rare else Code.NO_EVIDENCE) for rare in untested]
    differs, own = np.nan_to_num(differs), np.nan_to_num(own)
    differing = np.argsort(-np.abs(differs), kind="stable")[: np.count_nonzero(differs)]
    reasons = _Reasons(drivers, differing[:MOST_COMPARED], differs, levels, y)
    for first in range(0, len(differing), MOST_COMPARED):
        some = differing[first : first + MOST_COMPARED]
        for part, verdict in zip(some, reasons.of(some), strict=True):
            found[part] = verdict
    for part in np.flatnonzero(own):
        found[part] = Verdict(Code.UNCONFIRMED, int(own[part]))
    for k, driver in enumerate(drivers):
        for part in driver.parts:
            code = Code.OPPOSITE if driver.direction * differs[part] < 0 else Code.DRIVES
            code = code if len(driver.parts) == 1 else Code.IN_SET
            found[part] = Verdict(code, driver.direction, (k,))
    return found


class _Reasons:
    """Why a part that drives nothing differs all the same.

    Its covariance with the outcome splits into a term for each driver, the driver's slope times
    its covariance with the part, and a remainder.
    """

    def __init__(
        self,
        drivers: Sequence[Candidate],
        others: Array,
        differs: Array,
        levels: Callable[[Array], Array],
        y: Array,
    ) -> None:
        self._others, self._signs, self._levels, self._y = others, np.sign(differs), levels, y
        self._of_others = levels(others) * self._signs[others, None]
        sums = [levels(np.array(driver.parts[:MOST_COMPARED])).sum(axis=0) for driver in drivers]
        of_drivers = np.reshape(sums, (len(drivers), len(y)))
        self._terms = of_drivers * np.linalg.lstsq(of_drivers.T, y)[0][:, None]

    def of(self, parts: Array) -> list[Verdict]:
        levels = self._levels(parts) * self._signs[parts, None]
        carried = levels @ self._terms.T / np.maximum(levels @ self._y, 1e-9)[:, None]
        alike = np.where(parts[:, None] == self._others, 0, levels @ self._of_others.T)
        found = []
        for part, shares, correlations in zip(parts, carried, alike, strict=True):
            sign = int(self._signs[part])
            if shares.sum() >= ACCOUNTED:
                sets = _largest(shares, shares.max() / 3)
                found.append(Verdict(Code.ACCOUNTED_FOR, sign, sets=tuple(sets)))
            else:
                company = self._others[_largest(correlations, TOGETHER)].tolist()
                found.append(Verdict(Code.DIFFERS, sign, company=tuple(company)))
        return found


def _largest(values: Array, least: float) -> list[int]:
    best = np.argsort(-values, kind="stable")[:MOST_NAMED]
    return best[values[best] >= least].tolist()
