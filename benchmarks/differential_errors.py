"""False discoveries, power and time of `differential` and the overall test, beside their peers.

PERTURBKIT_DATA=DIR python benchmarks/differential_errors.py [parts] [overall] [halves] [--draws N]
"""

import argparse
import itertools
import time

import numpy as np
import pandas as pd
from scipy import stats
from timing import differential as peers
from timing.harness import data_dir

import perturbkit as pk

TABLES = [
    "02-crohns-rectum",
    "06-plaque",
    "07-colorectal-cancer",
    "09-cirrhosis",
    "11-nugent-score",
]
SCENARIOS = ["none", "depth only", "mixed", "mixed, depth", "all up", "community"]
FOUND = 0.05


def study(name):
    return peers.case_control(data_dir() / "augment" / f"{name}.csv.gz")


def planted_changes(counts, scenario, rng):
    """Log2 fold changes of 1 to 3 for a fifth of the parts."""
    d = counts.shape[1]
    changes, chosen = np.zeros(d), rng.permutation(d)[: d // 5]
    if scenario == "community":  # the parts that go most closely with one of them
        ranks = counts.div(counts.sum(axis=1), axis=0).rank()
        chosen = np.argsort(-ranks.corrwith(ranks.iloc[:, chosen[0]]).to_numpy())[: d // 5]
    if scenario not in ("none", "depth only"):
        signs = rng.choice([-1, 1], len(chosen)) if "mixed" in scenario else 1
        changes[chosen] = signs * rng.uniform(1, 3, len(chosen))
    return changes


def draws(count, strength=1.0):
    """Real samples in two random arms. A part is thinned in the arm where it is to be lower."""
    for number, name in enumerate(TABLES):
        everyone = study(name)[0]
        for (kind, scenario), draw in itertools.product(enumerate(SCENARIOS), range(count)):
            rng = np.random.default_rng([number, kind, draw])
            counts = everyone.sample(120 if draw % 2 else 60, random_state=rng)
            prevalence = (counts > 0).mean().nlargest(300)
            counts = counts[prevalence.index[prevalence >= 0.1]]
            arm = pd.Series(np.arange(len(counts)) % 2, counts.index, name="arm")
            changes = strength * planted_changes(counts, scenario, rng)
            kept = np.where(arm.to_numpy()[:, None], 2**changes, 1) / np.maximum(2**changes, 1)
            kept *= np.where(arm & ("depth" in scenario), 0.25, 1)[:, None]
            counts = pd.DataFrame(rng.binomial(counts, kept), counts.index, counts.columns)
            seen, filled = counts.any().to_numpy(), counts.any(axis=1)
            yield scenario, counts.loc[filled, seen], arm[filled], changes[seen] != 0


def perturbkit(counts, arm):
    return pk.differential(counts, arm).to_frame()["q_value"]


def wilcoxon(counts, arm):
    shares = counts.div(counts.sum(axis=1), axis=0)
    p = stats.mannwhitneyu(shares[arm == 1], shares[arm == 0]).pvalue
    return stats.false_discovery_control(p)


def linda(counts, arm):
    """LinDA's core (Zhou and others 2022): t tests of centred log-ratios against their mode."""
    x, depth = counts.to_numpy(float), counts.sum(axis=1).to_numpy()[:, None]
    if stats.linregress(arm, np.log(depth[:, 0])).pvalue < 0.1:  # zeros are filled by depth
        deepest_without = (depth * (x == 0)).max(axis=0).clip(1)
        x = np.where(x == 0, depth / deepest_without, x)
    else:
        x += 0.5
    clr = pk.simplex.clr(x)
    test = stats.ttest_ind(clr[arm == 1], clr[arm == 0])
    changes = clr[arm == 1].mean(axis=0) - clr[arm == 0].mean(axis=0)
    mode = changes[stats.gaussian_kde(changes)(changes).argmax()]
    t = test.statistic * (changes - mode) / changes
    return stats.false_discovery_control(2 * stats.t.sf(np.abs(t), test.df))


def ancombc2_checked(counts, arm):
    """Only what it also finds with a pseudocount, as a short form of its sensitivity analysis."""
    return np.maximum(peers.ancombc2(counts, arm), peers.ancombc2(counts + 1, arm))


def timed(method, *arguments):
    start = time.process_time()
    return method(*arguments), time.process_time() - start


def show(rows, values):
    """The mean of each value, for each method and scenario."""
    for value in values:
        table = pd.DataFrame(rows).pivot_table(
            value, "method", "scenario", sort=False, margins=True
        )
        print(f"\n{value}\n{table.round(3).to_string()}", flush=True)


def parts(count):
    """Which parts differ."""
    rows = []
    for scenario, counts, arm, changed in draws(count):
        for method in perturbkit, linda, peers.ancombc, ancombc2_checked, wilcoxon:
            q, seconds = timed(method, counts, arm)
            found = np.asarray(q) <= FOUND
            rows.append(
                {
                    "method": method.__name__,
                    "scenario": scenario,
                    "false discoveries": (found & ~changed).sum() / max(found.sum(), 1),
                    "power": found[changed].mean() if changed.any() else np.nan,
                    "seconds": seconds,
                }
            )
    show(rows, ["false discoveries", "power", "seconds"])


def overall(count):
    """Whether anything differs, with changes that are half as large."""
    rows = []
    for scenario, counts, arm, _ in draws(count, strength=0.5):
        for method in peers.overall, peers.permanova:
            p, seconds = timed(method, counts, arm)
            labels = {"method": method.__name__, "scenario": scenario}
            rows.append(labels | {"p < 0.05": p < FOUND, "seconds": seconds})
    show(rows, ["p < 0.05", "seconds"])


def halves(count):
    """The studies' own labels: the signs, in the other half, of what one half finds."""
    rows = []
    for path in sorted((data_dir() / "augment").glob("[01]*.csv.gz")):
        counts, arm = peers.case_control(path)
        for rng in map(np.random.default_rng, range(count)):
            first = arm.sample(frac=1, random_state=rng).groupby(arm).cumcount() % 2 == 0
            fits = [pk.differential(counts, arm[side]).to_frame() for side in (first, ~first)]
            shuffled = pk.differential(counts, arm.set_axis(rng.permutation(arm.index))).to_frame()
            for own, other in (fits, fits[::-1]):
                found = own["q_value"] <= FOUND
                signs = np.sign(own["log2_fold_change"] * other["log2_fold_change"])[found]
                rows.append(
                    {
                        "study": path.name.removesuffix(".csv.gz"),
                        "found": found.sum(),
                        "tested in the other": signs.count(),
                        "same sign": (signs > 0).sum(),
                        "any, shuffled": (shuffled["q_value"] <= FOUND).any(),
                    }
                )
    table = pd.DataFrame(rows).groupby("study").mean()
    table.loc["all"] = table.mean()
    table["same sign"] /= table.pop("tested in the other")
    print(table.round(3).to_string())


if __name__ == "__main__":
    checks = {check.__name__: check for check in (parts, overall, halves)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", help=", ".join(checks))
    parser.add_argument("--draws", type=int, default=6)
    given = parser.parse_args()
    for name in given.checks or checks:
        checks[name](given.draws)
