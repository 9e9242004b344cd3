"""Each study's script, in its quick mode, must reach the conclusions that its page states."""

import importlib
import re
from pathlib import Path

import pandas as pd
import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def run(data_dir, monkeypatch):
    monkeypatch.syspath_prepend(DOCS / "studies")

    def tables(name):
        path = data_dir / importlib.import_module("regenerate").DATA[name]
        found = importlib.import_module(name).study(path, quick=True)
        pages = "".join(page.read_text(encoding="utf-8") for page in DOCS.glob("studies/*.md"))
        included = re.findall(rf"results/({name}[\w-]*)\.txt", pages)
        assert sorted(included) == sorted(found)
        return found

    return tables


def test_election(run):
    tables = run("election")
    correlations = tables["election-correlations"]
    assert correlations["counts"].min() > 0.8
    assert correlations["shares"][0] < -0.95
    covariances = tables["election-covariances"].set_index("share")["covariance"]
    assert covariances["Democratic"] > 0.01
    assert abs(covariances["sum"]) < 1e-12
    fixed, moved = tables["election-held-fixed"], tables["election-perturbed"]
    assert fixed["variance_left"].max() < 0.02
    assert fixed["std_error"].min() > 5 * moved["std_error"].max()
    assert fixed["std_error"].max() > 1e6
    assert moved["estimate"].max() - moved["estimate"].min() < 2 * moved["std_error"].max()


def test_census(run, data_dir):
    tables = run("census")
    published = pd.read_csv(data_dir / "adult" / "published.csv", index_col=["grouping", "method"])
    for grouping in ("education", "compensation"):
        ours, theirs = tables[f"census-{grouping}"].set_index("method"), published.loc[grouping]
        assert list(ours.index) == list(theirs.index)
        assert ours["estimate"]["naive"] == pytest.approx(theirs["estimate"]["naive"], abs=5e-4)
        assert ours["estimate"].between(theirs["ci_low"], theirs["ci_high"]).all()
        widths = (ours["ci_high"] - ours["ci_low"]) / (theirs["ci_high"] - theirs["ci_low"])
        assert widths.between(0.7, 1.4).all()
        assert ours["ci_high"]["naive"] < 0 < ours["ci_low"]["cdi_gini"]
        assert (ours["ci_low"].filter(like="naive") < 0).all()
    assert ours["ci_low"]["cdi_gini | X"] > 0


def test_schools(run):
    for _, rows in run("schools")["schools"].set_index("method").groupby("outcome"):
        assert (rows["ci_low"][["naive", "naive | X"]] > 0).all()
        assert 0 < rows["estimate"]["cdi_gini"] < rows["ci_low"]["naive"]
        assert rows["ci_low"]["cdi_gini | X"] < 0 < rows["ci_high"]["cdi_gini | X"]


def test_activity(run):
    rows = run("activity")["activity-fitness"].set_index(["source", "target"])
    numbers = rows["change"].str.findall(r"-?[\d.]+").map(lambda found: [*map(float, found)])
    assert all(4 < estimate < 6 and low > 0 for estimate, low, _ in numbers[:, "exercise"])
    assert all(low < 0 < high for _, low, high in numbers[:, "light"])


def test_microbiome(run):
    tables = run("microbiome")
    found = tables["microbiome-discoveries"].set_index("effect")["found"]
    assert found["marginal_presence"] > 5 * found["cke"] + 50
    assert found["marginal_abundance"] > 3 * found["cfi_mult"] + 30
    assert tables["microbiome-overall"]["p_value"].item() < 0.01
    directions = tables["microbiome-drivers"].set_index("name")["direction"]
    assert directions["Lactobacillus crispatus"] == -1
    pairs = tables["microbiome-stability"].query("first != 'default'")
    agreement = pairs.groupby("effect")["rank_correlation"].mean()
    assert agreement["cfi_mult"] > agreement["permutation_importance"] + 0.2
    largest = tables["microbiome-log-contrast"].iloc[0]
    low, usual, high = largest.iloc[-3:]
    assert largest["name"] == "Lactobacillus crispatus"
    assert max(largest["θ"], usual) < 0
    assert high / low > 3


def test_hmp2(run):
    tables = run("hmp2")
    as_independent, by_person = tables["hmp2-designs"].itertuples()
    assert as_independent.species_that_differ > 24 > 4 > by_person.species_that_differ
    assert by_person.overall_p < 0.05
    assert tables["hmp2-paired"]["ci_high"].iloc[0] < 0
