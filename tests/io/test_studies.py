"""Orientation, metadata, and files with parts and other columns side by side."""

import numpy as np
import pandas as pd
import pytest

from perturbkit.errors import InputError
from perturbkit.io import load_study, read_metadata, read_table

METADATA = "id,y\nq,2\np,1\n"


@pytest.mark.parametrize("text", [",a,b\np,1,2\nq,3,4\n", ",p,q\na,1,3\nb,2,4\n"])
def test_a_square_table_is_oriented_by_the_metadata(prepare, save, text):
    study = load_study(save(text), save(METADATA, "m.csv"))
    assert study.table.to_dict("index") == {"p": {"a": 1, "b": 2}, "q": {"a": 3, "b": 4}}
    assert prepare(study.table, study.column("y")).y.tolist() == [1, 2]


def test_a_table_that_matches_both_ways_needs_its_orientation(save):
    files = save(",p,q\np,1,2\nq,3,4\n"), save(METADATA, "m.csv")
    with pytest.raises(InputError, match=r"both.*--orientation"):
        load_study(*files)
    assert load_study(*files, orientation="samples-in-columns").table.loc["p"].tolist() == [1, 3]


def test_a_table_that_matches_neither_way_shows_all_sides(save):
    with pytest.raises(InputError, match=r"No sample IDs in common.*'q'.*'a'.*'c'"):
        load_study(save(",c,d\na,1,2\nb,3,4\n"), save(METADATA, "m.csv"))


def test_renamed_ids_orient_a_table_too(prepare, save):
    study = load_study(save(",X1.a,X2.a\nu,1,2\nv,3,4\n"), save("id,y\n2-a,2\n1-a,1\n", "m.csv"))
    assert prepare(study.table, study.column("y")).values.toarray().tolist() == [[1, 3], [2, 4]]


@pytest.mark.parametrize(
    "text",
    [
        "#OTU ID,p,q,r\n11,1,2,3\n12,4,5,6\n",
        ",p,q,r\nASV1,1,2,3\nASV2,4,5,6\n",
        "sample,p,q,r\nk__A;p__B,1,2,3\nk__A;p__C,4,5,6\n",
        ",p,q,r\nsand,10,20,35\nclay,90,80,65\n",
        ",S1,S2,S3\nsand,1,2,3\nclay,4,5,6\n",
    ],
)
def test_labels_or_totals_show_that_samples_are_columns(save, text):
    assert read_table(save(text)).shape == (3, 2)


def test_ids_may_be_in_any_column_of_either_file(save):
    table = save("tube,a,b,person\nt1,1,2,p\nt2,3,4,q\n")
    assert list(load_study(table, save(METADATA, "m.csv")).table.index) == ["p", "q"]
    study = load_study(save(",a,b\np,1,2\nq,3,4\n"), save("id,y,run\n1,5,q\n2,6,p\n", "m.csv"))
    assert study.column("y").to_dict() == {"q": 5, "p": 6}


@pytest.mark.parametrize("cell", ["", "NaN", "NA", "#DIV/0!", "x1", "-2", "inf"])
@pytest.mark.parametrize("layout", ["sample,a,b\ns1,1,2\ns2,3,{}\n", "otu,s1,s2\na,1,3\nb,2,{}\n"])
def test_a_bad_cell_is_named(save, layout, cell):
    with pytest.raises(InputError, match=r"line 3.*sample 's2', part 'b'"):
        read_table(save(layout.format(cell)))


def test_empty_cells_can_be_declared(save):
    path = save("sample,a,b\ns1,1,2\ns2,3,\n")
    assert read_table(path, empty_cells="zero").to_numpy().tolist() == [[1, 2], [3, 0]]
    fewer = read_table(path, empty_cells="leave-out")
    assert list(fewer.index) == ["s1"]
    assert "'s2'" in fewer.attrs["notes"][0]


