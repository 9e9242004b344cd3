"""The engine against DoubleML, and the fast screen against a slow, obvious version of itself."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge

import perturbkit as pk
from perturbkit.api.plan import make_plan
from perturbkit.estimation.coordinates import learner_inputs, split
from perturbkit.estimation.whole_table import controls, regression
from perturbkit.estimation.whole_table.features import LOG_FLOOR, Features, Readout
from perturbkit.estimation.whole_table.screen import SharedFits
from perturbkit.simplex import closure
from perturbkit.study import as_table


def corrected_error(weights, errors):
    """The small-sample correction as docs/methods.md states it."""
    share = weights**2 / (weights**2).sum()
    kurtosis = max((errors**4).mean() / (errors**2).mean() ** 2, 3)
    errors, df = errors / (1 - share), 2 / (share**2).sum() / (kurtosis - 1)
    sandwich, pooled = (weights**2 * errors**2).sum(), (errors**2).mean() * (weights**2).sum()
    return np.sqrt((df * sandwich + 10 * pooled) / (df + 10))


@pytest.mark.parametrize("learner", [Ridge(0.01), RandomForestRegressor(5, random_state=0)])
def test_estimate_and_error_agree_with_doubleml(narrow, learner):
    doubleml = pytest.importorskip("doubleml")
    z, y = narrow.z.to_numpy(), narrow.y.to_numpy()
    result = pk.estimate(z, y, "cfi_mult", part=0, learner=learner)
    problem = make_plan(as_table(z), y, pk.Options()).problems[0]
    coordinates, w = split(pk.perturbation("cfi_mult", part=0), problem.values)
    data = doubleml.DoubleMLData.from_arrays(
        learner_inputs(w, problem.covariates), y, coordinates.ell.round(12)
    )
    peer = doubleml.DoubleMLPLR(data, learner, learner)
    folds = result.folds.iloc[:, 0].to_numpy()
    peer.set_sample_splitting(
        [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(5)]
    ).fit()

    ours, residuals = result.to_frame().iloc[0], result.residuals()
    weights = (residuals["l_residual"] / (residuals["l_residual"] ** 2).sum()).to_numpy()
    errors = (residuals["y_residual"] - ours["estimate"] * residuals["l_residual"]).to_numpy()
    assert ours["estimate"] == pytest.approx(peer.coef[0], rel=1e-9)
    assert np.sqrt((weights**2 * errors**2).sum()) == pytest.approx(peer.se[0], rel=1e-5)
    assert ours["std_error"] == pytest.approx(corrected_error(weights, errors), rel=1e-5)
    assert ours["std_error"] == pytest.approx(peer.se[0], rel=0.05)


def dense_features(z):
    logs = np.log(np.where(z > 0, z, 1)) - LOG_FLOOR
    return np.stack([z > 0, np.sqrt(z), (z > 0) * logs], axis=2).reshape(len(z), -1)


@pytest.mark.parametrize("parts", [[0], [17], [2, 5, 30]])
def test_a_readout_equals_the_features_of_the_table_closed_again(study, parts):
    z = closure(study.counts.to_numpy(float))
    weights = np.random.default_rng(0).normal(size=(3 * z.shape[1], 2))
    features = Features(sparse.csr_array(z))
    removal, without = features.without(np.array(parts)), z.copy()
    without[:, parts] = 0
    expected = dense_features(closure(without)) @ weights
    assert Readout(features, weights).after(removal) == pytest.approx(expected[removal.rows])


def residual(x, target, penalties):
    x = x - x.mean(axis=0)
    x = x[:, x.std(axis=0) > 1e-7], penalties[x.std(axis=0) > 1e-7]
    columns = x[0] / np.linalg.norm(x[0], axis=0)
    hat = 1 / len(target) + columns @ np.linalg.solve(
        columns.T @ columns + np.diag(x[1] + 1e-4), columns.T
    )
    return target - hat @ target, np.trace(2 * hat - hat @ hat)


def slow_screen_row(fits, counts, y, part, effect):
    """One part from scratch, in dense double precision, with only the fitted models borrowed."""
    share = closure(counts)[:, part]
    rest = closure(counts * (np.arange(counts.shape[1]) != part))
    rows = np.arange(len(y)) if effect == "cke" else np.flatnonzero(share > 0)
    ell = (share == 0) * 1.0 if effect == "cke" else np.log(share[rows] / (1 - share[rows]))
    everything, folds = dense_features(rest), fits.problem.folds[0]

    predictions = np.zeros((len(y), 4))
    for fold, model in enumerate(fits.models[0][0]._models):
        own = np.c_[
            everything @ model.slopes - model.offsets,
            model.from_subcomposition(rest[:, model.parts]),
            model.from_covariates,
        ]
        predictions[folds == fold] = own[folds == fold]

    most = len(rows) // controls.SAMPLES_PER_CONTROL
    summaries = (everything @ fits.controls.summary_weights)[:, :most]
    first = np.c_[np.log(counts.sum(axis=1)), summaries][rows]
    left = residual(first, ell, np.zeros(first.shape[1]))[0]
    whole = dense_features(closure(counts))[rows]
    spread = np.where(whole.var(axis=0) > 1e-4 * (whole**2).mean(axis=0), whole.std(axis=0), np.inf)
    strength = np.abs(left @ whole) / spread / np.linalg.norm(left)
    strength[3 * part : 3 * part + 3] = 0
    picked = np.argsort(-strength)[
        : min(most, controls.MOST_PICKED, (strength > controls.THRESHOLD).sum())
    ]
    x = np.c_[first, everything[rows][:, picked], predictions[rows]]

    fitted = []
    for shrinkage in (0, regression.SHRINKAGE):
        penalties = np.r_[0, np.full(x.shape[1] - 5, shrinkage), np.zeros(4)]
        (r_l, used), (r_y, _) = residual(x, ell, penalties), residual(x, y[rows], penalties)
        weights = r_l / (r_l @ ell)
        value = weights @ (y[rows] if shrinkage else r_y)
        fitted.append((value, weights, (r_y - value * r_l) / np.sqrt(1 - used / len(rows))))
    safe, eased = fitted
    gap = (safe[0] - eased[0]) / np.linalg.norm((safe[1] - eased[1]) * safe[2])
    trust = 1 / (1 + (gap / regression.DISAGREEMENT) ** 4)
    value, weights, errors = (trust * b + (1 - trust) * a for a, b in zip(safe, eased, strict=True))
    used = residual(x, ell, np.zeros(x.shape[1]))[1]
    return value, corrected_error(weights, errors) * np.sqrt(1 + used / len(y))


def test_the_fast_screen_matches_the_slow_one(study):
    counts, y = study.counts, study.metadata["outcome"]
    fits = SharedFits(make_plan(as_table(counts), y, pk.Options()).problems[0])
    frame = pk.screen(counts, y).to_frame().query("status == 'ok' and n_moving >= 60")
    assert len(frame) > 60
    for row in frame.itertuples():
        part = counts.columns.get_loc(row.part)
        value, error = slow_screen_row(fits, counts.to_numpy(float), y.to_numpy(), part, row.effect)
        assert row.estimate_among_moving == pytest.approx(value, abs=0.02 * error)
        assert row.std_error_among_moving == pytest.approx(error, rel=0.01)


def test_the_fast_screen_agrees_with_cross_fitting_part_by_part(study, monkeypatch):
    parts, y = study.counts.columns[6:18], study.metadata["outcome"]
    fast = pk.screen(study.counts, y, parts=parts).to_frame()
    monkeypatch.setattr("perturbkit.execution.engine.NARROW", 1000)
    slow = pk.screen(study.counts, y, parts=parts).to_frame()
    assert np.abs((fast["estimate"] - slow["estimate"]) / slow["std_error"]).max() < 1.5
    assert fast["estimate"].corr(slow["estimate"]) > 0.9
    assert (fast["std_error"] / slow["std_error"]).between(0.7, 1.2).all()
