"""How often a null effect has p < 0.05 under each design, on real sparse tables.

    PERTURBKIT_DATA=DIR python benchmarks/design_errors.py [DESIGN...] [--draws 12] [--seed 0]

Each outcome follows the ratios among eight common parts, so every other part is an exact null.
"""

import argparse

import numpy as np
import pandas as pd
import real_tables

import perturbkit as pk
from perturbkit.simplex import closure


def signal_of(counts, generator):
    """A curved function of a subcomposition, with a spread of 1, and the parts that it uses."""
    anchors = counts.columns[generator.choice(25, 8, replace=False)]
    roots = np.sqrt(closure(counts[anchors].to_numpy(float)))
    signal = roots @ generator.normal(size=8) + 2 * roots[:, 0] * roots[:, 1]
    return (signal - signal.mean()) / signal.std(), anchors


def weights(signal, generator):
    size = np.exp(0.7 * generator.normal(size=len(signal)) + 0.3 * signal)
    return signal + generator.normal(size=len(signal)), {"weights": size}


def within(signal, generator, visits=4):
    person = np.arange(len(signal)) // visits
    level = 2 * generator.normal(size=len(signal))[person]
    return signal + level + generator.normal(size=len(signal)), {"within": person}


def log_odds(signal, generator, cases=None):
    latent = signal + generator.logistic(size=len(signal))
    ill = latent >= np.sort(latent)[-(cases or len(signal) // 3)]
    return ill.astype(int), {"scale": "log_odds"}


def sampled_by_outcome(signal, generator):
    ill, options = log_odds(signal, generator)
    return ill, options | {"weights": np.where(ill, 1.0, 8.0)}


def paired_log_odds(signal, generator):
    latent = (signal + generator.gumbel(size=len(signal))).reshape(-1, 2)
    ill = latent == latent.max(axis=1, keepdims=True)
    return ill.ravel().astype(int), {"scale": "log_odds", "within": np.arange(len(signal)) // 2}


def ordered(signal, generator):
    return pd.qcut(signal + generator.logistic(size=len(signal)), [0, 0.4, 0.7, 0.9, 1]), {}


def unordered(signal, generator):
    appeal = np.outer(signal, [1, 0, -1]) + generator.gumbel(size=(len(signal), 3))
    return np.array(["a", "b", "c"])[appeal.argmax(axis=1)], {}


def survival(signal, generator, events=None):
    time = generator.exponential(np.exp(-0.7 * signal))
    end = np.sort(time)[events - 1] if events else generator.exponential(1.5, len(signal))
    return pk.Survival(np.minimum(time, end), time <= end), {}


def weighted_survival_in_groups(signal, generator):
    group = np.arange(len(signal)) // 5
    frailty = 0.7 * generator.normal(size=len(signal))[group]
    options = {"groups": group, "weights": generator.uniform(1, 4, len(signal))}
    return survival(signal + frailty, generator)[0], options


DESIGNS = {  # the outcome, and how many samples it takes at most
    "weights": (weights, None),
    "within": (within, None),
    "20 pairs": (lambda *given: within(*given, visits=2), 40),
    "log odds": (log_odds, None),
    "log odds, 30 cases": (lambda *given: log_odds(*given, cases=30), None),
    "log odds, weighted by outcome": (sampled_by_outcome, None),
    "log odds in pairs": (paired_log_odds, None),
    "ordered": (ordered, None),
    "unordered": (unordered, None),
    "survival": (survival, None),
    "survival, 30 events": (lambda *given: survival(*given, events=30), None),
    "survival, weights and groups": (weighted_survival_in_groups, None),
}


def null_p_values(counts, design, draws, seed):
    make, most = DESIGNS[design]
    for draw in range(draws * (3 if most else 1)):
        generator = np.random.default_rng([seed, draw])
        some = counts.sample(most or len(counts) // 2 * 2, random_state=generator)
        some = some.reset_index(drop=True)
        signal, anchors = signal_of(some, generator)
        outcome, options = make(signal, generator)
        frame = pk.screen(some, outcome, **options).to_frame()
        yield frame.loc[~frame["part"].isin(anchors), ["effect", "p_value"]].dropna()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", help=", ".join(DESIGNS))
    parser.add_argument("--draws", type=int, default=12)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    tables = real_tables.ravel(), real_tables.gevers()
    print("| Design | `cfi_mult` | `cke` | Both | p < 0.001 | Tests |\n|---|--:|--:|--:|--:|--:|")
    for name in arguments.designs or DESIGNS:
        drawn = [null_p_values(t, name, arguments.draws, arguments.seed) for t in tables]
        nulls = pd.concat([frame for frames in drawn for frame in frames])
        p = nulls["p_value"]
        rates = [*(p < 0.05).groupby(nulls["effect"]).mean(), (p < 0.05).mean()]
        cells = [
            name,
            *(f"{rate:.1%}" for rate in rates),
            f"{(p < 0.001).mean():.2%}",
            f"{len(p):,}",
        ]
        print("|", " | ".join(cells), "|", flush=True)