@pytest.mark.parametrize(("rule", "expected"), [("zero", [0, 0, 4]), ("half", [0.005, 2, 4])])
def test_cells_below_a_detection_limit(save, rule, expected):
    table = read_table(save("sample,Cu,Fe\nr1,<0.01,1\nr2,bdl,2\nr3,4,3\n"), below_limit=rule)
    assert table["Cu"].tolist() == expected
    assert f"2 cells below a detection limit ('<0.01', 'bdl') are read as {rule}" in str(
        table.attrs
    )


def test_duplicate_parts_are_kept_and_duplicate_samples_refused(save):
    assert read_table(save("sample,a,a\ns1,1,2\n")).to_dict("list") == {"a": [1], "a #2": [2]}
    for text in ("sample,a,b\ns1,1,2\ns1,3,4\n", "#OTU ID,s1,s1\na,1,2\nb,3,4\n"):
        with pytest.raises(InputError, match=r"Duplicate sample IDs.*'s1'"):
            read_table(save(text))
    with pytest.raises(InputError, match=r"Duplicate sample IDs.*'p'"):
        read_metadata(save("id,y\np,1\np,2\n"))


def test_qiime_metadata(save):
    text = (
        "# a comment\n#SampleID\tplate\tbmi\tnote\n#q2:types\tcategorical\tNumeric\n"
        "# another\n001\t1\t 20.5 \tok\n#02\t1\t1\tdropped\n\n1e5\t2\n1\t2\tnot provided\tNone\n"
    )
    found = read_metadata(save(text))
    assert list(found.index) == ["001", "1e5", "1"]
    assert isinstance(found["plate"].dtype, pd.CategoricalDtype)
    np.testing.assert_array_equal(found["bmi"], [20.5, np.nan, np.nan])
    assert found["note"].fillna("").tolist() == ["ok", "", "None"]
    assert "'#02'" in found.attrs["notes"][0]


def test_codes_in_metadata_stay_text_and_ids_may_start_with_a_hash(save):
    found = read_metadata(save("id;person;visit;x\n#1;01;1.1;1,5\n#2;1;1.10;2\n"))
    assert found.to_dict("list") == {"person": ["01", "1"], "visit": ["1.1", "1.10"], "x": [1.5, 2]}


def test_a_row_with_no_id_is_refused(save):
    with pytest.raises(InputError, match="no sample ID on lines '3'"):
        read_metadata(save("id,y\np,1\n,2\n"))


def test_trouble_in_unused_columns_has_no_effect(prepare, save):
    metadata = save("id\ty\tage\tdose\tgap\tz\tz\np\t1\t4O\t1,234\nq\t2\t41\t7\n", "m.tsv")
    study = load_study(save(",a,b\np,1,2\nq,3,4\n"), metadata)
    assert prepare(study.table, study.column("Y")).left_out == {}
    with pytest.raises(InputError, match="Two columns are called 'z'"):
        study.column("z")
    with pytest.raises(InputError, match="Did you mean 'dose'"):
        study.column("dosis")


@pytest.fixture
def counties(save):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(10, 999, (25, 3)), columns=["v_red", "v_blue", "v_green"])
    frame.insert(0, "fips", [f"{k:05}" for k in range(25)])
    frame.insert(0, "state", "Ohio")
    frame["all"] = frame.iloc[:, 2:].sum(axis=1)
    frame["total_cast"] = frame["all"] + rng.integers(20, 40, 25)
    frame["major"] = frame["v_red"] + frame["v_blue"]
    return save(
        frame.assign(income=rng.normal(size=25), ward=np.arange(25) % 3).to_csv(index=False)
    )


@pytest.mark.parametrize(
    "parts", ["v_*", "v_red:v_green", "v_red, V_Blue,v_green", ["v_red", "v_blue", "v_green"]]
)
def test_one_file_with_named_parts(prepare, counties, parts):
    study = load_study(counties, parts=parts, categorical=["ward"])
    assert list(study.table.columns) == ["v_red", "v_blue", "v_green"]
    assert study.column("fips").iloc[1] == study.table.index[1] == "00001"
    samples = prepare(study.table, study.column("income"), covariates=study.column("ward"))
    assert samples.covariates.shape == (25, 2)


