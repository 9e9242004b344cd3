"""The models that `CompositionClassifier` blends. Each gives one score per sample and class."""

from typing import Any, Self

import numpy as np
from scipy import linalg
from sklearn.ensemble import RandomForestClassifier

from perturbkit.learn._metrics import class_probabilities
from perturbkit.learn.augmented import AugmentedClassifier
from perturbkit.perturbations.augmenter import detection_limits
from perturbkit.simplex import Array


class EvidenceRidge:
    """Ridge regression of the class indicators on log shares and on ranks, at several penalties.

    Each feature is scaled up by the evidence that it differs between classes. That is a soft
    selection: it helps where a few parts matter, and costs little where many do.
    """

    #: In units of a sample's mean squared norm.
    penalties = (2.0, 0.1)

    def fit(self, z: Array, codes: Array, n_classes: int) -> Self:
        self.parts = np.flatnonzero(np.ptp(z, axis=0) > 0)
        self.unit = np.median(detection_limits(z)) / 5
        self.sorted = np.sort(z.T[self.parts].astype(np.float32), axis=1)
        indicators = np.eye(n_classes)[codes]
        targets = indicators - indicators.mean(axis=0)
        # Per view: the centre of its features, and their coefficients at each penalty.
        self.views = []
        for x in self._views(z):
            centre = x.mean(axis=0)
            x -= centre
            scale = _scale(x, indicators)
            x *= scale
            self.views.append((centre, scale[:, None] * _ridges(x, targets, self.penalties)))
        return self

    def scores(self, z: Array) -> Array:
        """Shape (penalties, samples, classes)."""
        fitted = zip(self._views(z), self.views, strict=True)
        return np.mean([(x - centre) @ slopes for x, (centre, slopes) in fitted], axis=0)

    def _views(self, z: Array) -> tuple[Array, Array]:
        columns = z.T[self.parts]
        # Single precision, so that the rounding of closure does not break ties.
        rounded = columns.astype(np.float32)
        ranks = np.empty(columns.shape)
        for j, seen in enumerate(self.sorted):
            ranks[j] = seen.searchsorted(rounded[j])
        return np.log1p(columns / self.unit).T, ranks.T


class Forest:
    """A random forest on the shares, trained with the given augmentation, if any."""

    def __init__(self, n_trees: int, method: Any, seed: int) -> None:
        forest = RandomForestClassifier(n_trees, random_state=seed)
        self.model = AugmentedClassifier(forest, method, factor=1, random_state=seed)

    def fit(self, z: Array, codes: Array, n_classes: int) -> Self:
        self.n_classes = n_classes
        self.model.fit(z, codes)
        return self

    def scores(self, z: Array) -> Array:
        """Shape (1, samples, classes): centred logs of the smoothed votes."""
        logs = np.log(class_probabilities(self.model, z, self.n_classes) + 0.02)
        return (logs - logs.mean(axis=1, keepdims=True))[None]


def _scale(centred: Array, indicators: Array) -> Array:
    """evidence^0.75 / √sd, where the evidence is the root of the between-class χ²."""
    sd = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(centred))
    sd[sd < 1e-9] = np.inf
    sizes = np.maximum(indicators.sum(axis=0), 1)
    evidence = np.sqrt((1 / sizes) @ (indicators.T @ centred) ** 2) / sd
    return evidence**0.75 / np.sqrt(sd)


def _ridges(x: Array, targets: Array, penalties: tuple[float, ...]) -> Array:
    """Coefficients (penalties, features, classes), through the smaller of the Gram matrices."""
    wide = x.shape[1] > len(x)
    gram = x @ x.T if wide else x.T @ x
    size = np.trace(gram) / len(x)
    if not size > 0:
        return np.zeros((len(penalties), x.shape[1], targets.shape[1]))
    solutions = []
    for penalty in penalties:
        factor = linalg.cho_factor(gram + penalty * size * np.eye(len(gram)), overwrite_a=True)
        solution = linalg.cho_solve(factor, targets if wide else x.T @ targets)
        solutions.append(x.T @ solution if wide else solution)
    return np.stack(solutions)
