"""Any family of outcome as a weighted linear regression, near the fit of a small model."""

import attrs
import numpy as np

from perturbkit.simplex import Array
from perturbkit.study import Design, Outcome

#: A normal prior on the effect of one standard deviation of each column. It keeps the fit finite
#: where a column separates the levels, and only picks the point from which one full step is taken.
PRIOR_SD = 2.0
_MOST_STEPS, _LONGEST_STEP = 30, 3.0
#: The fit has converged once a step gains less than this, in twice the log likelihood.
_LEAST_GAIN = 0.01
#: No sample's precision falls below this share of the mean, so that none is divided by zero.
_LEAST_PRECISION = 1e-4


@attrs.frozen(eq=False)
class Linearised:
    """The working response η + residual / weight, and the weight, which is its precision."""

    y: Array
    precision: Array | None = None
    unit: float = 1.0  # of y, in the outcome's own units

    def among(self, rows: Array) -> "Linearised":
        precision = None if self.precision is None else self.precision[rows]
        return Linearised(self.y[rows], precision, self.unit)


def linearise(outcome: Outcome, design: Design, columns: Array) -> Linearised:
    """Fit the family's model to the `columns` (p, n), by Newton's method.

    A weighted regression of the result on more columns is one further step for the larger model.
    That step is orthogonal to them, and does not inflate the effect as fitting them in full would.
    """
    if outcome.is_linear:
        y, unit = outcome.target(design)
        return Linearised(y, None, unit)
    columns = design.absorb(columns.astype(float))
    spread = columns.std(axis=1)
    columns = columns[spread > 1e-7] / spread[spread > 1e-7, None]
    slopes, prior = np.zeros(len(columns)), np.eye(len(columns)) / PRIOR_SD**2
    for _ in range(_MOST_STEPS):
        predictor = slopes @ columns
        residual, weight = outcome.working(predictor, design)
        weight = np.maximum(weight, _LEAST_PRECISION * weight.mean() + 1e-12)
        centred = design.reweighted(weight).absorb(columns)
        gradient = centred @ design.weigh(residual) - prior @ slopes
        step = np.linalg.solve((centred * design.weigh(weight)) @ centred.T + prior, gradient)
        if gradient @ step < _LEAST_GAIN:
            break
        slopes += step / max(1.0, np.abs(step @ centred).max() / _LONGEST_STEP)
    return Linearised(predictor + residual / weight, weight)
