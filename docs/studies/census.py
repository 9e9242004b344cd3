"""Diversity and pay in communities. Give the folder with grouped-by-*.csv and published.csv."""

from pathlib import Path

import pandas as pd
from matplotlib import pyplot
from sklearn.ensemble import RandomForestRegressor
from study_tools import Tables, main, save

import perturbkit as pk


def study(folder: Path, quick: bool = False, figures: Path | None = None) -> Tables:
    published = pd.read_csv(folder / "published.csv", index_col=["grouping", "method"])
    forest = {
        "learner": RandomForestRegressor(30 if quick else 250),
        "folds": 5 if quick else 10,
    }
    tables = {}
    for grouping in ("education", "compensation"):
        communities = pd.read_csv(folder / f"grouped-by-{grouping}.csv", index_col=0)
        z, y = communities[["Black", "Other", "White"]], communities["compensation"]
        x = communities[["education", "age", "sex"]]
        results = {
            "naive": pk.baseline(z, y, "naive_diversity"),
            "naive | X": pk.baseline(z, y, "naive_diversity", covariates=x, **forest),
            "naive | Z": pk.baseline(z, y, "naive_diversity_given_z", **forest),
            "naive | X, Z": pk.baseline(z, y, "naive_diversity_given_z", covariates=x, **forest),
            "cdi_gini": pk.estimate(z, y, "cdi_gini", **forest),
            "cdi_gini | X": pk.estimate(z, y, "cdi_gini", covariates=x, **forest),
        }
        ours = pd.concat([result.to_frame() for result in results.values()])
        ours = ours.set_axis(pd.Index(results, name="method"))
        ours = ours[["estimate", "ci_low", "ci_high", "status"]]
        theirs = published.loc[grouping].loc[ours.index]
        inside = ours["estimate"].between(theirs["ci_low"], theirs["ci_high"])
        ours["published"] = theirs["estimate"]
        ours["within_published_interval"] = inside.map({True: "yes", False: "no"})
        tables[f"census-{grouping}"] = ours.reset_index()
    if figures:
        effect = results["cdi_gini"]
        _, (left, right) = pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")
        pk.report.plot_naive(effect, ax=left)
        save(pk.report.plot_residuals(effect, ax=right), figures / "census.png")
    return tables


if __name__ == "__main__":
    main(study, __doc__)
