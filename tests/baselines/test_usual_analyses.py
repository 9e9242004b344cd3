import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression, LogisticRegression

import perturbkit as pk
from perturbkit.execution import memory
from perturbkit.simplex import closure, gini

BETA = np.array([1, -2, 0.5, 0.5, 0, 0])
METHODS = {
    "marginal_abundance": {},
    "marginal_presence": {},
    "naive_diversity": {},
    "naive_diversity_given_z": {"learner": "ridge"},
    "permutation_importance": {"learner": "ridge"},
    "log_contrast": {},
    "log_contrast_l1": {},
}


def study(n=300, zeros=0.0, seed=0):
    rng = np.random.default_rng(seed)
    amounts = rng.lognormal(size=(n, 6))
    y = np.log(amounts) @ BETA + 0.3 * rng.normal(size=n)
    amounts[:, 1:] *= rng.random((n, 5)) >= zeros
    ids = [f"s{k:03}" for k in range(n)]
    z = pd.DataFrame(closure(amounts), ids, list("abcdef"))
    return z, pd.Series(y, ids, name="y"), pd.Series(rng.normal(size=n) + y, ids, name="x")


def least_squares(y, *columns):
    """Coefficients and White's standard errors, without the intercept's."""
    x = np.column_stack([np.ones(len(y)), *columns])
    weights, y = np.linalg.pinv(x), np.asarray(y)
    return (weights @ y)[1:], np.sqrt(weights**2 @ (y - x @ weights @ y) ** 2)[1:]


def frame(*arguments, **options):
    return pk.baseline(*arguments, **options).to_frame()


@pytest.mark.parametrize("presence", [False, True])
def test_marginal_slopes_are_least_squares(presence):
    z, y, x = study(zeros=0.4)
    method = "marginal_presence" if presence else "marginal_abundance"
    for row in frame(z, y, method, covariates=x, parts=list("bcdef")).itertuples():
        slopes, errors = least_squares(y, z[row.part] > 0 if presence else z[row.part], x)
        assert row.estimate == pytest.approx(slopes[0])
        assert row.std_error == pytest.approx(errors[0], rel=0.25)


def test_parts_that_cannot_be_tested_get_a_reason():
    z, y, _ = study(zeros=0.4)
    z.iloc[3:, 1], z["c"] = 0, 0
    found = frame(z, y, "marginal_presence", covariates=z["d"] > 0)
    assert list(found["status"][:5]) == ["no_overlap", *["too_rare"] * 2, "not_identified", "ok"]
    assert found["estimate"][:4].isna().all()


def test_naive_slope_alone_and_given_a_confounder():
    z, _, x = study(1000)
    evenness = -pd.Series(gini(z), z.index)
    x = evenness + 0.05 * x
    y = 2 * evenness + 5 * x + np.random.default_rng(1).normal(size=len(x)) / 10
    alone = frame(z, y, "naive_diversity").iloc[0]
    assert alone.estimate == pytest.approx(least_squares(y, evenness)[0][0])
    given = frame(z, y, "naive_diversity", covariates=x, learner=LinearRegression()).iloc[0]
    assert given.ci_low < 2 < given.ci_high < alone.ci_low
    assert "determines G" in frame(z, y, "naive_diversity_given_z", learner="ridge")["note"][0]


@pytest.mark.parametrize("zeros", [0, 0.3])
def test_log_contrast_is_least_squares_on_log_ratios(zeros):
    z, y, x = study(zeros=zeros)
    result = pk.baseline(z, y, "log_contrast", covariates=x)
    pseudocount = z[z > 0].min().min() / 2 if zeros else 0
    assert result.description.settings["pseudocount"] == pytest.approx(pseudocount)
    logs, found = np.log(z.to_numpy() + pseudocount), result.to_frame()
    slopes, errors = least_squares(y, logs[:, :5] - logs[:, 5:], x)
    np.testing.assert_allclose(found["estimate"], [*slopes[:5], -slopes[:5].sum()], atol=1e-8)
    np.testing.assert_allclose(found["std_error"][:5], errors[:5], rtol=0.12)


