"""Whether the data can follow a finite move. The thresholds stand in `identification`."""

import numpy as np

from perturbkit.errors import NotEstimableError
from perturbkit.estimation import identification
from perturbkit.estimation.identification import Status
from perturbkit.simplex import Array
from perturbkit.study import Design

_ROUNDING = 1e-9
#: Roots lie on a sphere, so one axis is all but flat, and must not count for everything.
_LEAST_VARIANCE = 0.02


class Region:
    """Where the samples lie: inside each part's range, and inside an ellipsoid around them all.

    The ellipsoid is in the roots of the shares, which have zeros and are less skewed. `tail` is the
    share of the samples that each of the two leaves out.
    """

    def __init__(self, z: Array, tail: float = 0.0) -> None:
        self._low, self._high = np.quantile(z, [tail / 2, 1 - tail / 2], axis=0)
        roots = np.sqrt(z)
        self._centre, spread = roots.mean(axis=0), roots.std(axis=0) + _ROUNDING
        standard = (roots - self._centre) / spread
        variances, axes = np.linalg.eigh(standard.T @ standard / len(z))
        self._whiten = (axes / np.sqrt(np.maximum(variances, 0) + _LEAST_VARIANCE)).T / spread
        self._farthest = np.quantile(self._distance(z), 1 - tail)

    def contains(self, z: Array) -> Array:
        in_range = (z >= self._low * (1 - _ROUNDING)) & (z <= self._high * (1 + _ROUNDING))
        return in_range.all(axis=1) & (self._distance(z) <= self._farthest * (1 + _ROUNDING))

    def _distance(self, z: Array) -> Array:
        whitened = self._whiten @ (np.sqrt(z) - self._centre).T
        return np.einsum("jn,jn->n", whitened, whitened)


def check_able(able: Array, design: Design, needs: str) -> None:
    """Refuse a move that too few samples can make."""
    rows = np.flatnonzero(able)
    if lack := identification.shortage(rows, design, identification.FEWEST_MOVING, f"have {needs}"):
        hint = "" if len(rows) else " Amounts are in the table's own units."
        raise NotEstimableError(Status.UNSUPPORTED, lack + hint, "few_have_amount")


def check_landed(outside: float) -> None:
    """Refuse a move that takes this share of the samples out of their region."""
    if outside > identification.MOST_BEYOND:
        note = f"This takes {outside:.0%} of the samples beyond what the data show. Move less."
        raise NotEstimableError(Status.UNSUPPORTED, note, "beyond_data")


def check_point(name: str, region: Region, start: Array, after: Array) -> None:
    """Refuse a move of one composition that starts or lands where samples are few."""
    for point, how in [(start, "lies"), (after, "would land")]:
        if not region.contains(point)[0]:
            note = f"{name.capitalize()} {how} at or beyond the edge of what the data show."
            raise NotEstimableError(Status.UNSUPPORTED, note, "beyond_data")


def check_recovered(missed: float) -> None:
    """Refuse a change of which the regression cannot see this share."""
    if missed > identification.MOST_MISSED:
        raise NotEstimableError(
            Status.NO_OVERLAP,
            "These parts do not vary apart from the others and the covariates, so nothing shows "
            "this change. Sum the parts that go together, or drop a covariate that fixes them.",
            "predicted",
        )
