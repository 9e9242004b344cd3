"""Each design's options on the command line mean what the keywords do in Python."""

import numpy as np
import pandas as pd
import pytest

import perturbkit as pk

GRADES = ["none", "mild", "severe"]


@pytest.fixture(scope="module")
def meta(narrow):
    generator, y = np.random.default_rng(2), narrow.y
    return pd.DataFrame(
        {
            "met1": y,
            "met2": y**2,
            "ill": (y > 0).astype(int),
            "grade": pd.qcut(y + generator.normal(size=500), 3, GRADES),
            "days": generator.exponential(np.exp(-y / 2)),
            "died": generator.integers(2, size=500),
            "person": np.arange(500) // 4,
            "site": np.arange(500) % 3,
            "weight": generator.uniform(1, 3, 500),
        }
    )


@pytest.fixture
def run(narrow, meta, tmp_path, command):
    narrow.z.to_csv(tmp_path / "z.csv", index_label="id")
    meta.to_csv(tmp_path / "meta.csv", index_label="id")
    line = ["estimate", tmp_path / "z.csv", "--metadata", tmp_path / "meta.csv"]
    line += ["--effect", "cfi_mult", "--part", "a", "--learner", "ridge", "--folds", 2]
    return lambda options: command(*line, *options.split(), "--output", tmp_path / "out.csv")


@pytest.mark.parametrize(
    ("options", "keywords"),
    [
        ("--outcome met*", lambda m: {"outcome": m[["met1", "met2"]]}),
        ("--outcome met1 --weight weight", lambda m: {"outcome": m.met1, "weights": m.weight}),
        ("--outcome met1 --within person", lambda m: {"outcome": m.met1, "within": m.person}),
        ("--outcome ill --scale log_odds", lambda m: {"outcome": m.ill, "scale": "log_odds"}),
        ("--outcome grade --order None,mild,severe", lambda m: {"outcome": m.grade}),
        ("--time days --event died", lambda m: {"outcome": pk.Survival(m.days, m.died)}),
    ],
)
def test_the_command_gives_pythons_numbers(run, narrow, meta, tmp_path, options, keywords):
    assert run(options).status == 0
    found = pk.load(tmp_path / "out.csv").to_frame()
    result = pk.estimate(
        narrow.z, effect="cfi_mult", part="a", learner="ridge", folds=2, **keywords(meta)
    )
    pd.testing.assert_frame_equal(found, result.to_frame(), rtol=1e-5)
    if set(result.description.scales.values()) != {"difference"}:
        np.testing.assert_allclose(found["ratio"], 2 ** found["estimate"])


def test_pool_writes_the_pooled_rows_and_keeps_the_cohorts(run, tmp_path):
    assert "Pooled over the cohorts" in run("--outcome met1 --subgroup site --pool").out
    found = pk.load(tmp_path / "out.csv")
    assert found.to_frame()["n_cohorts"].tolist() == [3]
    assert found.tables()["cohorts"]["subgroup"].tolist() == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "Give either --outcome"),
        ("--time days", "--time needs --event"),
        ("--outcome ill --pool", "--pool needs --subgroup"),
        ("--outcome ill --time days --event died", "Give either --outcome"),
        ("--outcome grade --order none,severe", "lacks these levels of 'grade': 'mild'"),
        ("--outcome grade --order none,mild,mild", "different levels"),
        ("--outcome x*", "Unknown column"),
        ("--outcome ill --param part=a --param part=b", "takes one value of part"),
    ],
)
def test_mistakes_are_named(run, options, cause):
    done = run(options)
    assert (done.status, cause in done.err) == (2, True), done.err
