"""`overall`, `drivers` and `parts`, as a user meets them."""

import pickle

import numpy as np
import pandas as pd
import pytest

import perturbkit as pk
from perturbkit.report.answers import conclusion

N = 200


def community(seed=0, n=N, d=24):
    """Log amounts with one shared factor, in which p2 is all but a copy of p3."""
    generator = np.random.default_rng(seed)
    logs = generator.normal(size=(n, d)) + np.outer(generator.normal(size=n), np.linspace(0, 1, d))
    logs[:, 2] = logs[:, 3] + 0.02 * generator.normal(size=n)
    logs[:, 5] = 0.8 * logs[:, 0] + 0.6 * logs[:, 5]
    ids = [f"s{k}" for k in range(n)]
    return pd.DataFrame(logs, ids, [f"p{k}" for k in range(d)]), generator


def shares(logs):
    return np.exp(logs).div(np.exp(logs).sum(axis=1), axis=0)


def quickly(table, outcome, **options):
    """The answers are about the whole table, however few parts are screened."""
    return pk.screen(table, outcome, "cfi_mult", parts=table.columns[-1:], **options)


def found(result):
    return {frozenset(row.parts): row.direction for row in result.drivers().itertuples()}


LOGS, _GENERATOR = community()
TABLE, NOISE = shares(LOGS), pd.Series(_GENERATOR.normal(size=N), LOGS.index, name="y")
SIGNAL = 2 * LOGS["p0"] - LOGS["p1"] - LOGS["p2"]
Y = (SIGNAL + NOISE).rename("y")
TRUTH = {frozenset({"p0"}): 1, frozenset({"p1"}): -1, frozenset({"p2", "p3"}): -1}


@pytest.fixture(scope="module")
def result():
    return pk.screen(TABLE, Y, "cfi_mult")


def test_the_overall_test_says_how_much_is_explained(result):
    [row] = result.overall().itertuples()
    assert (row.p_value, row.measure) == (0.001, "R²")
    assert row.ci_low < row.explained < row.ci_high
    assert row.explained == pytest.approx(1 - NOISE.var() / Y.var(), abs=0.1)


def test_twins_are_one_set_and_the_others_stand_alone(result):
    assert found(result) == TRUTH
    assert result.drivers()["q_value"].le(0.05).all()


def test_each_part_gets_its_verdict(result):
    parts = result.parts().set_index("part")
    codes = {"p0": "drives", "p2": "in_set", "p3": "in_set", "p5": "accounted_for"}
    assert parts["code"][list(codes)].to_dict() == codes
    assert parts["verdict"]["p5"] == "differs, but others account for that: p0"
    assert parts["code"]["p9"] == "no_evidence"


def test_a_part_can_differ_one_way_and_act_the_other():
    y = 3 * LOGS["p0"] - LOGS["p5"] - 2 * LOGS["p1"] + NOISE
    part = quickly(TABLE, y).parts().set_index("part").loc["p5"]
    assert (part["code"], part["direction"]) == ("opposite", -1)
    assert part["log2_fold_change"] > 0


def test_more_of_it_has_one_sign_for_every_effect():
    present = np.random.default_rng(1).random(N) < 0.6
    table = TABLE.assign(p1=TABLE["p1"] * present)
    y = present * (3 + 0.5 * LOGS["p1"]) + 0.3 * NOISE
    screened = pk.screen(table, y, parts=["p1"])
    assert np.sign(screened.to_frame()["estimate"]).tolist() == [1, -1]
    part = screened.parts().set_index("part").loc["p1"]
    assert (part[["direction", "more_by_cfi_mult", "more_by_cke"]] > 0).all()


def test_a_clade_whose_members_all_count_a_little_is_named():
    logs, generator = community(3, n=150, d=40)
    logs.iloc[:, 10:18] = 0.15 * logs.iloc[:, 10:18].to_numpy() + generator.normal(size=(150, 1))
    table = shares(logs)
    family = ["Lachnospiraceae" if 10 <= k < 18 else f"Other{k // 4}" for k in range(40)]
    table.columns = [f"k__Bacteria;p__P;f__{name};g__G{k}" for k, name in enumerate(family)]
    y = 0.6 * logs.iloc[:, 10:18].mean(axis=1) + generator.normal(size=150)
    [driver] = quickly(table, y).drivers().itertuples()
    assert driver.name.startswith("Lachnospiraceae (")
    assert set(driver.parts) <= set(table.columns[10:18])


def test_the_order_of_rows_and_columns_changes_nothing():
    first, second = (
        pk.screen(table, Y, "cfi_mult", parts=["p0"]) for table in (TABLE, TABLE.iloc[::-1, ::-1])
    )
    pd.testing.assert_frame_equal(first.overall(), second.overall())
    pd.testing.assert_frame_equal(first.drivers(), second.drivers())


