import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import perturbkit as pk


@pytest.fixture
def files(study, tmp_path, monkeypatch):
    """The arguments that name a study's files: parts in rows, and the metadata in another order."""
    monkeypatch.chdir(tmp_path)
    study.counts.T.to_csv("counts.tsv.gz", sep="\t")
    study.metadata.iloc[::-1].to_csv("metadata.csv")
    return "counts.tsv.gz", "--metadata", "metadata.csv"


def test_screen_writes_what_python_returns(command, files, study):
    done = command(
        "screen",
        *files,
        "--outcome",
        "outcome",
        "--covariate",
        "sex",
        "--group",
        "household",
        "--output",
        "out.csv",
    )
    meta = study.metadata
    expected = pk.screen(
        study.counts, meta["outcome"], covariates=meta["sex"], groups=meta["household"]
    ).to_frame()
    assert done.status == 0
    assert "400 samples in 200 groups" in done.out
    assert "No estimate for" in done.out
    assert done.err == ""
    written = pd.read_csv("out.csv")
    assert written["part"].tolist() == expected["part"].tolist()
    assert written["p_value"].tolist() == pytest.approx(expected["p_value"].tolist(), nan_ok=True)
    with open("out.csv.record.json") as stream:
        assert json.load(stream)["options"]["seed"] == 0


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("estimate --outcome status --reference control --effect cke --part taxon_015", "1 = case"),
        (
            "estimate --outcome outcome --effect cai_mult "
            "--source taxon_001 --target taxon_002 --target taxon_003",
            "taxon_001 → taxon_002 + taxon_003",
        ),
        ("estimate --outcome outcome --effect cdi_gini", "coarser rank"),
        (
            "estimate --outcome outcome --effect cfi_mult --part taxon_007 --part taxon_009 "
            "--contrast taxon_007 taxon_009",
            "taxon_007 − taxon_009",
        ),
        ("screen --outcome outcome --outcome status --simultaneous", "adjusted p"),
        ("screen --outcome outcome --subgroup sex --estimator nonparametric", "male − female"),
        ("screen --outcome outcome --part taxon_007 --learner ridge --repeats 2", "RidgeCV"),
        ("screen --outcome outcome --sets sets.csv", "cai_mult"),
        ("dose --outcome outcome --effect cfi_mult --part taxon_007 --dose 0.25", "0.25"),
        ("stability --outcome outcome --part taxon_007 --against ridge", "ridge"),
        ("calibrate --draws 2 --effect cke --part taxon_020 --part taxon_030", "coverage"),
    ],
)
def test_each_analysis_runs_from_the_command(command, files, line, shown):
    pd.DataFrame({"part": ["taxon_001", "taxon_002", "taxon_030"], "set": ["x", "x", "y"]}).to_csv(
        "sets.csv", index=False
    )
    name, *options = line.split()
    done = command(name, *files, *options, "--output", "out.csv")
    assert (done.status, done.err) == (0, "")
    assert shown in done.out
    assert len(pd.read_csv("out.csv"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--outcome outcom", "Did you mean 'outcome'"),
        ("--outcome outcome --effect ck", "Did you mean 'cke'"),
        ("--outcome outcome --part taxon_07", "Did you mean 'taxon_0"),
        ("--outcome outcome --group sex", "too few groups: 2"),
        ("--outcome outcome --group sex", "make them a covariate"),
        ("--outcome outcome --folds 1", "at least 2"),
        ("--outcome outcome --effect cke --param power=2", "Unknown parameter 'power'"),
        ("--outcome outcome --effect scale --param factors={a:2}", "labels in quotes"),
        ("--outcome outcome --report missing/report.html", "folder does not exist"),
    ],
)
def test_bad_input_gives_a_message_and_no_output(command, files, tmp_path, options, message):
    done = command("screen", *files, *options.split(), "--output", "out.csv")
    assert done.status == 2
    assert message in done.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["counts.tsv.gz", "metadata.csv"]


def test_part_names_stay_text_and_twins_can_be_told_apart(command, files, study):
    names = {
        "taxon_007": "[red]x\x1b[2J",
        "taxon_009": "k__B;g__Twin;s__",
        "taxon_012": "k__A;g__Twin;s__",
    }
    study.counts.rename(columns=names).to_csv("counts.tsv.gz", sep="\t")
    options = "--outcome", "outcome", "--effect", "cfi_mult", "--top", "10"
    out = command("screen", *files, *options).out
    assert "[red]x\\x1b[2J" in out
    assert "k__B" in out
    assert "k__A" in out


