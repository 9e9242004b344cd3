import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import perturbkit as pk
from perturbkit.learn import CLR


def test_doubling_a_part_of_a_log_contrast_adds_its_slope_times_log_two(narrow):
    model = make_pipeline(CLR(), LinearRegression()).fit(narrow.z, np.log(narrow.z) @ narrow.slopes)
    frame = pk.explain(model, narrow.z, "cfi_mult").set_index("part")
    np.testing.assert_allclose(frame["change"][list("abcd")], narrow.slopes * np.log(2), atol=1e-9)
    assert set(frame.index[:2]) == {"a", "b"}


def test_a_model_of_counts_gets_counts_with_the_same_total(cohort):
    counts = cohort[0].to_numpy()
    model = LinearRegression().fit(counts, counts.sum(axis=1) + counts[:, 20])
    row = pk.explain(model, counts, "cke", parts=[20]).iloc[0]
    assert row["n_moving"] == (counts[:, 20] > 0).sum() < row["n"]
    assert row["change_overall"] == pytest.approx(-counts[:, 20].mean())
    assert row["change"] == pytest.approx(-counts[counts[:, 20] > 0, 20].mean())


def test_the_command_finds_the_planted_parts(cohort, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    counts, y = cohort
    model = pk.train(counts, y, folds=2)
    model.save("m.skops")
    counts.iloc[:, ::-1].rename_axis("id").to_csv("t.csv")
    line = "explain t.csv --model m.skops --effect cfi_mult --top 8 --output why.csv"
    assert command(*line.split()).status == 0
    top = pd.read_csv("why.csv")[:3]
    assert set(top["part"]) == {"part0", "part1", "part2"}
    doubled = counts.assign(**{top["part"][0]: 2 * counts[top["part"][0]]})
    before, after = (model.predict(t).to_frame()["probability_case"] for t in (counts, doubled))
    assert top["change_overall"][0] == pytest.approx((after - before).mean(), rel=1e-3)
