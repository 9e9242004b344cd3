import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import LinearSVC

import perturbkit as pk
from perturbkit.simplex import closure


def row_of(*arguments, **options):
    return pk.estimate(*arguments, **options).to_frame().iloc[0]


def assert_near(row, truth, largest_error):
    assert abs(row["estimate"] - truth) < 3 * row["std_error"] < 3 * largest_error


def test_cfi_mult_is_the_log_contrast_coefficient(narrow):
    for row, slope in zip(
        pk.screen(narrow.z, narrow.y, "cfi_mult").to_frame().iloc, narrow.slopes, strict=True
    ):
        assert_near(row, slope, 0.05)


def test_the_screen_finds_the_planted_effects(study):
    frame = pk.screen(
        study.counts, study.metadata["outcome"], covariates=study.metadata["age"]
    ).to_frame()
    known = study.truth.merge(frame)
    for row in known[known["truth"] != 0].iloc:
        assert_near(row, row["truth"], 0.15)
    tested = frame.dropna(subset="p_value")
    assert tested["q_value"].to_numpy() == pytest.approx(
        stats.false_discovery_control(tested["p_value"])
    )


def test_estimate_gives_the_screens_row(study):
    arguments = study.counts, study.metadata["outcome"]
    whole = pk.screen(*arguments)
    expected = whole.to_frame().iloc[whole.find(("cfi_mult", "taxon_009"))]
    assert row_of(*arguments, "cfi_mult", part="taxon_009")["estimate"] == pytest.approx(
        expected["estimate"], rel=1e-5
    )


def test_samples_at_speed_zero_add_nothing_and_undefined_ones_are_counted(narrow):
    z = narrow.z.copy()
    z.iloc[:200, 0] = 0
    z.iloc[-3:, 1:] = 0
    row = row_of(z, narrow.y, "cfi_mult", part="a")
    assert (row["n"], row["n_moving"]) == (500, 297)
    assert row["estimate"] == pytest.approx(row["estimate_among_moving"] * 297 / 500)
    knock_out = row_of(z, narrow.y, "cke", part="a")
    assert (knock_out["n_moving"], knock_out["n_undefined"]) == (297, 3)


def test_influence_values_give_the_standard_error(narrow):
    groups = np.arange(500) // 4
    result = pk.estimate(narrow.z, narrow.y, "cfi_mult", part="a", groups=groups)
    totals = result.influence[0].groupby(pd.Series(groups, narrow.z.index)).sum()
    assert np.sqrt((totals**2).sum()) / 500 == pytest.approx(
        result.to_frame()["std_error"][0], rel=1e-5
    )


def test_a_two_level_outcome_says_which_level_is_one(narrow):
    status = pd.Series(np.where(narrow.y > 0, "ill", "well"), narrow.y.index, name="status")
    result = pk.estimate(narrow.z, status, "cfi_mult", part="a", reference="well")
    assert "1 = ill" in repr(result)
    assert result.to_frame()["ci_low"][0] > 0
    flipped = row_of(narrow.z, status, "cfi_mult", part="a", reference="ill")
    assert flipped["estimate"] == pytest.approx(-result.to_frame()["estimate"][0], rel=0.02)


@pytest.mark.parametrize(
    "learner", [LogisticRegression(), LinearSVC(), "ridge", "lasso", "boosting"]
)
def test_classifiers_and_named_learners(narrow, learner):
    generator = np.random.default_rng(1)
    z = narrow.z.assign(a=narrow.z["a"] * (generator.random(500) < 0.6))
    y = generator.random(500) < 0.2 + 0.4 * (z["a"] == 0)
    assert_near(row_of(z, y, "cke", part="a", learner=learner), 0.4, 0.06)


def test_the_default_learner_finds_the_few_parts_that_matter_among_thousands():
    generator = np.random.default_rng(0)
    x = np.exp(0.5 * generator.normal(size=(300, 3000)))
    x[:, 0] *= x[:, 7] ** 2
    y = (
        0.5 * np.log(x[:, 0] / x[:, 1])
        + 3 * np.log(x[:, 7] / x[:, 9])
        + 0.3 * generator.normal(size=300)
    )
    row = row_of(x, y, "cai_mult", source=[1], target=[0], depth=False)
    assert row["r2_outcome"] > 0.85
    assert_near(row, 0.5, 0.08)


