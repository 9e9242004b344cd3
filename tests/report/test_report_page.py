import html
import re
import subprocess
import sys

import attrs
import numpy as np
import pytest
from perturbkit_effects.transfers import MultiplicativeInfluence

import perturbkit as pk
from perturbkit.report import findings
from perturbkit.simplex import closure, entropy, gini


def section(result, name, **options):
    found = re.search(f'<section id="{name}">(.*?)</section>', result.to_html(**options), re.S)
    return " ".join(html.unescape(re.sub("<[^>]+>", "", found[1])).split())


def test_printing_a_result_loads_no_plotting_code():
    code = (
        "import sys, perturbkit.api, perturbkit.report.text\n"
        "assert not {'matplotlib', 'jinja2', 'mpltern'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_doubling_is_reported_in_the_outcomes_units_among_those_that_have_the_part():
    generator = np.random.default_rng(0)
    counts = generator.gamma(2, size=(400, 3))
    counts[:200, 0] = 0
    doublings = np.log2(counts[200:, 0] / counts[200:, 1:].sum(axis=1))
    y = np.r_[np.zeros(200), 3 * doublings] + generator.normal(0, 0.01, 400)
    result = pk.estimate(counts, y, "cfi_mult", part=0, learner="ridge")
    row = findings.worded(result).iloc[0]
    assert row.low < row.change < row.high
    assert [row.low, row.high] == pytest.approx([3, 3], abs=0.01)
    assert re.search(r"Doubling .* change of \+3 in .* among the 200 ", section(result, "findings"))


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


def test_a_subclass_does_not_inherit_words_that_may_be_false_of_it(study):
    class Mine(MultiplicativeInfluence):
        pass

    result = pk.estimate(study.counts, study.metadata["outcome"], Mine(part="taxon_001"))
    assert "A unit step along Mine for taxon_001 goes with" in section(result, "findings")


def test_a_two_level_outcome_is_told_in_percentage_points_of_the_level_coded_one(single):
    points = 100 * np.log(2) * single.to_frame()["estimate_among_moving"].item()
    level = single.description.outcomes["status"][1]
    said = f"{findings.signed(points)} percentage points in the probability that status is {level}"
    assert said in section(single, "findings")
    assert "confounders" in section(single, "findings")


def test_doses_are_told_as_changes_in_the_mean_and_given_a_scale(doses):
    said = section(doses, "findings")
    assert "a step of +0.693 means doubling the amount of a," in said
    assert f"a change of {findings.signed(doses.to_frame()['estimate'][2])} in a on average" in said


def test_it_says_when_nothing_was_found(study):
    noise = np.random.default_rng(1).normal(size=len(study.counts))
    result = pk.screen(study.counts, noise)
    assert result.to_frame()["q_value"].min() > 0.05
    assert "Nothing was found" in section(result, "findings")


def test_it_says_what_was_left_out_and_why(study, unestimable):
    assert "No effect could be estimated" in section(unestimable, "findings")
    assert unestimable.to_frame()["note"][0] in section(unestimable, "left-out")
    result = pk.screen(study.counts, study.metadata["outcome"].drop("S0007"), parts=["taxon_001"])
    assert "S0007" in section(result, "left-out")


def test_the_methods_follow_the_settings(study, screened):
    shared = section(screened, "methods")
    assert "once per fold" in shared
    assert "adjusted for age and the logarithm" in shared
    assert "Benjamini Y" in shared
    y, groups = study.metadata["outcome"], study.metadata["household"]
    options = {"part": "taxon_001", "learner": "ridge", "folds": 3, "groups": groups}
    own = section(
        pk.estimate(study.counts, y, "cfi_mult", nuisances="per_part", **options), "methods"
    )
    assert all(words in own for words in ["3 folds", "RidgeCV", "clustered", "both the outcome"])
    assert "once per fold" not in own
    assert "Benjamini" not in own
    other = section(pk.baseline(study.counts, y, "log_contrast_l1"), "methods")
    assert "pseudocount of" in other
    assert "Chernozhukov" not in other


def test_the_file_holds_the_record_and_the_same_page_every_time(screened, tmp_path):
    record = {"command": "perturbkit screen '<a>.csv'", "inputs": [{"path": "t", "sha256": "f00"}]}
    run = section(screened, "run", path=tmp_path / "r.html", record=record)
    assert all(words in run for words in [record["command"], "f00", f"numpy {np.__version__}"])
    assert (tmp_path / "r.html").read_text("utf-8") == screened.to_html(record=record)
    with pytest.raises(pk.InputError, match="folder does not exist"):
        screened.to_html(tmp_path / "no" / "r.html")


def test_a_screen_of_5000_parts_stays_under_5_mb(screened):
    rows = [
        attrs.evolve(row, labels=row.labels | {"part": f"{'k__x;' * 20}{k}", "name": f"taxon {k}"})
        for k in range(5000)
        for row in (screened.rows[10], screened.rows[34])
    ]
    assert {row.estimate.status for row in rows} == {"ok"}
    assert len(attrs.evolve(screened, rows=rows).to_html().encode()) < 5e6


def test_the_hmp_report_is_under_5_mb(data_dir):
    counts = pk.read_table(data_dir / "hmp" / "counts.tsv.gz")
    metadata = pk.read_metadata(data_dir / "hmp" / "metadata.tsv")
    result = pk.screen(counts, metadata["sex"], groups=metadata["subject"])
    assert len(result.to_html().encode()) < 5e6


def test_notebook_displays_keep_names_as_text(oddly_named):
    for shown in (oddly_named, pk.perturbation("cke", part="<b>x</b>")):
        assert "&lt;b&gt;x&lt;/b&gt;" in shown._repr_html_()
        assert not re.search("<[bi]>|</?script", shown._repr_html_())
