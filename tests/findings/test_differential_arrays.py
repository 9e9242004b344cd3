"""The pieces of the comparison, against slow and obvious versions, and its error rates."""

import numpy as np
import pytest
from scipy import sparse, stats

from perturbkit.findings.differential import compare
from perturbkit.findings.differential.chance import _SHRINKAGE, _held_out
from perturbkit.findings.differential.multiplicity import adaptive_q_values, simes
from perturbkit.findings.differential.regression import Regression
from perturbkit.findings.differential.scores import Ladder
from perturbkit.findings.differential.typical import find_typical
from perturbkit.study import Design


def community(rng, n=100, d=60, shared=0.0):
    """Shares with sparse, skewed parts. `shared` is the loading on one factor."""
    loadings = shared * np.resize([1, -1, 0], d)
    logs = np.linspace(0, -7, d) + rng.normal(size=(n, d)) + rng.normal(size=(n, 1)) * loadings
    return np.exp(logs)


def sequenced(rng, amounts, depth=3000):
    depth = np.broadcast_to(depth, len(amounts))[:, None]
    return rng.poisson(depth * amounts / amounts.sum(axis=1, keepdims=True))


def compared(counts, exposure, covariates=None, **design):
    covariates = np.empty((len(counts), 0)) if covariates is None else covariates
    values = sparse.csr_array(counts.astype(float))
    return compare(values, exposure.astype(float), covariates, Design(len(counts), **design))


@pytest.mark.parametrize("count", [1, 3, 40, 100_000])
def test_a_thinned_score_is_the_mean_over_all_random_thinnings(count):
    rungs, kept = np.array([[0.9], [0.2], [1e-3], [1e-6]], np.float32), 0.3
    weights, left = np.array([[1.0, 2.0, 0.5, 3.0]]), np.arange(count + 1)
    after = weights @ (1 - (1 - rungs.astype(float)) ** left)
    cell = sparse.csc_array([[float(count)]])
    score, _ = Ladder(rungs, np.ones(1)).score(cell, weights, np.array([kept]))
    assert score[0, 0] == pytest.approx(after[0] @ stats.binom.pmf(left, count, kept), rel=1e-4)


def test_the_sparse_regression_is_weighted_least_squares_with_hc2_errors():
    rng = np.random.default_rng(0)
    exposure, covariates, weights = rng.normal(size=40), rng.normal(size=(40, 2)), rng.random(40)
    y = rng.poisson(0.5, (40, 5)) * 1.0
    x, root = np.c_[exposure, np.ones(40), covariates], np.sqrt(weights)[:, None]
    solver = np.linalg.pinv(root * x) * root.T
    terms = (solver[0] / np.sqrt(1 - np.diag(x @ solver)))[:, None] * (y - x @ solver @ y)
    regression = Regression.on(exposure, covariates, Design(40, weights=weights))
    assert regression.contrast == pytest.approx(solver[0])
    assert regression.contributions(sparse.csc_array(y)) == pytest.approx(terms)
    pooled = (terms**2 / solver[0, :, None] ** 2).mean(axis=0) * (solver[0] @ solver[0])
    larger = np.maximum(pooled, (terms**2).sum(axis=0))
    assert regression.variances(sparse.csc_array(y)) == pytest.approx(larger)