def test_two_parts_leave_nothing_to_adjust_for(narrow):
    assert_near(row_of(narrow.z[["a", "b"]], narrow.y, "cfi_mult", part="a"), 1, 0.05)


@pytest.fixture(scope="module", params=[4, 14])
def uneven(request):
    """Effects that are larger where they are better measured, so that the two estimands differ."""
    generator, n = np.random.default_rng(0), 2500
    rest = generator.dirichlet(np.r_[4, np.full(request.param - 2, 8 / (request.param - 2))], n)
    ell, slope = (0.2 + 3 * rest[:, 0]) * generator.normal(size=n), 5 * rest[:, 0]
    absent = generator.random(n) < np.clip(2 * rest[:, 0] - 0.1, 0.15, 0.85)
    noise = 0.5 * generator.normal(size=n)
    return {
        "cfi_mult": (closure(np.c_[np.exp(ell), rest]), slope * ell + noise, slope.mean()),
        "cke": (closure(np.c_[0.3 * ~absent, rest]), slope * absent + noise, slope[~absent].mean()),
    }


@pytest.mark.parametrize("effect", ["cfi_mult", "cke"])
def test_the_default_and_the_nonparametric_estimator_give_the_plain_average(uneven, effect):
    z, y, truth = uneven[effect]
    assert_near(row_of(z, y, effect, part=0, estimator="nonparametric"), truth, 0.05)
    default, one_slope = (
        row_of(z, y, effect, part=0, estimator=name) for name in ("adaptive", "partially_linear")
    )
    assert_near(default, truth, 0.05)
    assert abs(one_slope["estimate"] - truth) > 0.1
    assert (default["average"], one_slope["average"]) == ("plain", "weighted")


@pytest.mark.parametrize("effect", ["cfi_mult", "cke"])
def test_the_nonparametric_estimator_takes_trees(uneven, effect):
    z, y, truth = uneven[effect]
    forest = RandomForestRegressor(8, min_samples_leaf=10, max_features=0.5)
    assert_near(
        row_of(z, y, effect, part=0, estimator="nonparametric", learner=forest), truth, 0.06
    )


def test_a_nonparametric_derivative_is_refused_on_the_boundary(study):
    row = row_of(
        study.counts,
        study.metadata["outcome"],
        "cfi_unit",
        part="taxon_020",
        estimator="nonparametric",
    )
    assert np.isnan(row["estimate"])
    assert "partially linear" in row["note"]


def test_poor_overlap_is_reported(narrow):
    ratio = narrow.z["b"] / narrow.z["c"]
    absent = (np.random.default_rng(0).random(500) < 0.6) & (ratio < ratio.quantile(0.85))
    row = row_of(
        narrow.z.assign(a=0.2 * ~absent), narrow.y, "cke", part="a", estimator="nonparametric"
    )
    assert row["unmatched"] > 0.1
    assert "overlap" in row["note"] or row["status"] == "no_overlap"


def test_repeats_use_different_splits_and_add_their_spread(narrow):
    options = {"part": "a", "learner": RandomForestRegressor(2, random_state=0)}
    result = pk.estimate(narrow.z, narrow.y, "cfi_mult", repeats=3, **options)
    assert (result.folds[0] != result.folds[1]).mean() > 0.5
    single = [
        row_of(narrow.z, narrow.y, "cfi_mult", folds=result.folds[k], **options) for k in range(3)
    ]
    values, errors = np.array([[row["estimate"], row["std_error"]] for row in single]).T
    row = result.to_frame().iloc[0]
    assert row["estimate"] == pytest.approx(values.mean())
    assert row["std_error"] == pytest.approx(np.sqrt((errors**2).mean() + values.var()))


def test_the_robustness_value_is_that_of_the_partial_correlation(narrow):
    result = pk.estimate(narrow.z, narrow.y, "cfi_mult", part="a", learner=Ridge())
    r_l, r_y = result.residuals()[["l_residual", "y_residual"]].to_numpy().T
    r2 = (r_l @ r_y) ** 2 / (r_l @ r_l) / (r_y @ r_y)
    f2 = r2 / (1 - r2)
    assert result.to_frame()["robustness_value"][0] == pytest.approx(
        (np.sqrt(f2**2 + 4 * f2) - f2) / 2, rel=1e-4
    )