GROUPS = pd.Series(np.arange(N) // 2, LOGS.index, name="person")
TIMES = np.exp(-0.7 * Y)
DESIGNS = {
    "groups": (Y, {"groups": GROUPS}),
    "within": (Y + 5 * LOGS["p9"].groupby(GROUPS).transform("mean"), {"within": GROUPS}),
    "weights": (Y, {"weights": np.exp(0.5 * LOGS["p9"].clip(-2, 2))}),
    "odds": (Y > 0, {"scale": "log_odds"}),
    "ordered": (pd.qcut(Y, 3, ["low", "middle", "high"]), {}),
    "survival": (pk.Survival(TIMES.clip(upper=2), TIMES < 2), {}),
}


@pytest.mark.parametrize("design", DESIGNS)
def test_the_drivers_are_found_under_every_design(design):
    outcome, options = DESIGNS[design]
    result = quickly(TABLE, outcome, **options)
    sets = found(result)
    assert sets[frozenset({"p0"})] == 1
    assert all(parts & {"p0", "p1", "p2"} for parts in sets)
    assert result.parts().set_index("part")["log2_fold_change"]["p0"] > 0
    ratio = {"odds": "odds ratio", "ordered": "odds ratio", "survival": "hazard ratio"}
    assert ratio.get(design, "estimate") in repr(result).split("rest held fixed")[1]


def test_unordered_levels_get_one_test_and_their_own_drivers():
    kind = pd.qcut(Y, 3, ["b", "c", "a"]).astype(str)
    result = quickly(TABLE, kind)
    assert result.overall()["measure"].tolist() == ["AUC"]
    directions = result.drivers().query("name == 'p0'").set_index("level")["direction"]
    assert directions.to_dict() == {"a": 1, "b": -1}


def test_each_subgroup_and_outcome_is_asked_on_its_own():
    half = pd.Series(np.where(np.arange(N) < N / 2, "first", "second"), LOGS.index, name="half")
    outcomes = pd.DataFrame({"noise": NOISE, "y": Y.where(half == "first", NOISE)})
    result = quickly(TABLE, outcomes, subgroups=half)
    matters = result.overall().query("q_value <= 0.05")
    assert matters[["outcome", "subgroup"]].to_numpy().tolist() == [["y", "first"]]
    assert set(result.drivers()["subgroup"]) == {"first"}
    assert len(result.parts()) == 4 * TABLE.shape[1]


def test_one_real_outcome_among_many_stands_out():
    noise = pd.DataFrame(np.random.default_rng(2).normal(size=(60, 20)), LOGS.index[:60])
    overall = quickly(TABLE.iloc[:60], noise.add_prefix("n").assign(y=Y)).overall()
    assert overall.query("q_value <= 0.011")["outcome"].tolist() == ["y"]  # 999 draws give 0.021


def test_the_summary_answers_in_order_within_a_screenful(result):
    lines = repr(result).splitlines()
    assert [line[:2] for line in lines if line[1:2] == "."] == ["1.", "2.", "3."]
    assert len(lines) <= 36
    assert "Nothing was found" not in repr(result)
    assert "Which parts drive it?" in result._repr_html_()


def test_nothing_is_found_only_if_the_overall_test_agrees():
    nothing = quickly(TABLE, NOISE)
    assert "Nothing was found" in repr(nothing)
    assert nothing.drivers().empty
    tables = nothing.tables() | {"overall": nothing.overall().assign(p_value=0.001, q_value=0.001)}
    assert "spread over many parts" in conclusion(tables, nothing.to_frame())


@pytest.mark.parametrize("suffix", [".csv", ".json"])
def test_a_saved_result_keeps_the_answers(result, tmp_path, suffix):
    result.save(tmp_path / f"result{suffix}")
    loaded = pk.load(tmp_path / f"result{suffix}")
    assert found(loaded) == TRUTH
    assert repr(loaded) == repr(result)


def test_a_result_can_be_pickled_halfway():
    result = quickly(TABLE, Y)
    result.overall()
    assert found(pickle.loads(pickle.dumps(result))) == TRUTH


def test_only_a_screen_prints_the_answers(result):
    assert pk.estimate(TABLE, Y, "cfi_mult", part="p0").tables() == {}
    with pytest.raises(pk.InputError, match="result of `screen` itself"):
        result.contrast("p0", "p1").drivers()


def test_too_few_events_get_a_reason_and_no_number():
    result = quickly(TABLE, Y.nlargest(4).min() < Y)
    [row] = result.overall().itertuples()
    assert (row.status, np.isnan(row.p_value)) == ("too_rare", True)
    assert "Only 3 sample(s)" in repr(result)
    assert "Nothing was found" not in repr(result)


@pytest.mark.parametrize("parts", [["p0", "p1"], ["p0", "p1", "p9"]])
def test_the_narrowest_tables_have_drivers(parts):
    result = pk.screen(shares(LOGS[parts]), LOGS["p0"] - LOGS["p1"] + NOISE, "cfi_mult")
    assert found(result) == {frozenset({"p0"}): 1, frozenset({"p1"}): -1}


def test_two_sets_may_hold_the_same_single_part():
    parts = pk.screen(TABLE, Y, "cai_mult", sets={"one": ["p0"], "same": ["p0"]}).parts()
    assert parts.loc[parts["more_by_cai_mult"] > 0, "part"].tolist() == ["p0"]


def test_a_drivers_complement_is_no_second_finding():
    for seed in range(6):
        generator = np.random.default_rng(seed)
        logs = pd.DataFrame(generator.normal(size=(N, 4)) * [0.1, 0.1, 0.1, 1], LOGS.index)
        y = logs[3] + generator.normal(size=N)
        drivers = quickly(shares(logs), y).drivers()
        assert drivers["parts"].tolist()[0] == (3,)
        assert drivers["size"].max() < 3


def test_the_answers_are_the_same_in_threads(monkeypatch):
    alone = quickly(TABLE, Y, workers=1).answers()
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    for module in "findings.drivers.selection", "api.findings_tables":
        monkeypatch.setattr(f"perturbkit.{module}.SAMPLES_FOR_THREADS", N)
    for name, table in quickly(TABLE, Y, workers=2).answers().items():
        pd.testing.assert_frame_equal(table, alone[name], check_exact=True)
