"""The overall test and the drivers on arrays, where there is nothing to find or only some."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge as ReferenceRidge
from sklearn.metrics import roc_auc_score

import perturbkit as pk
from perturbkit.findings.community import Community
from perturbkit.findings.drivers.families import Families
from perturbkit.findings.drivers.selection import Candidate, candidates, select
from perturbkit.findings.explained import weighted_auc
from perturbkit.findings.overall import overall_p
from perturbkit.findings.projection import Projection
from perturbkit.findings.ridge import Ridge
from perturbkit.study import Design, Outcome

N, D = 120, 30
GROUPS = np.arange(N) // 4


@pytest.fixture
def generator():
    return np.random.default_rng(0)


def counts_along(axis, generator, depth=2000):
    """Sparse counts in which most parts follow one axis, up or down."""
    logs = generator.normal(size=(N, D)) + np.outer(axis, np.resize([1.5, -1.5, 0.5], D))
    amounts = np.exp(logs + np.linspace(2, -4, D))
    return generator.poisson(np.c_[depth] * amounts / amounts.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("cause", ["curved covariate", "groups", "weights"])
def test_the_overall_test_keeps_its_level(cause, generator):
    axis = generator.normal(size=N)
    covariates, design, shared = np.empty((N, 0)), Design(N), 0
    if cause == "groups":
        axis, design, shared = axis[GROUPS], Design(N, GROUPS), 2
    elif cause == "weights":
        design = Design(N, weights=np.exp(generator.normal(size=N)))
    else:
        covariates = axis[:, None]
    community = Community(sparse.csr_array(counts_along(axis, generator)), covariates, design)
    p = []
    for seed in range(100):
        y = (covariates**2).sum(axis=1) + generator.normal(size=N)
        y += shared * generator.normal(size=N)[GROUPS]
        p.append(overall_p(community, community.projection.response(Outcome("y", y)), 99, seed))
    assert np.mean(np.array(p) <= 0.05) <= 0.1
    assert 0.35 < np.median(p) < 0.65


def test_one_arm_sequenced_less_deeply_is_no_signal(generator):
    axis, arm = generator.normal(size=N), np.arange(N) % 2
    depth = 3000 * np.exp(0.5 * axis) * np.where(arm, 0.3, 1)  # depth follows the community too
    counts = pd.DataFrame(counts_along(axis, generator, depth))
    [row] = pk.screen(counts, arm, "cfi_mult", parts=[0]).overall().itertuples()
    assert row.p_value > 0.05
    assert "at one depth" in row.note


def test_markers_of_a_community_type_are_not_blamed_for_it(generator):
    false = []
    for _ in range(8):
        counts = counts_along(np.resize([-1.5, 1.5], N), generator)
        logs = np.log1p(counts[:, : D // 2])
        logs -= logs.mean(axis=1, keepdims=True)
        y = np.linalg.svd(logs - logs.mean(axis=0), full_matrices=False)[0][:, 0] > 0
        community = Community(sparse.csr_array(counts), np.empty((N, 0)), Design(N))
        response = community.projection.response(Outcome("y", y * 1.0))
        [drivers] = select([candidates(community, Families(community, []), response)])
        false += [driver for driver in drivers if min(driver.found.parts) >= D // 2]
    assert not false


def test_the_smallest_set_that_passes_stands_for_those_around_it():
    def tested(parts, by_chance):
        return Candidate(parts, 1, by_chance / 10, 0.1)

    sets = [tested((0, 1, 2), 1e-9), tested((0,), 0.01), tested((4,), 0.09), tested((5,), 0.2)]
    [drivers] = select([sets])
    assert [(d.found.parts, round(d.q_value, 3)) for d in drivers] == [((0,), 0.01), ((4,), 0.045)]
    # Among ten outcomes the bar is ten times as high, and only the wider set clears it.
    assert [d.found.parts for d in select([sets] + [[]] * 9)[0]] == [(0, 1, 2)]


def test_the_ridge_matches_scikit_learn_and_its_evidence_the_formula(generator):
    x, y = generator.normal(size=(5, 40)), generator.normal(size=40)
    fit = Ridge([(x, [3.0])], y, df=40)
    assert fit.slopes == pytest.approx(
        ReferenceRidge(3, fit_intercept=False).fit(x.T, y).coef_, abs=1e-4
    )
    covariance = np.eye(40) + x.T @ x / 3
    expected = 40 * np.log(y @ np.linalg.solve(covariance, y)) + np.linalg.slogdet(covariance)[1]
    assert fit.evidences[0] == pytest.approx(-expected / 2, abs=1e-2)


def test_the_auc_matches_scikit_learn_with_ties_and_weights(generator):
    case, weights = generator.random(N) < 0.3, generator.random(N)
    score = np.round(case + generator.normal(size=N))
    found = weighted_auc(case, score, Design(N, weights=weights), 2.0)
    assert found.explained == pytest.approx(roc_auc_score(case, score, sample_weight=weights))
    perfect = weighted_auc(case, case * 1.0, Design(N), 2.0)
    assert 0.8 < perfect.ci_low < 0.999 < perfect.explained


def test_residuals_keep_nothing_of_a_large_mean():
    values = (100 + np.random.default_rng(0).normal(size=(5, 169))).astype(np.float32)
    projection = Projection(np.empty((169, 0)), Design(169))
    assert np.abs(projection.residuals(values).sum(axis=1)).max() < 3e-5
