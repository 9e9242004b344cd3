"""--where, --min-depth, and the stop at repeated samples."""

import json

import numpy as np
import pandas as pd
import pytest

import perturbkit as pk

TABLE = "id,u,v\n" + "".join(f"{name},{k},{10 * k}\n" for k, name in enumerate("abcde", 1))
PEOPLE = (
    "id,site,age,body mass,day\na,Ileum,10,30,13/01/2020\nb,ileum,20,-999,01/02/2020\n"
    "c,colon,NA,50,01/03/2020\nd,,15,60,\n"
)


@pytest.fixture
def choose(save):
    def run(**options):
        return pk.read_table(save(TABLE), metadata=save(PEOPLE, "m.csv"), **options)

    return run


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ("site == 'ileum' and age < 18", "a"),
        ("site != 'ileum'", "c"),
        ("not age < 18", "b"),
        ("site in ['colon'] or 12 < age <= 15", "cd"),
        ('site not in ("colon",)', "ab"),
        ("`body mass` != -999", "acd"),
        ("day >= '2020-02-01'", "bc"),
        ("id != 'a'", "bcd"),
    ],
)
def test_a_sample_is_kept_where_the_condition_is_known_to_hold(choose, condition, kept):
    assert "".join(choose(where=condition).index) == kept


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("__import__('os').getcwd() == 'x'", "not understood"),
        ("age.real > 1", "not understood"),
        ("age + 1 > 2", "not understood"),
        ("site = 'ileum'", "not understood"),
        ("not " * 5000 + "age > 1", "not understood"),
        ("site == ileum", "put it in quotes"),
        ("site == 'ilium'", "Did you mean 'Ileum'"),
        ("agee > 1", "Did you mean 'age'"),
        ("site > 3", "no order"),
        ("age > 100", "All 5 samples are left out"),
    ],
    ids=lambda text: text[:20],
)
def test_a_condition_is_never_run_and_its_faults_are_named(choose, condition, cause):
    with pytest.raises(pk.InputError, match=cause):
        choose(where=condition)


def test_each_choice_lists_its_samples(choose):
    table = choose(where="age > 0", min_depth=22)
    assert table.attrs["left_out"] == {"not where age > 0": ["c", "e"], "depth below 22": ["a"]}


@pytest.fixture
def files(save):
    """Thirty people with four visits each. Cases were sequenced more deeply."""
    generator = np.random.default_rng(0)
    person, ids = np.arange(120) // 4, [f"s{k}" for k in range(120)]
    logs = generator.normal(size=(30, 8))[person] + 0.5 * generator.normal(size=(120, 8))
    depth = generator.integers(1000, 2000, 120) * (1 + person % 2)
    counts = generator.multinomial(depth, np.exp(logs) / np.exp(logs).sum(axis=1, keepdims=True))
    people = {"person": person, "ill": person % 2, "visit": np.arange(120) % 4}
    people["noise"] = generator.normal(size=120)
    table = save(pd.DataFrame(counts, ids, list("abcdefgh")).to_csv())
    return [table, "--metadata", save(pd.DataFrame(people, ids).to_csv(), "m.csv")]


ESTIMATE = ["--effect", "cfi_mult", "--part", "a"]


@pytest.mark.parametrize(
    "task", [["screen", "--outcome"], ["evaluate", "--outcome"], ["differential", "--exposure"]]
)
def test_repeated_samples_stop_a_command(command, files, task):
    stopped = command(task[0], *files, task[1], "ill")
    assert stopped.status == 2
    assert "--group 'person', or, to go on without, --group none" in " ".join(stopped.err.split())


@pytest.mark.parametrize(
    "options",
    [["ill", "--group", "none"], ["ill", "--group", "person"], ["noise"]],
    ids=["none", "given", "an outcome that varies freely"],
)
def test_the_ways_past_the_stop(command, files, options):
    assert command("estimate", *files, *ESTIMATE, "--outcome", *options).status == 0


def test_choices_and_depths_are_in_the_summary_and_the_record(command, files, tmp_path):
    output = tmp_path / "result.json"
    choices = ["--where", "visit == 0", "--min-depth", 1100, "--output", output]
    shown = " ".join(
        command("estimate", *files, *ESTIMATE, "--outcome", "ill", *choices).out.split()
    )
    depths = pk.read_table(files[0]).sum(axis=1)[::4]
    kept = depths[depths >= 1100]
    assert "Left out 90 sample(s), not where visit == 0" in shown
    assert f"Left out {30 - len(kept)} sample(s), depth below 1,100" in shown
    assert "not in the table" not in shown
    assert f"runs from {kept.min():,.0f} to {kept.max():,.0f}" in shown
    assert "Depth differs with 'ill'" in shown
    assert "--where 'visit == 0'" in json.loads(output.read_text())["record"]["command"]
    assert len(pk.load(output).description.left_out["not where visit == 0"]) == 90
