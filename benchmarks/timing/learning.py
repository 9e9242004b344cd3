"""Augmentation beside NumPy's exp, and the default classifier beside a search."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Case, data_dir

from perturbkit.learn import CompositionClassifier, MAMLClassifier, augment
from perturbkit.learn.evaluation import METHODS


def cases(scratch: Path) -> Iterator[Case]:
    counts = pd.read_csv(data_dir() / "hmp" / "counts.tsv.gz", sep="\t", index_col=0).T
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=len(counts))
    same_size = rng.random((11 * len(counts), counts.shape[1]))
    for method in METHODS:
        yield Case(
            f"{method}, ten samples for each of HMP's",
            partial(augment, counts, labels, method, factor=10),
            "np.exp of the output's size",
            partial(np.exp, same_size),
            target=0.5,
        )

    wide = rng.poisson(np.exp(rng.normal(-2, 2, size=(200, 3000))))
    yield Case(
        "CompositionClassifier on 200 × 3,000",
        partial(CompositionClassifier().fit, wide, labels[:200]),
        "mAML search",
        partial(MAMLClassifier().fit, wide, labels[:200]),
        target=2,
    )