def test_one_file_needs_its_parts_named(counties, save):
    for path in (counties, save("id,a,b,age,score\ns1,1,2,30,4\n", "numbers.csv")):
        with pytest.raises(InputError, match="--parts-columns"):
            read_table(path)
    with pytest.raises(InputError, match="'score' is being read as a part"):
        load_study(save("id,a,b,score\ns1,1,2,4\n", "numbers.csv")).column("score")


def test_a_label_beside_taxa_is_not_a_part(save):
    study = load_study(save("sample,label,OTU1,OTU2,Unassigned\ns1,1,5,6,7\ns2,0,1,2,3\n"))
    assert list(study.table.columns) == ["OTU1", "OTU2", "Unassigned"]
    assert study.column("label").tolist() == [1, 0]


@pytest.mark.parametrize("total", ["all", "total_cast", "major"])
def test_a_total_named_as_a_part_is_refused(counties, total):
    with pytest.raises(InputError, match=f"'{total}' is (a total|the sum)"):
        read_table(counties, parts=["v_*", total])


def test_totals_under_any_name_are_left_out_and_reported(save):
    frame = pd.DataFrame(np.random.default_rng(0).integers(1, 99, (6, 6)), list("pqrstu"))
    frame = frame.add_prefix("x").rename_axis("sample").assign(reads=lambda f: f.sum(axis=1))
    frame.loc["all"] = frame.sum()
    table = read_table(save(frame.to_csv()))
    assert table.shape == (6, 6)
    assert [note.split()[0] for note in table.attrs["notes"]] == ["'all'", "'reads'"]


def test_total_iron_is_a_part(save):
    table = read_table(save("sample,Fe total,SiO2,rest\nr1,60,30,10\nr2,65,20,15\n"))
    assert table.shape == (2, 3)


def test_a_file_with_no_ids_numbers_its_rows(save):
    study = load_study(save("sleep,work,y\n8,9,1.5\n8,7,2.5\n"), parts="sleep,work")
    assert study.table.to_dict("list") == {"sleep": [8, 8], "work": [9, 7]}
    assert study.column("y").to_dict() == {"1": 1.5, "2": 2.5}


def test_inspect(save, command):
    table = save("#OTU ID,p,q,r\n[red],200,0,100\n=1+1,300,500,400\n")
    shown = command("inspect", table, "--metadata", save("id,y,g\np,1,a\nq,NA,b\nz,3,a\n", "m.csv"))
    lines = [" ".join(line.split()) for line in shown.out.splitlines()]
    assert shown.status == 0
    assert {
        "Orientation samples in columns",
        "Size 3 samples, 2 parts",
        "Parts '[red]', '=1+1'",
        "Zeros 16.7% of the cells",
        "Rarefied yes, to 500",
        "Not in the metadata 1: 'r'",
        "Not in the table 1: 'z'",
        "y numeric 1 to 3 1",
        "g categorical 'a', 'b' 0",
    } <= set(lines)


def test_inspect_shows_the_columns_of_a_mixed_file(counties, command):
    shown = command("inspect", counties)
    assert (shown.status, "column 'fips'" in shown.out, "income" in shown.out) == (0, True, True)
    assert command("inspect", counties, "--parts-columns", "v_purple").status == 2


@pytest.mark.parametrize(
    "text",
    [
        "x\na\t1\nb\t2\n",
        "Patient data, exported today\npatient,x,z\na,1,u\nb,2,v\n",
        "grade,id,x\nGood,a,1\nAverage,b,2\n",
        "id;x;run\na;1,000;100.1234567\nb;2,000;0,5\n",
        "id;x\na;1,000\nb;2,000\n",
    ],
)
def test_narrow_metadata_loses_no_row_and_shifts_no_column(save, text):
    assert read_metadata(save(text))["x"].to_dict() == {"a": 1, "b": 2}


