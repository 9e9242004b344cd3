"""The engine against DoubleML, and the fast screen against a slow, obvious version of itself."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge

import perturbkit as pk
from perturbkit.api.plan import make_plan
from perturbkit.estimation import partialling
from perturbkit.estimation.coordinates import learner_inputs, locate
from perturbkit.estimation.nuisances import SAMPLES_PER_CONTROL
from perturbkit.estimation.whole_table import controls, outcome_model, regressions, samples
from perturbkit.estimation.whole_table.features import LOG_FLOOR, Features, FeatureSums
from perturbkit.estimation.whole_table.shared_fits import SharedFits
from perturbkit.simplex import closure
from perturbkit.study import as_table


def corrected_error(weights, errors):
    """The small-sample correction as docs/methods.md states it."""
    share = weights**2 / (weights**2).sum()
    kurtosis = max((errors**4).mean() / (errors**2).mean() ** 2, 3)
    errors, df = errors / np.sqrt(1 - share), 2 / (share**2).sum() / (kurtosis - 1)
    sandwich, pooled = (weights**2 * errors**2).sum(), (errors**2).mean() * (weights**2).sum()
    return np.sqrt((df * sandwich + 10 * pooled) / (df + 10))


@pytest.mark.parametrize("learner", [Ridge(0.01), RandomForestRegressor(5, random_state=0)])
def test_estimate_and_error_agree_with_doubleml(narrow, learner):
    doubleml = pytest.importorskip("doubleml")
    z, y = narrow.z.to_numpy(), narrow.y.to_numpy()
    result = pk.estimate(z, y, "cfi_mult", part=0, learner=learner, estimator="partially_linear")
    problem = make_plan(as_table(z), y, pk.Options()).problems[0]
    coordinates, w = locate(pk.perturbation("cfi_mult", part=0), problem.values)
    target, unit = problem.outcomes[0].target(problem.design)
    data = doubleml.DoubleMLData.from_arrays(
        learner_inputs(w, problem.covariates), target, coordinates.ell.round(12)
    )
    peer = doubleml.DoubleMLPLR(data, learner, learner)
    folds = result.folds.iloc[:, 0].to_numpy()
    peer.set_sample_splitting(
        [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(5)]
    ).fit()

    ours, residuals = result.to_frame().iloc[0], result.residuals()
    weights = (residuals["l_residual"] / (residuals["l_residual"] ** 2).sum()).to_numpy()
    errors = (residuals["y_residual"] - ours["estimate"] * residuals["l_residual"]).to_numpy()
    assert ours["estimate"] == pytest.approx(unit * peer.coef[0], rel=1e-9)
    assert np.sqrt((weights**2 * errors**2).sum()) == pytest.approx(unit * peer.se[0], rel=1e-5)
    mirrored = errors * np.sqrt(1 + 4 / len(errors))
    assert ours["std_error"] == pytest.approx(corrected_error(weights, mirrored), rel=1e-5)
    assert ours["std_error"] == pytest.approx(unit * peer.se[0], rel=0.05)


def dense_features(z):
    logs = np.log(np.where(z > 0, z, 1)) - LOG_FLOOR
    return np.stack([z > 0, np.sqrt(z), (z > 0) * logs], axis=2).reshape(len(z), -1)


@pytest.mark.parametrize("parts", [[0], [17], [2, 5, 30]])
def test_feature_sums_equal_the_features_of_the_table_closed_again(study, parts):
    z = closure(study.counts.to_numpy(float))
    weights = np.random.default_rng(0).normal(size=(3 * z.shape[1], 2))
    features = Features(sparse.csr_array(z))
    removal, without = features.without([np.array(parts)]), z.copy()
    without[:, parts] = 0
    expected = dense_features(closure(without)) @ weights
    found = FeatureSums(features, weights).after(removal).T
    assert found == pytest.approx(expected[removal.rows], abs=1e-4)


def residual(x, target, penalties):
    """What ridge regression on the columns of x leaves, and the degrees of freedom it uses."""
    varies = x.std(axis=0) > 1e-5 * np.abs(x).max(axis=0)
    x, penalties = x[:, varies] - x[:, varies].mean(axis=0), penalties[varies]
    x = x / np.linalg.norm(x, axis=0)
    hat = x @ np.linalg.solve(x.T @ x + np.diag(penalties + 1e-4), x.T)
    return target - target.mean() - hat @ target, np.trace(hat)


def slow_controls(fits, counts, part, rows, ell):
    """The covariate, summaries and picked features of one part, and then its predictions."""
    rest = closure(counts * (np.arange(counts.shape[1]) != part))
    everything, folds = dense_features(rest), fits.problem.folds[0]
    summaries = everything @ fits.controls.summary_weights
    axes = (summaries + fits.controls._origin.T)[:, outcome_model.AXES]
    predictions = np.zeros((len(counts), 5))
    for fold, model in enumerate(fits.outcome(0, 0).predictions._models):
        own = np.c_[
            everything @ model.slopes - model.offsets,
            model.from_subcomposition(rest[:, model.parts]),
            model.community.predict(axes),
        ]
        predictions[folds == fold] = np.c_[own[folds == fold], model.from_covariates]

    if len(rows) - 1 < samples.FEWEST_FOR_EACH_PREDICTION:
        predictions = np.outer(predictions @ [0.5, 1, 1, 0.5, 1], [1, 0, 0, 0, 0])
    most = len(rows) // SAMPLES_PER_CONTROL
    first = np.c_[fits.covariates.T, summaries[:, :most]][rows]
    left = residual(first, ell, np.zeros(first.shape[1]))[0]
    whole = dense_features(closure(counts))
    present, logs = whole[:, ::3], whole[:, 2::3]
    # A log's spread where its part is present is that in the whole table.
    inner = (logs**2).sum(0) / present.sum(0) - (logs.sum(0) / present.sum(0)) ** 2
    share = present[rows].mean(axis=0)
    variances = np.zeros(whole.shape[1])
    variances[::3] = share * (1 - share)
    variances[2::3] = logs[rows].mean(0) ** 2 * (1 / np.maximum(share, 1e-9) - 1) + share * inner
    spread = np.where(variances > 1e-4, np.sqrt(np.abs(variances)), np.inf)
    strength = np.abs(left @ whole[rows]) / spread / np.linalg.norm(left)
    strength[3 * part : 3 * part + 3] = 0
    count = min(most, controls.MOST_PICKED, (strength > controls.THRESHOLD).sum())
    return np.c_[first, everything[rows][:, np.argsort(-strength)[:count]], predictions[rows]]


def slow_screen_row(fits, counts, y, part, effect):
    """One part from scratch, in dense double precision, with only the fitted models borrowed."""
    share = closure(counts)[:, part]
    rows = np.arange(len(y)) if effect == "cke" else np.flatnonzero(share > 0)
    ell = (share == 0) * 1.0 if effect == "cke" else np.log(share[rows] / (1 - share[rows]))
    x, n, y = slow_controls(fits, counts, part, rows, ell), len(y), y[rows]

    none = np.zeros(x.shape[1])
    (r_l, used), (r_y, _) = residual(x, ell, none), residual(x, y, none)
    penalties = none.copy()
    penalties[len(fits.covariates) : -5] = regressions.SHRINKAGE
    eased = residual(x, ell, penalties)[0]
    safe, bold, left = r_l / (r_l @ ell), eased / (eased @ ell), 1 - used / (len(rows) - 1)
    noise = np.linalg.norm((bold - safe) * (r_y - (safe @ r_y) * r_l)) / np.sqrt(left)
    gap = (bold - safe) @ y / noise
    trust = fits.outcome(0, 0).locality / (1 + (gap / partialling.DISAGREEMENT) ** 4)
    t = safe @ y / np.linalg.norm(safe * (r_y - (safe @ r_y) * r_l)) * np.sqrt(left)
    trust /= 1 + (t / partialling.EVIDENT) ** 4
    weights = safe + trust * (bold - safe)
    move = (weights - safe) @ y / np.linalg.norm(weights * (r_y - (safe @ r_y) * r_l))
    widening = 1 + partialling.BIAS_SHARE * move**2 * left
    errors = (r_y - (weights @ y) * r_l) * np.sqrt(widening * (1 + used / n) / left)
    return weights @ y, corrected_error(weights, errors)


@pytest.mark.parametrize("follows_community", [(1, 2), (-2, -1)])
def test_the_fast_screen_matches_the_slow_one(study, monkeypatch, follows_community):
    where = "perturbkit.estimation.whole_table.shared_fits.FOLLOWS_COMMUNITY"
    monkeypatch.setattr(where, follows_community)  # with the controls shrunk, and not
    counts, y = study.counts, study.metadata["outcome"]
    fits = SharedFits(make_plan(as_table(counts), y, pk.Options()).problems[0])
    frame = pk.screen(counts, y, estimator="partially_linear").to_frame()
    frame = frame.query("status == 'ok' and n_moving > 60")
    assert len(frame) > 60
    for row in frame.itertuples():
        part = counts.columns.get_loc(row.part)
        value, error = slow_screen_row(fits, counts.to_numpy(float), y.to_numpy(), part, row.effect)
        assert row.estimate_among_moving == pytest.approx(value, abs=0.02 * error)
        assert row.std_error_among_moving == pytest.approx(error, rel=0.01)


@pytest.mark.parametrize("design", ["groups", "within", "weights"])
def test_a_stack_gives_what_its_effects_give_alone(study, design):
    class OneByOne(pk.Estimator):
        def score(self, nuisances):
            return pk.registry.estimator("partially_linear").score(nuisances)

    column = study.metadata["age" if design == "weights" else "household"]
    stacked, alone = (
        pk.screen(study.counts, study.metadata["outcome"], estimator=e, **{design: column})
        for e in ("partially_linear", OneByOne())
    )
    columns = ["estimate", "std_error", "df", "r2_l"]
    pd.testing.assert_frame_equal(
        stacked.to_frame()[columns], alone.to_frame()[columns], rtol=5e-3, atol=2e-4
    )


def test_the_fast_screen_agrees_with_cross_fitting_part_by_part(study):
    parts, y = study.counts.columns[6:14], study.metadata["outcome"]
    fast = pk.screen(study.counts, y, parts=parts).to_frame()
    slow = pk.screen(study.counts, y, parts=parts, nuisances="per_part").to_frame()
    assert (set(fast["nuisances"]), set(slow["nuisances"])) == ({"whole_table"}, {"per_part"})
    gaps = np.abs((fast["estimate"] - slow["estimate"]) / slow["std_error"])
    assert gaps.mean() < 0.7
    assert gaps.max() < 2.5
    assert fast["estimate"].corr(slow["estimate"]) > 0.9
    assert (fast["std_error"] / slow["std_error"]).between(0.7, 1.2).all()


@pytest.mark.parametrize("design", ["groups", "weights"])
def test_each_standard_error_is_that_of_its_influence_values(study, design):
    column = study.metadata["age" if design == "weights" else "household"]
    result = pk.screen(study.counts, study.metadata["outcome"], **{design: column})
    shares = result.influence / len(result.samples)
    totals = shares.groupby(column).sum(min_count=1) if design == "groups" else shares
    errors = np.sqrt((totals**2).sum(min_count=1)).to_numpy()
    assert errors == pytest.approx(result.to_frame()["std_error"].to_numpy(), rel=1e-4, nan_ok=True)
