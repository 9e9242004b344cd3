import numpy as np
import pandas as pd
import pytest
from scipy import stats

import perturbkit as pk
from perturbkit.inference.intervals import multiplier_bootstrap, q_values


def test_the_bootstrap_gives_sidak_for_independent_effects_and_nothing_for_identical_ones():
    p = np.array([0.01, 0.2, 0.03, 0.5])
    adjusted, tail = multiplier_bootstrap(np.eye(4, 50), p, 0.95, 100_000, 0)
    assert adjusted == pytest.approx(1 - (1 - p) ** np.array([4, 2, 3, 1]), abs=0.005)
    assert tail == pytest.approx(1 - 0.95**0.25, rel=0.05)
    adjusted, tail = multiplier_bootstrap(np.ones((4, 5)), p, 0.95, 100_000, 0)
    assert adjusted == pytest.approx(p, abs=0.005)
    assert tail == pytest.approx(0.05, rel=0.05)


def test_simultaneous_intervals_are_wider_and_agree_with_the_adjusted_p_values(study):
    result = pk.screen(study.counts, study.metadata["outcome"], groups=study.metadata["household"])
    frame = result.simultaneous().to_frame()
    assert frame["p_adjusted"].isna().equals(frame["status"] != "ok")
    frame = frame[frame["status"] == "ok"]
    assert (frame["p_adjusted"] >= frame["p_value"]).all()
    assert ((frame["band_low"] < frame["ci_low"]) & (frame["band_high"] > frame["ci_high"])).all()
    excluded = frame["band_low"] * frame["band_high"] > 0
    assert excluded.any()
    assert (frame.loc[excluded, "p_adjusted"] < 0.051).all()


def test_the_bootstrap_draws_one_multiplier_for_each_group(narrow):
    """Two outcomes that are seen in different copies of the same samples are one test."""
    z, y = pd.concat([narrow.z] * 2).to_numpy(), np.full((1000, 2), np.nan)
    y[:500, 0] = y[500:, 1] = narrow.y
    result = pk.estimate(z, y, "cfi_mult", part=2, groups=np.arange(1000) % 500)
    frame = result.simultaneous().to_frame()
    assert frame["p_adjusted"].tolist() == pytest.approx(frame["p_value"].tolist(), abs=0.02)


def test_a_contrast_uses_the_covariance(narrow):
    result = pk.screen(narrow.z, narrow.y, "cfi_mult")
    frame, row = result.to_frame(), result.contrast("a", "b").to_frame().iloc[0]
    difference = result.influence[0] - result.influence[1]
    assert row["estimate"] == pytest.approx(frame["estimate"][0] - frame["estimate"][1])
    assert row["std_error"] == pytest.approx(np.sqrt((difference**2).sum()) / 500, rel=1e-5)
    assert row["part"] == "a − b"
    a, b = (pk.estimate(narrow.z, narrow.y, "cfi_mult", part=part) for part in "ab")
    assert a.contrast(b).to_frame()["p_value"][0] == pytest.approx(row["p_value"])
    with pytest.raises(pk.InputError, match="the same"):
        result.contrast("a", "a")


def test_subgroups_and_their_differences(narrow):
    level = np.array(["x", "y", "z"])[np.arange(500) % 3]
    y = narrow.y + (level == "z") * np.log(narrow.z["a"] / narrow.z["b"])
    result = pk.screen(narrow.z, y, "cfi_mult", parts=["a", "c"], subgroups=level)
    frame = result.to_frame().query("part == 'a'")
    assert (np.abs(frame["estimate"] - [1, 1, 2]) < 3 * frame["std_error"]).all()
    differences = result.subgroup_differences().to_frame().set_index(["part", "subgroup"])
    assert (
        differences.loc[("a", "z − x"), "p_value"]
        < 1e-6
        < differences.loc[("a", "y − x"), "p_value"]
    )
    assert (
        differences.loc[("a", "y − x"), "p_any_difference"]
        < 1e-6
        < differences.loc[("c", "y − x"), "p_any_difference"]
    )
    estimates, weights = (
        result.to_frame().query("part == 'c'")[["estimate", "std_error"]].to_numpy().T
    )
    weights = weights**-2
    cochran = weights @ (estimates - np.average(estimates, weights=weights)) ** 2
    assert differences.loc[("c", "y − x"), "p_any_difference"] == pytest.approx(
        stats.chi2.sf(cochran, 2), abs=0.02
    )


def test_an_outcome_that_is_constant_in_one_subgroup_gets_status_rows_there(study):
    sex = study.metadata["sex"]
    y = study.metadata["outcome"].where(sex == "male", 0)
    status = (
        pk.screen(study.counts, y, "cfi_mult", subgroups=sex)
        .to_frame()
        .groupby("subgroup")["status"]
    )
    assert status.agg(set).to_dict() == {"female": {"constant_outcome"}, "male": {"ok"}}


@pytest.mark.parametrize("width", [5, 40])
def test_several_outcomes_equal_separate_calls(study, width):
    counts, outcomes = (
        study.counts.iloc[:, :width],
        study.metadata[["outcome", "status", "age"]].copy(),
    )
    outcomes["age"] = outcomes["age"].mask(np.arange(400) % 9 == 0)
    together = pk.screen(counts, outcomes, "cfi_mult").to_frame()
    for name, column in outcomes.items():
        alone, own = (
            pk.screen(counts, column, "cfi_mult").to_frame(),
            together[together["outcome"] == name],
        )
        assert own["estimate"].tolist() == pytest.approx(
            alone["estimate"].tolist(), nan_ok=True, rel=1e-4, abs=1e-6
        )
        assert own["n"].tolist() == alone["n"].tolist()


@pytest.mark.parametrize("count", [0, 1, 50])
def test_q_values_are_scipys_over_the_p_values_that_exist(count):
    p = (np.random.default_rng(0).random(count) ** 3).round(2)  # with ties and zeros
    q = q_values(np.r_[np.nan, p, np.nan])
    assert np.isnan(q[[0, -1]]).all()
    assert q[1:-1] == pytest.approx(stats.false_discovery_control(p))
