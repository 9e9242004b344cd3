"""Generated tables come back unchanged from each way of saving them."""

import csv
import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perturbkit.errors import InputError
from perturbkit.io import read_metadata, read_table

AWKWARD_IDS = ["001", "01", "1", "1e5", "000006074.1128600", "NA", "12-a", "Zoë", "a b", "1.10"]
AWKWARD_PARTS = ["=1+1", "[red]", "a,b", 'say "x"', "k__B;p__F;c__C", "k__B;p__G", "µ", "x|y", "7"]
DIALECTS = [(",", "."), ("\t", "."), ("\t", ","), (";", "."), (";", ","), (",", ","), ("|", ".")]


@st.composite
def tables(draw):
    ids = draw(st.lists(st.sampled_from(AWKWARD_IDS), min_size=2, max_size=4, unique=True))
    parts = draw(st.lists(st.sampled_from(AWKWARD_PARTS), min_size=2, max_size=4, unique=True))
    cell = draw(
        st.sampled_from([st.integers(0, 10**7), st.integers(0, 10**5).map(lambda k: k / 16)])
    )
    row = st.lists(st.just(0) | cell, min_size=len(parts), max_size=len(parts))
    values = draw(st.lists(row, min_size=len(ids), max_size=len(ids)))
    return pd.DataFrame(values, index=ids, columns=parts, dtype=float)


@pytest.mark.parametrize(("delimiter", "decimal"), DIALECTS)
@given(
    table=tables(),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    corner=st.sampled_from([["id"], [""], []]),
    title=st.sampled_from([[], [["Study of things"], []]]),
    transposed=st.booleans(),
)
def test_round_trip(
    tmp_path_factory,
    delimiter,
    decimal,
    table,
    line_end,
    encoding,
    quoting,
    corner,
    title,
    transposed,
):
    grid = table.T if transposed else table
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=line_end, quoting=quoting)
    writer.writerows([*title, [*corner, *grid.columns]])
    for label, row in grid.iterrows():
        shown = (f"{v:.0f}" if v % 1 == 0 else f"{v:.4f}".replace(".", decimal) for v in row)
        writer.writerow([label, *shown])
    path = tmp_path_factory.getbasetemp() / "round-trip.txt"
    path.write_bytes(text.getvalue().encode(encoding))
    found = read_table(path, metadata=pd.DataFrame(index=table.index))
    pd.testing.assert_frame_equal(found, table, check_names=False)


CLEAN = "sample,a,b,c\ns1,1,0,2.5\ns2,1200,4,0\ns3,0,7,9\n"
VALUES = [[1, 0, 2.5], [1200, 4, 0], [0, 7, 9]]


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


SAVED = {
    "gzip": gzip.compress(CLEAN.encode()),
    "zip from a Mac": zipped({"t.csv": CLEAN, "__MACOSX/._t.csv": "x"}),
    "padded title": "My study,,,\n,,,\n" + CLEAN,
    "comments": "# by a, b, c, d\n# on Monday\n" + CLEAN,
    "names of groups above": "Details,Values,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank rows": CLEAN.replace("\ns2", "\n\n  \n,,,\ns2") + ",,,\n\n",
    "units": CLEAN.replace("c\n", "c\n,wt%,wt.%,%\n"),
    "totals and a footnote": CLEAN + "Total,1201,11,11.5\n\nSource: the lab\n",
    "a column of totals": "sample,a,b,c,Total\ns1,1,0,2.5,3.5\ns2,1200,4,0,1204\ns3,0,7,9,16\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators on data only": CLEAN.replace("\n", ",\n").replace("c,\n", "c\n"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.split()),
    "spaces": CLEAN.replace(",", " , "),
    "percent signs": "sample,a,b,c\ns1,1%,0%,2.5%\ns2,1200%,4 %,0%\ns3,0%,7%,9%\n",
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "thousands points": CLEAN.replace(",", ";").replace("2.5", "2,5").replace("1200", "1.200"),
    "thousands spaces": CLEAN.replace("1200", "1\u00a0200"),
    "exponents": CLEAN.replace("1200", "1.200E+03"),
    "blank corner": CLEAN.replace("sample", ""),
    "missing corner": CLEAN.replace("sample,", ""),
    "write.table": '"a" "b" "c"\n"s1" 1 0 2.5\n"s2" 1200 4 0\n"s3" 0 7 9\n',
    "write.csv with row numbers": '"","sample","a","b","c"\n'
    + "".join(f'"{k}",{line}\n' for k, line in enumerate(CLEAN.split()[1:], 1)),
    "IDs last": "a,b,c,sample\n1,0,2.5,s1\n1200,4,0,s2\n0,7,9,s3\n",
}


