"""`pk.differential` and its command, as users meet them."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import perturbkit as pk

PARTS = [f"t{k:02}" for k in range(30)]
TRUTH = pd.Series({"t00": 2.0, "t05": -2.0, "t20": 1.5}).reindex(PARTS, fill_value=0.0)


def counts_with(exposure, personal=1.0, seed=0):
    rng, n = np.random.default_rng(seed), len(exposure)
    logs = np.linspace(0, -6, 30) + 0.6 * rng.normal(size=(n, 30))
    amounts = personal * np.exp(logs) * 2 ** np.outer(exposure, TRUTH)
    counts = rng.poisson(5000 * amounts / amounts.sum(axis=1, keepdims=True))
    return pd.DataFrame(counts, [f"s{k}" for k in range(n)], PARTS)


def rows(*arguments, **options):
    return pk.differential(*arguments, **options).to_frame().set_index("part")


def assert_near(frame, truth=TRUTH):
    assert ((frame["log2_fold_change"] - truth).abs() < 4 * frame["std_error"]).all()
    assert (frame.loc[truth != 0, "q_value"] < 0.01).all()


@pytest.fixture(scope="module")
def trial():
    ill = np.arange(120) % 2
    counts = counts_with(ill)
    arm = pd.Series(np.where(ill, "case", "healthy"), counts.index, name="arm")
    return SimpleNamespace(counts=counts, arm=arm, result=pk.differential(counts, arm))


def test_two_arms_give_fold_changes_prevalences_and_shares(trial):
    frame = trial.result.to_frame().set_index("part")
    assert_near(frame)
    assert set(zip(frame["level"], frame["reference"], strict=True)) == {("case", "healthy")}
    cases = trial.counts[trial.arm == "case"]
    shares = cases.div(cases.sum(axis=1), axis=0)
    assert frame["prevalence_level"].to_numpy() == pytest.approx((cases > 0).mean())
    assert frame["share_level"].to_numpy() == pytest.approx(
        np.exp(np.log(shares[cases > 0]).mean())
    )
    assert "arm, case against healthy: 2 of 30 parts are higher and 1 lower" in repr(trial.result)


def test_order_reference_container_and_closure_change_nothing(trial):
    def changes(*arguments, **options):
        return rows(*arguments, **options)["log2_fold_change"].sort_index().to_numpy()

    expected = changes(trial.counts, trial.arm)
    for same in [
        changes(trial.counts.iloc[::-1, ::-1], trial.arm.sample(frac=1, random_state=0)),
        -changes(trial.counts, trial.arm, reference="case"),
        changes(sparse.csr_array(trial.counts), trial.arm.to_numpy()),
        changes(trial.counts, trial.arm, covariates=np.log(trial.counts.sum(axis=1))),
        changes(trial.counts, trial.arm, weights=np.full(120, 7.0)),
    ]:
        assert same == pytest.approx(expected, abs=1e-3)
    assert_near(rows(100 * trial.counts.div(trial.counts.sum(axis=1), axis=0), trial.arm))


def test_against_the_total_the_other_parts_fall(trial):
    typical = trial.result.to_frame().set_index("part")
    shift = typical["yardstick_change"].iloc[0]
    assert shift < -0.3
    shares = rows(trial.counts, trial.arm, relative_to="total")["log2_fold_change"]
    assert shares[TRUTH == 0].mean() == pytest.approx(shift, abs=0.1)
    assert shares["t00"] == pytest.approx(2 + shift, abs=0.4)


def test_a_part_in_one_arm_is_a_finding_and_a_rare_one_gets_a_reason(trial):
    counts = trial.counts.assign(
        t10=trial.counts["t10"] * (trial.arm == "case"),
        t11=trial.counts["t11"] * (trial.arm != "case"),
        t12=[1, 1] + [0] * 118,
        t13=0,
    )
    frame = rows(counts, trial.arm)
    assert (frame.loc[["t10", "t11"], "q_value"] < 1e-6).all()
    assert 5 < frame.loc["t10", "ci_low"] < frame.loc["t10", "log2_fold_change"] < 20
    assert (frame.loc["t10", "ci_high"], frame.loc["t11", "ci_low"]) == (np.inf, -np.inf)
    assert "'healthy'" in frame.loc["t10", "note"]
    assert (frame.loc[["t12", "t13"], "status"] == "too_rare").all()
    assert frame.loc[["t12", "t13"], "p_value"].isna().all()


def test_between_two_habitats_no_part_is_typical(trial):
    favoured = np.outer(trial.arm == "case", np.arange(30) % 3 > 0)
    favoured |= np.outer(trial.arm != "case", np.arange(30) % 3 == 0)
    odds = np.where(favoured, 1, np.geomspace(0.2, 0.001, 30))
    counts = trial.counts * 0 + np.random.default_rng(0).binomial(trial.counts, odds)
    result = pk.differential(counts, trial.arm)
    frame = result.to_frame()
    assert set(frame["relative_to"]) == {"total"}
    assert list(frame["log2_fold_change"] > 0) == list(np.arange(30) % 3 > 0)
    assert "no part can be taken as typical" in repr(result)


def test_numbers_and_ordered_levels_give_a_change_for_each_step():
    grade = np.arange(150) % 3
    counts = counts_with(grade)
    assert_near(rows(counts, 10.0 * grade + 0.5), TRUTH / 10)
    ordered = pd.Categorical.from_codes(grade, ["none", "mild", "severe"], ordered=True)
    frame = rows(counts, ordered)
    assert_near(frame)
    assert set(frame["level"]) == {"one level higher"}


def test_more_levels_get_contrasts_and_a_joint_test_that_ignores_the_reference():
    codes = np.r_[np.arange(148) % 3, 3, 3]
    diet = np.array(["control", "meat", "vegan", "fruit"])[codes]
    counts = counts_with(np.array([0, 1, -1, 0])[codes])
    result = pk.differential(counts, diet)
    by_level = {level: own.set_index("part") for level, own in result.to_frame().groupby("level")}
    assert_near(by_level["meat"])
    assert_near(by_level["vegan"], -TRUTH)
    assert set(by_level["fruit"]["status"]) == {"too_few_samples"}
    assert list(by_level["meat"].query("q_joint < 0.001").index) == ["t00", "t05", "t20"]
    other = rows(counts, diet, reference="meat").query("level == 'vegan'")
    assert other["p_joint"].to_numpy() == pytest.approx(by_level["meat"]["p_joint"], abs=1e-3)
    with pytest.raises(pk.InputError, match="Pick one, as with level="):
        result.perturbation()
    assert result.perturbation(level="vegan").factors["t00"] < 0.5


def test_pairs_take_out_each_persons_own_composition():
    visit, person = np.arange(80) % 2, np.arange(80) // 2
    counts = counts_with(visit, np.random.default_rng(1).lognormal(0, 1.5, (40, 30))[person])
    paired = rows(counts, visit, within=person)
    assert_near(paired)
    assert paired["std_error"].median() < rows(counts, visit)["std_error"].median() / 1.5


def test_weights_choose_the_population():
    arm, responds = np.arange(200) % 2, np.arange(200) < 100
    counts = counts_with(arm * responds)
    assert_near(rows(counts, arm, weights=np.where(responds, 100, 1)))
    assert abs(rows(counts, arm, weights=np.where(responds, 1, 100)).log2_fold_change["t00"]) < 0.5


def test_cohorts_are_pooled_as_subgroups_or_as_separate_results(trial):
    cohort = pd.Series(np.arange(120) // 30, trial.arm.index)
    pooled = pk.differential(trial.counts, trial.arm, subgroups=cohort).pooled().set_index("part")
    assert pooled.loc["t00", "log2_fold_change"] == pytest.approx(2, abs=0.4)
    apart = pk.pool([pk.differential(own, trial.arm) for _, own in trial.counts.groupby(cohort)])
    assert apart["estimate"].to_numpy() == pytest.approx(pooled["log2_fold_change"])


def test_the_fitted_change_is_a_perturbation_that_can_be_applied(trial):
    effect = trial.result.perturbation(most_q=0.001)
    assert set(effect.factors) == {"t00", "t05", "t20"}
    healthy = trial.counts[trial.arm == "healthy"].iloc[:, ::-1]
    moved = trial.result.apply(healthy, most_q=0.001)
    ratios = moved["t00"] / moved["t02"] / (healthy["t00"] / healthy["t02"])
    assert ratios.to_numpy() == pytest.approx(effect.factors["t00"])
    y = np.log2((trial.counts["t00"] + 1) / (trial.counts["t01"] + 1))
    estimated = pk.estimate(trial.counts, y, effect, learner="ridge").to_frame().iloc[0]
    assert estimated["ci_low"] > 0


@pytest.mark.parametrize("suffix", ["csv", "json", "xlsx"])
def test_a_saved_result_opens_whole(trial, tmp_path, suffix):
    result = pk.differential(trial.counts.assign(new=9 * (trial.arm == "case")), trial.arm)
    result.save(path := tmp_path / f"result.{suffix}")
    loaded = pk.load(path)
    pd.testing.assert_frame_equal(loaded.to_frame(), result.to_frame(), check_dtype=False)
    assert repr(loaded) == repr(result)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"exposure": np.arange(120) < 2}, "has 2 sample"),
        ({"groups": np.arange(120) % 4}, "has 2 group"),
        ({"within": np.arange(120) % 2}, "never varies within anyone"),
        ({"covariates": np.c_[np.arange(120) % 4 == 1, np.arange(120) % 4 == 3]}, "determine"),
        ({"exposure": pk.Survival(np.arange(120), np.ones(120))}, "censored time"),
        ({"relative_to": "totals"}, "total"),
        ({"level": 95}, "between 0 and 1"),
    ],
)
def test_what_cannot_be_compared_is_refused_with_its_cause(trial, changed, message):
    with pytest.raises(pk.InputError, match=message):
        pk.differential(trial.counts, **{"exposure": trial.arm} | changed)


def test_the_command_prints_and_saves_the_same_answer(trial, tmp_path, command):
    trial.counts.rename(columns={"t00": "[red]t00"}).to_csv(table := tmp_path / "counts.csv")
    trial.arm.to_csv(metadata := tmp_path / "metadata.csv")
    output = tmp_path / "out.csv"
    done = command(
        "differential", table, "--metadata", metadata, "--exposure", "arm", "--output", output
    )
    assert done.status == 0
    assert "[red]t00" in done.out
    pk.differential(trial.counts[:60], trial.arm).save(other := tmp_path / "other.csv")
    assert "t05" in command("pool", output, other).out
    expected = trial.result.to_frame()["p_value"]
    assert pd.read_csv(output)["p_value"].to_numpy() == pytest.approx(expected)


@pytest.mark.parametrize(
    "values", [["a"], [1.0], [np.nan], [f"id{k}" for k in range(400)], [np.inf, 1.0, 2.0]]
)
def test_errors_call_the_exposure_by_that_name(study, values):
    exposure = pd.Series(np.resize(values, 400), study.counts.index, name="x")
    with pytest.raises(pk.InputError, match="The exposure 'x'"):
        pk.differential(study.counts, exposure)
