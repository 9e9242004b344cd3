"""Studies as they really come, analysed with no option set."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import perturbkit as pk
from perturbkit.simplex import closure

WIDTHS = pytest.mark.parametrize("d", [5, 30])


def logs_of(n, d, seed=0):
    generator = np.random.default_rng(seed)
    return generator, 0.7 * generator.normal(size=(n, d))


def influence(logs, y, **options):
    z = closure(np.exp(logs))
    return pk.estimate(z, y, "cfi_mult", part=0, **options).to_frame().iloc[0]


def assert_covers(row, truth, largest_error):
    assert abs(row["estimate"] - truth) < 3 * row["std_error"] < 3 * largest_error


@WIDTHS
def test_an_effect_that_varies_with_a_covariate_is_averaged_plainly(d):
    generator, logs = logs_of(800, d)
    age = generator.uniform(0, 1, 800)
    logs[:, 0] = (0.4 + 2 * age) * generator.normal(size=800)
    y = (2 - 3 * age) * (logs[:, 0] - logs[:, 1]) + generator.normal(size=800)
    assert_covers(influence(logs, y, covariates=age), 0.5, 0.07)
    assert influence(logs, y, covariates=age, estimator="partially_linear")["estimate"] < 0.2


@WIDTHS
def test_a_constant_effect_gets_the_partially_linear_estimate(d):
    generator, logs = logs_of(300, d)
    y = logs[:, 0] - logs[:, 1] + generator.normal(size=300)
    default, one_slope = influence(logs, y), influence(logs, y, estimator="partially_linear")
    assert (
        default[["estimate", "std_error"]].tolist() == one_slope[["estimate", "std_error"]].tolist()
    )


@pytest.fixture(scope="module")
def days():
    generator = np.random.default_rng(0)
    logs = np.log([900, 500, 30]) + generator.normal(size=(1500, 3)) * [0.15, 0.2, 0.7]
    z = pd.DataFrame(closure(np.exp(logs)), columns=["rest", "sitting", "exercise"])
    return z, np.log(z) @ [-1, 2.5, -1.5] + generator.normal(size=1500)


@pytest.mark.parametrize("estimator", ["adaptive", "nonparametric"])
def test_a_log_contrast_has_a_steep_slope_under_a_unit_speed(days, estimator):
    z, y = days
    found = pk.estimate(z, y, "cai_unit", source="sitting", target="exercise", estimator=estimator)
    truth = (-1.5 / z["exercise"] - 2.5 / z["sitting"]).mean() / 2
    assert_covers(found.to_frame().iloc[0], truth, 4)


def test_a_dose_is_no_slope_times_a_step_and_takes_a_zero(days):
    z, y = days
    truth = (-1.5 * np.log1p(0.01 / z["exercise"]) + 2.5 * np.log1p(-0.01 / z["sitting"])).mean()
    z = z.assign(exercise=z["exercise"].where(z.index != 7, 0))
    found = pk.dose_response(z, y, "cai_unit", source="sitting", target="exercise", doses=[0.02])
    assert_covers(found.to_frame().iloc[0], truth, 0.05)


def test_a_plain_average_that_is_not_identified_is_called_weighted():
    generator, logs = logs_of(600, 20)
    site = np.arange(600) % 2
    absent = (site == 1) & (generator.random(600) < 0.5)  # never at the other site
    counts = np.exp(logs) * np.c_[~absent, np.ones((600, 19))]
    y = absent + generator.normal(size=600)
    row = pk.estimate(counts, y, "cke", part=0, covariates=site).to_frame().iloc[0]
    assert (row["average"], row["note_code"]) == ("weighted", "weighted_average")
    assert_covers(row, 1, 0.15)


@WIDTHS
def test_gaps_in_a_confounder_leave_no_confounding(d):
    generator, logs = logs_of(400, d)
    age = generator.normal(size=400)
    logs[:, 0] += 1.5 * age
    given = np.where(np.arange(400) % 5 == 0, np.nan, age)
    row = influence(logs, 2 * age + generator.normal(size=400), covariates=given)
    assert row["n"] == 320
    assert_covers(row, 0, 0.1)


@WIDTHS
@pytest.mark.parametrize("batches", [8, 60])
def test_numbered_batches_each_get_their_shift(d, batches):
    generator, logs = logs_of(240, d)
    batch = np.arange(240) % batches
    shift = generator.normal(size=batches)[batch]
    logs[:, 0] += shift
    assert_covers(
        influence(logs, 2 * shift + generator.normal(size=240), covariates=batch), 0, 0.14
    )


def test_ages_in_a_small_study_cost_no_more_than_a_trend():
    generator, logs = logs_of(80, 30)
    age = generator.integers(20, 70, 80)
    y = age / 20 + generator.normal(size=80)
    whole, measured = (influence(logs, y, covariates=x) for x in (age, age + 0.5))
    assert whole["std_error"] == pytest.approx(measured["std_error"])


@pytest.mark.parametrize(("d", "learner"), [(5, None), (5, "ridge"), (30, None), (30, "ridge")])
@pytest.mark.parametrize("per_level", [1, 2])
def test_a_covariate_that_is_constant_within_groups_is_absorbed(d, learner, per_level):
    generator, logs = logs_of(240, d)
    person = np.arange(240) // 4
    site = person // per_level
    level = generator.normal(size=60)[site]
    logs[:, 0] += level
    y, names = level + 0.5 * generator.normal(size=240), [f"site {k}" for k in site]
    assert_covers(influence(logs, y, covariates=names, groups=person, learner=learner), 0, 0.08)


@pytest.mark.parametrize("capped", [[0], [0, 1]])
def test_a_jump_to_where_no_sample_sits_gets_no_number(capped):
    class Cap(pk.BinaryPerturbation):
        def endpoint(self, z):
            inside = np.isin(np.arange(z.shape[1]), capped)
            total = z[:, inside].sum(axis=1, keepdims=True)
            scaled = z * np.where(inside, 0.3 / np.maximum(total, 0.3), 0.7 / (1 - total + 1e-300))
            return np.where(total > 0.3 + 1e-10, scaled, z)

    generator, logs = logs_of(400, 5)
    found = pk.estimate(np.exp(logs), generator.normal(size=400), Cap(), learner=Ridge())
    assert found.to_frame()[["status", "note_code"]].iloc[0].tolist() == [
        "no_overlap",
        "few_staying",
    ]


@WIDTHS
@pytest.mark.parametrize("scale", ["difference", "log_odds"])
def test_a_part_that_is_absent_from_one_arm_gets_an_interval(d, scale):
    logs, ill = logs_of(60, d)[1], np.arange(60) % 2
    counts = np.exp(logs) * np.c_[ill, np.ones((60, d - 1))]
    row = pk.estimate(counts, ill, "cke", part=0, scale=scale).to_frame().iloc[0]
    assert "exact_fit" in row["note_code"]
    assert 0 < row["p_value"] < 0.01
    assert row["ci_high"] - row["ci_low"] > 0.2


@pytest.mark.parametrize("covariate", [["sick", "well", "also sick"], [3.5, 0.5, 7.5]])
def test_a_covariate_that_determines_the_outcome_is_refused(covariate):
    with pytest.raises(pk.InputError, match="determines it"):
        influence(logs_of(60, 5)[1], ["case", "control", "case"] * 20, covariates=covariate * 20)


@WIDTHS
def test_units_and_origins_leave_no_trace(d):
    generator, logs = logs_of(200, d)
    day = generator.uniform(0, 900, 200)
    y = np.sign(logs[:, 1]) + np.sin(day / 100) + generator.normal(size=200)
    plain = influence(logs, y, covariates=day)
    moved = influence(logs, 1000 * y + 5, covariates=24 * day + 17_000)
    assert moved["estimate"] == pytest.approx(1000 * plain["estimate"], rel=1e-6)
    assert moved["std_error"] == pytest.approx(1000 * plain["std_error"], rel=1e-6)


def test_the_total_is_no_depth_off_the_simplex():
    class Amounts(pk.Domain):
        requirement = "non-negative"
        project = staticmethod(lambda x: x)
        contains = staticmethod(lambda z: (z >= 0).all(axis=1))
        norm = staticmethod(lambda v: np.abs(v).sum(axis=-1))
        is_tangent = staticmethod(lambda z, v: np.ones(len(z), dtype=bool))
        strategy = None

    class Remove(pk.BinaryPerturbation):
        domain = Amounts()

        def endpoint(self, z):
            return z * [0, 1, 1]

    generator = np.random.default_rng(0)
    counts = (
        generator.poisson([300, 100, 100], (300, 3)) * np.c_[np.arange(300) % 2, np.ones((300, 2))]
    )
    result = pk.estimate(counts, counts.sum(axis=1) / 300 + generator.normal(0, 0.3, 300), Remove())
    assert not result.description.depth_adjusted
    assert_covers(result.to_frame().iloc[0], -1, 0.05)


def test_a_reference_applies_to_the_outcomes_that_have_it(study):
    outcomes = study.metadata[["outcome", "status"]]
    result = pk.estimate(study.counts, outcomes, "cke", part="taxon_020", reference="case")
    assert result.description.outcomes == {"outcome": None, "status": ("case", "control")}


def test_given_folds_are_matched_like_any_variable(narrow):
    folds = pd.Series(np.arange(500) % 3, narrow.z.index)
    respelled = folds.rename(str.upper).iloc[::-1]
    result = pk.estimate(narrow.z, narrow.y, "cfi_mult", part="a", folds=respelled)
    assert result.folds[0].to_dict() == folds.to_dict()


def test_failed_libraries_are_left_out_unless_depth_is_turned_off(study):
    counts, y = study.counts.copy(), study.metadata["outcome"]
    counts.iloc[:3] = np.eye(3, 40, dtype=int)
    default, off = (pk.estimate(counts, y, "cke", part="taxon_020", depth=d) for d in (None, False))
    assert default.description.left_out == {"fewer than 10 reads": counts.index[:3].tolist()}
    assert off.description.n_samples == 400


def test_a_dose_that_ends_a_zero_counts_the_effect_of_presence():
    generator, logs = logs_of(600, 4)
    present = generator.random(600) < 0.6
    counts = np.exp(logs) * np.c_[present, np.ones((600, 3))]
    y = 2.0 * present + generator.normal(0, 0.5, 600)
    found = pk.dose_response(counts, y, "cfi_unit", part=0, doses=[0.1])
    assert_covers(found.to_frame().iloc[0], 2 * 0.4, 0.1)
