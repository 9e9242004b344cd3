"""Chance imbalance between the arms, as the other parts reveal it.

Parts rise and fall together, so an arm that happens to hold more samples of one community has more
of all its parts. A ridge regression of each part's error on the others' predicts that imbalance,
as a baseline covariate would in a trial. But a disease may truly shift a community, so no more is
taken out than chance can account for.
"""

import attrs
import numpy as np

from perturbkit.findings.differential.typical import find_typical
from perturbkit.simplex import Array

# The correlations are shrunk this far toward none, which predicted best in real gut, mouth and
# vaginal tables of 60 to 200 samples.
_SHRINKAGE = 0.6
# A part's own change counts double against its say in the others: half-seen changes mislead most.
_CAUTION = 2
# Parts may move together this many times as much as expected, and it is still all put to chance.
_ALLOWANCE = 1.25
# Beyond this z a part has plainly changed, and a larger one says no more about moving together.
_PLAINLY_CHANGED = 3


@attrs.frozen(eq=False)
class _Prediction:
    """Each part's z less what the others predict, the units' contributions to its error, and the
    variance that the others' true changes leak into it."""

    left: Array
    units: Array
    leaked: Array

    @property
    def variances(self) -> Array:
        return np.vecdot(self.units.T, self.units.T) + self.leaked


def without_chance(
    changes: Array, contributions: Array, own: Array, free: float
) -> tuple[Array, Array]:
    """The changes (d,) less the imbalance that the other parts predict, and their variances.

    `contributions` (units, d) are the units' to the changes' errors, `own` the expected squares of
    the true changes, and `free` the share of the units' degrees of freedom that are left.
    """
    errors = np.linalg.norm(contributions, axis=0) + 1e-6
    z, units = changes / errors, (contributions / errors).astype(np.float32)
    correlations = (1 - _SHRINKAGE) * free * (units.T @ units).astype(float)

    def predict(own: Array) -> _Prediction:
        own = own / errors**2
        precision = np.linalg.inv(correlations + np.diag(_SHRINKAGE + _CAUTION * own))
        # A change that all parts share is no change: give it unbounded variance.
        shared = precision @ (1 / errors)
        precision -= np.outer(shared, shared) / (shared @ (1 / errors))
        diagonal = np.diag(precision)
        leaked = precision**2 @ own / diagonal**2 - own
        return _Prediction(precision @ z / diagonal, _held_out(units, precision), leaked)

    first = predict(own)
    second = predict((own + find_typical(first.left * errors, first.variances * errors**2).own) / 2)
    trust = _share_of_chance(z, units, second)
    blend = _Prediction(
        z + trust * (second.left - z),
        units + trust * (second.units - units),
        trust**2 * second.leaked,
    )
    return blend.left * errors, blend.variances * errors**2


def _held_out(units: Array, precision: Array) -> Array:
    """Each unit's error of prediction, had it been left out of the fit (Sherman-Morrison)."""
    precision = precision.astype(np.float32)
    residuals = units @ precision
    kept = np.maximum(1 - (1 - _SHRINKAGE) * np.vecdot(residuals, units), 1e-3)
    return residuals / (kept[:, None] * np.diag(precision) + (1 - _SHRINKAGE) * residuals**2)


def _share_of_chance(z: Array, units: Array, prediction: _Prediction) -> float:
    """How well the others predict each part's error, over how well they predict its change."""
    expected = _ALLOWANCE * float(np.vdot(units, units - prediction.units))
    observed = z.clip(-_PLAINLY_CHANGED, _PLAINLY_CHANGED) @ (z - prediction.left)
    return expected / max(observed, expected) if expected > 0 else 0.0
