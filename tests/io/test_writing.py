import hashlib
import json
import os

import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

from perturbkit.errors import InputError
from perturbkit.io import atomic, check_output, output, read_table, run_record, write_table
from perturbkit.io.stored import read_stored

PARTS = ["=1+1", "[red]", "{=2}", "@x", "-5", "Zoë"]
RESULT = pd.DataFrame({"part": PARTS, "estimate": [-0.1, np.nan, 1e-300, 1 / 3, 4, 5]})
RECORD = {"options": {"seed": np.int64(3)}}
TYPES = [["part", "string"], ["estimate", "floating"]]
STAMPED = {"format_version": 2, "options": {"seed": 3}, "types": TYPES, "tables": {}}


@pytest.mark.parametrize(("name", "sep"), [("r.csv", ","), ("r.TSV", "\t"), ("r.csv.gz", ",")])
def test_delimited_text_holds_no_formula(tmp_path, name, sep):
    write_table(RESULT, tmp_path / name, RECORD)
    found = pd.read_csv(tmp_path / name, sep=sep)
    assert found["part"].tolist() == ["'=1+1", "[red]", "{=2}", "'@x", "-5", "Zoë"]
    np.testing.assert_allclose(found["estimate"], RESULT["estimate"], rtol=1e-15)
    assert json.loads((tmp_path / f"{name}.record.json").read_text()) == STAMPED


def test_excel_keeps_text_as_text(tmp_path):
    write_table(RESULT, tmp_path / "r.xlsx", RECORD | run_record({"seed": 3}))
    book = CalamineWorkbook.from_path(tmp_path / "r.xlsx")
    results, record = (
        book.get_sheet_by_index(k, load_merged_cells=False).to_python() for k in (0, 1)
    )
    assert [row[0] for row in results[1:]] == PARTS
    assert [row[1] for row in results[:3]] == ["estimate", -0.1, ""]
    assert ["options.seed", "3"] in record


def test_parquet_and_json_hold_their_record(tmp_path):
    write_table(RESULT, tmp_path / "r.parquet", RECORD)
    found = pd.read_parquet(tmp_path / "r.parquet")
    pd.testing.assert_frame_equal(found, RESULT)
    write_table(RESULT, tmp_path / "r.json", RECORD)
    document = json.loads((tmp_path / "r.json").read_text())
    assert document["rows"][1] == {"part": "[red]", "estimate": None}
    assert found.attrs["record"] == document["record"] == STAMPED


@pytest.mark.parametrize("suffix", [".csv", ".tsv.gz", ".xlsx", ".parquet"])
def test_a_written_table_reads_back(tmp_path, suffix):
    table = pd.DataFrame([[1.0, 0], [0, 2.5], [4, 4]], index=["001", "01", "1"], columns=["a", "b"])
    write_table(table.astype(pd.SparseDtype(float, 0)), tmp_path / f"t{suffix}", RECORD)
    pd.testing.assert_frame_equal(read_table(tmp_path / f"t{suffix}"), table, check_names=False)


def test_a_record_of_an_earlier_run_does_not_stay(tmp_path):
    write_table(RESULT, tmp_path / "r.csv", RECORD)
    write_table(RESULT, tmp_path / "r.csv")
    assert os.listdir(tmp_path) == ["r.csv"]


def test_the_record_has_versions_options_and_checksums(save):
    path = save("abc")
    record = json.loads(json.dumps(run_record({"table": path, "effects": ("cke",)}, [path])))
    assert record["versions"]["pandas"] == pd.__version__
    assert record["options"] == {"table": str(path), "effects": ["cke"]}
    assert record["inputs"][0]["sha256"] == hashlib.sha256(b"abc").hexdigest()


def test_unusable_outputs_are_refused_and_nothing_is_left(tmp_path, save):
    source = save("abc")
    (tmp_path / "link.csv").symlink_to(source)
    (tmp_path / "folder.csv").mkdir()
    before = sorted(os.listdir(tmp_path))
    for name, cause in [
        ("table.csv", "overwrite an input"),
        ("link.csv", "overwrite an input"),
        ("folder.csv", "not a writable file"),
        ("absent/r.csv", "folder does not exist"),
        ("table.csv/r.csv", "Cannot write"),
        ("r.doc", "end its name in"),
    ]:
        with pytest.raises(InputError, match=cause):
            check_output(tmp_path / name, [source])
    check_output(tmp_path / "r.html", [source], [".html"])
    assert sorted(os.listdir(tmp_path)) == before


def test_a_failed_write_keeps_the_old_file(tmp_path, save):
    path = save("old")

    def interrupted():
        with atomic(path) as temporary:
            temporary.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert (path.read_text(), os.listdir(tmp_path)) == ("old", ["table.csv"])


@pytest.mark.parametrize("name", ["r.csv", "r.tsv.gz"])
def test_a_long_table_reads_as_a_short_one(tmp_path, monkeypatch, name):
    frame = RESULT.assign(note=['a, "b"\tc', "", None, "two\nlines", "x", "y"])
    write_table(frame, tmp_path / name, RECORD)
    expected = read_stored(tmp_path / name).frame
    monkeypatch.setattr(output, "_LONG_TABLE", 0)
    write_table(frame, tmp_path / name, RECORD)
    pd.testing.assert_frame_equal(read_stored(tmp_path / name).frame, expected, check_exact=True)


def test_gzip_holds_no_name_or_time(tmp_path):
    write_table(RESULT, tmp_path / "r.csv.gz")
    assert (tmp_path / "r.csv.gz").read_bytes()[3:8] == bytes(5)


def test_text_that_excel_would_cut_is_refused(tmp_path):
    with pytest.raises(InputError, match="too long for Excel"):
        write_table(RESULT.assign(part="x" * 40_000), tmp_path / "r.xlsx")


@pytest.mark.parametrize("name", ["r.xlsx", "r.csv", "r.csv.gz", "r.parquet", "r.json"])
def test_a_write_that_the_system_stops_is_explained(tmp_path, name):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (60, before[1]))
    try:
        with pytest.raises(InputError, match=r"Cannot write .*too large"):
            write_table(RESULT, tmp_path / name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert not os.listdir(tmp_path)
