import copy
import json

import numpy as np
import pandas as pd
import pytest

from perturbkit.errors import InputError
from perturbkit.io import load_study, read_table, taxonomy_sets
from perturbkit.study import as_table

FAMILY = "k__B; p__P; c__C; o__O; f__"
LINEAGES = {
    "1": f"{FAMILY}Alpha; g__Good; s__one",
    "2": f"{FAMILY}Alpha; g__Good",
    "3": f"{FAMILY}Alpha; g__uncultured",
    "4": f"{FAMILY}Beta; g__uncultured",
    "5": f"{FAMILY}Beta; g__; s__",
    "6": f"{FAMILY}Beta",
    "7": "Unassigned",
}
COUNTS = "#OTU ID\ts1\ts2\n" + "".join(f"{k}\t{k}\t1\n" for k in LINEAGES)
CLASSIC = "# Constructed from biom file\n#OTU ID\ts1\ts2\ttaxonomy\n" + "".join(
    f"{k}\t{k}.0\t1.0\t{lineage}\n" for k, lineage in LINEAGES.items()
)
GENERA = {
    "Good": ["1", "2"],
    "Alpha (uncultured)": ["3"],
    "Beta (uncultured)": ["4"],
    "Beta (unclassified)": ["5", "6"],
    "unclassified": ["7"],
}


def test_ragged_lineages_sum_to_a_rank_and_lose_nothing(save):
    table = read_table(save(CLASSIC), rank="genus")
    assert table.loc["s1"].to_dict() == {name: sum(map(int, ids)) for name, ids in GENERA.items()}
    assert taxonomy_sets(read_table(save(CLASSIC)), "genus") == GENERA
    assert taxonomy_sets(table, "family")["Alpha"] == ["Good", "Alpha (uncultured)"]


def test_one_name_in_two_lineages_stays_two_parts(save):
    text = "#OTU ID,s1\nk__A;p__Same;c__X,1\nk__B;p__Same;c__X,2\n"
    found = read_table(save(text), rank="phylum").loc["s1"].to_dict()
    assert found == {"k__A;p__Same": 1, "k__B;p__Same": 2}


@pytest.mark.parametrize(
    "text",
    [
        "Feature ID\tTaxon\tConfidence\n2\tk__B;p__Q\t0.9\n1\tk__B;p__P\t0.8\n",
        "2\tk__B;p__Q\n1\tk__B;p__P\n",
        '"","Kingdom","Phylum","Class"\n"1","B","P",NA\n"2","B","Q",NA\n',
        "OTU\tSize\tTaxonomy\n1\t9\tB(100);P(99);\n2\t9\tB(100);Q(99);\n",
    ],
)
def test_taxonomy_files(save, text):
    table = read_table(save(COUNTS), taxonomy=save(text, "taxonomy.txt"))
    assert as_table(table).names[:3] == ["P", "Q", "3"]
    assert "5 parts are not in taxonomy.txt" in table.attrs["notes"][0]


@pytest.mark.parametrize(("rank", "cause"), [("genus", "--taxonomy"), ("genera", "Unknown rank")])
def test_a_rank_that_cannot_be_had(save, rank, cause):
    with pytest.raises(InputError, match=cause):
        read_table(save(COUNTS), rank=rank)


def test_taxonomy_follows_the_frame_without_being_copied(save):
    table = read_table(save(CLASSIC))
    assert as_table(table[["2", "1"]].iloc[:1]).names == ["Good", "Good one"]
    assert copy.deepcopy(table.attrs)["taxonomy"] is table.attrs["taxonomy"]
    assert json.loads(json.dumps(table.attrs))["taxonomy"] == LINEAGES


GENUS = "k__B|p__P|c__C|o__O|f__F|g__G"
STACKED = {
    "UNCLASSIFIED": [20, 0, 100],
    **{GENUS[: 5 * k - 1]: [80, 100, 0] for k in range(1, 7)},
    f"{GENUS}|s__G_a": [50, 10, 0],
    f"{GENUS}|s__G_a|t__SGB1": [50, 10, 0],
    f"{GENUS}|s__G_b": [30, 90, 0],
}


