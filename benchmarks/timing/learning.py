"""Augmentation beside NumPy's exp, and the default model beside scikit-learn's usual ways."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import skops.io
from harness import Case, data_dir
from sklearn.ensemble import RandomForestClassifier
from sklearn.inspection import permutation_importance
from sklearn.model_selection import cross_val_score

import perturbkit as pk
from perturbkit.learn import CompositionClassifier, MAMLClassifier, augment
from perturbkit.learn.evaluation import METHODS
from perturbkit.simplex import closure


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
    yield from _saved_models(scratch)


def _saved_models(scratch: Path) -> Iterator[Case]:
    """Train on the Crohn's ileum table, and apply to the rectum's."""
    ileum, rectum = (
        pd.read_csv(data_dir() / "augment" / f"{task}.csv.gz", index_col=0)
        for task in ("01-crohns-ileum", "02-crohns-rectum")
    )
    ill, truth = ileum.pop("label"), rectum.pop("label")
    ours, theirs = scratch / "model.skops", scratch / "forest.skops"

    def train() -> None:
        pk.train(ileum, ill).save(ours)

    def search() -> None:
        cross_val_score(MAMLClassifier(), ileum, ill, scoring="roc_auc")
        joblib.dump(MAMLClassifier().fit(ileum, ill), scratch / "search.joblib")

    yield Case("train and save, 140 × 416", train, "mAML, five folds and a fit", search, 2, runs=1)

    train()
    forest = RandomForestClassifier(200, random_state=0).fit(closure(ileum), ill)
    skops.io.dump(forest, theirs)
    shares = closure(rectum.reindex(columns=ileum.columns, fill_value=0))
    yield Case(
        "load a model and predict 160 samples",
        lambda: pk.load_model(ours).predict(rectum),
        "a forest from skops, on matched columns",
        lambda: skops.io.load(theirs, trusted=["sklearn.tree._tree.Tree"]).predict_proba(shares),
        target=2,
    )
    yield Case(
        "explain a model by removing each of 471 parts",
        partial(pk.explain, pk.load_model(ours), rectum, "cke", top=None),
        "permutation_importance of a forest, one repeat",
        partial(permutation_importance, forest, shares, truth, scoring="roc_auc", n_repeats=1),
        target=2,
        runs=1,
    )
