"""One small study, as each tool writes it."""

import bz2
import json
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import perturbkit as pk
from perturbkit.io import load_study
from perturbkit.testing import check_reader

R_FILES = Path(__file__).parent / "r_files"
COUNTS = pd.DataFrame(
    [[1, 0, 3], [4, 5, 0], [7, 8, 9], [2, 0, 6]], list("abcd"), ["OTU1", "OTU2", "OTU3"], float
)


def contents(table):
    return {sample: dict(row) for sample, row in table.astype(float).iterrows()}


@pytest.mark.parametrize("name", ["matrix", "sparse", "long", "phyloseq", "experiment"])
def test_r_objects(name):
    assert contents(pk.read_table(R_FILES / f"{name}.rds")) == contents(COUNTS)


@pytest.mark.parametrize("name", ["phyloseq", "experiment"])
def test_r_studies_bring_their_metadata_and_taxonomy(name):
    study = load_study(R_FILES / f"{name}.rds", rank="genus")
    assert contents(study.table)["c"] == {"G1": 15, "P2 (unclassified)": 9}
    assert study.column("age").dropna().to_dict() == {"a": 30, "c": 41, "d": 52}
    assert list(study.column("grade").dropna().sort_values().index) == ["a", "d", "b"]
    assert study.column("day")["d"] == pd.Timestamp("2021-01-01")


def test_an_assay_and_a_taxonomy_can_be_named():
    assert pk.read_table(R_FILES / "experiment.rds", sheet="doubled").loc["c", "OTU3"] == 18
    table = pk.read_table(R_FILES / "matrix.rds", taxonomy=R_FILES / "taxa.rds", rank="phylum")
    assert contents(table)["c"] == {"P1": 15, "P2": 9}


def test_a_workspace_with_several_tables_needs_their_names():
    path = R_FILES / "workspace.RData"
    with pytest.raises(pk.InputError, match=r"'frame', 'people'.*--sheet"):
        pk.read_table(path)
    study = load_study(path, path, sheet="frame", metadata_sheet="people")
    assert contents(study.table) == contents(COUNTS)
    assert list(study.column("grade").cat.categories) == ["low", "mid", "high"]


@pytest.mark.parametrize("store", [np.array, sparse.csr_matrix, sparse.csc_matrix])
def test_anndata(tmp_path, store):
    anndata = pytest.importorskip("anndata")
    people = {"arm": pd.Categorical(list("xyxy")), "age": pd.array([1, None, 3, 4], "Int64")}
    anndata.AnnData(
        np.log1p(COUNTS.to_numpy()),
        obs=pd.DataFrame(people, COUNTS.index),
        var=pd.DataFrame({"Phylum": "P", "Genus": ["G1", "G1", "G2"]}, COUNTS.columns),
        layers={"counts": store(COUNTS.to_numpy())},
    ).write_h5ad(tmp_path / "study.h5ad")
    study = load_study(tmp_path / "study.h5ad", rank="genus", where="arm == 'x' and age > 1")
    assert contents(study.table) == {"c": {"G1": 15, "G2": 9}}


def biom_file(path, version):
    matrix = sparse.csr_array(COUNTS.to_numpy())
    with h5py.File(path, "w") as file:
        file.attrs["format-version"] = version
        file["sample/ids"], file["observation/ids"] = list(COUNTS.index), list(COUNTS.columns)
        for key in ("data", "indices", "indptr"):
            file[f"sample/matrix/{key}"] = getattr(matrix, key)
        if version == (2, 0):
            file["sample/metadata"] = [json.dumps([{"y": k} for k in range(4)])]
            taxa = [{"taxonomy": ["k__B", f"p__{name}"]} for name in "PPQ"]
            file["observation/metadata"] = [json.dumps(taxa)]
    return path


def test_biom_2_with_its_metadata_as_json_or_with_none(tmp_path):
    assert contents(pk.read_table(biom_file(tmp_path / "bare", (2, 1)))) == contents(COUNTS)
    study = load_study(biom_file(tmp_path / "old", (2, 0)), rank="phylum")
    assert (contents(study.table)["c"], study.column("y")["c"]) == ({"P": 15, "Q": 9}, 2)


def test_an_index_beyond_a_biom_table_is_refused(tmp_path):
    with h5py.File(biom_file(tmp_path / "t.biom", (2, 1)), "r+") as file:
        file["sample/matrix/indices"][0] = 10**6
    with pytest.raises(pk.InputError, match="corrupt"):
        pk.read_table(tmp_path / "t.biom")


