"""Files as the field's tools wrote them."""

import numpy as np
import pandas as pd
import pytest

from perturbkit.io import load_study, read_metadata, read_table
from perturbkit.study import as_table

RACES = ["Percent Asian", "Percent Black", "Percent Hispanic", "Percent White"]


def test_every_format_has_its_expected_reading(data_dir):
    folder = data_dir / "formats"
    expected = pd.read_csv(folder / "EXPECTED.tsv", sep="\t", index_col=0, quoting=3)
    for name, row in expected.iterrows():
        if np.isnan(row.grand_total):
            assert len(read_metadata(folder / name)) == np.fmax(row.n_samples, row.n_parts), name
        else:
            parts = "votes_*" if name.startswith("election") else None
            values = as_table(read_table(folder / name, parts=parts)).values
            assert values.shape == (row.n_samples, row.n_parts), name
            assert values.sum() == pytest.approx(row.grand_total), name


@pytest.mark.parametrize(
    ("table", "metadata"),
    [
        ("ravel/taxatable.txt", "ravel/mapping.txt"),
        ("gevers/taxatable.txt", "gevers/mapping.txt"),
        ("hmp/counts.tsv.gz", "hmp/metadata.tsv"),
    ],
)
def test_studies_agree_with_pandas(data_dir, table, metadata):
    study = load_study(data_dir / table, data_dir / metadata)
    plain = pd.read_csv(data_dir / table, sep="\t", index_col=0).T
    np.testing.assert_array_equal(study.table, plain)
    assert list(study.table.index) == list(plain.index)
    assert study.table.index.isin(study.metadata.index).all()


def test_labelled_tasks_agree_with_pandas(data_dir):
    paths = sorted((data_dir / "augment").glob("*.csv.gz"))
    assert len(paths) == 12
    for path in paths:
        study, plain = load_study(path), pd.read_csv(path, index_col=0)
        assert study.column("label").tolist() == plain.pop("label").tolist()
        np.testing.assert_array_equal(study.table, plain)


def test_american_gut(prepare, data_dir):
    folder = data_dir / "american-gut"
    study = load_study(folder / "AG_100nt.biom.gz", folder / "AG_100nt.txt")
    samples = prepare(study.table, study.column("BMI"), covariates=study.metadata[["AGE", "SEX"]])
    assert study.table.shape == (202, 23_884)
    assert "no outcome" in samples.left_out
    assert "not in the metadata" not in samples.left_out
    assert "Bacteroides" in as_table(study.table).names


def test_qiime_artifacts_by_genus(data_dir):
    stem = f"{data_dir}/formats/qiime2_moving_pictures"
    table = read_table(f"{stem}_table.qza", taxonomy=f"{stem}_taxonomy.qza", rank="genus")
    assert as_table(table).values.sum() == 153_884
    assert isinstance(table["Bacteroides"].dtype, pd.SparseDtype)


def test_schools(prepare, data_dir):
    study = load_study(data_dir / "schools/school-explorer-2016.csv", parts=RACES)
    samples = prepare(study.table, study.column("Average Math Proficiency"))
    assert study.table.loc["01M015"].tolist() == [5, 32, 60, 1]
    assert (len(samples.y), len(samples.left_out["no outcome"])) == (1217, 55)


def test_census(data_dir):
    study = load_study(data_dir / "adult/grouped-by-education.csv", parts="Black:White")
    np.testing.assert_allclose(study.table.sum(axis=1), np.ones(978), atol=1e-3)
    assert study.column("compensation").dtype == float


def test_screen_runs_on_qiime_artifacts(data_dir, command, tmp_path):
    stem, output = f"{data_dir}/formats/qiime2_moving_pictures", tmp_path / "result.xlsx"
    files = [f"{stem}_table.qza", "--metadata", f"{stem}_metadata.tsv"]
    files += ["--taxonomy", f"{stem}_taxonomy.qza"]
    assert command("screen", *files, "--outcome", "month", "--output", output).status == 0
    found = pd.read_excel(output)
    assert (found["part"].nunique(), "Bacteroides" in set(found["name"])) == (770, True)
    assert (found["status"] == "ok").any()