def test_log_contrast_says_which_coefficients_are_open():
    z, y, _ = study()
    z.attrs["as_is"] = True  # or the twin would be refused, as a column beside closed shares
    found = frame(z.assign(twin=z["b"], never=0), y, "log_contrast").set_index("part")
    assert list(found.loc[["b", "twin"], "status"]) == ["not_identified"] * 2
    assert found.loc["never", "status"] == "too_rare"
    np.testing.assert_allclose(found.loc[list("acdef"), "estimate"], np.delete(BETA, 1), atol=0.07)


def test_a_coefficient_that_rests_on_one_sample_has_no_p_value():
    z, y, _ = study()
    found = frame(z.assign(once=np.eye(len(z))[0]), y, "log_contrast")
    assert found["estimate"].sum() == pytest.approx(0, abs=1e-10)
    assert list(found["p_value"].isna()) == [False] * 6 + [True]
    assert "Too few samples have this part: 1," in found["note"][6]


def test_a_wide_table_needs_the_penalty():
    rng = np.random.default_rng(0)
    z = rng.lognormal(size=(80, 400))
    y = np.log(z[:, :6]) @ BETA + 0.1 * rng.normal(size=80)
    plain = frame(z, y, "log_contrast")
    assert set(plain["status"]) == {"not_identified"}
    assert "log_contrast_l1" in plain["note"][0]
    found = frame(sparse.csr_array(z), y, "log_contrast_l1")
    np.testing.assert_allclose(found["estimate"], np.r_[BETA, np.zeros(394)], atol=0.15)
    assert abs(found["estimate"].sum()) < 1e-10
    assert found[["std_error", "ci_low", "p_value", "q_value"]].isna().all(axis=None)


@pytest.mark.parametrize("method", ["marginal_abundance", "log_contrast"])
def test_errors_go_by_group(method):
    rng, people = np.random.default_rng(0), np.repeat(np.arange(60), 6)
    z = np.exp(rng.normal(size=(60, 25))[people] + 0.5 * rng.normal(size=(360, 25)))
    noise = rng.normal(size=(60, 60))[people]
    assert 0.02 < (frame(z, noise, method, groups=people)["p_value"] < 0.05).mean() < 0.07
    assert (frame(z, noise, method)["p_value"] < 0.05).mean() > 0.15


@pytest.mark.parametrize("method", ["log_contrast_l1", "permutation_importance"])
def test_folds_go_by_group(method):
    rng, people = np.random.default_rng(0), np.repeat(np.arange(30), 5)
    z = np.exp(rng.normal(size=(30, 60))[people] + 0.1 * rng.normal(size=(150, 60)))
    y, options = rng.normal(size=30)[people], METHODS[method] | {"parts": [0]}
    assert frame(z, y, method, groups=people, **options)["r2_outcome"][0] < 0.2
    assert frame(z, y, method, **options)["r2_outcome"][0] > 0.8


def test_permutation_importance_of_a_linear_model_is_twice_the_variance():
    z, _, _ = study(2000, zeros=0.5)
    y, kept = 3 * z["b"] + z["c"], list("bcd")
    z = z[kept].assign(rest=1 - z[kept].sum(axis=1))
    found = frame(z, y, "permutation_importance", learner=FirstTwo())["estimate"]
    np.testing.assert_allclose(found, [18 * z["b"].var(), 2 * z["c"].var(), 0, 0], 0.06, 1e-9)


class FirstTwo(LinearRegression):
    """The shares sum to one, so a linear model on all of them would not be unique."""

    def fit(self, x, y):
        return super().fit(x[:, :2], y)

    def predict(self, x):
        return super().predict(x[:, :2])


def test_permutation_importance_with_a_classifier():
    z, y, _ = study()
    options = {"method": "permutation_importance", "learner": LogisticRegression()}
    assert frame(z, y > 0, **options).set_index("part")["estimate"].idxmax() == "b"
    with pytest.raises(pk.InputError, match="two levels"):
        frame(z, y, **options)


@pytest.mark.parametrize("method", METHODS)
def test_order_and_workers_change_nothing(method):
    z, y, x = study(zeros=0.3)
    options = METHODS[method] | {"subgroups": x > 0}
    outcomes = pd.concat([y, x], axis=1)
    first = frame(z, outcomes, method, workers=1, **options)
    second = frame(z.iloc[::-1, ::-1], outcomes, method, workers=2, **options)
    first, second = (f.set_index(["outcome", "subgroup", "part"]) for f in (first, second))
    assert (first["status"] == "ok").mean() > 0.8
    pd.testing.assert_frame_equal(first, second, check_like=True)