@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        ("Frequency", None),
        ("PresenceAbsence", "does not hold amounts"),
        ("PercentileNormalized", "does not hold amounts"),
        ("Composition", "has a pseudocount"),
    ],
)
def test_the_semantic_type_of_an_artifact(tmp_path, kind, fault):
    with zipfile.ZipFile(path := tmp_path / "table.qza", "w") as archive:
        archive.writestr("id/VERSION", "QIIME 2\n")
        archive.writestr("id/metadata.yaml", f"uuid: id\ntype: FeatureTable[{kind}]\n")
        archive.write(biom_file(tmp_path / "t", (2, 1)), "id/data/feature-table.biom")
    if fault:
        with pytest.raises(pk.InputError, match=fault):
            pk.read_table(path)
    table = pk.read_table(path, as_is=bool(fault))
    assert contents(table) == contents(COUNTS)
    assert not fault or fault in table.attrs["notes"][0]


@pytest.mark.parametrize("level", [1, 5, 9])
def test_bzip2_at_any_level(save, level):
    packed = bz2.compress(COUNTS.to_csv().encode(), level)
    assert contents(pk.read_table(save(packed))) == contents(COUNTS)


# Rank, depth in the tree, name, and the clade's reads in two samples.
TREE = [
    ("U", 0, "unclassified", 100, 0),
    ("R", 0, "root", 100, 50),
    ("R1", 1, "cellular organisms", 100, 50),
    ("R2", 2, "Bacteria", 90, 50),
    ("P", 3, "Twin", 80, 50),
    ("G", 4, "Twin", 60, 50),
    ("G1", 5, "Twin group", 30, 50),
    ("S", 6, "Twin one", 30, 50),
    ("S1", 7, "Twin one K-12", 30, 0),
    ("S", 5, "Twin two", 20, 0),
    ("D", 2, "Eukaryota", 10, 0),
    ("K", 3, "Fungi", 10, 0),
]


def kraken_report(sample, minimizers=""):
    return "".join(
        f" 1.00\t{reads[sample]}\t0\t{minimizers}{rank}\t1\t{'  ' * depth}{name}\n"
        for rank, depth, name, *reads in TREE
        if reads[sample]
    )


@pytest.fixture(params=["folder", "combined"])
def kraken(request, save, tmp_path):
    if request.param == "folder":
        save(kraken_report(0), "10.1_report.txt")
        save(kraken_report(1, "7\t7\t"), "10.2_report.txt")
        save("id,y\n10.1,1\n10.2,2\n", "metadata.csv")
        return tmp_path
    head = "#Number of Samples: 2\n#S1\tout/10.1.kreport\n#S2\tout/10.2.kreport\n"
    head += "#perc\ttot_all\ttot_lvl\t1_all\t1_lvl\t2_all\t2_lvl\tlvl_type\ttaxid\tname\n"
    rows = (f"1\t{a + b}\t0\t{a}\t0\t{b}\t0\t{r}\t1\t{'  ' * k}{n}\n" for r, k, n, a, b in TREE)
    return save(head + "".join(rows))


def test_kraken_reads_count_once_and_none_vanishes(kraken):
    table = pk.read_table(kraken)
    assert contents(table) == {
        "10.1": {"Twin one": 30, "Twin two": 20},
        "10.2": {"Twin one": 50, "Twin two": 0},
    }
    assert "above the rank of species is left out: 12.5%" in table.attrs["notes"][-1]
    kept = pk.read_table(kraken, rank="genus", keep_unclassified=True)
    assert contents(kept)["10.1"] == {"unclassified": 100, "Twin": 60, "unclassified genus": 40}
    assert contents(pk.read_table(kraken, rank="kingdom"))["10.1"] == {"Bacteria": 90, "Fungi": 10}


BRACKEN = (
    "name\ttaxonomy_id\ttaxonomy_lvl\tkraken_assigned_reads\tadded_reads\tnew_est_reads\t"
    "fraction_total_reads\nA\t1\t{level}\t1\t1\t{0}\t0.5\n{1}\t2\t{level}\t1\t1\t7\t0.5\n"
)
METAPHLAN = (
    "#mpa_vJun23\n#1000 reads processed\n#SampleID\tMetaphlan_Analysis\n#clade_name\tclade_taxid\t"
    "relative_abundance\tcoverage\testimated_number_of_reads_from_the_clade\n"
    "k__B\t2\t100\t0.5\t900\nk__B|s__A\t2|1\t{0}\t0.1\t200\nk__B|s__{1}\t2|3\t{2}\t0.4\t700\n"
)


