"""Each study design's screen of HMP beside the plain one, and long results beside pandas."""

import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Case, data_dir
from peers import pool_each

import perturbkit as pk
from perturbkit.io import write_table

LONG_RESULT = 250_000


def cases(scratch: Path) -> Iterator[Case]:
    metadata = pk.read_metadata(data_dir() / "hmp/metadata.tsv").dropna(subset="bmi")
    counts = pk.read_table(data_dir() / "hmp/counts.tsv.gz", metadata=metadata).loc[metadata.index]
    bmi, person, generator = metadata["bmi"], metadata["subject"], np.random.default_rng(0)
    # HMP has no weights or times, and BMI hardly changes within a person, so these are drawn.
    drawn = pd.DataFrame(generator.exponential(size=(len(bmi), 3)), bmi.index)
    cohort = pd.Series(pd.factorize(person)[0] % 4, bmi.index)
    grades = pd.qcut(bmi, 3, ["low", "middle", "high"])
    screen = functools.partial(pk.screen, counts)
    plain = functools.partial(screen, bmi)
    for design, ours in {
        "weights": lambda: screen(bmi, weights=1 + drawn[0]),
        "within people": lambda: screen(bmi + drawn[0], within=person),
        "log odds": lambda: screen(metadata["sex"], scale="log_odds"),
        "ordered levels": lambda: screen(grades),
        "three groups": lambda: screen(grades.astype(str)).to_frame(),
        "time to an event": lambda: screen(pk.Survival(drawn[1], drawn[1] < drawn[2])),
        "four cohorts, pooled": lambda: screen(bmi, subgroups=cohort).pooled(),
    }.items():
        yield Case(f"screen HMP: {design}", ours, "the plain screen", plain, 1 / 2, runs=2)

    by_cohort = screen(bmi, subgroups=cohort)
    rows = by_cohort.to_frame()
    yield Case("pool those cohorts", by_cohort.pooled, "statsmodels", lambda: pool_each(rows), 2)
    long = rows.sample(LONG_RESULT, replace=True, random_state=0, ignore_index=True)
    yield Case(
        f"write {LONG_RESULT:,} rows as CSV",
        lambda: write_table(long, scratch / "long.csv", {}),
        "pandas",
        lambda: long.to_csv(scratch / "peer.csv", index=False),
        2,
        runs=1,
    )