def test_results_have_bands_and_contrasts():
    z, y, _ = study()
    result = pk.baseline(z, y, "log_contrast")
    bands, gap = result.simultaneous().to_frame(), result.contrast("a", "b").to_frame().iloc[0]
    assert ((bands["band_low"] < BETA) & (bands["band_high"] > BETA)).all()
    assert 2.9 < gap.ci_low < 3 < gap.ci_high < 3.1


def test_the_path_is_the_baseline_at_each_pseudocount():
    z, y, _ = study(zeros=0.3)
    path = pk.pseudocount_path(z, y)
    assert list(path)[:6] == ["pseudocount", "part", "name", "estimate", "ci_low", "ci_high"]
    usual = path[path["pseudocount"] == path.attrs["default_pseudocount"]]
    np.testing.assert_allclose(usual["estimate"], frame(z, y, "log_contrast")["estimate"])
    assert np.ptp(path.loc[path["part"] == "b", "estimate"]) > 0.1
    with pytest.raises(pk.InputError, match="log_contrast_l1"):
        pk.pseudocount_path(np.random.default_rng(0).poisson(2, (300, 360)), y.to_numpy())


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("logcontrast", {}, "Did you mean 'log_contrast'"),
        ("log_contrast", {"pseudocount": 1}, "added to shares"),
        ("log_contrast", {"pseudocount": 0}, "has zeros"),
        ("log_contrast", {"learner": "ridge"}, "`learner` does not apply"),
        ("log_contrast", {"parts": ["g"]}, "Unknown part"),
        ("marginal_presence", {"pseudocount": 0.1}, "does not apply"),
        ("naive_diversity", {"parts": ["a"]}, "does not apply"),
        ("permutation_importance", {"shuffles": 0}, "at least 1"),
    ],
)
def test_bad_requests_name_their_cause(method, options, message):
    with pytest.raises(pk.InputError, match=message):
        pk.baseline(*study(zeros=0.3)[:2], method, **options)


@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"naive_diversity"}))
def test_what_cannot_fit_is_refused(method, monkeypatch):
    monkeypatch.setattr(memory, "available", lambda: 100)
    with pytest.raises(pk.InputError, match="memory"):
        pk.baseline(*study()[:2], method)


def test_the_command(command, tmp_path):
    z, y, x = study(zeros=0.3)
    z.rename_axis("sample").to_csv(tmp_path / "z.csv")
    pd.concat([y, x], axis=1).rename_axis("sample").to_csv(tmp_path / "m.csv")
    start = "baseline", tmp_path / "z.csv", "--metadata", tmp_path / "m.csv", "--outcome", "y"
    start += "--covariate", "x", "--method", "log_contrast"
    assert "pseudocount of" in command(*start, "--output", tmp_path / "one.csv").out
    expected = frame(z, y, "log_contrast", covariates=x)["estimate"]
    np.testing.assert_allclose(pd.read_csv(tmp_path / "one.csv")["estimate"], expected)
    two = "--pseudocount", 0.01, "--pseudocount", 0.001
    assert "highest" in command(*start, *two, "--output", tmp_path / "path.csv").out
    assert list(pd.read_csv(tmp_path / "path.csv")["pseudocount"]) == [0.001] * 6 + [0.01] * 6
    assert command(*start, "--pseudocount-path", "--simultaneous").status == 2


def test_a_person_as_group_and_covariate_gets_a_shift_of_their_own():
    z, y, _ = study()
    person = pd.Series(np.arange(300) // 5, y.index).astype("category")
    y = y + 30 * z["a"].groupby(person, observed=True).transform("mean")
    found = frame(z, y, "marginal_abundance", groups=person, covariates=person, parts=["a"])
    slopes, _ = least_squares(y, z["a"], pd.get_dummies(person, drop_first=True, dtype=float))
    assert found["estimate"][0] == pytest.approx(slopes[0])


def test_designs_that_would_be_ignored_are_refused():
    z, y, x = study()
    with pytest.raises(pk.InputError, match="`weights` does not apply"):
        pk.baseline(z, y, "log_contrast", weights=x.abs())
    with pytest.raises(pk.InputError, match="only an order"):
        pk.baseline(z, pd.qcut(y, 3, labels=["low", "mid", "high"]), "log_contrast")
