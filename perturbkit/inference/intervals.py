"""Intervals and p-values, one at a time and for many effects together."""

import numpy as np
from scipy import special

from perturbkit.simplex import Array

_CELLS_PER_BLOCK = 1_000_000


def t_quantile(tail: float, df: Array) -> Array:
    """The value that |t| exceeds with probability `tail`."""
    return -special.stdtrit(df, tail / 2)


def p_values(estimate: Array, std_error: Array, df: Array) -> Array:
    """Two-sided, from the t distribution."""
    return 2 * special.stdtr(df, -np.abs(estimate / std_error))


def q_values(p: Array) -> Array:
    """Benjamini-Hochberg, over the m p-values that exist: the least m p₍ₖ₎ / k from each rank k up.

    SciPy has it too, in a module that takes longer to load than most commands take to run.
    """
    m = np.count_nonzero(~np.isnan(p))
    order = np.argsort(p)[:m]  # NaN sorts last
    bounds = p[order] * (m / np.arange(1, m + 1))
    q = np.full(len(p), np.nan)
    q[order] = np.minimum.accumulate(bounds[::-1])[::-1]
    return q


def multiplier_bootstrap(
    totals: Array, p: Array, level: float, draws: int, seed: int
) -> tuple[Array, float]:
    """Romano-Wolf p-values, and the pointwise tail that gives a simultaneous band at `level`.

    `totals` (effects, units) holds each unit's contribution to each effect's error, and each unit
    gets one Gaussian multiplier. Effects are compared as normal scores of their own p-values,
    which carries each one's small-sample correction over.
    """
    order = np.argsort(-p, kind="stable")  # the weakest first, so a running maximum steps down
    scores = -special.ndtri(p[order] / 2)
    loadings = totals[order].astype(np.float32, copy=False)
    loadings /= np.abs(loadings).max(axis=1, keepdims=True)
    loadings /= np.linalg.norm(loadings, axis=1, keepdims=True)
    if loadings.shape[1] > 1.5 * len(loadings):
        # The same joint distribution from fewer random numbers.
        correlation = (loadings @ loadings.T).astype(float)
        correlation.flat[:: len(p) + 1] += 1e-4
        loadings = np.linalg.cholesky(correlation).astype(np.float32)
    generator, exceeded, maxima = np.random.default_rng(seed), np.zeros(len(p)), []
    block = max(256, _CELLS_PER_BLOCK // max(loadings.shape))
    for first in range(0, draws, block):
        shape = min(block, draws - first), loadings.shape[1]
        drawn = np.abs(generator.standard_normal(shape, np.float32) @ loadings.T)
        np.maximum.accumulate(drawn, axis=1, out=drawn)
        exceeded += (drawn >= scores.astype(np.float32)).sum(axis=0)
        maxima.append(drawn[:, -1].copy())
    # Bonferroni's bound holds too, and reaches below what the number of draws can resolve.
    stepwise = np.clip((exceeded + 1) / (draws + 1), p[order], p[order] * np.arange(1, len(p) + 1))
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(stepwise[::-1])[::-1]
    tail = 2 * special.ndtr(-float(np.quantile(np.concatenate(maxima), level)))
    return adjusted, float(np.clip(tail, (1 - level) / len(p), 1 - level))


def wald_p_value(estimates: Array, totals: Array, df: float) -> float:
    """Wald's test that all the estimates have mean zero, against an F distribution.

    `totals` (estimates, units) holds each unit's contribution to each estimate's error.
    """
    statistic = estimates @ np.linalg.pinv(totals @ totals.T) @ estimates
    return float(special.fdtrc(len(estimates), df, statistic / len(estimates)))
