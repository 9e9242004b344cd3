"""Checking an estimator on simulated studies whose answers are known."""

from collections.abc import Callable, Iterable
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy import stats

from perturbkit.errors import InputError, unknown
from perturbkit.simplex import Array, clr_inverse

_SAMPLES, _PARTS, _SLOPE = 400, 12, 0.5
#: Each table serves this many outcomes, which share the work on the table.
_OUTCOMES_PER_TABLE = 10
#: An honest estimator fails one study's count of covering intervals about this often.
_FALSE_ALARM = 0.001
#: Intervals may be this many times as wide as the scatter of the estimates calls for.
_MOST_TOO_WIDE = 2.0


@attrs.frozen(eq=False)
class _Study:
    """A table, the mean outcome of each sample, and what `estimate` should find for part 0."""

    logs: Array
    mean: Array
    truth: float
    effect: str = "cfi_mult"
    options: dict[str, Any] = attrs.field(factory=dict)


def _confounded(generator: np.random.Generator, slope: Any = _SLOPE) -> _Study:
    """Part 0 follows age and part 2, and so does the outcome."""
    logs, age = generator.normal(0, 0.7, (_SAMPLES, _PARTS)), generator.normal(size=_SAMPLES)
    logs[:, 0] += 0.5 * age + 0.5 * logs[:, 2]
    mean = slope * (logs[:, 0] - logs[:, 1]) + 0.5 * (logs[:, 2] - logs[:, 3]) + 0.7 * age
    return _Study(logs, mean, slope, options={"covariates": age})


def _no_effect(generator: np.random.Generator) -> _Study:
    return _confounded(generator, slope=0.0)


def _groups(generator: np.random.Generator) -> _Study:
    """Each person's four samples are alike, in the table and in the outcome's noise."""
    study, person = _confounded(generator), np.arange(_SAMPLES) // 4
    level = generator.normal(size=_SAMPLES)[person]
    study.logs[:, 0] += level
    options = study.options | {"groups": person}
    return attrs.evolve(study, mean=study.mean + _SLOPE * level, options=options)


def _weights(generator: np.random.Generator) -> _Study:
    """Half of the samples stand for a fifth of the population, and have the opposite slope."""
    is_rare = generator.random(_SAMPLES) < 0.5
    study = _confounded(generator, np.where(is_rare, -_SLOPE, _SLOPE))
    options = study.options | {"weights": np.where(is_rare, 1.0, 4.0)}
    return attrs.evolve(study, truth=0.6 * _SLOPE, options=options)


def _jump(generator: np.random.Generator) -> _Study:
    """The old more often have part 0, and losing it lowers the outcome by one."""
    study = _no_effect(generator)
    has_it = study.options["covariates"] + 2 * generator.normal(size=_SAMPLES) > 0
    study.logs[~has_it, 0] = -np.inf
    return attrs.evolve(study, mean=study.mean + has_it, truth=-1.0, effect="cke")


STUDIES: dict[str, Callable[[np.random.Generator], _Study]] = {
    "confounded": _confounded,
    "no_effect": _no_effect,
    "groups": _groups,
    "weights": _weights,
    "jump": _jump,
}


def check_estimator(
    estimator: Any, *, studies: Iterable[str] = tuple(STUDIES), draws: int = 100, seed: int = 0
) -> pd.DataFrame:
    """Raise `AssertionError` unless its 95% intervals cover known answers, and are of use.

    Returns a row for each study: the truth, the mean estimate, the coverage and the width.

    Args:
        estimator: An `Estimator`, its class or its registered name.
        studies: Some of "confounded", "no_effect", "groups", "weights" and "jump". Leave out
            those that the estimator refuses by design.
        draws: The number of simulated outcomes in each study.
        seed: Another seed draws other studies.
    """
    if draws < 2 * _OUTCOMES_PER_TABLE:
        raise InputError(f"Coverage needs at least {2 * _OUTCOMES_PER_TABLE} draws, not {draws}.")
    estimator = estimator() if isinstance(estimator, type) else estimator
    summaries = {}
    for name in studies:
        if name not in STUDIES:
            raise unknown("study", name, STUDIES)
        generator = np.random.default_rng([seed, list(STUDIES).index(name)])
        tables = range(draws // _OUTCOMES_PER_TABLE)
        rows = pd.concat([_rows(STUDIES[name](generator), estimator, generator) for _ in tables])
        summaries[name] = _judged(name, rows)
    return pd.DataFrame(summaries).T


def _rows(study: _Study, estimator: Any, generator: np.random.Generator) -> pd.DataFrame:
    from perturbkit.api import estimate

    noise = generator.normal(size=(_SAMPLES, _OUTCOMES_PER_TABLE))
    if "groups" in study.options:
        noise += generator.normal(size=noise.shape)[study.options["groups"]]
    options: Any = study.options | {
        "estimator": estimator,
        "part": 0,
        "workers": 1,
        "progress": False,
    }
    result = estimate(clr_inverse(study.logs), study.mean[:, None] + noise, study.effect, **options)
    return result.to_frame().assign(truth=study.truth)


def _judged(name: str, rows: pd.DataFrame) -> dict[str, float]:
    where, truth = f"In the study {name!r}", rows["truth"].iloc[0]
    if len(refused := rows[rows["status"] != "ok"]):
        raise AssertionError(
            f"{where}, {len(refused)} of {len(rows)} draws have no estimate. "
            f"{refused['note'].iloc[0]}"
        )
    covered = int(((rows["ci_low"] <= truth) & (truth <= rows["ci_high"])).sum())
    mean, scatter, error = rows["estimate"].mean(), rows["estimate"].std(), rows["std_error"].mean()
    found = (
        f"The truth is {truth:.3g}. The estimates average {mean:.3g} and scatter by {scatter:.2g}, "
        f"where the standard errors say {error:.2g}."
    )
    # Outcomes on one table err together a little, so the bound is set at 93% rather than 95%.
    if covered < (fewest := int(stats.binom.ppf(_FALSE_ALARM, len(rows), 0.93))):
        raise AssertionError(
            f"{where}, {covered} of {len(rows)} intervals cover, where {fewest} should. {found}"
        )
    if error > _MOST_TOO_WIDE * scatter:
        raise AssertionError(f"{where}, the intervals are far too wide. {found}")
    return {"truth": truth, "estimate": mean, "coverage": covered / len(rows), "std_error": error}
