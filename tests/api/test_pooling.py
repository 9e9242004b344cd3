"""Pooling cohorts, and the joint test of unordered levels."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.meta_analysis import combine_effects

import perturbkit as pk
from perturbkit.inference.pooling import pool

COHORTS = np.arange(500) % 3


def screen(narrow, outcome=None, rows=slice(None), **options):
    outcome = narrow.y if outcome is None else outcome
    return pk.screen(narrow.z[rows], outcome[rows], "cfi_mult", learner="ridge", folds=2, **options)


@pytest.fixture(scope="module")
def by_cohort(narrow):
    return screen(narrow, subgroups=COHORTS)


@pytest.mark.filterwarnings("ignore:`use_t=True`")
def test_pooling_matches_statsmodels():
    estimates, errors = np.array([0.1, 0.9, -0.4, 1.6, np.nan]), np.array([0.2, 0.3, 0.5, 0.4, 1])
    ours = pool(estimates[None], errors[None], 0.95).columns
    theirs = combine_effects(estimates[:4], errors[:4] ** 2, "iterated", use_t=True)
    expected = theirs.summary_frame().loc["random effect wls"].iloc[:4]
    found = [ours[name][0] for name in ("estimate", "std_error", "ci_low", "ci_high")]
    np.testing.assert_allclose(found, expected, rtol=1e-4)
    np.testing.assert_allclose(
        [ours["tau"] ** 2, ours["i_squared"]], [[theirs.tau2], [theirs.i2]], rtol=1e-4
    )
    assert ours["p_heterogeneity"] == pytest.approx(theirs.test_homogeneity().pvalue)


def test_cohorts_that_agree_by_chance_prove_no_more_than_one_common_effect():
    ours = pool(np.full((1, 4), 0.1), np.full((1, 4), 0.2), 0.95).columns
    assert ours["ci_low"] == pytest.approx(0.1 - 1.96 * 0.1, abs=1e-4)
    assert ours["p_value"] == pytest.approx(0.3173, abs=1e-4)


def test_subgroups_are_pooled_by_part(by_cohort, narrow):
    pooled = by_cohort.pooled()
    assert pooled["part"].tolist() == list("abcd")
    assert pooled[["n", "n_cohorts"]].drop_duplicates().to_numpy().tolist() == [[500, 3]]
    assert narrow.slopes.between(pooled["ci_low"].to_numpy(), pooled["ci_high"].to_numpy()).all()
    np.testing.assert_allclose(pooled["change_low"], np.log(2) * pooled["ci_low"])


def test_what_cannot_be_pooled_is_refused(narrow):
    with pytest.raises(pk.InputError, match="two or more cohorts"):
        screen(narrow, parts=["a"]).pooled()
    with pytest.raises(pk.InputError, match="must be independent"):
        screen(narrow, parts=["a"], subgroups=COHORTS, groups=np.arange(500) // 2).pooled()


def test_saved_results_are_pooled_by_label(narrow, tmp_path, command):
    paths = [tmp_path / name for name in ("a.csv", "b.xlsx", "c.json")]
    parts = [["a", "b", "d"], ["b", "a"], ["c", "a"]]
    results = [screen(narrow, rows=k == COHORTS, parts=parts[k]) for k in range(3)]
    for result, path in zip(results, paths, strict=True):
        result.save(path)
    done = command("pool", *paths, "--output", tmp_path / "pooled.csv")
    assert "I²" in done.out
    found = pk.load(tmp_path / "pooled.csv")
    pd.testing.assert_frame_equal(found.to_frame(), pk.pool(results))
    assert len(found.tables()["cohorts"]) == 7
    frame = found.to_frame().set_index("part")
    assert frame["n_cohorts"].to_dict() == {"a": 3, "b": 2, "d": 1, "c": 1}
    assert frame["estimate"].isna().equals(frame["status"] == "too_few_cohorts")

    released = Path(__file__).with_name("released")
    (tmp_path / "b.csv").write_bytes(paths[0].read_bytes())
    for others, cause in [
        ([paths[0], paths[0]], "named twice"),
        ([paths[0], results[0]], "same numbers"),
        ([paths[0], tmp_path / "b.csv"], "no record"),
        ([paths[0], released / "result.csv"], "same names"),
    ]:
        with pytest.raises(pk.InputError, match=cause):
            pk.pool(others)


@pytest.mark.parametrize(
    ("option", "cause"), [({"reference": "lo"}, "coding"), ({"scale": "log_odds"}, "scale")]
)
def test_cohorts_that_were_analysed_differently_are_refused(narrow, option, cause):
    outcome = (narrow.y > 0).map({True: "hi", False: "lo"})
    first = screen(narrow, outcome, COHORTS == 0, parts=["a"])
    with pytest.raises(pk.InputError, match=f"differ in the {cause}"):
        pk.pool([first, screen(narrow, outcome, COHORTS == 1, parts=["a"], **option)])


@pytest.mark.parametrize(("reference", "n_rows"), [(None, 3), ("mid", 2)])
def test_unordered_levels_get_one_joint_test(narrow, reference, n_rows):
    outcome = pd.qcut(narrow.y, 3, ["lo", "mid", "hi"]).astype(str)
    frame = screen(narrow, outcome, reference=reference).to_frame()
    joint = frame.groupby("part")["p_joint"].agg(["size", "nunique", "first"])
    assert (joint[["size", "nunique"]] == [n_rows, 1]).all(axis=None)
    assert joint.loc[["a", "b"], "first"].max() < 1e-10
    assert joint.loc[["c", "d"], "first"].min() > 0.01
