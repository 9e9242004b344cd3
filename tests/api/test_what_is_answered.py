"""When a screen's three answers are computed, and where they are kept."""

import numpy as np
import pandas as pd
import pytest

import perturbkit as pk
from perturbkit.api import analysis, findings
from perturbkit.findings.questions import Setting

ANSWERS = {"overall", "drivers", "parts"}


@pytest.fixture
def files(study, tmp_path):
    counts = study.counts.iloc[:120, :12]
    noise = np.random.default_rng(0).normal(size=(120, 3))
    metadata = pd.DataFrame(noise, counts.index, ["y0", "y1", "y2"])
    counts.to_csv(tmp_path / "counts.csv")
    metadata.assign(site=np.resize(["a", "b"], 120)).to_csv(tmp_path / "metadata.csv")
    return tmp_path / "counts.csv", "--metadata", tmp_path / "metadata.csv"


def test_many_outcomes_are_answered_only_on_request(files, command, tmp_path, monkeypatch):
    for module in (analysis, findings):
        monkeypatch.setattr(module, "MOST_OUTCOMES_UNASKED", 2)
    screen = ["screen", *files, "--outcome", "y*", "--output", saved := tmp_path / "all.json"]
    with monkeypatch.context() as patch:
        patch.delattr(Setting, "overall")
        printed = command(*screen, "--report", tmp_path / "page.html").out
    assert "--answers" in printed
    assert "--answers" in (tmp_path / "page.html").read_text("utf-8")
    assert pk.load(saved).tables() == {}
    assert "Does the composition matter?" in command(*screen, "--answers").out
    assert len(pk.load(saved).overall()) == 3


def test_pooled_output_keeps_the_rows_and_answers_of_each_cohort(files, command, tmp_path):
    outputs = "--output", tmp_path / "pooled.csv", "--report", tmp_path / "pooled.html"
    done = command("screen", *files, "--outcome", "y0", "--subgroup", "site", "--pool", *outputs)
    assert done.status == 0
    saved = pk.load(tmp_path / "pooled.csv")
    assert set(saved.tables()) == {"cohorts", *ANSWERS}
    assert len(saved.tables()["cohorts"]) == 2 * len(saved)
    assert saved.overall()["subgroup"].tolist() == ["a", "b"]


def test_the_output_of_augment_is_named_at_once(files, command, tmp_path):
    command("augment", *files, "--outcome", "site", "--output", made := tmp_path / "made.csv")
    assert "output of augment" in command("screen", made, "--outcome", "site").err


def test_the_problem_says_which_covariate_is_the_depth(study):
    counts, batch = study.counts, np.resize(list("abcd"), 400)
    covariates = {"age": np.linspace(20, 60, 400), "batch": batch}
    options = {"parts": counts.columns[:1], "covariates": covariates}
    (problem,) = pk.screen(counts, study.metadata["outcome"], **options).plan.problems
    depth = np.log(problem.values.sum(axis=1))
    assert np.corrcoef(problem.covariates[:, problem.depth_column], depth)[0, 1] > 0.999
