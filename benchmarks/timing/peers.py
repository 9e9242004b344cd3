"""What a user would write with other libraries, as functions of a table, its metadata and a folder.

`python peers.py NAME TABLE METADATA` runs one as a script in the current folder. Each imports its
own libraries, so that the script pays for no others.
"""

import itertools
import sys
from pathlib import Path

import numpy as np
import pandas as pd

MINUTES = 10


def screen(table, metadata, folder):
    from screening import peer_screen

    peer_screen(table, metadata["outcome"])["peer"]()


def screen_scale(table):
    from screening import peer_screen

    return peer_screen(table, [])["peer_scale"]


def estimate(table, metadata, folder):
    from screening import peer_fit

    from perturbkit import registry

    first, rest = table.to_numpy()[:, 0], table.to_numpy()[:, 1:]
    total = rest.sum(axis=1)
    y = metadata["outcome"].to_numpy()
    return peer_fit(
        rest / total[:, None], y, np.log(first / total), registry.learner("ridge")
    ).summary


def differential(table, metadata, folder):
    from differential import ancombc

    return ancombc(table, (metadata["status"] == "case").astype(int))


def reallocate(table, metadata, folder):
    return by_log_ratios(table, metadata["outcome"])


def by_log_ratios(days, y):
    """The usual table: one regression with robust errors, and each pair's mean change under it."""
    import statsmodels.api as sm

    from perturbkit.simplex import ilr

    minutes = days.to_numpy()
    fit, rows = sm.OLS(y, sm.add_constant(ilr(minutes))).fit(cov_type="HC3"), []
    for source, target in itertools.permutations(np.eye(minutes.shape[1]), 2):
        able = minutes[minutes @ source > MINUTES]
        change = (ilr(able + MINUTES * (target - source)) - ilr(able)).mean(axis=0)
        rows.append(fit.t_test(np.r_[0, change]).conf_int())
    return np.vstack(rows)


def pool(table, metadata, folder):
    return pool_each(pd.concat(map(pd.read_csv, folder.glob("cohort?.csv"))))


def pool_each(rows):
    from statsmodels.stats.meta_analysis import combine_effects

    means = []
    for _, own in rows.dropna(subset="std_error").groupby(["effect", "part"]):
        if len(own) > 1:
            estimates, errors = own[["estimate", "std_error"]].to_numpy().T
            pooled = combine_effects(estimates, errors**2, "iterated", use_t=True)
            means.append(pooled.mean_effect_re)
    return means


def lasso(table, metadata, folder):
    from sklearn.linear_model import LassoCV

    logs = np.log(table + 0.5)
    return LassoCV().fit(logs.sub(logs.mean(axis=1), axis=0), metadata["outcome"]).coef_


def check(table, metadata, folder):
    from solver import one_sample_at_a_time

    import perturbkit as pk

    one_sample_at_a_time(pk.perturbation("cdi_gini"), table.shape[1], examples=50)


def train(table, metadata, folder):
    from perturbkit.learn import MAMLClassifier

    MAMLClassifier().fit(table, metadata["status"])


def predict(table, metadata, folder):
    return _forest(folder).predict_proba(_shares(table))


def explain(table, metadata, folder):
    from sklearn.inspection import permutation_importance

    found = permutation_importance(_forest(folder), _shares(table), metadata["status"], n_repeats=1)
    return found.importances_mean


def _forest(folder):
    import skops.io

    return skops.io.load(folder / "forest.skops", trusted=["sklearn.tree._tree.Tree"])


def _shares(table):
    return table.div(table.sum(axis=1), axis=0).to_numpy()


if __name__ == "__main__":
    name, *files = sys.argv[1:]
    frames = [pd.read_csv(file, index_col=0) for file in files]
    pd.DataFrame(globals()[name](*frames, Path())).to_csv("peer.csv")
