"""Simulated studies of any size, with a column for every design, and the files made from them."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import skops.io
from sklearn.ensemble import RandomForestClassifier

import perturbkit as pk
from perturbkit.simplex import closure, clr_inverse

COHORTS = 4
#: Saved models learn from this many samples, so that only the table to predict grows.
TRAINING_SAMPLES = 150


@dataclass(frozen=True, eq=False)
class Study:
    """A table and its metadata. Each file is written to `folder` when it is first asked for."""

    table: pd.DataFrame
    metadata: pd.DataFrame
    folder: Path

    def __str__(self) -> str:
        return "{:,} × {:,}".format(*self.table.shape)

    @property
    def files(self) -> str:
        return f"{self.table_file} --metadata metadata.csv"

    @functools.cached_property
    def table_file(self) -> str:
        """Beside which the metadata are saved."""
        self.table.to_csv(self.folder / "table.csv")
        self.metadata.to_csv(self.folder / "metadata.csv")
        return "table.csv"

    @functools.cached_property
    def result(self) -> str:
        pk.screen(self.table, self.metadata["outcome"]).save(self.folder / "result.json")
        return "result.json"

    @functools.cached_property
    def cohorts(self) -> str:
        names = [f"cohort{k}.csv" for k in range(COHORTS)]
        for name, (_, own) in zip(names, self.metadata.groupby("cohort"), strict=True):
            pk.screen(self.table.loc[own.index], own["outcome"]).save(self.folder / name)
        return " ".join(names)

    @functools.cached_property
    def model(self) -> str:
        """Ours, beside which the peer's forest is saved."""
        table, status = self.table[:TRAINING_SAMPLES], self.metadata["status"][:TRAINING_SAMPLES]
        forest = RandomForestClassifier(200, random_state=0).fit(closure(table), status)
        skops.io.dump(forest, self.folder / "forest.skops")
        pk.train(table, status, folds=2).save(self.folder / "model.skops")
        return "model.skops"


def microbes(n_samples: int, n_parts: int, folder: Path) -> Study:
    """Sparse counts, from a seed that nothing was tuned on."""
    study, rng = pk.simulate_study(n_samples, n_parts, seed=2718), np.random.default_rng(2718)
    outcome = study.metadata["outcome"]
    to_event = rng.exponential(np.exp(outcome.mean() - outcome))
    followed = rng.exponential(2, n_samples)
    metadata = study.metadata.assign(
        weight=1 + rng.exponential(size=n_samples),
        grade=pd.qcut(outcome, 3, ["low", "middle", "high"]),
        days=np.minimum(to_event, followed),
        died=(to_event < followed).astype(int),
        cohort=[f"site{k // 2 % COHORTS}" for k in range(n_samples)],
    )
    return Study(study.counts, metadata, folder)


def days(n_samples: int, n_parts: int, folder: Path) -> Study:
    """Minutes of a few activities, with no zeros."""
    rng = np.random.default_rng(2718)
    logs = np.linspace(2, 0, n_parts) + rng.normal(0, 0.4, (n_samples, n_parts))
    ids = pd.Index([f"P{k}" for k in range(n_samples)], name="person")
    table = pd.DataFrame(1440 * clr_inverse(logs), ids).add_prefix("activity")
    outcome = logs[:, 0] - logs[:, 1] + rng.normal(size=n_samples)
    return Study(table, pd.DataFrame({"outcome": outcome}, ids), folder)
