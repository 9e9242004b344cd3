"""Gordon-Rodriguez et al.'s table of twelve tasks, reproduced.

Each AUC is saved as it comes, so the script can be stopped and started again. It needs
PERTURBKIT_DATA, xgboost and plugins/neural. `--report` prints the tables without fitting.
"""

import argparse
import functools
from pathlib import Path
from typing import Any

import pandas as pd
from perturbkit_neural import ContrastiveClassifier, DeepCoDAClassifier, MetaNNClassifier
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedShuffleSplit
from timing.harness import data_dir
from xgboost import XGBClassifier

from perturbkit import registry
from perturbkit.io import atomic
from perturbkit.learn import AugmentedClassifier, CompositionClassifier, MAMLClassifier
from perturbkit.simplex import closure

RESULTS = Path(__file__).with_suffix(".csv")
SPLITS = 20
# Every model scores about 1.00 on these large tasks, so they get one split and fewer samples.
SOLVED = ["03-gastrointestinal", "05-stool-tongue"]
SOLVED_TRAINING_SIZE = 200

FOREST = RandomForestClassifier(200, random_state=0)
PUBLISHED = {
    "forest": FOREST,
    "xgboost": XGBClassifier(random_state=0),
    "maml": MAMLClassifier(),
    "deepcoda": DeepCoDAClassifier(),
    "metann": MetaNNClassifier(),
}


def models() -> dict[str, tuple[Any, int]]:
    """By name: a model, and what is added to every count. Cheap ones come first."""
    published = functools.partial(AugmentedClassifier, factor=10)
    found = {"observed": (FOREST, 0), "default": (CompositionClassifier(), 0)}
    for name, model in PUBLISHED.items():
        found |= {name: (model, 1), f"{name}_mixup": (published(model), 1)}
    for name, method in [("dropout", "feature_dropout"), ("cutmix", "cutmix")]:
        found[f"forest_{name}"] = published(FOREST, method), 1
        found[f"observed_{name}"] = AugmentedClassifier(FOREST, method), 0
    for rule in ("either", "both", "fill"):
        mixup = registry.augmenter("aitchison_mixup", zeros=rule)
        found[f"observed_mixup_{rule}"] = AugmentedClassifier(FOREST, mixup), 0
    found["contrastive_probe"] = ContrastiveClassifier(), 1
    found["contrastive_finetuned"] = ContrastiveClassifier(finetune=True), 1
    return found


@functools.cache
def load(task: str) -> tuple[Any, Any, list[Any]]:
    counts = pd.read_csv(data_dir() / "augment" / f"{task}.csv.gz", index_col=0)
    y = counts.pop("label").to_numpy()
    size = SOLVED_TRAINING_SIZE if task in SOLVED else None
    splits = StratifiedShuffleSplit(SPLITS, test_size=0.2, train_size=size, random_state=0)
    return counts, y, list(splits.split(counts, y))


def run(results: pd.DataFrame, names: list[str], splits: int) -> None:
    """Fill the gaps one split at a time, so that a run that is cut short is still balanced."""
    candidates = models()
    for split in range(splits):
        for name in names:
            model, added = candidates[name]
            for task in results.index.unique("task"):
                if (split and task in SOLVED) or pd.notna(results.loc[(name, task), split]):
                    continue
                counts, y, folds = load(task)
                z = pd.DataFrame(closure(counts + added), columns=counts.columns)
                train, test = folds[split]
                p = clone(model).fit(z.iloc[train], y[train]).predict_proba(z.iloc[test])[:, 1]
                results.loc[(name, task), split] = roc_auc_score(y[test], p)
                with atomic(RESULTS) as path:
                    results.to_csv(path, float_format="%.4f")
            print(f"split {split + 1}: {name}", flush=True)


def report(results: pd.DataFrame, published: pd.DataFrame) -> None:
    """Print each model's mean, beside its baselines on the same splits, and then each task's."""

    def mean(name: str, like: str) -> float:
        return results.loc[name].where(results.loc[like].notna()).mean(axis=1).mean(skipna=False)

    rows = {}
    for name in results.index.unique("model"):
        base = name.split("_")[0]
        rows[name] = {
            "splits": results.loc[name].drop(SOLVED).count(axis=1).min(),
            "ours": mean(name, name),
            "unaugmented": mean(base, name) if base != name and base in rows else None,
            "observed forest": mean("observed", name),
            "published": published[name].mean() if name in published else None,
        }
    print(pd.DataFrame(rows).T.astype(float).round(3).to_string(na_rep=""), end="\n\n")
    print(results.mean(axis=1).unstack("task", sort=False).round(3).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=SPLITS, choices=range(1, SPLITS + 1))
    parser.add_argument("--models", nargs="+", default=list(models()), choices=list(models()))
    parser.add_argument("--report", action="store_true")
    arguments = parser.parse_args()

    published = pd.read_csv(data_dir() / "augment" / "published.csv", index_col="task")
    cells = pd.MultiIndex.from_product([list(models()), published.index], names=["model", "task"])
    results = pd.DataFrame(index=cells, columns=range(SPLITS), dtype=float)
    if RESULTS.exists():
        results.update(pd.read_csv(RESULTS, index_col=[0, 1]).rename(columns=int))
    if not arguments.report:
        run(results, arguments.models, arguments.splits)
    report(results, published)
