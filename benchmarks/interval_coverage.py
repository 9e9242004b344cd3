"""Do the 95% intervals cover, for every built-in effect, estimator, outcome and sample size?

    python benchmarks/interval_coverage.py [--draws 20] [--workers 2] [--output FILE.csv]

The partially linear estimator gets an effect that is the same for all samples, and the
others a curved effect that varies with W. In both, the outcome also depends
nonlinearly on the direction in W that best predicts L, so ignoring W would be badly biased.
"""

import argparse
import itertools

import joblib
import numpy as np
import pandas as pd
from scipy.special import expit

import perturbkit as pk
from perturbkit.simplex import closure

ESTIMATORS = ["adaptive", "partially_linear", "nonparametric"]
BLOCKS = {"source": [0, 1], "target": [2, 3]}
EFFECTS = {
    "cfi_unit": {"part": 0},
    "cfi_mult": {"part": 0},
    "cke": {"part": 0},
    "cai_unit": BLOCKS,
    "cai_mult": BLOCKS,
    "cae": {"source": [0], "target": [2, 3]},
    "cdi_unit": {},
    "cdi_gini": {},
    "cdi_shannon": {},
    "cdi_within": {"parts": [0, 1, 2]},
    "log_ratio": {"u": [1, -1, 0, 0, 0]},
    "aitchison_mixup": {},
}


class World:
    """A distribution of five parts and two outcomes, and the true effect on each outcome."""

    def __init__(self, name, estimator):
        self.effect = pk.perturbation(name, **EFFECTS[name])
        self.varies = estimator != "partially_linear"
        self.zeros = name in ("cke", "cae", "cfi_mult")
        z = self.compositions(400_000, np.random.default_rng(0))
        (ell, w), moving = self.effect.phi(z), self.effect.moving(z)
        binary = isinstance(self.effect, pk.BinaryPerturbation)
        fitted = np.ones(len(z), bool) if binary else moving
        self.ell_mean, self.ell_scale, self.w_mean = (
            ell[fitted].mean(),
            ell[fitted].std(),
            w.mean(0),
        )
        self.directions = np.c_[
            np.linalg.lstsq((w - self.w_mean)[fitted], ell[fitted] - self.ell_mean, rcond=1e-6)[0],
            np.cos(1 + 2 * np.arange(w.shape[1])),
        ]
        self.directions /= (w @ self.directions).std(axis=0)
        step = 1 if binary else 1e-6
        change = (self.means(ell + step, w) - self.means(ell, w)) / step
        self.truth = change[:, moving].sum(axis=1) / (moving.sum() if binary else len(z))

    def compositions(self, n, generator):
        factor = np.outer(generator.normal(size=n), [0.5, 0.4, 0, -0.2, -0.4])
        amounts = np.exp(0.5 * generator.normal(size=(n, 5)) + factor)
        if self.zeros:
            amounts[generator.random(n) < 0.2 + 0.7 * closure(amounts[:, 1:])[:, 0], 0] = 0
        return closure(amounts)

    def means(self, ell, w):
        """The mean of the numeric outcome, and the chance of the two-level one."""
        position = (ell - self.ell_mean) / self.ell_scale
        first, second = ((w - self.w_mean) @ self.directions).T
        rest = 0.6 * first + 0.5 * np.sin(1.5 * second) + 0.3 * np.tanh(first * second)
        if self.varies:
            mean = rest + position * (0.5 + 0.3 * np.tanh(first)) + 0.3 * np.sin(position)
            return np.array([mean, expit(0.8 * mean)])
        chance = 0.5 + 0.06 * position + 0.2 * np.tanh(rest)
        return np.array([rest + 0.5 * position, chance.clip(0, 1)])

    def draw(self, n, generator):
        z = self.compositions(n, generator)
        mean, chance = self.means(*self.effect.phi(z))
        return z, np.c_[mean + generator.normal(size=n), generator.random(n) < chance]


def cell(name, estimator, n, draws):
    world, frames = World(name, estimator), []
    for draw in range(draws):
        z, outcomes = world.draw(n, np.random.default_rng([list(EFFECTS).index(name), n, draw]))
        frame = pk.estimate(z, outcomes, world.effect, estimator=estimator, workers=1).to_frame()
        frames.append(frame.assign(outcome=["numeric", "two-level"], truth=world.truth))
    rows = pd.concat(frames)
    answered = rows["status"] == "ok"
    figures = {
        "outcome": rows["outcome"],
        "coverage": rows["truth"]
        .between(rows["ci_low"], rows["ci_high"])
        .where(answered)
        .astype(float),
        "refused": ~answered,
        "bias_in_errors": (rows["estimate"] - rows["truth"]) / rows["std_error"],
    }
    found = pd.DataFrame(figures).groupby("outcome").mean().reset_index()
    found = found.assign(effect=name, estimator=estimator, n=n, draws=draws)
    print(found.round(3).to_string(index=False, header=False), flush=True)
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--sizes", type=int, nargs="+", default=[200, 1000])
    parser.add_argument("--effects", nargs="+", default=list(EFFECTS))
    parser.add_argument("--workers", type=int, default=-1)
    parser.add_argument("--output")
    args = parser.parse_args()
    grid = itertools.product(args.sizes, ESTIMATORS, args.effects)
    tasks = (joblib.delayed(cell)(name, estimator, n, args.draws) for n, estimator, name in grid)
    cells = pd.concat(joblib.Parallel(args.workers)(tasks))
    if args.output:
        cells.round(4).to_csv(args.output, index=False)
    summary = {
        "pooled": ("coverage", "mean"),
        "lowest": ("coverage", "min"),
        "refused": ("refused", "max"),
    }
    print(cells.groupby(["estimator", "n"]).agg(**summary).round(3))