def test_a_first_row_of_gaps_is_a_sample(save):
    assert list(read_metadata(save("sign,id,x\n,a,NA\n+,b,2\n+,c,2\n")).index) == ["a", "b", "c"]


def test_a_column_of_the_metadata_is_not_taken_for_a_part(save):
    with pytest.raises(InputError, match="'y' are in both"):
        load_study(save("id,a,b,y\np,5,6,1\nq,7,8,2\n"), save(METADATA, "m.csv"))


def test_percentages_do_not_mix_with_fractions(save):
    with pytest.raises(InputError, match=r"percentages.*fractions"):
        read_table(save("id,a,b\np,50%,0.5\nq,40%,0.6\n"))


def test_durations_are_hours(save):
    table = read_table(save("id,sleep,work\np,7:30,0\nq,06:15:00,9:00\n"), parts="sleep,work")
    assert table.to_numpy().tolist() == [[7.5, 0], [6.25, 9]]


def test_an_assumed_orientation_gives_way_to_the_outcome(prepare, save):
    outcome = pd.Series({"q": 2.5, "p": 1})
    samples = prepare(read_table(save(",p,q\nsand,1,3\nclay,2,9\n")), outcome)
    assert (list(samples.parts), samples.notes) == (["sand", "clay"], [])
    assert samples.values.toarray().tolist() == [[1, 2], [3, 9]]
    with pytest.raises(InputError, match="match both"):
        prepare(read_table(save(",p,q\np,1,3\nq,2,9\n")), outcome)


def test_a_table_with_nothing_left_is_refused(save):
    with pytest.raises(InputError, match=r"no samples left.*empty cells"):
        read_table(save("clade_name,s1,s2\nk__A,,1\nk__B,2,\n"), empty_cells="leave-out")


def test_small_negative_readings_follow_a_rule_that_is_given(save):
    text = "sample,Ni,Si\nr1,0.06,60\nr2,0.02,61\nr3,{},62\n"
    with pytest.raises(InputError, match=r"negative.*--below-limit"):
        read_table(save(text.format(-0.004)))
    for rule, value in [("zero", 0), ("half", 0.01)]:
        assert read_table(save(text.format(-0.004)), below_limit=rule).loc["r3", "Ni"] == value
    with pytest.raises(InputError, match="negative"):
        read_table(save(text.format(-999)), below_limit="zero")


def test_a_bar_plot_export_has_its_ids_first_and_its_metadata_last(save):
    rows = "".join(f"s{k},{k},5,1,kit{k // 2},{k}.5\n" for k in range(4))
    study = load_study(save(f"index,k__B;p__P,k__B;p__Q,Unassigned;__,sample_ID,y\n{rows}"))
    assert study.table.loc["s3"].tolist() == [3, 5, 1]
    assert study.column("y")["s3"] == 3.5


def test_repeated_ids_name_the_option(save):
    with pytest.raises(InputError, match=r"Duplicate sample IDs.*--id-column"):
        read_table(save("sample,a,b\ns1,1,2\ns1,3,4\n"))


def test_footnotes_of_several_lines_go_and_samples_with_no_values_stay(save):
    text = "id,x,z\na,1,2\nb,3,4\nc,,\n\nRemarks:,,\nXRF,,\nIron was not measured,,\n"
    assert list(read_metadata(save(text)).index) == ["a", "b", "c"]


@pytest.mark.parametrize("header", ["sample,x", "tube,x"])
@pytest.mark.parametrize("title", ["Gut study,2020", "Exported by,Ann"])
def test_a_title_as_wide_as_two_columns(save, title, header):
    assert read_metadata(save(f"{title}\n{header}\na,1\nb,2\n"))["x"].to_dict() == {"a": 1, "b": 2}
