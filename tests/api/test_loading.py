"""Whatever was saved opens whole, by this version and by the first."""

import json
import shutil
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
import pytest

import perturbkit as pk

RELEASED = Path(__file__).with_name("released")  # simulated data, saved by version 0.1.0
FORMATS = [".csv", ".tsv.gz", ".json", ".parquet", ".xlsx"]


@pytest.mark.parametrize("name", ["result.csv", "result.json", "result.parquet", "result.xlsx"])
def test_files_of_format_1_open_whole(name):
    found = pk.load(RELEASED / name)
    expected = pd.read_parquet(RELEASED / "result.parquet")
    pd.testing.assert_frame_equal(found.to_frame(), expected, rtol=1e-14)
    assert attrs.asdict(found.description).items() >= expected.attrs["record"]["analysis"].items()
    assert found.record["inputs"] == expected.attrs["record"]["inputs"]
    assert "Alpha" in repr(found)
    with pytest.raises(pk.InputError, match="without the table 'drivers'"):
        found.drivers()


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("labels", [["001", "NA", "=1+1", "'=x", "", "1e3"], [5, 1, 2, 3, 4, 0]])
def test_a_saved_result_comes_back_as_it_was(tmp_path, suffix, labels):
    old = pk.load(RELEASED / "result.json")
    frame = old.to_frame().assign(part=labels * 2, flag=[True, False] * 6)
    many = {"a reason. With dots": [f"sample {k}" for k in range(4000)]}  # outgrows an Excel cell
    description = attrs.evolve(old.description, outcomes={"p.H": ("lo", "hi")}, left_out=many)
    drivers = pd.DataFrame({"parts": [("a", "b"), ("c",)], "size": [2, 1], "p": [0.1, np.nan]})
    tables = {"drivers": drivers, "overall": drivers.iloc[:0, :1]}
    pk.SavedResult("effects", description, old.record, frame, tables).save(tmp_path / f"r{suffix}")
    found = pk.load(tmp_path / f"r{suffix}")
    pd.testing.assert_frame_equal(found.to_frame(), frame, rtol=1e-14)
    pd.testing.assert_frame_equal(found.drivers(), drivers)
    assert found.overall().columns.tolist() == ["parts"]
    assert attrs.asdict(found.description) == attrs.asdict(description)
    assert found.record["command"] == old.record["command"]


def test_a_table_that_lost_its_record_opens_and_says_so(tmp_path):
    found = pk.load(shutil.copy(RELEASED / "result.csv", tmp_path))
    assert found.to_frame().equals(pk.load(RELEASED / "result.csv").to_frame())
    assert "design are unknown" in repr(found)


@pytest.mark.parametrize("name", ["result.json", "result.parquet", "result.xlsx"])
def test_a_truncated_file_is_refused(tmp_path, name):
    (tmp_path / name).write_bytes((RELEASED / name).read_bytes()[:3000])
    with pytest.raises(pk.InputError, match="damaged"):
        pk.load(tmp_path / name)


def test_other_files_are_refused_with_the_cause(tmp_path):
    (tmp_path / "later.json").write_text(json.dumps({"record": {"format_version": 9}, "rows": []}))
    (tmp_path / "counts.csv").write_text("id,a,b\ns1,1,2\n")
    (tmp_path / "list.json").write_text("[1]")
    causes = {
        "later.json": "later version",
        "counts.csv": "read_table",
        "list.json": "not a result",
    }
    for name, cause in (causes | {"absent.csv": "no file"}).items():
        with pytest.raises(pk.InputError, match=cause):
            pk.load(tmp_path / name)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("dialect", [{"sep": ";"}, {"decimal": ","}, {"header": False}])
def test_a_table_that_a_spreadsheet_changed_is_not_misread(tmp_path, version, dialect):
    path = tmp_path / "result.csv"
    pk.load(RELEASED / path.name).save(path)
    if version == 1:
        shutil.copy(RELEASED / "result.csv.record.json", tmp_path)
    pd.read_csv(path).to_csv(path, index=False, **dialect)
    with pytest.raises(pk.InputError, match=r"damaged|no longer has the columns"):
        pk.load(path)
