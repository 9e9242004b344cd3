"""The moment condition for a constant slope, from regressions of L and the outcome on controls."""

from typing import Any

import numpy as np

from perturbkit.estimation.least_squares import LeastSquares
from perturbkit.estimation.nuisances import Partialled
from perturbkit.simplex import Array

#: The disagreement, in standard errors, at which the unpenalised fit takes half of the weight.
DISAGREEMENT = 3.0
#: So it does at an effect of this many: the penalty's bias grows with the effect, and an evident
#: one needs no more power.
EVIDENT = 7.0
#: The share of the squared move from the unpenalised estimate that is taken to be bias.
BIAS_SHARE = 0.5


def partial_out(
    ell: Array,
    y: Array,
    controls: LeastSquares,
    n_samples: float,
    eased: tuple[LeastSquares, float] | None = None,
    without_features: LeastSquares | None = None,
    pair: Any = None,
) -> tuple[Partialled, Array, Array]:
    """The condition, and the residuals of L and y as they would be out of sample.

    Only the predictions among the controls need to be out of fold. The weights that the regression
    puts on the outcome come from the compositions, so all samples can be used for them at once.

    Args:
        n_samples: How many samples the predictions were learned from. For a family whose
            variance is known, infinite: its Wald test is cautious enough as it is.
        eased: The same regression with a penalty, which leaves more of L and so has more power;
            and the most weight that it may get.
        without_features: The regression on the covariates and predictions alone. With groups, the
            errors are measured by it, since other controls can single out a group.
        pair: L and y, if the controls can take them in a quicker form than an array.
    """
    design, pair = controls.design, np.array([ell, y]) if pair is None else pair
    left = controls.share_left[..., None]
    if eased is None:
        exact = list(controls.residuals(pair))
        instrument, sides, widening = exact[0], exact, np.ones(left.shape)
    else:
        *exact, shrunk = controls.residuals_beside(eased[0], pair)
        sides = [design.absorb(ell), design.absorb(y)]
        instrument, widening = _blended(exact, shrunk, sides, controls, eased[1])

    def errors(slope: Array) -> Array:
        slope = np.expand_dims(slope, -1)
        if without_features is None:
            # The weights sum to zero against the controls, so a fold's weights mirror the other
            # folds', whose noise its predictions carry. That adds about one part in n for each.
            mirrored = 1 + controls.used[..., None] / n_samples
            return (exact[1] - slope * exact[0]) * np.sqrt(widening * mirrored / left)
        residuals = without_features.residuals((y - slope * ell)[None])[0]
        return without_features.undo_leverage(residuals, design.weigh(instrument)) * np.sqrt(
            widening
        )

    return Partialled(instrument, sides[0], sides[1], errors), exact[0] / left, exact[1] / left


def _blended(
    exact: list[Array], eased: Array, centred: list[Array], controls: LeastSquares, most: float
) -> tuple[Array, Array]:
    """The shrunk fit's instrument, unless it moves the estimate by more than chance would; and
    the factor on the variance that allows for its bias.

    The predictions already carry most of what W says about the outcome, so shrinking the other
    controls costs almost no bias. Where it does, the unpenalised fit disagrees, and takes over.
    """
    design = controls.design

    def mean_product(first: Array, second: Array) -> Array:
        return (np.vecdot(design.weigh(first), second) / design.n_samples)[..., None]

    safe, bold = (r * (1 / (mean_product(r, centred[0]) + 1e-300)) for r in (exact[0], eased))
    errors, gap = exact[1] - mean_product(safe, exact[1]) * exact[0], bold - safe

    def variance(instrument: Array) -> Array:
        return design.variance(design.weigh(instrument) * errors) / controls.share_left + 1e-300

    def square(instrument: Array) -> Array:
        return np.vecdot(design.weigh(instrument), centred[1]) ** 2

    def fade(instrument: Array, half_way: float) -> Array:
        """From 1 to 0, as the t statistic of the instrument's product with y passes `half_way`."""
        ratio = square(instrument) / (half_way**2 * variance(instrument))
        return 1 / (1 + np.minimum(ratio, 1e6)[..., None] ** 2)

    step = most * fade(gap, DISAGREEMENT) * fade(safe, EVIDENT) * gap
    blend = safe + step
    return blend, 1 + BIAS_SHARE * (square(step) / variance(blend))[..., None]