@pytest.mark.parametrize("transposed", [False, True])
def test_stacked_ranks_are_read_once(prepare, save, transposed):
    frame = pd.DataFrame(STACKED, index=["s1", "s2", "s3"])
    path = save((frame if transposed else frame.T.rename_axis("clade_name")).to_csv())
    table = read_table(path)
    assert table.to_numpy().tolist() == [[50, 30], [10, 90], [0, 0]]
    assert "UNCLASSIFIED is left out: 40.0%" in table.attrs["notes"][1]
    assert prepare(table, [1, 2, 3]).left_out == {"empty": ["s3"]}
    assert read_table(path, rank="genus", keep_unclassified=True).sum(axis=1).tolist() == [100] * 3


def test_a_ragged_table_is_not_taken_for_a_stacked_one(save):
    text = "#OTU ID,s1,s2\nk__B,1,0\nk__B;p__P,5,9\nk__B;p__P;c__C,20,3\nk__B;p__Q,2,2\n"
    assert read_table(save(text)).shape == (2, 4)


def test_mothur_reads_one_label(save):
    text = "label\tGroup\tnumOtus\tOtu1\tOtu2\t\n" + "".join(
        f"{label}\t{name}\t2\t{count}\t1\t\n"
        for label, count in [("0.03", 3), ("0.05", 5)]
        for name in ("01", "1")
    )
    table = read_table(save(text))
    assert table["Otu1"].to_dict() == {"01": 3, "1": 3}
    assert table.shape == (2, 2)


def test_biom_stays_sparse_and_brings_its_metadata(save):
    import biom

    described = [{"y": "1.5"}, {"y": "NA"}]
    text = biom.Table(np.diag([1, 2.5]), ["a", "b"], ["01", "1"], None, described).to_json("test")
    study = load_study(save(text))
    assert set(study.table.dtypes) == {pd.SparseDtype(float, 0)}
    assert study.table.to_numpy().tolist() == [[1, 0], [0, 2.5]]
    assert study.column("y").dropna().to_dict() == {"01": 1.5}
    assert list(read_table(save(text.replace('"b"', '"a"'))).columns) == ["a", "a #2"]
    with pytest.raises(InputError, match=r"Duplicate sample IDs.*'1'"):
        read_table(save(text.replace('"01"', '"1"')))


def test_functions_are_not_counted_again_by_species(save):
    text = "# Pathway\ts1\ts2\nP1\t5\t6\nP1|g__A.s__B\t4\t6\nP1|unclassified\t1\t0\nP2\t1\t2\n"
    assert read_table(save(text)).to_dict("list") == {"P1": [5, 6], "P2": [1, 2]}


def test_lineages_with_more_levels_than_ranks_need_the_level(save):
    lineages = [f"Eukaryota;TSAR;Alveolata;Dino;Dinophyceae;O;F;G{k // 2};s{k}" for k in (1, 2, 3)]
    path = save("#OTU ID,p\n" + "".join(f"{lineage},1\n" for lineage in lineages))
    with pytest.raises(InputError, match=r"8 'G0'.*number of the level"):
        read_table(path, rank="genus")
    assert read_table(path, rank=8).loc["p"].to_dict() == {"G0": 1, "G1": 2}


@pytest.mark.parametrize("domain", ["d", "k", "sk"])
def test_fungi_count_once_under_their_domain(save, domain):
    clades = {"Bacteria": 5, "Bacteria|p__P": 5, "Eukaryota": 4, "Eukaryota|k__Fungi": 3}
    clades |= {"Eukaryota|k__Fungi|p__Q": 3, "Eukaryota|x__SAR": 1, "Eukaryota|k__Metazoa": 0}
    path = save("clade,p\n" + "".join(f"{domain}__{name},{n}\n" for name, n in clades.items()))
    for rank, reads in {"domain": [5, 4], "kingdom": [5, 3, 0], "phylum": [5, 3]}.items():
        assert read_table(path, rank=rank).loc["p"].tolist() == reads


def test_mgnify_lineages(save):
    text = (
        "#SampleID,p\nsk__Bacteria;k__;p__P,1\nsk__Bacteria;k__;p__Q,2\nsk__Eukaryota;k__Fungi,4\n"
    )
    assert read_table(save(text), rank="kingdom").loc["p"].to_dict() == {"Bacteria": 3, "Fungi": 4}
    assert read_table(save(text), rank="phylum").loc["p", "Q"] == 2
