import json
import re
import subprocess
import sys
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
import pytest
from perturbkit_effects.transfers import MultiplicativeInfluence
from perturbkit_estimators.partially_linear import PartiallyLinear

import perturbkit as pk
from perturbkit.findings import overall
from perturbkit.report.findings import signed
from perturbkit.simplex import closure, entropy, gini

RELEASED = Path(__file__).parents[1] / "api" / "released"


def test_printing_a_result_loads_no_plotting_code():
    code = (
        "import sys, perturbkit.api, perturbkit.report.text\n"
        "assert not {'matplotlib', 'jinja2', 'mpltern'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_doubling_is_reported_in_the_outcomes_units_among_those_that_have_the_part(said):
    generator = np.random.default_rng(0)
    counts = generator.gamma(2, size=(400, 3))
    counts[:200, 0] = 0
    doublings = np.log2(counts[200:, 0] / counts[200:, 1:].sum(axis=1))
    y = np.r_[np.zeros(200), 3 * doublings] + generator.normal(0, 0.01, 400)
    page = pk.estimate(counts, y, "cfi_mult", part=0, learner="ridge").to_html()
    assert "is +3, on average over the 200 samples that this changes" in said(page, "strongest")


def test_a_screen_answers_the_three_questions_as_the_terminal_does(screened, said):
    page = screened.to_html()
    places = [page.index(f'<section id="{name}">') for name in ("overall", "drivers", "picture")]
    assert places == sorted(places)
    answers = [line[3:] for line in repr(screened).splitlines() if line[:2] in ("1.", "2.", "3.")]
    assert len(answers) == 3
    assert all(answer in said(page) for answer in answers)
    assert all(name in said(page, "drivers") for name in screened.drivers()["name"])


@pytest.mark.parametrize(
    ("name", "parameters", "measure", "expected"),
    [
        ("cfi_unit", {"part": 0}, lambda z: z[0], 0.01),
        ("cfi_mult", {"part": 0}, lambda z: np.log2(z[0] / z[1]), 1),
        ("cai_unit", {"source": [0], "target": [1]}, lambda z: z[1], 0.01),
        ("cai_unit", {"source": [0]}, lambda z: z[0], -0.01),
        ("cai_mult", {"source": [0], "target": [1]}, lambda z: np.log2(z[1] / z[0]), 1),
        ("cai_mult", {"source": [0]}, lambda z: np.log2(z[0] / z[1]), -1),
        ("cdi_unit", {}, lambda z: z[0], -0.01),
        ("cdi_gini", {}, gini, -0.01),
        ("cdi_shannon", {}, entropy, 0.01),
        ("cdi_within", {"parts": [0, 1]}, lambda z: gini(closure(z[:2])), -0.01),
        ("log_ratio", {"u": [1, -1, 0]}, lambda z: np.log2(z[0] / z[2]), 1),
        ("aitchison_mixup", {}, lambda z: np.log(z[0] / z[1]) / np.log(3), -0.01),
    ],
)
def test_each_declared_step_does_what_its_words_say(name, parameters, measure, expected):
    effect, z = pk.perturbation(name, **parameters), np.array([[0.6, 0.2, 0.2]])
    moved = effect.psi(z, effect.wording()[1])
    assert measure(moved[0]) - measure(z[0]) == pytest.approx(expected)


def test_a_subclass_does_not_inherit_words_that_may_be_false_of_it(study, said):
    class Mine(MultiplicativeInfluence):
        pass

    result = pk.estimate(study.counts, study.metadata["outcome"], Mine(part="taxon_001"))
    assert "On a unit step along Mine for taxon_001," in said(result.to_html())


def test_a_two_level_outcome_is_told_as_in_the_file_and_in_percentage_points(single, said):
    change, level = single.to_frame()["change"].item(), single.description.outcomes["status"][1]
    expected = (
        f"the change in the probability that status is {level} is {signed(change)}, "
        f"or {signed(100 * change)} percentage points"
    )
    assert expected in said(single.to_html())


def designs(y):
    """For each design: its outcome and options, the words of its sentence, and of its methods."""
    grade = pd.qcut(y, 3, labels=["none", "mild", "severe"]).rename("grade")
    ill = (y > y.median()).map({True: "case", False: "control"}).rename("ill")
    order = np.arange(len(y))
    days = pd.Series(np.random.default_rng(0).exponential(np.exp(-y)), y.index, name="days")
    weights, person = (pd.Series(v, y.index, name="w") for v in (1.0 + order % 3, order // 3))
    return {
        "weights": (y, {"weights": weights}, "with w as sampling weights", "sampling weights w"),
        "within": (y, {"within": person}, "within each w", "samples of the same w"),
        "odds": (ill, {"scale": "log_odds"}, "odds ratio that ill is case", "as odds ratios"),
        "ordered": (grade, {}, "odds ratio of a higher grade", "none < mild < severe"),
        "levels": (grade.astype(str), {}, "probability that grade is mild", "one joint test"),
        "reference": (grade.astype(str), {"reference": "none"}, "mild rather than none", "joint"),
        "survival": (pk.Survival(days, days < 9), {}, "hazard ratio of the event", "hazard ratios"),
    }


@pytest.mark.parametrize(
    "design", ["weights", "within", "odds", "ordered", "levels", "reference", "survival"]
)
def test_the_words_and_the_plots_follow_the_design(design, study, said):
    outcome, options, sentence, methods = designs(study.metadata["outcome"])[design]
    result = pk.estimate(study.counts, outcome, "cfi_mult", part="taxon_003", **options)
    page, row = result.to_html(), result.to_frame().iloc[0]
    assert sentence in said(page, "strongest")
    assert methods in said(page, "methods")
    ax = result.plot_forest()
    assert ax.lines[0].get_xdata() == pytest.approx([row.get("ratio", row["change"])])
    assert (ax.get_xscale() == "log") == ("ratio" in row) == ("ratio" in ax.get_xlabel())


def test_a_weighted_average_says_so_in_every_place_and_after_pooling(study, said):
    result = pk.estimate(
        study.counts,
        study.metadata["outcome"],
        "cfi_mult",
        part="taxon_003",
        estimator="partially_linear",
        subgroups=study.metadata["sex"],
    )
    assert set(result.to_frame()["average"]) == {"weighted"}
    assert said(result.to_html(), "strongest").count("as a weighted average") == 2
    assert "Weighted average" in result.plot_forest().get_xlabel()
    pooled = result.to_html(pooled=True)
    assert "as a weighted average" in said(pooled, "strongest")
    assert "pooled over 2 cohorts" in said(pooled, "strongest")
    assert "Hartung-Knapp" in said(pooled, "methods")


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_saved_result_keeps_the_differences_between_subgroups(split, tmp_path, said, suffix):
    split.save(path := tmp_path / f"split.{suffix}")
    saved, live = pk.load(path), split.subgroup_differences().to_frame()
    kept = saved.tables()["subgroup_differences"]
    assert kept["p_change"].tolist() == pytest.approx(live["p_change"].tolist(), nan_ok=True)
    assert "differences tested" in said(saved.to_html(), "subgroups")
    assert said(saved.to_html(), "subgroups") == said(split.to_html(), "subgroups")
    assert 'id="subgroups"' not in saved.to_html(pooled=True)


def test_differences_between_subgroups_are_not_compared_again(study, three_parts):
    y, site = study.metadata["outcome"].to_numpy(), np.arange(300) % 3
    differences = pk.estimate(three_parts, y, "cfi_mult", part="a", subgroups=site)
    assert 'id="subgroups"' not in differences.subgroup_differences().to_html()


def test_a_page_finds_the_moves_that_the_summary_stars(three_parts, tmp_path, said):
    y = np.random.default_rng(0).normal(size=300)
    pk.reallocate(100 * three_parts, y, 2).save(path := tmp_path / "moves.json")
    assert "Nothing was found" in said(pk.load(path).to_html(), "findings")
    saved = json.loads(path.read_text())
    saved["rows"][0]["p_adjusted"] = 0.04
    path.write_text(json.dumps(saved))
    page = pk.load(path).to_html()
    assert "1 of the 12 changes tested stands out" in said(page, "findings")
    assert "may well be chance" not in said(page, "strongest")


def test_saved_subgroups_of_other_kinds_are_pooled_too(study, three_parts, tmp_path, said):
    status, sex = study.metadata["status"], study.metadata["sex"]
    z = 100 * three_parts.set_axis(status.index)
    pk.reallocate(z, status, 2, scale="log_odds", subgroups=sex).save(tmp_path / "odds.json")
    odds = pk.load(tmp_path / "odds.json")
    assert odds.pooled()["ratio"].tolist() == pytest.approx(np.exp(odds.pooled()["estimate"]))
    assert "the odds ratio that status is" in said(odds.to_html(pooled=True), "strongest")
    page = pk.differential(study.counts, status, subgroups=sex).to_html(pooled=True)
    assert "pooled over 2 cohorts" in said(page, "strongest")
    assert "Storey" not in said(page, "methods")


def test_doses_are_told_as_changes_in_the_mean(doses, said):
    change = signed(doses.to_frame()["estimate"][2])
    assert f"the change in a is {change}, on average over all 300" in said(doses.to_html())


def test_it_says_when_nothing_was_found(study, said):
    noise = np.random.default_rng(0).normal(size=len(study.counts))
    result = pk.screen(study.counts, noise)
    assert result.to_frame()["q_value"].min() > 0.05
    assert "Nothing was found" in said(result.to_html())


def test_it_says_what_was_left_out_and_why(study, unestimable, said):
    assert unestimable.to_frame()["note"][0] in said(unestimable.to_html(), "analysed")
    y = study.metadata["outcome"].drop("S0007")
    result = pk.estimate(study.counts, y, "cfi_mult", part="taxon_001")
    assert "S0007" in said(result.to_html(), "analysed")


def test_the_methods_follow_the_settings(study, screened, said):
    shared = said(screened.to_html(), "methods")
    assert pk.registry.estimator("adaptive").sentence in shared
    assert "once per fold, using lassos" in shared
    assert "adjusted for age and the logarithm" in shared
    assert "Benjamini Y" in shared
    assert "Perturbation-based effect measures for compositional data" in shared

    y, groups = study.metadata["outcome"], study.metadata["household"]
    options = {"part": "taxon_001", "learner": "ridge", "folds": 3, "groups": groups}
    whole, own = (
        said(pk.estimate(study.counts, y, "cke", nuisances=source, **options).to_html(), "methods")
        for source in ("whole_table", "per_part")
    )
    assert "once per fold, using Pipeline" in whole
    assert "lassos" not in whole
    assert all(words in own for words in ["3 folds", "RidgeCV", "clustered", "both the outcome"])
    assert "once per fold" not in own
    assert "Benjamini" not in own

    other = said(pk.baseline(study.counts, y, "log_contrast_l1").to_html(), "methods")
    assert "pseudocount of" in other
    assert "Chernozhukov" not in other


def test_a_third_partys_estimator_is_described_in_its_own_words(single, said, monkeypatch):
    class Mine(PartiallyLinear):
        sentence = "Effects were estimated in my way."

    settings = single.description.settings | {"estimator": "my_way"}
    result = attrs.evolve(single, description=attrs.evolve(single.description, settings=settings))
    assert "The estimator was my way." in said(result.to_html(), "methods")
    entries = pk.registry.current().entries["estimator"]
    monkeypatch.setitem(entries, "my_way", attrs.evolve(entries["adaptive"], factory=Mine))
    assert Mine.sentence in said(result.to_html(), "methods")


def test_the_file_holds_the_record_and_the_same_page_every_time(screened, tmp_path, said):
    record = {"command": "perturbkit screen '<a>.csv'", "inputs": [{"path": "t", "sha256": "f00"}]}
    run = said(screened.to_html(tmp_path / "r.html", record=record), "run")
    assert all(words in run for words in [record["command"], "f00", f"numpy {np.__version__}"])
    assert (tmp_path / "r.html").read_text("utf-8") == screened.to_html(record=record)
    with pytest.raises(pk.InputError, match="folder does not exist"):
        screened.to_html(tmp_path / "no" / "r.html")


@pytest.mark.parametrize("name", ["screened", "doses", "differences", "reallocated"])
def test_a_saved_result_gives_the_same_words(name, request, command, tmp_path, said):
    result = request.getfixturevalue(name)
    result.save(tmp_path / "saved.csv")
    assert command("report", tmp_path / "saved.csv").status == 0
    assert said((tmp_path / "saved.html").read_text("utf-8")) == said(result.to_html())


@pytest.mark.parametrize("ending", ["csv", "json", "parquet", "xlsx"])
def test_the_first_releases_files_get_a_report(ending, command, tmp_path, said):
    page = tmp_path / "old.html"
    assert command("report", RELEASED / f"result.{ending}", "--output", page).status == 0
    words = said(page.read_text("utf-8"))
    assert "Alpha, the estimate for y is +0.537, as a weighted average" in words
    assert "perturbkit screen ../cases/wide.csv" in words


def test_the_commands_write_their_reports(study, three_parts, command, tmp_path, said):
    def report(*arguments):
        run = command(*arguments, "--report", tmp_path / "r.html")
        assert run.status == 0, run.err
        return said((tmp_path / "r.html").read_text("utf-8"))

    files = [tmp_path / "parts.csv", "--metadata", tmp_path / "metadata.csv"]
    three_parts.set_axis(study.metadata.index).to_csv(files[0])
    study.metadata.to_csv(files[2])
    assert "Which parts differ with status" in report("differential", *files, "--outcome", "status")
    files += ["--outcome", "outcome"]
    assert "moved between parts" in report("reallocate", *files, "--amount", "0.02")
    files += ["--effect", "cfi_mult", "--learner", "ridge"]
    assert "Contrast" in report("screen", *files, "--contrast", "a", "b")
    files += ["--subgroup", "sex"]
    assert "pooled over 2 cohorts" in report("screen", *files, "--pool")
    assert "Differences between" in report("screen", *files, "--output", tmp_path / "sexes.csv")
    assert command("report", tmp_path / "sexes.csv", "--pool").status == 0
    assert "pooled over 2 cohorts" in said((tmp_path / "sexes.html").read_text("utf-8"))
    assert "no record of a run" in command("report", files[0]).err


def test_a_screen_of_5000_parts_stays_under_5_mb(screened):
    rows = [
        attrs.evolve(row, labels=row.labels | {"part": f"{'k__x;' * 20}{k}", "name": f"taxon {k}"})
        for k in range(5000)
        for row in (screened.rows[10], screened.rows[34])
    ]
    assert {row.estimate.status for row in rows} == {"ok"}
    assert len(attrs.evolve(screened, rows=rows, is_screen=False).to_html().encode()) < 5e6


def test_the_hmp_report_is_under_5_mb(data_dir):
    counts = pk.read_table(data_dir / "hmp" / "counts.tsv.gz")
    metadata = pk.read_metadata(data_dir / "hmp" / "metadata.tsv")
    result = pk.screen(counts, metadata["sex"], groups=metadata["subject"])
    assert len(result.to_html().encode()) < 5e6


def test_notebook_displays_keep_names_as_text(oddly_named):
    for shown in (oddly_named, pk.perturbation("cke", part="<b>x</b>")):
        assert "&lt;b&gt;x&lt;/b&gt;" in shown._repr_html_()
        assert not re.search("<[bi]>|</?script", shown._repr_html_())


def test_the_methods_name_the_fits_and_the_statistics_that_were_used(screened, said):
    words = said(screened.to_html())
    assert "on a selected subcomposition" in words
    assert len(overall.WEIGHTS) == 6
    assert "combining six statistics" in words
