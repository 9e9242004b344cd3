"""Reading files, beside the library call that would otherwise do it."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import biom
import numpy as np
import pandas as pd
from harness import Case, data_dir

from perturbkit.io import read_table


def cases(scratch: Path) -> Iterator[Case]:
    with zipfile.ZipFile(data_dir() / "hmp/full-otutable.txt.zip") as archive:
        full = archive.extract("otutable.txt", scratch)
    yield Case(
        "Read the full HMP table (6,205 × 9,383) from text",
        lambda: read_table(full),
        "pandas.read_csv",
        lambda: pd.read_csv(full, sep="\t", index_col=0),
        target=2,
    )

    gut = str(data_dir() / "american-gut/AG_100nt.biom.gz")
    yield Case(
        "Read the American Gut BIOM table (202 × 23,884) as a sparse frame",
        lambda: read_table(gut),
        "biom.load_table and to_dataframe",
        lambda: biom.load_table(gut).transpose().to_dataframe(),
        target=2,
    )

    long = scratch / "long.csv"
    reads = pd.DataFrame(np.random.default_rng(0).poisson(2, (500, 1000)))
    reads = reads.add_prefix("OTU").add_prefix("S", axis=0)
    reads.rename_axis(index="sample", columns="taxon").stack().rename("count").to_csv(long)
    yield Case(
        "Read a long table of 500,000 rows",
        lambda: read_table(long),
        "pandas.read_csv and pivot",
        lambda: pd.read_csv(long).pivot(index="sample", columns="taxon", values="count"),
        target=2,
    )

    workbook = scratch / "counts.xlsx"
    counts = pd.DataFrame(np.random.default_rng(0).poisson(0.5, (400, 500)))
    counts.add_prefix("OTU").add_prefix("S", axis=0).to_excel(workbook)
    yield Case(
        "Read an Excel table (400 × 500)",
        lambda: read_table(workbook),
        "pandas.read_excel",
        lambda: pd.read_excel(workbook, index_col=0),
        target=2,
    )
