"""The usual analyses beside c-lasso, scikit-learn and statsmodels."""

import importlib.util
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from harness import Case, data_dir
from scipy import sparse
from sklearn.ensemble import RandomForestRegressor
from sklearn.inspection import permutation_importance
from sklearn.linear_model import lasso_path
from sklearn.model_selection import KFold

import perturbkit as pk
from perturbkit.baselines import zero_sum_lasso
from perturbkit.simplex import closure


def cases(scratch: Path) -> Iterator[Case]:
    hmp = pd.read_csv(data_dir() / "hmp" / "counts.tsv.gz", sep="\t", index_col=0).T.to_numpy()
    ravel = pk.read_table(data_dir() / "ravel" / "taxatable.txt").to_numpy()
    rng = np.random.default_rng(0)
    wide = rng.poisson(np.exp(rng.normal(-3, 1.5, 3000) + rng.normal(size=(200, 3000))))
    for counts in (hmp[:, :50], hmp, ravel, wide):
        yield from _path_cases(closure(counts[counts.any(axis=1)].astype(float)), rng)

    z = closure(ravel.astype(float))
    y, forest = (
        np.sqrt(z[:, 0]) + rng.normal(size=len(z)),
        RandomForestRegressor(20, max_features=0.2),
    )
    yield Case(
        "permutation importance on Ravel, five folds",
        partial(pk.baseline, z, y, "permutation_importance", learner=forest, shuffles=1),
        "scikit-learn's permutation_importance",
        partial(_permute, forest, z, y),
        target=2,
    )
    if importlib.util.find_spec("statsmodels"):
        z, y, people = (
            closure(hmp.astype(float)),
            rng.normal(size=len(hmp)),
            np.arange(len(hmp)) // 20,
        )
        yield Case(
            "marginal tests on HMP, by group",
            partial(pk.baseline, z, y, "marginal_abundance", groups=people),
            "statsmodels, part by part",
            partial(_regress_each, z, y, people),
            target=2,
        )


def _path_cases(z: np.ndarray, rng: np.random.Generator) -> Iterator[Case]:
    logs = np.log1p(z / (z[z > 0].min() / 2))
    x = np.asfortranarray(logs - logs.mean(axis=0))
    y = x[:, :6] @ [1, -1, 0.5, -0.5, 0.3, -0.3]
    y += y.std() * rng.normal(size=len(y))
    y -= y.mean()
    held, none = sparse.csr_array(logs), np.empty((len(y), 0))
    penalties = zero_sum_lasso.penalties_for(zero_sum_lasso.Design(held, none), y)

    def ours() -> object:
        return list(zero_sum_lasso.path(zero_sum_lasso.Design(held, none), y, penalties))

    job = f"zero-sum lasso path on {len(x):,} × {x.shape[1]:,}"
    unconstrained = partial(lasso_path, x, y, alphas=penalties)
    yield Case(job, ours, "scikit-learn's lasso_path, unconstrained", unconstrained, target=0.5)
    if importlib.util.find_spec("classo"):
        yield Case(job, ours, "c-lasso", partial(_c_lasso, x, y, penalties), target=2, runs=1)


def _c_lasso(x: np.ndarray, y: np.ndarray, penalties: np.ndarray) -> object:
    from classo import pathlasso

    # c-lasso 1.0.11 uses a name that NumPy 2 removed. Its objective is 2n times ours.
    with mock.patch.object(np, "infty", np.inf, create=True):
        return pathlasso((x, np.ones((1, x.shape[1])), y), 2 * len(y) * penalties, true_lam=True)


def _permute(forest: RandomForestRegressor, z: np.ndarray, y: np.ndarray) -> None:
    for train, test in KFold(5).split(z):
        permutation_importance(forest.fit(z[train], y[train]), z[test], y[test], n_repeats=1)


def _regress_each(z: np.ndarray, y: np.ndarray, people: np.ndarray) -> list[float]:
    from statsmodels.api import OLS, add_constant

    fits = (OLS(y, add_constant(share)).fit("pinv", "cluster", {"groups": people}) for share in z.T)
    return [fit.pvalues[1] for fit in fits]
