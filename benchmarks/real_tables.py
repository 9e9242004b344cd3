"""Public sparse tables, cut to their commonest parts, for simulations on real compositions."""

import pandas as pd
from timing.harness import data_dir

import perturbkit as pk


def commonest(counts, count):
    order = (counts > 0).sum().sort_values(ascending=False, kind="stable").index
    counts = counts[order[:count]]
    return counts[counts.sum(axis=1) >= 100]


def ravel():
    """The 80 commonest parts of 394 vaginal samples."""
    return commonest(_read("ravel/taxatable.txt"), 80)


def gevers():
    """The 150 commonest parts of 600 gut samples."""
    counts = commonest(_read("gevers/taxatable.txt"), 150)
    return counts.sample(600, random_state=0)


def _read(name):
    path = data_dir() / name
    table = pk.read_table(path, orientation="samples-in-columns")
    return pd.DataFrame(table.to_numpy(), table.index, table.columns)