def test_a_folder_of_bracken_estimates(save, tmp_path):
    save(BRACKEN.format(5, "B", level="S"), "p.bracken")
    save(BRACKEN.format(6, "C", level="S"), "q.bracken")
    found = contents(pk.read_table(tmp_path))
    assert found == {"p": {"A": 5, "B": 7, "C": 0}, "q": {"A": 6, "B": 0, "C": 7}}


def test_a_folder_of_reports_in_metaphlan_s_style(save, tmp_path):
    for name in "pq":
        save("d__Bacteria\t10\nd__Bacteria|s__A\t6\nd__Bacteria|s__B\t4\n", f"{name}.mpa")
    assert pk.read_table(tmp_path).to_numpy().tolist() == [[6, 4], [6, 4]]


def test_metaphlan_profiles_with_read_statistics(save, tmp_path):
    one = pk.read_table(save(METAPHLAN.format(20, "B", 80), "p_profile.txt"))
    assert one.to_numpy().tolist() == [[20, 80]]
    save(METAPHLAN.format(30, "C", 70), "q_profile.txt")
    assert contents(pk.read_table(tmp_path))["q"] == {
        "k__B|s__A": 30,
        "k__B|s__B": 0,
        "k__B|s__C": 70,
    }


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("r.kreport", "", "'r.kreport' are named as the reports are"),
        ("r.kreport", kraken_report(0)[:-20], "may be truncated"),
        ("p_bracken.kreport", kraken_report(0), "different kinds"),
        ("p.tsv", BRACKEN.format(1, "B", level="G"), "different kinds"),
    ],
    ids=["empty", "cut", "twice", "mixed"],
)
def test_a_folder_loses_no_sample_and_reads_none_twice(save, tmp_path, name, content, cause):
    save(kraken_report(0), "p.kreport")
    save(kraken_report(1), "q.kreport")
    save(content, name)
    with pytest.raises(pk.InputError, match=cause):
        pk.read_table(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "taxlevel,rankID,taxon,daughterlevels,total,p,q\n0,0,Root,1,21,10,11\n1,0.1,B,2,21,10,11\n"
        "2,0.1.1,x,0,5,3,2\n2,0.1.10,y,0,16,7,9\n",
        "taxonomy_id,name,rank,p,q\n1,root,no rank,10,11\n2,B,phylum,10,11\n3,G,clade,3,2\n"
        "4,x,genus,3,2\n5,y,genus,7,9\n",
    ],
    ids=["mothur", "column of ranks"],
)
def test_stacked_ranks_without_lineages(save, text):
    assert contents(pk.read_table(save(text))) == {"p": {"x": 3, "y": 7}, "q": {"x": 2, "y": 9}}


LONG = COUNTS.rename_axis(index="Sample", columns="OTU").stack().rename("Abundance").reset_index()


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        (["Sample", "OTU", "Abundance"], {}),
        (["tube", "what", "how much"], {}),
        (["tube", "what", "how much"], {"long": "tube,what,how much"}),
    ],
)
def test_long_tables_need_no_rows_of_zeros(save, columns, options):
    text = LONG[LONG["Abundance"] > 0].set_axis(columns, axis=1).to_csv(index=False)
    assert contents(pk.read_table(save(text), **options)) == contents(COUNTS)


def test_the_metadata_tells_a_long_table_s_samples_from_its_parts(save):
    text = LONG.iloc[:, [1, 0, 2]].set_axis(list("uvw"), axis=1).to_csv(index=False)
    assert contents(pk.read_table(save(text), metadata=COUNTS[[]])) == contents(COUNTS)


def test_a_melted_study_has_metadata_and_taxonomy(save):
    melted = LONG.assign(
        age=LONG["Sample"].map({"a": 1, "b": 2, "c": 3, "d": 4}),
        Phylum="P",
        Genus=LONG["OTU"].map({"OTU1": "G1", "OTU2": "G1", "OTU3": "G2"}),
    )
    study = load_study(save(melted.to_csv()), rank="genus")
    assert (contents(study.table)["c"], study.column("age")["c"]) == ({"G1": 15, "G2": 9}, 3)


def test_a_long_table_whose_samples_have_any_heading(save):
    votes = LONG.set_axis(["county", "party", "votes"], axis=1).assign(state="Ohio")
    assert contents(pk.read_table(save(votes.to_csv(index=False)))) == contents(COUNTS)


