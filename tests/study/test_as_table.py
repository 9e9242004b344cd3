import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from perturbkit.errors import InputError
from perturbkit.study import as_table
from perturbkit.study.cells import number

COUNTS = np.array([[1, 0, 3], [0, 5, 0]])
IDS, PARTS = ["s1", "s2"], ["a", "b", "c"]


def frame(values=COUNTS):
    return pd.DataFrame(values, index=IDS, columns=PARTS)


def anndata_object(values):
    anndata = pytest.importorskip("anndata")
    return anndata.AnnData(values, obs=pd.DataFrame(index=IDS), var=pd.DataFrame(index=PARTS))


def polars_frame():
    polars = pytest.importorskip("polars")
    return polars.DataFrame({"id": IDS, **dict(zip(PARTS, COUNTS.T, strict=True))})


LABELLED = {
    "frame": frame,
    "column-major": lambda: frame(np.asfortranarray(COUNTS)),
    "nullable": lambda: frame().astype("Int64"),
    "text": lambda: frame().astype(str),
    "sparse": lambda: frame().astype(pd.SparseDtype(float, 0)),
    "partly sparse": lambda: frame().astype({"b": pd.SparseDtype(int, 0)}),
    "sparse with another fill": lambda: frame().astype(pd.SparseDtype(int, 5)),
    "from scipy": lambda: pd.DataFrame.sparse.from_spmatrix(
        sparse.csr_array(COUNTS * 1.0), IDS, PARTS
    ),
    "anndata": lambda: anndata_object(COUNTS),
    "sparse anndata": lambda: anndata_object(sparse.csr_matrix(COUNTS)),
    "biom": lambda: pytest.importorskip("biom").Table(COUNTS.T, PARTS, IDS),
    "polars": polars_frame,
}


@pytest.mark.parametrize("kind", LABELLED)
def test_labelled_objects_give_the_same_table(kind):
    table = as_table(LABELLED[kind]())
    assert table.values.toarray().tolist() == COUNTS.tolist()
    assert (table.values.nnz, table.values.dtype) == (3, np.float64)
    assert (list(table.ids), list(table.parts), table.labelled) == (IDS, PARTS, True)
    assert as_table(table) is table


@pytest.mark.parametrize("make", [np.array, np.ndarray.tolist, sparse.coo_matrix, sparse.csc_array])
def test_unlabelled_objects_go_by_position(make):
    table = as_table(make(COUNTS))
    assert table.values.toarray().tolist() == COUNTS.tolist()
    assert (list(table.parts), table.labelled) == ([0, 1, 2], False)


def test_sparse_input_is_neither_densified_nor_changed():
    huge = sparse.csr_array(([2.0, 0.0], ([0, 1], [5, 7])), shape=(200_000, 100_000))
    assert as_table(huge).values.nnz == 1
    assert huge.nnz == 2


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        (-1, "negative"),
        (np.inf, "infinite"),
        (np.nan, "missing"),
        (None, "missing"),
        ("x", "not n"),
    ],
)
def test_a_bad_cell_is_named(cell, cause):
    with pytest.raises(InputError, match=f"{cause}.*sample 's2', part 'c'"):
        as_table(frame([[1, 0, 3], [0, 5, cell]]))


def test_a_gap_in_a_sparse_frame_is_not_a_zero():
    with pytest.raises(InputError, match="sample 's2', part 'c'"):
        as_table(frame([[1, 0, 3], [0, 5, np.nan]]).astype(pd.SparseDtype(float)))


def test_signed_tables_may_be_negative():
    assert as_table(-COUNTS, signed=True).values.min() == -5


def test_repeated_and_blank_part_names_stay_apart():
    table = as_table(pd.DataFrame([[1, 2, 3, 4, 5]], columns=["a", "a", "a #2", "", np.nan]))
    assert list(table.parts) == ["a", "a #3", "a #2", "unnamed", "unnamed #2"]
    assert "'unnamed'" in table.notes[0]


def test_duplicate_sample_ids_are_refused_by_name():
    with pytest.raises(InputError, match=r"Duplicate sample IDs.*'s1'"):
        as_table(pd.DataFrame(COUNTS, index=["s1", "s1 "]))


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("k__Bacteria; g__Prevotella; s__copri", "Prevotella copri"),
        ("k__Bacteria|g__Prevotella|s__Prevotella_copri", "Prevotella copri"),
        ("k__Bacteria.g__Prevotella.s__Prevotella.copri", "Prevotella copri"),
        ("k__Bacteria; f__Rikenellaceae; g__; s__", "Rikenellaceae"),
        ("D_0__Bacteria;D_1__Firmicutes;D_2__uncultured", "Firmicutes (uncultured)"),
        ("Bacteria(100);Firmicutes(99);Bacilli(80);", "Bacilli"),
        ("SiO2", "SiO2"),
    ],
)
def test_short_names(label, name):
    assert as_table(pd.DataFrame({label: [1]})).names == [name]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("12 %", 12),
        ("−3", -3),
        ("1\u202f234.5", 1234.5),
        ("$1,200", 1200),
        ("(7)", -7),
        ("１.５", 1.5),
    ],
)
def test_numbers_as_spreadsheets_show_them(text, value):
    assert number(text) == value


@pytest.mark.parametrize("text", ["10²", "1_000", "1,23", "2020-01-02", "1.2.3", "12 34", ""])
def test_text_that_only_resembles_a_number(text):
    assert np.isnan(number(text))


def test_no_file_format_library_is_imported_until_needed():
    heavy = {"rdata", "h5py", "python_calamine", "xlsxwriter", "pyarrow.parquet", "chardet"}
    code = f"import sys, perturbkit.io; print(sorted(sys.modules.keys() & {heavy}))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
