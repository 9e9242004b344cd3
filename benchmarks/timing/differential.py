"""`differential` and the overall test beside scikit-bio's ANCOM-BC, ANCOM-BC2 and PERMANOVA."""

import importlib.util
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd
from scipy.spatial.distance import pdist

import perturbkit as pk


def cases(scratch: Path) -> Iterator[object]:
    from harness import Case, data_dir

    if not importlib.util.find_spec("skbio"):
        return
    for name in ("07-colorectal-cancer", "09-cirrhosis", "03-gastrointestinal"):
        counts, arm = case_control(data_dir() / "augment" / f"{name}.csv.gz")
        job = f"{len(counts):,} × {counts.shape[1]:,}"
        ours = partial(pk.differential, counts, arm)
        for peer in ancombc, ancombc2:
            theirs = partial(peer, counts, arm)
            yield Case(f"differential, {job}", ours, f"scikit-bio's {peer.__name__}", theirs, 2)
        ours, theirs = partial(overall, counts, arm), partial(permanova, counts, arm)
        yield Case(f"overall test, {job}", ours, "scikit-bio's permanova", theirs, 2)
        alone = pk.screen(counts, arm).overall  # it keeps its answer, so only one run counts
        yield Case(f"the same, after the screen, {job}", alone, "permanova", theirs, 2, runs=1)


def case_control(path: Path) -> tuple[pd.DataFrame, pd.Series]:
    """A study's counts, and its two labels as 0 and 1."""
    counts = pd.read_csv(path, index_col=0).rename(index=str)
    labels = counts.pop("label")
    filled = counts.any(axis=1)
    return counts[filled], (labels == labels.max())[filled].astype(int).rename("arm")


def overall(counts: pd.DataFrame, arm: pd.Series) -> float:
    return pk.screen(counts, arm).overall()["p_value"].iloc[0]


def permanova(counts: pd.DataFrame, arm: pd.Series) -> float:
    """On Bray-Curtis distances between the shares, with 999 permutations."""
    from skbio.stats import distance

    distances = pdist(counts.div(counts.sum(axis=1), axis=0), "braycurtis")
    return distance.permanova(distance.DistanceMatrix(distances), arm.tolist(), seed=0)["p-value"]


def ancombc(counts: pd.DataFrame, arm: pd.Series) -> pd.Series:
    """Its q-values, with the pseudocount of one that its manual uses."""
    from skbio.stats import composition

    return _q_values(composition.ancombc, counts + 1, arm)


def ancombc2(counts: pd.DataFrame, arm: pd.Series) -> pd.Series:
    """Its q-values, with its default of no pseudocount."""
    from skbio.stats import composition

    return _q_values(composition.ancombc2, counts, arm)


def _q_values(method, counts: pd.DataFrame, arm: pd.Series) -> pd.Series:
    with warnings.catch_warnings(action="ignore"):
        found = method(counts, arm.to_frame("arm"), "arm", p_adjust="bh")
    return found.result.xs("arm", level=1)["qvalue"].reindex(counts.columns)
