"""From the scores of each fold to their means, differences and reliability curves."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from perturbkit.learn import metrics
from perturbkit.learn.labelled import Labelled
from perturbkit.simplex import Array

#: The method that stands for no augmentation.
BASELINE = "none"
#: A reliability curve has a point for about this many samples, and from 2 to 10 points.
_SAMPLES_PER_POINT = 25


def curves(method: str, held: list[tuple[Array, Array]], data: Labelled) -> pd.DataFrame:
    """The points of one method's reliability curves, from each fold's truth and predictions."""
    y, p = map(np.concatenate, zip(*held, strict=True))
    labels, repeats = data.classes or [data.outcome_name], len(y) / len(data.y)
    n_bins, frames = int(np.clip(len(data.y) // _SAMPLES_PER_POINT, 2, 10)), []
    for k in metrics.shown_columns(len(labels)):
        truth = y == k if data.classes else y
        predicted, observed, sizes = metrics.reliability(truth, p[:, k], n_bins)
        points = {"predicted": predicted, "observed": observed, "n": sizes / repeats}
        frames.append(pd.DataFrame({"method": method, "label": labels[k], **points}))
    return pd.concat(frames)


def scores(by_fold: pd.DataFrame, points: pd.DataFrame) -> pd.DataFrame:
    """A row for each method. `points` are those of all their `curves`."""
    skill, error = by_fold.columns[-2:]
    rows = []
    for method, folds in by_fold.groupby("method", sort=False):
        mean, low, high, _ = _t_test(folds[skill], folds["fold"].nunique())
        curve = points[points["method"] == method]
        gaps = (curve["predicted"] - curve["observed"]).abs()
        rows.append(
            {
                "method": method,
                skill: mean,
                f"{skill}_sd": folds[skill].std(),
                error: folds[error].mean(),
                "calibration_error": np.average(gaps, weights=curve["n"]),
                f"{skill}_low": max(low, metrics.LOWEST[skill]),
                f"{skill}_high": min(high, 1.0),
            }
        )
    return pd.DataFrame(rows)


def differences(by_fold: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    """Each method's scores less those without augmentation, fold by fold."""
    for method in by_fold["method"].unique()[1:]:
        for metric in by_fold.columns[-2:]:
            wide = by_fold.pivot(index=["repeat", "fold"], columns="method", values=metric)
            yield method, metric, *_t_test(wide[method] - wide[BASELINE], by_fold["fold"].nunique())


def _t_test(values: pd.Series, n_folds: int) -> tuple[float, float, float, float]:
    """The mean over folds, its 95% interval, and the p-value of its being zero.

    The variance is widened because folds share training samples (Nadeau and Bengio).
    """
    values = values.dropna()
    mean, t = values.mean(), stats.t(len(values) - 1)
    error = np.sqrt(values.var() * (1 / len(values) + 1 / (n_folds - 1)))
    margin = t.ppf(0.975) * error
    p_value = 2 * t.sf(abs(mean) / error) if error else float(mean == 0)
    return mean, mean - margin, mean + margin, p_value
