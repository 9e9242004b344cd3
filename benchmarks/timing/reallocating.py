"""The table of all pairs, beside one estimate and beside a log-ratio regression."""

import itertools
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
from harness import Case

import perturbkit as pk
from perturbkit.simplex import clr_inverse, ilr

DAYS, MINUTES = 10_000, 10


def by_log_ratios(days: pd.DataFrame, y: pd.Series) -> list[object]:
    """The usual table: one regression with robust errors, and each pair's mean change under it."""
    minutes = days.to_numpy()
    fit, rows = sm.OLS(y, sm.add_constant(ilr(minutes))).fit(cov_type="HC3"), []
    for source, target in itertools.permutations(np.eye(minutes.shape[1]), 2):
        able = minutes[minutes @ source > MINUTES]
        change = (ilr(able + MINUTES * (target - source)) - ilr(able)).mean(axis=0)
        rows.append(fit.t_test(np.r_[0, change]).conf_int())
    return rows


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
