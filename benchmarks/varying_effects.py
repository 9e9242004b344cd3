"""Does the default cover the plain average where the effect varies, and what does that cost?

    PERTURBKIT_DATA=DIR python benchmarks/varying_effects.py [STUDY...] [--draws 150] [--seed 0]

Each study is a table, with the effect of one part on many outcomes that differ in their noise.
"""

import argparse
import functools

import numpy as np
import pandas as pd
import real_tables

import perturbkit as pk
from perturbkit.simplex import closure

OUTCOMES_PER_TABLE = 6


def by_sex(generator, gap, n=300, d=20):
    """The slope differs by `gap` between the sexes. In one, the part varies twice as much."""
    logs, sex = 0.7 * generator.normal(size=(n, d)), generator.integers(2, size=n)
    logs[:, 0] *= 1 + sex
    signal = (0.5 + gap * (sex - 0.5)) * (logs[:, 0] - logs[:, 1])
    return closure(np.exp(logs)), signal, 0.5, "cfi_mult", {"part": 0, "covariates": sex}


def threshold(generator, n=400, d=6):
    """The outcome rises only once the part's share is large, and the share is skewed."""
    logs = 0.7 * generator.normal(size=(n, d))
    logs[:, 0] = generator.gamma(2, 0.7, n) - 1.5
    z = closure(np.exp(logs))
    ell = np.log(z[:, 0] / (1 - z[:, 0]))
    truth = (1.5 / (1 + np.exp(-3 * (ell + 0.5)))).mean()
    return z, 0.5 * np.logaddexp(0, 3 * (ell + 0.5)), truth, "cfi_mult", {"part": 0}


@functools.cache
def _gevers():
    return real_tables.gevers()


def _middling_part(generator):
    counts = _gevers()
    present = (counts > 0).mean()
    part = generator.choice(counts.columns[present.between(0.3, 0.7)])
    return counts, part, closure(counts.to_numpy(float))[:, counts.columns.get_loc(part)]


def sparse_root(generator):
    """On a real table, the outcome follows the root of a share, so the slope in its log varies."""
    counts, part, share = _middling_part(generator)
    size = 0.5 / np.sqrt(share).std()
    truth = (size * np.sqrt(share) * (1 - share) / 2).mean()
    return counts, size * np.sqrt(share), truth, "cfi_mult", {"part": part}


def sparse_removal(generator):
    """On a real table, removing a part matters only at the site where it is usually present."""
    counts, part, share = _middling_part(generator)
    site = generator.random(len(share)) < np.where(share > 0, 0.75, 0.25)
    truth = 1.2 * site[share > 0].mean()
    return counts, 1.2 * site * (share == 0), truth, "cke", {"part": part, "covariates": site}


STUDIES = {
    "constant": functools.partial(by_sex, gap=0),
    "weak": functools.partial(by_sex, gap=0.2),
    "borderline": functools.partial(by_sex, gap=0.4),
    "strong": functools.partial(by_sex, gap=1.0),
    "strong, 60 samples": functools.partial(by_sex, gap=2.0, n=60),
    "threshold": threshold,
    "sparse, root": sparse_root,
    "sparse, removal": sparse_removal,
}


def rows_of(study, draws, seed):
    for draw in range(draws // OUTCOMES_PER_TABLE):
        generator = np.random.default_rng([seed, draw])
        table, signal, truth, effect, options = study(generator)
        y = signal[:, None] + generator.normal(size=(len(signal), OUTCOMES_PER_TABLE))
        for estimator in ("adaptive", "partially_linear"):
            frame = pk.estimate(table, y, effect, estimator=estimator, **options).to_frame()
            covers = (frame["ci_low"] <= truth) & (truth <= frame["ci_high"])
            yield frame.assign(covers=covers, width=frame["ci_high"] - frame["ci_low"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", help="; ".join(STUDIES))
    parser.add_argument("--draws", type=int, default=150)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print(
        "| Study | Default covers | One slope covers | Width against one slope |\n|---|--:|--:|--:|"
    )
    for name in arguments.studies or STUDIES:
        rows = pd.concat(rows_of(STUDIES[name], arguments.draws, arguments.seed))
        covers, width = rows.groupby("estimator")[["covers", "width"]].mean().T.to_numpy()
        print(
            f"| {name} | {covers[0]:.0%} | {covers[1]:.0%} | {width[0] / width[1]:.2f} |",
            flush=True,
        )