@pytest.mark.parametrize("way", SAVED)
def test_ways_of_saving_a_table(save, way):
    table = read_table(save(SAVED[way]))
    assert (list(table.index), list(table.columns)) == (["s1", "s2", "s3"], ["a", "b", "c"])
    assert table.to_numpy().tolist() == VALUES


def test_names_that_slipped_left_in_a_spreadsheet(save):
    table = read_table(save("S1,S2,\notu1,1,2\notu2,3,4\n"))
    assert table.to_dict("index") == {"S1": {"otu1": 1, "otu2": 3}, "S2": {"otu1": 2, "otu2": 4}}
    with pytest.raises(InputError, match="last column has no name"):
        read_table(save("gut,skin,\notu1,1,2\notu2,3,4\n"))


@pytest.mark.parametrize(
    ("cell", "point", "comma"), [("1,234", 1234, 1.234), ("1.234", 1.234, 1234)]
)
def test_a_number_that_reads_two_ways_needs_the_decimal_mark(save, cell, point, comma):
    path = save(f"sample\ta\tb\ns1\t{cell}\t5\ns2\t7\t0\n")
    with pytest.raises(InputError, match=f"'{cell}'.*--decimal"):
        read_table(path)
    assert read_table(path, decimal="point").iloc[0, 0] == point
    assert read_table(path, decimal="comma").iloc[0, 0] == comma


def test_one_late_cell_settles_the_decimal_mark(save):
    rows = [f"s{k};{k};1" for k in range(1000)]
    rows[3], rows[995] = "s3;1.234;1", "s995;0,5;1"
    table = read_table(save("\n".join(["sample;a;b", *rows])))
    assert table.loc[["s3", "s995"], "a"].tolist() == [1234, 0.5]


def test_another_encoding_can_be_named(save):
    path = save("sample,Железо,b\ns1,1,2\n".encode("cp1251"))
    assert list(read_table(path, encoding="cp1251").columns) == ["Железо", "b"]


def test_stray_quotes_swallow_no_rows(save):
    found = read_metadata(save('id\tnote\tx\na\t"tall" man\t1\nb\tshort\t2\nc\t6 ft"\t3\n'))
    assert found["x"].to_dict() == {"a": 1, "b": 2, "c": 3}
    for ending in ('6 ft"', "6 ft"):
        with pytest.raises(InputError, match=r"line 2.*quotation mark"):
            read_metadata(save(f'id\tnote\tx\na\t"tall\t1\nb\tshort\t2\nc\t{ending}\t3\n'))


def test_a_quoted_cell_may_span_lines(save):
    found = read_metadata(save('id,note,x\na,"one\r\n\r\ntwo",1\nb,,2\n'))
    assert (found["x"].tolist(), found.loc["a", "note"]) == ([1, 2], "one\n\ntwo")


