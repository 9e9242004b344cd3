"""How many planted drivers are found, and how many reported sets are false, on real tables.

    PERTURBKIT_DATA=... python benchmarks/driver_errors.py [--draws 8]

The outcome depends on the ratios among some parts alone, so every other part has no effect. A set
is true if it holds one of them, and then earns one over its size.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd

import perturbkit as pk
from perturbkit.estimation.simulation import standardised
from perturbkit.simplex import closure

TABLES = [
    "02-crohns-rectum",
    "06-plaque",
    "07-colorectal-cancer",
    "09-cirrhosis",
    "11-nugent-score",
]
SIGNS = np.array([1, -1, 1, -1, 1, -1])


def interactions(shares):
    a, b, c, d, e, f = standardised(np.sqrt(shares)).T
    return a * b + c - d + np.tanh(2 * e) * (1 + (f > 0))


def community_type(shares):
    logs = np.log(shares + 1e-4)
    axes = np.linalg.svd(logs - logs.mean(axis=0), full_matrices=False)[0]
    return np.tanh(2 * standardised(axes[:, 0]))


# Each shape, and whether it is of half of the parts or of six.
SHAPES = {
    "logs": (lambda shares: standardised(np.log(shares + 0.003)) @ SIGNS, False),
    "thresholds": (lambda shares: (shares > np.quantile(shares, 0.65, axis=0)) @ SIGNS, False),
    "interactions": (interactions, False),
    "community type": (community_type, True),
    "diversity": (lambda shares: -(shares * np.log(shares + 1e-12)).sum(axis=1), True),
}


def common_parts(name):
    counts = pd.read_csv(
        Path(os.environ["PERTURBKIT_DATA"], "augment", f"{name}.csv.gz"), index_col=0
    )
    prevalence = (
        (counts.drop(columns="label") > 0).mean().sort_values(ascending=False, kind="stable")
    )
    counts = counts[prevalence.index[prevalence >= 0.1][:400]].round()
    return counts[counts.sum(axis=1) > 0]


def one_draw(counts, shape, is_broad, two_levels, generator):
    d = counts.shape[1]
    chosen = (
        generator.permutation(d)[: d // 2]
        if is_broad
        else generator.permutation(max(20, d // 4))[:6]
    )
    y = standardised(shape(closure(counts.to_numpy(float)[:, chosen])) * 1.0)
    y += generator.normal(size=len(y))
    outcome = pd.Series(y > np.median(y) if two_levels else y, counts.index, float)
    # The search is of the whole table whichever parts are screened, and one is quickest.
    sets = pk.screen(counts, outcome, "cke", parts=counts.columns[-1:]).drivers()["parts"]
    true = [parts for parts in sets if not set(counts.columns[chosen]).isdisjoint(parts)]
    return {
        "found": sum(1 / len(parts) for parts in true),
        "false": 1 - len(true) / len(sets) if len(sets) else 0,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=8, help="for each table and shape")
    draws, generator = parser.parse_args().draws, np.random.default_rng(0)
    rows = [
        {"shape": name, **one_draw(counts, shape, is_broad, draw % 2, generator)}
        for counts in map(common_parts, TABLES)
        for name, (shape, is_broad) in SHAPES.items()
        for draw in range(draws)
    ]
    print(pd.DataFrame(rows).groupby("shape", sort=False).agg(["mean", "sem"]).round(3))
