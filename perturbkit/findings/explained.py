"""How much of an outcome the composition predicts out of sample, beyond the covariates."""

from typing import NamedTuple

import numpy as np
from scipy import special

from perturbkit.findings.community import Community
from perturbkit.findings.ridge import BACKGROUND, CHOSEN, Ridge
from perturbkit.inference.intervals import t_quantile
from perturbkit.simplex import Array
from perturbkit.study import Design, Outcome

ROUNDS, PARTS_PER_ROUND = 4, 5


class Explained(NamedTuple):
    measure: str
    explained: float
    ci_low: float
    ci_high: float


def explained(community: Community, outcome: Outcome, folds: Array, level: float) -> Explained:
    """The AUC for two levels; otherwise the R² of what the covariates leave of the outcome."""
    projection, design = community.projection, community.projection.design
    y = projection.response(outcome)
    predicted = np.zeros_like(y)
    for fold in np.unique(folds):
        predicted[folds == fold] = _predict(community, y, folds != fold)
    quantile = float(t_quantile(1 - level, np.array(design.n_units - 1)))
    if outcome.levels is not None and len(outcome.levels) == 2:
        return weighted_auc(
            outcome.values == 1, predicted / projection.root_weights, design, quantile
        )
    return _r_squared(y, predicted, design, quantile)


def _predict(community: Community, y: Array, train: Array) -> Array:
    """A ridge fit to the components, and to the parts that stand out from what those leave."""
    pooled, n = community.pooled, len(y)
    size = community.strengths / community.strengths[: len(y) // 10 + 1].mean()
    background = (community.components * (np.sqrt(n) * size[:, None])).astype(np.float32)
    picked = np.empty(0, dtype=int)
    df = community.projection.df * train.mean()
    for rounds_left in reversed(range(ROUNDS + 1)):
        parts = pooled[picked] * n**0.5
        blocks = [(background[:, train], BACKGROUND), (parts[:, train], CHOSEN)]
        fit = Ridge(blocks, y[train], df)
        residual = np.zeros_like(y)
        residual[train] = fit.residual
        t_squared = (pooled @ residual) ** 2 * n / (residual @ residual)
        best = np.argsort(-t_squared, kind="stable")[:PARTS_PER_ROUND]
        # About what the best of this many parts would reach by chance.
        best = np.setdiff1d(best[t_squared[best] > 2 * np.log(len(pooled))], picked)
        if not (len(best) and rounds_left):
            break
        picked = np.append(picked, best)
    return fit.slopes @ np.vstack([background, parts])[:, ~train]


def _r_squared(y: Array, predicted: Array, design: Design, quantile: float) -> Explained:
    """1 - Σ(y - ŷ)² / Σy², with a normal interval for the log of that ratio."""
    missed, total = (y - predicted).astype(float) ** 2, y.astype(float) ** 2
    ratio = missed.sum() / total.sum()
    margin = quantile * np.sqrt(design.variance(missed / missed.sum() - total / total.sum()))
    return Explained("R²", 1 - ratio, 1 - ratio * np.exp(margin), 1 - ratio * np.exp(-margin))


def weighted_auc(case: Array, score: Array, design: Design, quantile: float) -> Explained:
    """The chance that a case outscores a control, with DeLong's variance on the logit scale."""
    ranks = np.unique(score, return_inverse=True)[1]
    weights = design.weigh(np.array([~case, case], dtype=float))
    weights /= weights.sum(axis=1, keepdims=True)
    at_rank = np.array([np.bincount(ranks, arm) for arm in weights])
    controls_below, cases_below = (at_rank.cumsum(axis=1) - at_rank / 2)[:, ranks]
    auc = float(np.clip(weights[1] @ controls_below, 0, 1))
    errors = weights[1] * (controls_below - auc) + weights[0] * (1 - cases_below - auc)
    # A perfect score shows no variance. One sample of the smaller arm could have been missed.
    one_sample = 1 / min(case.sum(), (~case).sum())
    centre = np.clip(auc, one_sample / 2, 1 - one_sample / 2)
    error = np.sqrt(max(design.variance(errors), one_sample**2 / 4)) / (centre * (1 - centre))
    low, high = special.expit(special.logit(centre) + quantile * error * np.array([-1, 1]))
    return Explained("AUC", auc, min(low, auc), max(high, auc))
