"""The table of all pairs, beside one estimate and beside a log-ratio regression."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Case
from peers import MINUTES, by_log_ratios

import perturbkit as pk
from perturbkit.simplex import clr_inverse

DAYS = 10_000


def cases(scratch: Path) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    spread = rng.normal(size=(DAYS, 6)) * [0.12, 0.2, 0.3, 0.4, 0.6, 0.7]
    days = pd.DataFrame(1440 * clr_inverse(np.log([480, 500, 300, 100, 30, 10]) + spread))
    y = np.log(days[1] / days[4]) + rng.normal(size=DAYS)

    def table() -> pd.DataFrame:
        return pk.reallocate(days, y, MINUTES).to_frame()

    job = "Reallocate between all pairs (10,000 × 6)"
    one = partial(pk.estimate, days, y, "cai_unit", source=1, target=4)
    yield Case(job, table, "one estimate of cai_unit", one, target=1 / 3)
    yield Case(job, table, "statsmodels on log-ratios", partial(by_log_ratios, days, y))