@pytest.mark.parametrize("index", [True, False])
def test_parquet(tmp_path, index):
    frame = pd.DataFrame(VALUES, pd.Index(["001", "01", "1"], name="id"), ["a", "b", "c"], float)
    (frame if index else frame.reset_index()).to_parquet(tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.parquet"), frame)


def test_parquet_metadata_with_samples_in_columns(tmp_path):
    cells = {"id": ["age", "site"], "S1": ["30", "gut"], "S2": ["41", "skin"]}
    pd.DataFrame(cells).to_parquet(tmp_path / "m.parquet")
    found = read_metadata(tmp_path / "m.parquet", orientation="samples-in-columns")
    assert found.to_dict() == {"age": {"S1": 30, "S2": 41}, "site": {"S1": "gut", "S2": "skin"}}


def test_workbook_with_notes_a_title_and_merged_cells(tmp_path):
    import xlsxwriter

    path = tmp_path / "study.xlsx"
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Notes").write(0, 0, "Read me")
        counts, people = book.add_worksheet("Counts"), book.add_worksheet("People")
        counts.write(1, 1, "A title")
        counts.write_row(3, 1, ["sample", "a", "b", "c"])
        people.write_row(0, 0, ["sample", "person"])
        for k, (name, row) in enumerate(zip(["001", 1, "s3"], VALUES, strict=True)):
            counts.write_row(4 + k, 1, [name, *row])
            people.write(1 + k, 0, name)
        people.merge_range(1, 1, 3, 1, "p1")
    table = read_table(path)
    assert (list(table.index), table.to_numpy().tolist()) == (["001", "1", "s3"], VALUES)
    assert "Sheet 'Counts'" in table.attrs["notes"][0]
    assert read_metadata(path, sheet="people")["person"].tolist() == ["p1"] * 3
    with pytest.raises(InputError, match="Did you mean 'Counts'"):
        read_table(path, sheet="Count")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("sample,a,b\n", "no rows of data"),
        ("s1,0,0,3\ns2,1,2,3\n", "row of column names"),
        (CLEAN.replace("2.5", "2,5"), "Line 2.*5 cells"),
        (CLEAN[:-4], "line 4.*truncated"),
        (gzip.compress(CLEAN.encode())[:-12], "truncated or corrupt"),
        (zipped({"t.csv": CLEAN})[:-30], "truncated or corrupt"),
        (zipped({"t.csv": CLEAN, "m.csv": CLEAN}), "holds 2 files"),
        (b"PAR1 and no more", "truncated or corrupt"),
        (b"\x89HDF\r\n\x1a\n and no more", "truncated or corrupt"),
        ('{"rows": [', "truncated or corrupt"),
        ('{"a": 1}', "not a BIOM table"),
        (np.random.default_rng(0).bytes(2000), "not text"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "file",
)
def test_unreadable_files_get_a_clear_error(save, content, cause):
    with pytest.raises(InputError, match=cause):
        read_table(save(content))


def test_missing_files_and_folders(tmp_path):
    for path, cause in [(tmp_path / "absent.csv", "Cannot read"), (tmp_path, "has no files")]:
        with pytest.raises(InputError, match=cause):
            read_table(path)


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: zipped({"t.csv": data})])
def test_a_file_that_expands_too_far_is_refused(save, monkeypatch, pack):
    monkeypatch.setattr("perturbkit.io.limits.FREE_BYTES", 2**20)
    with pytest.raises(InputError, match="500 times"):
        read_table(save(pack(b"0" * 2**23)))


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(3 * 2**30)
    with pytest.raises(InputError, match="limit is 2 GiB"):
        read_table(tmp_path / "huge.csv")


def test_a_sheet_with_a_cell_in_its_far_corner_is_refused(tmp_path):
    import xlsxwriter

    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "id")
        sheet.write("XFD1048576", 1)
    with pytest.raises(InputError, match="1,048,576 rows and 16,384 columns"):
        read_table(tmp_path / "far.xlsx")


def test_the_limit_on_a_sheet_is_the_stated_one(tmp_path, monkeypatch):
    pd.DataFrame(np.ones((9, 9))).to_excel(path := tmp_path / "t.xlsx")
    monkeypatch.setattr("perturbkit.io.workbooks.MAX_SHEET_CELLS", 99)
    with pytest.raises(InputError, match="10 rows and 10 columns; the limit is 99"):
        read_table(path)
