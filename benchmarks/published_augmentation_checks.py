"""Checks of `evaluate`: shuffled labels score 0.5, and its intervals cover the truth."""

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from timing.harness import data_dir

from perturbkit.learn import CLR, AugmentedClassifier, evaluate
from perturbkit.learn.maml import logistic


def shuffled(n_shuffles: int = 20) -> pd.DataFrame:
    """The mean AUC on the Crohn's ileum table with shuffled labels, and its standard error."""
    counts = pd.read_csv(data_dir() / "augment" / "01-crohns-ileum.csv.gz", index_col=0)
    y, rng = counts.pop("label").to_numpy(), np.random.default_rng(0)
    models = {"default": "default", "forest": RandomForestClassifier(50)}
    scores = [
        evaluate(counts, labels, model=model, repeats=1).scores.assign(model=name)
        for labels in (rng.permutation(y) for _ in range(n_shuffles))
        for name, model in models.items()
    ]
    return pd.concat(scores).groupby(["model", "method"])["auc"].agg(["mean", "sem"])


def coverage(n_studies: int = 200, n: int = 100) -> pd.Series:
    """How often the interval holds the mean gain in AUC that fresh samples show."""
    rng, model = np.random.default_rng(0), make_pipeline(CLR(), logistic(penalty=20))

    def study(size: int) -> tuple[np.ndarray, np.ndarray]:
        y = np.arange(size) % 2
        logs = rng.normal(size=(size, 40)) + np.linspace(3, -1, 40)
        logs[:, :5] += 0.6 * y[:, None]
        return rng.poisson(np.exp(logs)), y

    intervals, gains = [], []
    for _ in range(n_studies):
        found = evaluate(*study(n), model=model).differences.query("metric == 'auc'")
        intervals.append(found.set_index("method"))
        training, (counts, y) = study(n * 4 // 5), study(2000)
        auc = pd.Series(
            roc_auc_score(
                y, AugmentedClassifier(model, m).fit(*training).predict_proba(counts)[:, 1]
            )
            for m in [None, *found["method"]]
        )
        gains.append((auc[1:] - auc[0]).set_axis(found["method"]))
    truth = pd.DataFrame(gains).mean()
    return pd.DataFrame([truth.between(i["ci_low"], i["ci_high"]) for i in intervals]).mean()


def chance(n: int = 100) -> dict[int, float]:
    """For one repeat and for three: how often the interval of the AUC holds 0.5 on noise."""
    rng, y, held = np.random.default_rng(0), np.arange(n) % 2, {}
    for repeats, n_studies in [(1, 400), (3, 200)]:
        tables = (rng.dirichlet(np.full(30, 9), n) for _ in range(n_studies))
        options = {"model": GaussianNB(), "repeats": repeats, "n_jobs": 1}
        scores = pd.concat([evaluate(z, y, [], **options).scores for z in tables])
        held[repeats] = ((scores["auc_low"] <= 0.5) & (scores["auc_high"] >= 0.5)).mean()
    return held


if __name__ == "__main__":
    print(shuffled().round(3), end="\n\n", flush=True)
    print(coverage(), chance(), sep="\n\n")
