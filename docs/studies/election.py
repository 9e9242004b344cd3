"""Why ordinary tools fail on shares. Give the CSV file of 2020 results by US county."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from study_tools import Tables, main

import perturbkit as pk


def study(path: Path, quick: bool = False, figures: Path | None = None) -> Tables:
    counties = pd.read_csv(path, index_col="county_fips")
    votes = pd.DataFrame({"Republican": counties["votes_gop"], "Democratic": counties["votes_dem"]})
    votes["Other"] = counties["total_votes"] - votes.sum(axis=1)
    shares = votes.div(counties["total_votes"], axis=0)
    size = np.log10(counties["total_votes"]).rename("size")

    pairs = [("Republican", "Democratic"), ("Republican", "Other"), ("Democratic", "Other")]
    correlations = pd.DataFrame(
        [(f"{a}, {b}", votes[a].corr(votes[b]), shares[a].corr(shares[b])) for a, b in pairs],
        columns=["pair", "counts", "shares"],
    )
    covariances = shares.apply(size.cov)
    covariances["sum"] = covariances.sum()

    learners = {
        "nearest neighbours": KNeighborsRegressor(),
        "random forest": RandomForestRegressor(20 if quick else 200, random_state=0),
        "ridge": Ridge(0.01),
        "least squares": LinearRegression(),
    }
    held_fixed = [
        {"learner": name} | given_the_others(shares, size, "Democratic", learner)
        for name, learner in learners.items()
    ]
    # The outcome is the log of the total, so the total must not be adjusted for.
    moved = [
        pk.estimate(shares, size, "cfi_unit", part="Democratic", learner=learner)
        .to_frame()
        .assign(learner=name, variance_left=lambda row: 1 - row["r2_l"])
        for name, learner in learners.items()
    ]
    columns = ["learner", "variance_left", "estimate", "std_error"]
    return {
        "election-correlations": correlations,
        "election-covariances": covariances.rename_axis("share").reset_index(name="covariance"),
        "election-held-fixed": pd.DataFrame(held_fixed)[columns],
        "election-perturbed": pd.concat(moved)[columns],
    }


def given_the_others(
    shares: pd.DataFrame, y: pd.Series, part: str, learner: object
) -> dict[str, float]:
    """The cross-fitted partially linear model of y on one share, given all the other shares."""
    others, folds = shares.drop(columns=part), KFold(5, shuffle=True, random_state=0)
    left, y_left = (v - cross_val_predict(learner, others, v, cv=folds) for v in (shares[part], y))
    slope = left @ y_left / (left @ left)
    return {
        "variance_left": left.var() / shares[part].var(),
        "estimate": slope,
        "std_error": np.linalg.norm(left * (y_left - slope * left)) / (left @ left),
    }


if __name__ == "__main__":
    main(study, __doc__)
