"""One effect from several cohorts: random effects, with the Hartung-Knapp interval.

Cohort i estimates θ_i with variance v_i, and the θ_i scatter about their mean μ with variance τ².
With weights w_i = 1 / (v_i + τ²), μ̂ is the weighted mean and Q(τ²) = Σ w_i (θ̂_i − μ̂)².
"""

import attrs
import numpy as np
from scipy import special

from perturbkit.inference import intervals
from perturbkit.simplex import Array

_NEWTON_STEPS = 60  # each at least doubles a τ² that is far too small


@attrs.frozen(eq=False)
class Pooled:
    """For each effect: the columns of its row, and each cohort's share of the weight."""

    columns: dict[str, Array]
    weights: Array


def pool(estimates: Array, std_errors: Array, level: float) -> Pooled:
    """Pool arrays (effects, cohorts), which are NaN where a cohort has no estimate.

    Every effect needs two cohorts. Hartung and Knapp's variance of μ̂ is Q / ((k − 1) Σ w), on
    k − 1 degrees of freedom. Cohorts that agree by chance make it tiny, so neither the interval
    nor the p-value may claim more than those of one common effect would.
    """
    present = ~np.isnan(estimates)
    values, variances = np.where(present, estimates, 0), np.where(present, std_errors**2, np.inf)
    df = present.sum(axis=1) - 1
    between = _paule_mandel(values, variances, df)
    weights, mean, q = _weighted(values, variances + between[:, None])
    precision, _, cochran = _weighted(values, variances)

    errors = np.sqrt([q / df / weights.sum(axis=1), 1 / precision.sum(axis=1)])
    dfs = np.array([df, np.full(len(df), np.inf)])
    margins = errors * intervals.t_quantile(1 - level, dfs)
    wider = margins.argmax(axis=0), np.arange(len(df))
    with np.errstate(divide="ignore", invalid="ignore"):  # cohorts may agree exactly
        p = np.fmax(*intervals.p_values(mean, errors, dfs))
    columns = {
        "estimate": mean,
        "std_error": errors[wider],
        "ci_low": mean - margins[wider],
        "ci_high": mean + margins[wider],
        "p_value": p,
        "df": dfs[wider],
        "tau": np.sqrt(between),
        "i_squared": 1 - df / np.maximum(cochran, df),
        "p_heterogeneity": special.chdtrc(df, cochran),
    }
    return Pooled(columns, weights / weights.sum(axis=1, keepdims=True))


def _weighted(values: Array, variances: Array) -> tuple[Array, Array, Array]:
    """The weights, the weighted mean and Q."""
    weights = 1 / variances
    mean = (weights * values).sum(axis=1) / weights.sum(axis=1)
    return weights, mean, (weights * (values - mean[:, None]) ** 2).sum(axis=1)


def _paule_mandel(values: Array, variances: Array, df: Array) -> Array:
    """The τ² at which Q equals its expectation. Q is convex, so Newton climbs to it from zero."""
    between = np.zeros(len(values))
    for _ in range(_NEWTON_STEPS):
        weights, mean, q = _weighted(values, variances + between[:, None])
        if not (short := q > df * (1 + 1e-10)).any():
            break
        descent = ((weights * (values - mean[:, None])) ** 2).sum(axis=1)
        between[short] += (q - df)[short] / descent[short]
    return between