def test_pairs_get_the_paired_t_test():
    y = np.random.default_rng(0).random((24, 3))
    regression = Regression.on(
        np.arange(24) % 2, np.empty((24, 0)), Design(24, within=np.arange(24) // 2)
    )
    t = regression.contrast @ y / np.sqrt(regression.variances(sparse.csc_array(y)))
    assert t == pytest.approx(stats.ttest_rel(y[1::2], y[::2]).statistic)
    assert regression.df == pytest.approx(11)


def test_held_out_errors_are_those_of_refitting_without_each_unit():
    units = np.random.default_rng(0).normal(size=(8, 12)) / np.sqrt(8)

    def precision(rows):
        return np.linalg.inv((1 - _SHRINKAGE) * rows.T @ rows + _SHRINKAGE * np.eye(12))

    without = [precision(np.delete(units, k, axis=0)) for k in range(8)]
    slow = np.array([unit @ own / np.diag(own) for unit, own in zip(units, without, strict=True)])
    assert _held_out(units, precision(units)) == pytest.approx(slow, abs=1e-5)


def test_many_parts_that_move_one_way_leave_the_centre_alone():
    rng = np.random.default_rng(0)
    changes = 5 + np.r_[np.zeros(600), rng.uniform(0.6, 2, 400)] + 0.3 * rng.normal(size=1000)
    assert np.median(changes) > 5.2
    assert find_typical(changes, np.full(1000, 0.09)).centre == pytest.approx(5, abs=0.05)


def test_multiplicity_skips_gaps():
    p = np.array([0.001, 0.01, 0.02, 0.03, 0.04, 0.9, np.nan])
    expected = np.maximum(stats.false_discovery_control(p[:6]) * 2 / 3, p[:6])
    assert adaptive_q_values(p) == pytest.approx([*expected, np.nan], nan_ok=True)
    joint = simes(np.array([[0.04, 0.01, np.nan], [0.03, np.nan, np.nan]]))
    assert joint == pytest.approx([0.04, 0.01, np.nan], nan_ok=True)


def test_rare_and_common_parts_get_unbiased_fold_changes_under_a_bloom():
    rng, arm, truth = np.random.default_rng(0), np.arange(1500) % 2, np.zeros(60)
    truth[[0, 10, 30, 50, 55, 58]] = [3, -2, 1, 2, -1, 3]
    found = compared(sequenced(rng, community(rng, 1500) * 2 ** np.outer(arm, truth)), arm)
    assert np.abs((found.log2_fold_change - truth) / found.std_error).max() < 3.5
    assert found.std_error.max() < 0.25
    excludes_zero = (found.ci_low > 0) | (found.ci_high < 0)
    assert (excludes_zero == (found.p_value < 0.05)).all()


def null_study(rng, kind):
    """A study in which no part differs, with something that would fool a plain test."""
    n, amounts = 120, community(rng, 120, shared=1)
    arm, depth, people = np.arange(n) % 2, 3000, np.arange(n) // 4
    extra = {}
    if kind in ("depth", "shares", "per million"):
        depth = np.where(arm, 300, 6000)
    elif kind == "spread":
        depth = np.where(arm, 2000, rng.choice([100, 40_000], n))
    elif kind == "small arm":
        arm = np.arange(n) < 10
    elif kind == "batch":
        batch = np.where(rng.random(n) < 0.8, arm, 1 - arm)
        amounts *= 8.0 ** np.outer(batch, rng.random(60) < 0.3)
        extra = {"covariates": batch[:, None] * 1.0}
    elif kind == "groups":
        arm, amounts = people % 2, amounts * rng.lognormal(size=(30, 60))[people]
        extra = {"groups": people}
    counts = sequenced(rng, amounts, depth)
    shares = counts / counts.sum(axis=1, keepdims=True)
    return {"shares": shares, "per million": np.rint(1e6 * shares)}.get(kind, counts), arm, extra


@pytest.mark.parametrize(
    "kind", ["depth", "shares", "per million", "spread", "small arm", "batch", "groups"]
)
def test_unchanged_parts_are_not_found(kind):
    studies = [null_study(np.random.default_rng(seed), kind) for seed in range(15)]
    p = np.concatenate([compared(x, arm, **extra).p_value for x, arm, extra in studies])
    assert 0.015 < np.mean(p < 0.05) < 0.07
    assert np.sum(p < 0.001) <= 4


@pytest.mark.parametrize("shift", [0, 1.5])
def test_chance_imbalance_is_taken_out_but_a_shifted_community_is_not(shift):
    arm, loadings = np.arange(100) % 2, np.resize([1, -1, 0], 60) * (np.arange(60) < 36)
    errors, changes = [], []
    for rng in map(np.random.default_rng, range(8)):
        factor = 1.5 * rng.normal(size=100) + shift * arm
        found = compared(
            sequenced(rng, community(rng) * np.exp(np.outer(factor, loadings)), 1e6), arm
        )
        errors.append(found.std_error[loadings != 0].mean() * np.log(2))
        changes.append(found.log2_fold_change @ loadings / 24 * np.log(2))
    if shift:
        assert np.mean(changes) == pytest.approx(shift, rel=0.15)
    else:
        assert np.mean(errors) < 0.8 * np.sqrt((1 + 1.5**2) * 4 / 100)


def test_a_stratum_with_one_exposure_is_on_neither_side():
    stratum, exposure = np.arange(60) % 3, np.arange(60) % 2
    exposure[stratum == 0] = 1
    regression = Regression.on(exposure * 1.0, np.eye(3)[stratum], Design(60))
    assert np.array_equal(regression.contrast == 0, stratum == 0)


def test_of_two_parts_neither_is_typical():
    rng, arm = np.random.default_rng(0), np.arange(100) % 2
    amounts = np.exp(0.3 * rng.normal(size=(100, 2)) + np.outer(arm, [0.5, 0]))
    found = compared(sequenced(rng, amounts), arm)
    assert found.relative_to == "total"
    assert found.ci_high[1] < 0 < found.ci_low[0]


def test_the_robust_variance_allows_for_covariates_of_the_groups():
    generator, groups = np.random.default_rng(0), np.arange(240) % 24
    exposure, covariates = generator.normal(size=240), generator.normal(size=(24, 8))[groups]
    regression = Regression.on(exposure, covariates, Design(240, groups))
    scores = generator.normal(size=(24, 4000))[groups]
    robust = np.sum(regression.contributions(sparse.csc_array(scores)) ** 2, axis=0)
    assert robust.mean() == pytest.approx(np.var(regression.contrast @ scores), rel=0.1)
