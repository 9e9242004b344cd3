"""The worked study must reach the conclusions that its page states."""

import importlib
from pathlib import Path

STUDIES = Path(__file__).parents[2] / "docs" / "studies"


def test_crohns(data_dir, monkeypatch):
    monkeypatch.syspath_prepend(STUDIES)
    tables = importlib.import_module("crohns").study(data_dir / "gevers")
    page = (STUDIES / "crohns.md").read_text(encoding="utf-8")
    assert all(f"results/{name}.txt" in page for name in tables)
    assert tables["crohns-overall"]["p_value"].iloc[0] < 0.01
    published = tables["crohns-published"].set_index("name")
    assert list(published.index[published["q, total"] > 0.05]) == ["Bacteroidales"]
    falls = published["total"].str.startswith("-")
    assert (falls == (published["published"] == "down")).drop("Bacteroidales").all()
    for _, sets in tables["crohns-drivers"].groupby("analysis"):
        directions = sets.set_index("name")["direction"]
        assert (directions["Roseburia"], directions["Haemophilus"]) == (-1, 1)
        assert "Faecalibacterium" not in directions
    q = tables["crohns-removal"].set_index("analysis")["q_value"]
    assert q["all samples"] < 0.05 < 0.2 < q["default"]