def test_the_demo_finds_its_planted_effects(command, tmp_path):
    done = command("demo", "--folder", tmp_path)
    assert "Does the composition matter? Yes" in done.out
    assert "Which parts drive it?" in done.out
    assert "Found 5 of the 5" in done.out
    assert (tmp_path / "report.html").exists()


def test_the_demo_does_not_overwrite_a_users_files(command, tmp_path):
    (tmp_path / "counts.csv").write_text("mine")
    assert command("demo", "--folder", tmp_path).status == 2
    assert (tmp_path / "counts.csv").read_text() == "mine"


def loaded_by(code):
    line = [sys.executable, "-c", f"import sys\n{code}\nprint(*sys.modules)"]
    return set(subprocess.run(line, check=True, capture_output=True, text=True).stdout.split())


def test_imports_stay_light():
    assert not loaded_by("import perturbkit.cli") & {"numpy", "pandas", "sklearn"}
    heavy = {"matplotlib", "jinja2", "biom", "h5py", "hypothesis", "torch", "distributed"}
    assert not loaded_by("import perturbkit as pk; pk.screen; pk.perturbation('cke')") & heavy


def test_a_screen_loads_no_reader_and_leaves_the_collector_running():
    code = (
        "import gc, perturbkit as pk; usual = gc.get_threshold(); "
        "pk.screen; pk.perturbation('cke'); assert gc.isenabled() and gc.get_threshold() == usual"
    )
    unused = {"perturbkit.io.reader", "perturbkit.report.text", "perturbkit.findings"}
    assert not loaded_by(code) & unused


def test_lactobacillus_crispatus_lowers_vaginal_ph(command, data_dir, tmp_path):
    folder = data_dir / "ravel"
    command(
        "screen",
        folder / "taxatable.txt",
        "--metadata",
        folder / "mapping.txt",
        "--outcome",
        "pH",
        "--output",
        tmp_path / "out.csv",
    )
    frame = pd.read_csv(tmp_path / "out.csv")
    rows = frame[frame["name"] == "Lactobacillus crispatus"].set_index("effect")
    assert rows.loc["cfi_mult", "ci_high"] < 0 < rows.loc["cke", "ci_low"]
    assert (frame["part"] == "unnamed").sum() == 2


def test_the_hmp_screen_goes_by_person(command, data_dir):
    folder = data_dir / "hmp"
    options = [
        "--outcome",
        "bmi",
        "--covariate",
        "age",
        "--covariate",
        "sex",
        "--covariate",
        "site",
        "--group",
        "subject",
    ]
    out = command(
        "screen", folder / "counts.tsv.gz", "--metadata", folder / "metadata.tsv", *options
    ).out
    assert "4,436 samples in 228 groups" in out
    assert "Left out 134" in out


@pytest.mark.parametrize(
    "twice", [["--group", "a", "--group=b"], ["--seed", 1, "--seed", 2], ["--depth", "--no-depth"]]
)
def test_a_second_value_of_an_option_is_refused(command, twice):
    done = command("screen", "absent.csv", "--outcome", "y", "--outcome", "z", *twice)
    assert done.status == 2
    assert f"Error: {twice[0]}" in done.err
    assert "takes one value, but was given 2 times" in done.err


def test_the_version_is_shown(command):
    assert command("--version").out == f"perturbkit {pk.__version__}\n"


def test_python_says_that_samples_count_as_independent_and_can_find_the_repeats():
    generator = np.random.default_rng(0)
    person = np.arange(200) // 5
    logs = generator.normal(size=(40, 12))[person] + 0.5 * generator.normal(size=(200, 12))
    visits = pd.DataFrame({"person": person, "bmi": generator.normal(25, 3, 40)[person]})
    shares = pd.DataFrame(pk.simplex.clr_inverse(logs))
    assert pk.repeat_marker(shares, visits["bmi"], visits) == "person"
    assert pk.repeat_marker(shares, visits["bmi"], visits["person"]) == "person"
    for groups in (None, visits["person"]):
        summary = repr(pk.differential(shares, visits["bmi"], groups=groups))
        assert ("taken as independent" in summary) == (groups is None)
