"""How often `reallocate`'s intervals cover, for outcomes of many shapes and several designs.

python benchmarks/reallocation_coverage.py [STUDY...] [--draws 100]
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit

import perturbkit as pk
from perturbkit.simplex import clr, clr_inverse

PARTS = ["sleep", "sit", "light", "sport"]
MOVES = {"source": ["sit", "sport", "sleep"], "target": ["sport", "sit"], "amounts": [10, 15]}
NOISE = 2.0


def shapes(days: pd.DataFrame, sex: np.ndarray) -> pd.DataFrame:
    """The mean outcome, in each shape."""
    sleep, sit, light, sport = days.to_numpy().T
    log_sport = np.log(np.where(sport > 0, sport, 0.5))
    return pd.DataFrame(
        {
            "log-ratio": 2.5 * np.log(sit) - 1.2 * np.log(sleep * light) / 2 - 1.3 * log_sport,
            "linear": 0.004 * sit - 0.002 * light - 0.04 * sport,
            "U-shaped": ((sleep - 480) / 70) ** 2 + 0.5 * ((np.minimum(sport, 90) - 40) / 25) ** 2,
            "saturating": -3 * (1 - np.exp(-sport / 15)),
            "threshold": -2 * expit((sport - 30) / 6),
            "interaction": -(sit - 600) / 90 * np.sqrt(sport / 25) - np.sqrt(sport / 10),
            "by sex": (3 * sex - 2) * np.sqrt(sport / 6),
            "null": 0 * sport,
        }
    )


def population(rng, n, study):
    """Days, and what else is known of each person. Sport varies more in one sex."""
    unit = np.arange(n) // {"clusters": 20, "within": 4}.get(study, 1)
    sex, level = rng.integers(2, size=n)[unit], rng.normal(size=n)[unit]
    age = rng.normal(size=n)
    logs = np.log([480, 600, 330, 25]) + rng.normal(size=(n, 4)) * [0.12, 0.2, 0.3, 0.4]
    logs[:, 3] += 0.3 * level + 0.2 * age + 0.5 * sex * rng.normal(size=n)
    if study == "zeros":
        logs[rng.random(n) < 0.2, 3] = -np.inf
    people = pd.DataFrame({"sex": sex, "age": age, "unit": unit, "level": level})
    return pd.DataFrame(1440 * clr_inverse(logs), columns=PARTS), people


def truths(study, at, rows):
    days, people = population(np.random.default_rng(0), 200_000, study)
    if at == "mean":
        present = days.where(days > 0)
        mean = np.exp(np.log(present).mean()) * present.notna().mean()
        days = days * 0 + 1440 * mean / mean.sum()
    found = {}
    for source, target, amount in set(rows[["source", "target", "amount"]].itertuples(False)):
        able = (days[source] >= amount).to_numpy()
        before, sex = days[able], people["sex"].to_numpy()[able]
        after = before.assign(**{source: before[source] - amount, target: before[target] + amount})
        for shape, change in (shapes(after, sex) - shapes(before, sex)).mean().items():
            found[source, target, amount, shape] = change
    return [found[key] for key in rows[["source", "target", "amount", "outcome"]].itertuples(False)]


def drawn(rng, study, at):
    n = {"small": 150, "large": 2000}.get(study, 800)
    days, people = population(rng, n, study)
    options = {"covariates": people[["sex", "age"]]}
    mean = shapes(days, people["sex"].to_numpy()).add(0.7 * people["age"], axis=0)
    if study == "odds":
        y = (rng.logistic(size=mean.shape) < mean - mean.mean()).astype(int)
        return pk.reallocate(days, y, at=at, scale="log_odds", **MOVES, **options)
    y = mean + NOISE * rng.normal(size=mean.shape)
    if study == "clusters":
        y += rng.normal(size=mean.shape)[people["unit"]]
        options["groups"] = people["unit"]
    if study == "within":
        y = y.add(2 * people["level"], axis=0)
        options["within"] = people["unit"]
    if study == "weights":  # those with little sport are mostly left out
        chance = np.where(clr(days.to_numpy())[:, 3] < -2.2, 0.33, 1)
        days, options["weights"] = days[rng.random(n) < chance], pd.Series(1 / chance)
    return pk.reallocate(days, y, at=at, **MOVES, **options)


def coverage(study, at, draws):
    frames = [drawn(np.random.default_rng([1, k]), study, at).to_frame() for k in range(draws)]
    rows = pd.concat(frames, keys=range(draws), names=["draw"]).reset_index()
    rows["truth"] = truths(study, at, rows)
    answered = rows[rows["status"] == "ok"]
    covers = answered["truth"].between(answered["ci_low"], answered["ci_high"])
    in_band = answered["truth"].between(answered["band_low"], answered["band_high"])
    return covers.groupby(answered["outcome"], sort=False).mean().to_dict() | {
        "all": covers.mean(),
        "band": in_band.groupby(answered["draw"]).all().mean(),
        "answered": len(answered) / len(rows),
    }


def best_on_a_null(draws):
    covered = []
    for draw in range(draws):
        rng = np.random.default_rng([2, draw])
        days, y = population(rng, 400, "")[0], rng.normal(size=(400, 10))
        rows = pk.reallocate(days, y, 30, source="sit", target="sport").best("lower").to_frame()
        covered += (rows["ci_low"] * rows["ci_high"] <= 0)[rows["status"] == "ok"].tolist()
    return f"The best composition's gain on a null: {sum(covered)} of {len(covered)} cover zero."


if __name__ == "__main__":
    everything = ["large", "small", "zeros", "clusters", "within", "weights", "odds", "best"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=everything)
    parser.add_argument("--draws", type=int, default=100)
    given = parser.parse_args()
    cases = [
        (study, at) for study in given.studies if study != "best" for at in ("everyone", "mean")
    ]
    print(
        pd.DataFrame({case: coverage(*case, given.draws) for case in cases}).T.round(2).to_string()
    )
    if "best" in given.studies:
        print(best_on_a_null(given.draws))
