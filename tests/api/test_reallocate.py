from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import perturbkit as pk
from perturbkit.simplex import clr, clr_inverse

SLOPES = np.array([-0.5, 2.5, -0.7, -1.3])


@pytest.fixture(scope="module")
def day():
    rng = np.random.default_rng(0)
    logs = np.log([480, 600, 330, 25]) + rng.normal(size=(600, 4)) * [0.12, 0.2, 0.3, 0.6]
    minutes = pd.DataFrame(1440 * clr_inverse(logs), columns=["sleep", "sit", "light", "sport"])
    noise = rng.normal(0, 0.1, 600)
    y = (np.log(minutes) @ SLOPES + noise).rename("bmi")
    result = pk.reallocate(minutes, y, [10, 900], log_ratio=True)
    return SimpleNamespace(minutes=minutes, y=y, noise=noise, result=result)


def row_of(result, source, target, amount=10):
    return result.to_frame().set_index(["source", "target", "amount"]).loc[source, target, amount]


def one(day, y=None, minutes=None, amount=10, source="sit", target="sport", **options):
    minutes, y = day.minutes if minutes is None else minutes, day.y if y is None else y
    result = pk.reallocate(minutes, y, amount, source=source, target=target, **options)
    return result.to_frame().iloc[0]


def true_change(before, change, weights=None):
    return np.average(np.log(1 + np.asarray(change) / np.asarray(before)) @ SLOPES, weights=weights)


def test_a_gain_and_a_loss_are_estimated_apart_among_those_who_have_the_amount(day):
    gain, loss = row_of(day.result, "sit", "sport"), row_of(day.result, "sport", "sit")
    able = day.minutes[day.minutes["sport"] >= 10]
    assert gain["estimate"] == pytest.approx(true_change(day.minutes, [0, -10, 0, 10]), abs=0.02)
    assert loss["estimate"] == pytest.approx(true_change(able, [0, 10, 0, -10]), abs=0.05)
    assert (gain["n_moving"], loss["n_moving"]) == (600, len(able))
    assert f"{len(able)} samples that have at least 10 of sport" in loss["note"]
    assert gain["band_low"] < gain["ci_low"]


def test_the_rest_shares_the_amount_in_its_own_proportions(day):
    rest = day.minutes.assign(sit=0)
    change = 10 * rest.div(rest.sum(axis=1), axis=0).assign(sit=-1)
    found = row_of(day.result, "sit", "the rest")["estimate"]
    assert found == pytest.approx(true_change(day.minutes, change), abs=0.004)


def test_an_amount_that_nobody_has_gets_a_status_row(day):
    row = row_of(day.result, "sleep", "sit", 900)
    assert (row["status"], row["n_moving"], np.isnan(row["estimate"])) == ("unsupported", 0, True)
    assert "900 of sleep" in row["note"]
    assert one(day, amount=300)["note_code"] == "beyond_data"


def test_the_log_ratio_columns_are_least_squares_on_log_ratios(day):
    after = day.minutes + np.array([0, -10, 0, 10])
    slopes = np.linalg.lstsq(np.c_[clr(day.minutes.to_numpy()), np.ones(600)], day.y)[0][:4]
    due = ((clr(after.to_numpy()) - clr(day.minutes.to_numpy())) @ slopes).mean()
    assert row_of(day.result, "sit", "sport")["log_ratio_estimate"] == pytest.approx(due, rel=1e-5)


def test_at_one_composition(day):
    mean = 1440 * clr_inverse(np.log(day.minutes).mean())
    at_mean = one(day, at="mean")
    given = one(day, at=pd.Series(mean, day.minutes.columns)[::-1])
    assert at_mean["estimate"] == pytest.approx(true_change([mean], [0, -10, 0, 10]), abs=0.03)
    assert given["estimate"] == pytest.approx(at_mean["estimate"])
    assert given["std_error"] < at_mean["std_error"]
    assert one(day, at=[100, 100, 100, 1140])["status"] == "unsupported"


def test_units_and_order_change_nothing(day):
    hours = one(day, minutes=day.minutes.iloc[::-1, ::-1] / 60, amount=1 / 6)
    assert hours["estimate"] == pytest.approx(row_of(day.result, "sit", "sport")["estimate"])
    backwards = one(day, amount=-10)["estimate"]
    assert backwards == pytest.approx(row_of(day.result, "sport", "sit")["estimate"])