def test_sets_take_the_fast_path_and_adjust_for_their_own_composition():
    study, generator = pk.simulate_study(n_samples=1000, n_parts=40), np.random.default_rng(0)
    counts = study.counts + 0
    sets = {"first": counts.columns[:3], "second": counts.columns[3:6], "rare": counts.columns[-2:]}
    first = counts[sets["first"]].sum(axis=1)
    y = 0.5 * np.log(first / (counts.sum(axis=1) - first)) + 3 * np.sqrt(counts.iloc[:, 0] / first)
    y += 0.4 * (counts[sets["rare"]].sum(axis=1) == 0) + 0.5 * generator.normal(size=1000)
    result = pk.screen(counts, y, sets=sets)
    frame = result.to_frame().set_index(["effect", "part"])
    assert not result.description.settings["part_by_part"]
    assert_near(frame.loc["cai_mult", "first"], 0.5, 0.05)
    assert_near(frame.loc["cae", "rare"], 0.4, 0.08)


def test_a_set_of_one_part_is_that_part(study):
    arguments = study.counts, study.metadata["outcome"]
    as_set = pk.screen(*arguments, sets={"x": ["taxon_009"]}).to_frame()
    as_part = pk.screen(*arguments, parts=["taxon_009"]).to_frame()
    assert as_set["estimate"].tolist() == pytest.approx(as_part["estimate"].tolist())


def test_a_set_that_holds_every_part_gets_a_status_row(study):
    sets = {"all": study.counts.columns, "some": study.counts.columns[-3:]}
    frame = pk.screen(study.counts, study.metadata["outcome"], sets=sets).to_frame()
    assert (frame["status"] == "ok").tolist() == [False, True, False, True]


def test_dose_response_follows_a_curve(narrow):
    ell = np.log(narrow.z["a"] / (1 - narrow.z["a"]))
    y = (
        0.5 * (ell + 1) ** 2
        + narrow.z["b"] / (1 - narrow.z["a"])
        + 0.2 * np.random.default_rng(0).normal(size=500)
    )
    frame = pk.dose_response(narrow.z, y, "cfi_mult", part="a").to_frame()
    truth = [
        y.mean() + 0.5 * ((ell + 1 + dose) ** 2 - (ell + 1) ** 2).mean() for dose in frame["dose"]
    ]
    assert len(frame) == 9
    assert ((frame["mean_low"] < truth) & (frame["mean_high"] > truth)).all()
    assert (frame["mean_high"] - frame["mean_low"]).max() < 0.5 * np.ptp(truth) + 0.2


def test_dose_response_stops_where_the_data_or_the_simplex_do(narrow):
    frame = pk.dose_response(narrow.z, narrow.y, "cfi_mult", part="a", doses=[0.3, 6]).to_frame()
    assert frame["status"].tolist() == ["ok", "unsupported"]
    frame = pk.dose_response(
        narrow.z, narrow.y, "cfi_unit", part="a", doses=[-0.5, 0.05]
    ).to_frame()
    assert frame["note_code"].tolist() == ["leaves_domain", ""]


def test_stability_reports_agreement(narrow):
    found = pk.stability(narrow.z, narrow.y, "cfi_mult", learners=["default", "ridge"])
    (row,) = found.agreement().itertuples()
    assert (row.parts, row.found_by_both) == (4, 2)
    assert row.estimate_correlation > 0.99


def test_calibrate_trusts_the_default_and_exposes_a_bad_learner(study):
    good = pk.calibrate(study.counts, draws=6, groups=study.metadata["household"])
    assert good.to_frame()["false_positive_rate"].between(0.01, 0.1).all()
    assert (
        good.planted["truth"].between(good.planted["ci_low"], good.planted["ci_high"]).mean() > 0.8
    )
    assert (good.parts()["smallest_effect"] < good.parts()["smallest_in_screen"]).all()
    generator = np.random.default_rng(0)
    shared = np.outer(generator.normal(size=200), np.linspace(-1, 1, 6))
    amounts = np.exp(0.3 * generator.normal(size=(200, 6)) + shared)
    options = {"learner": DummyRegressor(), "estimator": "partially_linear"}
    bad = pk.calibrate(amounts, "cfi_mult", draws=6, **options)
    assert bad.verdict().startswith("Do not trust")