def test_a_long_table_of_assays(save):
    text = (
        "sample,analyte,value,unit\nr1,SiO2,60,wt%\nr1,Sr,400,ppm\nr2,SiO2,50,wt%\nr2,Sr,{},ppm\n"
    )
    table = pk.read_table(save(text.format("<10")), below_limit="half")
    np.testing.assert_allclose(table, [[60, 0.04], [50, 0.0005]])
    with pytest.raises(pk.InputError, match=r"line 5.*sample 'r2', part 'Sr' holds 'x1'"):
        pk.read_table(save(text.format("x1")))
    with pytest.raises(pk.InputError, match=r"more than one row for the sample 'r1'.*line 3"):
        pk.read_table(save(text.format(1) + "r1,Sr,5,ppm\n"))


def test_metadata_with_samples_in_columns(save):
    path = save("ID,a,b,c,d\ny,1.5,2,3,4\narm,x,z,x,z\n", "m.csv")
    expected = {"y": [1.5, 2, 3, 4], "arm": list("xzxz")}
    assert pk.read_metadata(path).to_dict("list") == expected
    study = load_study(save(COUNTS.to_csv()), save("ID,a,b,c,d\ny,1.5,2,3,4\n", "m.csv"))
    assert study.column("y").to_dict() == {"a": 1.5, "b": 2, "c": 3, "d": 4}


def test_metadata_above_the_parts(save):
    head, parts = COUNTS.T.to_csv(index_label="ID").split("\n", 1)
    study = load_study(save(f"{head}\ny,-1.5,2,3,4\narm,x,z,x,z\n{parts}"))
    assert contents(study.table) == contents(COUNTS)
    assert study.metadata.to_dict("list") == {"y": [-1.5, 2, 3, 4], "arm": list("xzxz")}


class Pairs(pk.Reader):
    """Lines such as `a OTU1=1 OTU2=0`, below a line with the format's name."""

    def recognises(self, source):
        return source.data.startswith(b"PAIRS")

    def read(self, source):
        try:
            lines = [line.split() for line in source.text.splitlines()[1:]]
            rows = {name: dict(pair.split("=") for pair in pairs) for name, *pairs in lines}
            return pk.Amounts.from_frame(pd.DataFrame(rows).T.astype(float))
        except self.caught as error:
            raise pk.InputError(f"{source.name} is cut short.") from error

    caught = ValueError


def pairs_text(table):
    rows = contents(table).items()
    return "PAIRS\n" + "".join(
        f"{name} {' '.join(f'{k}={v}' for k, v in row.items())}\n" for name, row in rows
    )


def test_a_third_party_s_reader_gets_the_guards_and_the_options(save, monkeypatch):
    registry = pk.registry.current()
    monkeypatch.setitem(registry.entries, "reader", dict(registry.entries["reader"]))
    pk.register("pairs", Pairs, kind="reader")
    path = save(pairs_text(COUNTS.assign(Total=COUNTS.sum(axis=1))))
    assert contents(pk.read_table(path, min_depth=5)) == contents(COUNTS[1:])
    with pytest.raises(pk.InputError, match=r"negative values: sample 'a'"):
        pk.read_table(save(pairs_text(-COUNTS)), format="pairs")


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"recognises": lambda self, source: True}, "claims a plain CSV"),
        ({"recognises": lambda self, source: source.name.endswith("csv")}, "compressed"),
        ({"recognises": lambda self, source: source.text.startswith("PAIRS")}, "on binary data"),
        ({"read": lambda self, source: pk.Amounts.from_frame(COUNTS.T)}, "the samples are"),
        ({"read": lambda self, source: pk.Amounts.from_frame(COUNTS * 2)}, "has 2 of 'OTU1'"),
        ({"caught": KeyError}, "Cut to"),
    ],
)
def test_the_check_of_a_reader_finds_faults(save, change, fault):
    path = save(pairs_text(COUNTS))
    check_reader(Pairs, path, COUNTS)
    with pytest.raises(AssertionError, match=fault):
        check_reader(type("Faulty", (Pairs,), change), path, COUNTS)


@pytest.mark.parametrize(("name", "file"), [("r", "phyloseq.rds"), ("biom-hdf5", None)])
def test_built_in_readers_pass_the_check(tmp_path, name, file):
    path = R_FILES / file if file else biom_file(tmp_path / "t.biom", (2, 1))
    check_reader(pk.registry.current().find("reader", name).factory, path, COUNTS)