@pytest.mark.parametrize("n_zeros", [1, 150])
def test_an_outcome_that_is_linear_in_minutes_with_zeros(day, n_zeros):
    minutes = day.minutes.copy()
    minutes.iloc[:n_zeros, 1] += minutes.iloc[:n_zeros, 3]
    minutes.iloc[:n_zeros, 3] = 0
    row = one(day, -0.04 * minutes["sport"] + day.noise, minutes)
    assert (row["estimate"], row["n_moving"]) == (pytest.approx(-0.4, abs=0.02), 600)


def test_a_slope_that_differs_by_sex_is_averaged_with_the_weights(day):
    sex = np.arange(600) % 2
    y = (3 * sex - 2) * day.minutes["sport"] / 10 + day.noise
    assert one(day, y, covariates=sex)["estimate"] == pytest.approx(-0.5, abs=0.03)
    weighted = one(day, y, covariates=sex, weights=1 + 4.0 * sex)
    assert weighted["estimate"] == pytest.approx(0.5, abs=0.03)


def test_a_part_that_a_covariate_fixes_has_no_estimate(day):
    assert one(day, covariates=day.minutes.eval("sport - sit"))["status"] == "no_overlap"


def test_the_best_composition_is_found_and_judged_on_other_samples(day):
    y = ((day.minutes["sleep"] - 520) / 60) ** 2 + day.noise
    best = pk.reallocate(day.minutes, y, 30, source="sit", target="sleep").best("lower")
    goal, row = best.composition.set_index("part")["best"], best.to_frame().iloc[0]
    gap = goal - day.minutes
    after = day.minutes + gap.mul(np.minimum(60 / gap.abs().sum(axis=1), 1), axis=0)
    truth = (((after["sleep"] - 520) / 60) ** 2 - (y - day.noise)).mean()
    assert goal["sleep"] == pytest.approx(520, abs=15)
    assert row["ci_low"] < truth < row["ci_high"] < 0
    assert row["n_moving"] == 360


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"amounts": [np.nan]}, "table's units"),
        ({"amounts": "ten"}, "table's units"),
        ({"source": "slep"}, "Did you mean 'sleep'"),
        ({"source": "sit", "target": "sit"}, "must differ"),
        ({"at": "median"}, "or a composition"),
        ({"at": {"sleep": 480}}, "no amount of 'sit'"),
        ({"learner": "forest"}, "takes no `learner`"),
        ({"amounts": range(1, 400)}, "Name a source"),
    ],
)
def test_bad_requests_are_named(day, keywords, message):
    with pytest.raises(pk.InputError, match=message):
        pk.reallocate(day.minutes, day.y, **keywords)


def test_a_saved_result_loads_and_draws(day, tmp_path):
    pyplot.switch_backend("agg")
    day.result.save(tmp_path / "table.json")
    loaded = pk.load(tmp_path / "table.json")
    pd.testing.assert_frame_equal(loaded.to_frame(), day.result.to_frame(), check_dtype=False)
    assert repr(loaded) == repr(day.result)
    cells = pk.report.plot_reallocation(loaded).images[0].get_array()
    assert cells[1, 3] == pytest.approx(row_of(day.result, "sit", "sport")["estimate"])
    (ax,) = day.result.plot_curves(source="sit", target="sport").axes
    loss, gain = (
        row_of(day.result, *pair)["estimate"] for pair in [("sport", "sit"), ("sit", "sport")]
    )
    assert ax.lines[0].get_ydata()[1:4] == pytest.approx([loss, 0, gain])
    pyplot.close("all")


def test_the_command(day, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    day.minutes.join(day.y).to_csv("days.csv", index_label="person")
    line = "reallocate days.csv --parts-columns sleep:sport --outcome bmi --amount 10 --source sit"
    more = "--target sport --best lower --output out.csv --at sleep=480,sit=600,light=335,sport=25"
    done = command(*line.split(), *more.split())
    assert done.status == 0, done.err
    assert "Best composition" in done.out
    saved = pk.load("out.csv")
    truth = true_change([[480, 600, 335, 25]], [0, -10, 0, 10])
    assert saved.to_frame()["estimate"][0] == pytest.approx(truth, abs=0.03)
    assert saved.tables()["best"]["ci_high"][0] < 0