def test_calibrate_takes_any_effect(narrow):
    assert pk.calibrate(narrow.z, "cdi_gini", draws=3).to_frame()[["null_tests", "planted"]].iloc[
        0
    ].tolist() == [3, 2]


class Lawless(pk.TowardPart):
    def statistic(self, z):
        return z[:, self.part]

    def speed(self, z):
        return np.ones(len(z))


def with_cell(z, value):
    z = z.astype(object if isinstance(value, str) else float)
    z.loc["s7", "b"] = value
    return z


REFUSALS = {
    "negative.*'s7'.*'b'": lambda z, y: pk.screen(with_cell(z, -1), y),
    "infinite.*'s7'": lambda z, y: pk.screen(with_cell(z, np.inf), y),
    "not numbers.*'s7'": lambda z, y: pk.screen(with_cell(z, "x"), y),
    "Duplicate.*'s1'": lambda z, y: pk.screen(z.rename({"s2": "s1"}), y),
    "in common": lambda z, y: pk.screen(
        z, y.add_prefix("other ").set_axis([f"t{k}x" for k in range(500)])
    ),
    "constant": lambda z, y: pk.screen(z, 0 * y),
    "Did you mean 'cfi_mult'": lambda z, y: pk.screen(z, y, "cfi_mul"),
    "Did you mean 'alpha'": lambda z, y: pk.estimate(
        z.rename(columns={"a": "alpha"}), y, "cke", part="alfa"
    ),
    "Did you mean 'Lactobacillus crispatus'": lambda z, y: pk.estimate(
        z.set_axis(["Cupriavidus", "Lactobacillus crispatus", "c", "d"], axis=1),
        y,
        "cke",
        part="crispatus",
    ),
    "If these are names": lambda z, y: pk.screen(z, y, covariates=["age", "sex"]),
    "Did you mean 'covariates'": lambda z, y: pk.screen(z, y, covariate=y),
    "needs a value for `part`": lambda z, y: pk.estimate(z, y, "cke"),
    "too few samples: 8": lambda z, y: pk.screen(z[:8], y),
    "too few groups: 1": lambda z, y: pk.screen(z, y, groups=np.zeros(500)),
    "subgroup 'few' has too few samples: 3": lambda z, y: pk.screen(
        z, y, subgroups=["few"] * 3 + ["many"] * 497
    ),
    "overlap.*'b'": lambda z, y: pk.estimate(z, y, "cai_mult", source=["a", "b"], target=["b"]),
    "'s7'.*free of zeros": lambda z, y: pk.estimate(with_cell(z, 0), y, "log_ratio"),
    "'s7'.*log-ratios": lambda z, y: pk.estimate(with_cell(z, 0), y, "aitchison_mixup"),
    "two parts": lambda z, y: pk.screen(z[["a"]], y),
    "For sets, use": lambda z, y: pk.screen(z, y, "cke", sets={"x": ["a"]}),
    "breaks the law velocity": lambda z, y: pk.screen(z, y, Lawless),
    "splits a group": lambda z, y: pk.screen(
        z, y, folds=np.arange(500) % 5, groups=np.arange(500) // 5
    ),
    "scikit-learn estimator": lambda z, y: pk.screen(z, y, learner=Ridge),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_unusable_input_is_refused_with_its_cause(narrow, message):
    with pytest.raises(pk.InputError, match=message):
        REFUSALS[message](narrow.z, narrow.y)


def test_empty_samples_and_missing_outcomes_are_left_out_and_shown(narrow):
    z, y = narrow.z.copy(), narrow.y.copy()
    z.loc["s3"], y.loc["s4"] = 0, np.nan
    result = pk.estimate(z, y, "cfi_mult", part="a")
    assert result.description.left_out == {"empty": ["s3"], "no outcome": ["s4"]}
    assert result.to_frame()["n"][0] == 498
    assert "'s3'" in repr(result)
