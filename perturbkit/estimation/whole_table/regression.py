"""One part's regression: the outcome on L, adjusted for the shared predictions and the controls.

Only the predictions of the outcome need to be out of fold. The weights that the regression puts
on the outcome come from the compositions, so all samples can be used for them at once.
"""

import functools

import numpy as np

from perturbkit.errors import NotEstimableError
from perturbkit.estimation import scores
from perturbkit.estimation.coordinates import check_overlap
from perturbkit.estimation.estimates import Fit
from perturbkit.estimation.least_squares import LeastSquares
from perturbkit.inference.influence import Score
from perturbkit.simplex import Array
from perturbkit.study import Design

#: The ridge penalty on the controls, relative to their own sums of squares.
SHRINKAGE = 0.4
#: The disagreement, in standard errors, at which the unpenalised fit takes half of the weight.
DISAGREEMENT = 3.0


class PartRegression:
    """`base` holds the covariates, which are never penalised, and then the controls."""

    def __init__(
        self,
        ell: Array,
        binary: bool,
        base: LeastSquares,
        n_covariates: int,
        design: Design,
        n_samples: int,
    ) -> None:
        self.ell, self.binary, self.base, self.design = ell, binary, base, design
        self.n_samples = n_samples
        self.n_covariates, self.controls = n_covariates, slice(n_covariates, len(base.mean))

    def fit(self, y: Array, predictions: Array, nonparametric: bool) -> Fit:
        size = len(y)
        if size < 60:
            predictions = (predictions[1:].sum(axis=0) + predictions[0] / 2)[None]
        full = self.base.extended(predictions)
        if size - full.used < 8:
            raise NotEstimableError(
                "too_rare",
                f"{size} samples are too few to adjust for the covariates as well. Use fewer "
                "covariates, or a coarser rank.",
            )
        pair = np.array([self.ell, y])
        exact = full.residuals(pair)
        # Residuals as they would be out of sample, by generalised cross-validation.
        out_of_sample = exact / (1 - full.used / size)
        check_overlap(self.ell, out_of_sample[0], self.binary)
        if not nonparametric:
            return Fit(self._partially_linear(pair, full, exact, predictions), *out_of_sample)
        centre = self.ell - out_of_sample[0]
        if self.binary:
            kept = np.r_[: self.n_covariates + int(self.ell.sum()) // 8][: self.controls.stop]
            basis = np.concatenate([full.features[kept], predictions])
            penalised = slice(self.n_covariates, len(kept))
            score, unmatched = scores.binary_one_step(
                y, self.ell, centre, basis, self.design, penalised
            )
            return Fit(score, out_of_sample[0], out_of_sample[1], unmatched)
        modifiers = np.vstack([predictions.sum(axis=0), self.base.features[:22]])
        curve = scores.Curve(
            y, self.ell, self.ell - exact[0], self._scale, modifiers, full, self.design
        )
        return Fit(curve.derivative(), *out_of_sample)

    def _partially_linear(
        self, pair: Array, full: LeastSquares, exact: Array, predictions: Array
    ) -> Score:
        """Shrink the controls, unless that moves the estimate by more than chance would.

        The predictions already carry most of what W says about the outcome. Shrinking the
        controls then costs almost no bias and leaves more of L, hence more power. Where it does
        bias the estimate, the unpenalised fit disagrees, and takes over.
        """
        ell, y = pair
        shrunk = full.shrunk(self.controls, SHRINKAGE)
        eased = shrunk.residuals(pair)
        safe = scores.partially_linear(*exact)
        weights = eased[0] - eased[0].mean()
        weights /= weights @ ell
        value = float(weights @ y)
        safe_errors = safe.errors / np.sqrt(1 - full.used / len(y))
        errors = (eased[1] - value * eased[0]) / np.sqrt(1 - shrunk.used / len(y))

        noise = self.design.variance((weights - safe.weights) * safe_errors)
        trust = 1 / (1 + ((value - safe.value) ** 2 / (DISAGREEMENT**2 * noise + 1e-300)) ** 2)
        value = safe.value + trust * (value - safe.value)
        weights = safe.weights + trust * (weights - safe.weights)
        errors = safe_errors + trust * (errors - safe_errors)
        if self.design.n_units < len(y):
            # Controls can single out a group and absorb its error, so measure errors without them.
            plain = LeastSquares(
                np.concatenate([self.base.features[: self.n_covariates], predictions])
            )
            errors = plain.restored(
                plain.residuals((y - value * ell)[None])[0], weights, self.design
            )
        # The weights sum to zero against the controls, so a fold's weights mirror the other folds',
        # whose noise its predictions carry. That adds about one part in n for each control.
        return Score(float(value), weights, errors * np.sqrt(1 + full.used / self.n_samples))

    @functools.cached_property
    def _scale(self) -> Array:
        distance = np.abs(self.base.residuals(self.ell[None]))
        return (distance - self.base.shrunk(slice(None), 1.0).residuals(distance))[0]
