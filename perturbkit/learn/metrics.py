"""How good predictions are. Classes are coded 0, 1, ..."""

from typing import Any

import numpy as np
from scipy.stats import rankdata

from perturbkit.simplex import Array

#: How the scores are written for people.
NAMES = {"auc": "AUC", "brier": "Brier", "r2": "R²", "rmse": "RMSE"}
#: For each measure of skill: that of a model that knows nothing, and the least that it can be.
CHANCE = {"auc": 0.5, "r2": 0.0}
LOWEST = {"auc": 0.0, "r2": -np.inf}


def shown_columns(n_targets: int) -> range:
    """The columns of a prediction to report. Of two classes, the first only mirrors the second."""
    return range(1 if n_targets == 2 else 0, n_targets)


def class_probabilities(model: Any, z: Array, n_classes: int) -> Array:
    """A model's probabilities, with zero for a class that it was not trained on."""
    probabilities = np.zeros((len(z), n_classes))
    probabilities[:, model.classes_] = model.predict_proba(z)
    return probabilities


def auc(codes: Array, probabilities: Array) -> float:
    """The mean AUC of each class present against the rest, or NaN if there is only one."""
    present, sizes = np.unique(codes, return_counts=True)
    if len(present) < 2:
        return np.nan
    ranks = rankdata(probabilities[:, present], axis=0)
    wins = (ranks * (codes[:, None] == present)).sum(axis=0) - sizes * (sizes + 1) / 2
    return float(np.mean(wins / (sizes * (len(codes) - sizes))))


def brier(codes: Array, probabilities: Array) -> float:
    """Half the squared distance to the truth: the usual Brier score when there are two classes."""
    truth = np.eye(probabilities.shape[1])[codes]
    return float(((probabilities - truth) ** 2).sum(axis=1).mean() / 2)


def reliability(hits: Array, predicted: Array, n_bins: int) -> tuple[Array, Array, Array]:
    """The mean prediction, mean observation and size of bins of about equal size."""
    edges = np.quantile(predicted, np.linspace(0, 1, n_bins + 1)[1:-1])
    bins = np.unique(np.searchsorted(edges, predicted), return_inverse=True)[1]
    sizes = np.bincount(bins)
    return np.bincount(bins, predicted) / sizes, np.bincount(bins, hits) / sizes, sizes


def fold_scores(y: Array, predicted: Array, usual: float) -> dict[str, float]:
    """The measure of skill and then that of error, for probabilities or one column of numbers.

    R² is the share of the squared error of predicting `usual`, the training mean, that is gone.
    """
    if predicted.shape[1] > 1:
        return {"auc": auc(y, predicted), "brier": brier(y, predicted)}
    error, naive = np.mean((y - predicted[:, 0]) ** 2), np.mean((y - usual) ** 2)
    return {"r2": float(1 - error / naive) if naive else np.nan, "rmse": float(np.sqrt(error))}
