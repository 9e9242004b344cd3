"""Each design and family against the parametric model that it generalises."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import perturbkit as pk
from perturbkit.simplex import closure

N, SLOPE = 1200, 0.6


class Trial:
    """A log-contrast predictor with a confounder, on a narrow or a wide table."""

    def __init__(self, d):
        self.generator = generator = np.random.default_rng(d)
        logs, self.age = 0.7 * generator.normal(size=(N, d)), generator.normal(size=N)
        logs[:, 0] += 0.5 * self.age + 0.4 * logs[:, 2]
        self.z = closure(np.exp(logs))
        # The peer gets the true model's form, but is not told which ratios matter.
        self.x = np.c_[np.delete(logs, 1, axis=1) - logs[:, [1]], self.age]
        self.predictor = self.x[:, :3] @ [SLOPE, 0.7, -0.7] + 0.6 * self.age
        self.pair = np.arange(N) // 2

    def row(self, y, **options):
        found = pk.estimate(self.z, y, "cfi_mult", part=0, covariates=self.age, **options)
        return found.to_frame().iloc[0]


@pytest.fixture(params=[5, 20])
def trial(request):
    return Trial(request.param)


@pytest.fixture(scope="module")
def sm():
    return pytest.importorskip("statsmodels.api")


def assert_close(row, estimate, error):
    assert row["estimate"] == pytest.approx(estimate, abs=0.8 * error)
    assert row["std_error"] == pytest.approx(error, rel=0.2)


def test_weights_give_weighted_least_squares(trial, sm):
    rare = trial.generator.random(N) < 0.5
    y = trial.predictor - 1.5 * rare * trial.x[:, 0] + trial.generator.normal(size=N)
    weights = np.where(rare, 1.0, 5.0)
    peer = sm.WLS(y, sm.add_constant(trial.x), weights).fit(cov_type="HC1")
    row = trial.row(y, weights=weights)
    assert_close(row, peer.params[1], peer.bse[1])
    assert trial.row(y, weights=1e3 / 7 * weights)["estimate"] == row["estimate"]


def test_within_gives_fixed_effects(trial, sm):
    y = trial.predictor + 3 * np.repeat(trial.x[::2, 0], 2) + trial.generator.normal(size=N)
    peer = sm.OLS(y[::2] - y[1::2], trial.x[::2] - trial.x[1::2]).fit()
    assert_close(trial.row(y, within=trial.pair), peer.params[0], peer.bse[0])


def test_two_levels_give_logistic_regression(trial, sm):
    ill = (trial.generator.random(N) < expit(trial.predictor - 1)).astype(int)
    peer, row = (
        sm.Logit(ill, sm.add_constant(trial.x)).fit(disp=0),
        trial.row(ill, scale="log_odds"),
    )
    assert_close(row, peer.params[1], peer.bse[1])
    assert row["ratio"] == pytest.approx(2 ** row["estimate"])


def test_pairs_with_two_levels_give_conditional_logistic_regression(trial, sm):
    own = np.repeat(trial.x[::2, 0], 2)
    ill = (trial.generator.random(N) < expit(trial.predictor - own)).astype(int)
    differ = ill[::2] != ill[1::2]
    peer = sm.Logit(ill[::2][differ], (trial.x[::2] - trial.x[1::2])[differ]).fit(disp=0)
    assert_close(trial.row(ill, scale="log_odds", within=trial.pair), peer.params[0], peer.bse[0])


def test_ordered_levels_give_proportional_odds(trial, sm):
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    latent = trial.predictor + trial.generator.logistic(size=N)
    grade = pd.Series(
        pd.cut(latent, [-99, -1, 0.5, 2, 99], labels=["none", "mild", "bad", "worst"])
    )
    peer = OrderedModel(grade, trial.x, distr="logit").fit(method="bfgs", disp=0)
    assert_close(trial.row(grade), peer.params.iloc[0], peer.bse.iloc[0])


@pytest.mark.parametrize("design", ["plain", "weights and groups", "within"])
def test_times_give_cox_regression(trial, design):
    lifelines = pytest.importorskip("lifelines")
    ends = trial.generator.exponential(np.exp(-trial.predictor)), trial.generator.exponential(2, N)
    frame = (
        pd.DataFrame(trial.x)
        .add_prefix("x")
        .assign(time=np.ceil(400 * np.minimum(*ends)), event=ends[0] <= ends[1])
    )
    outcome, ours, theirs = pk.Survival(frame["time"], frame["event"]), {}, {}
    if design == "within":
        frame["site"] = np.arange(N) // 20
        ours, theirs = {"within": frame["site"]}, {"strata": "site"}
    elif design != "plain":
        frame = frame.assign(w=trial.generator.integers(1, 4, N), pair=trial.pair)
        ours = {"weights": frame["w"], "groups": trial.pair}
        theirs = {"weights_col": "w", "cluster_col": "pair"}
    peer = lifelines.CoxPHFitter().fit(frame, "time", "event", **theirs)
    assert_close(trial.row(outcome, **ours), peer.params_["x0"], peer.standard_errors_["x0"])


def test_unordered_levels_get_a_row_each_that_sum_to_nothing(trial):
    site = np.digitize(trial.predictor + trial.generator.logistic(size=N), [-1, 1])
    labels = np.array(["gut", "mouth", "skin"])[site]
    frame = pk.estimate(trial.z, labels, "cfi_mult", part=0, covariates=trial.age).to_frame()
    assert frame["level"].tolist() == ["gut", "mouth", "skin"]
    assert frame["estimate"].sum() == pytest.approx(0, abs=0.02)
    assert frame["p_joint"].max() < 1e-4


SMALL = np.arange(40)
TIMES = pk.Survival(SMALL + 1.0, SMALL % 3 > 0)
GRADES = pd.Series(pd.Categorical(np.resize(["a", "b", "c"], 40), ordered=True))


@pytest.mark.parametrize(
    ("outcome", "options", "cause"),
    [
        (np.sin(SMALL), {"weights": SMALL - 1.0}, "negative for '0'"),
        (np.sin(SMALL), {"weights": np.where(SMALL == 3, np.nan, 1)}, "missing for '3'"),
        (np.sin(SMALL), {"weights": 0 * SMALL}, "zero for every sample"),
        (
            np.sin(SMALL),
            {"weights": np.where(SMALL == 3, 1e4, 1)},
            "'3' has 100% of all the weight",
        ),
        (np.sin(SMALL), {"scale": "log_odds"}, "is a quantity"),
        (np.sin(SMALL), {"scale": "log_hazard"}, "need a time and an event"),
        (np.sin(SMALL), {"within": SMALL}, "no person has more than one"),
        (np.sin(SMALL), {"within": SMALL // 2, "groups": SMALL % 8}, "must lie in one group"),
        (np.sin(SMALL // 2), {"within": SMALL // 2}, "never varies within anyone"),
        (pk.Survival(SMALL - 1.0, SMALL % 2), {}, "negative for '0'"),
        (pk.Survival(SMALL + 1.0, SMALL % 2 + 1), {}, "also holds '2'"),
        (TIMES, {"scale": "difference"}, "censored times"),
        (GRADES, {"scale": "difference"}, "an order but no distances"),
    ],
)
def test_bad_input_names_its_cause(narrow, outcome, options, cause):
    with pytest.raises(pk.InputError, match=cause):
        pk.estimate(narrow.z.to_numpy()[:40], outcome, "cfi_mult", part=0, **options)


@pytest.mark.parametrize("width", [5, 40])
def test_what_cannot_be_estimated_gets_a_status_row(study, width):
    counts, person = study.counts.to_numpy(float)[:, :width], np.arange(400) // 2
    y = study.metadata["outcome"].to_numpy()

    def codes(table, outcome, **options):
        found = pk.estimate(table, outcome, "cfi_mult", part=0, depth=False, **options)
        return found.to_frame()["note_code"].tolist()

    assert codes(counts, pk.Survival(np.exp(y), np.arange(400) < 3)) == ["few_events"]
    assert codes(counts, ["c", "c", *["a", "b"] * 199]) == ["", "", "few_events"]
    assert codes(closure(counts)[person * 2], y, within=person) == ["fixed_within"]
    one_level_never_changes = np.where(person % 3 == 0, "a", ["b", "c"] * 200)
    assert codes(counts, one_level_never_changes, within=person[::-1]) == ["constant", "", ""]


def test_a_few_whole_numbers_are_said_to_be_a_quantity(narrow):
    result = pk.estimate(narrow.z, narrow.y.round().clip(0, 2), "cfi_mult", part="a")
    assert any("0, 1, 2, and is read as a quantity" in note for note in result.description.notes)


def test_a_plugins_family_works_with_any_effect(trial, sm, monkeypatch):
    class LogRate(pk.Outcome):
        scale, is_linear = "log_rate", False

        def working(self, predictor, design):
            expected = np.exp(predictor)
            expected *= design.mean(self.values) / design.mean(expected)
            return self.values - expected, expected

    monkeypatch.setitem(pk.registry.current().entries, "family", {})
    pk.register("log_rate", LogRate, kind="family")
    visits = trial.generator.poisson(np.exp(trial.predictor / 2))
    peer = sm.Poisson(visits, sm.add_constant(trial.x)).fit(disp=0)
    assert_close(trial.row(visits, scale="log_rate"), peer.params[1], peer.bse[1])


def test_a_dose_response_follows_the_design():
    trial = Trial(5)
    y = trial.predictor + 3 * np.repeat(trial.x[::2, 0], 2) + trial.generator.normal(size=N)
    found = pk.dose_response(
        trial.z, y, "cfi_mult", part=0, covariates=trial.age, within=trial.pair
    )
    frame = found.to_frame()
    assert len(frame) == 9
    assert ((frame["estimate"] - SLOPE * frame["dose"]).abs() <= 3 * frame["std_error"]).all()


def test_covariates_of_the_groups_leave_the_standard_errors_honest():
    """Eight such covariates absorb a third of what 24 groups' errors have in common."""
    generator, groups = np.random.default_rng(0), np.arange(240) % 24
    z = closure(np.exp(generator.normal(size=(240, 30)) + generator.normal(size=(24, 30))[groups]))
    covariates, outcomes = (pd.DataFrame(generator.normal(size=(24, k))[groups]) for k in (8, 25))
    options = {"covariates": covariates, "groups": groups, "estimator": "partially_linear"}
    frame = pk.screen(z, outcomes, "cfi_mult", **options).to_frame()
    assert 0.75 < (frame["estimate"] ** 2).mean() / (frame["std_error"] ** 2).mean() < 1.15
