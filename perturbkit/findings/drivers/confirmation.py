"""The test of one set: does the outcome depend on it, once all the other parts' ratios are known?

Every control is computed on the composition without the set. Nothing inside the set is held
fixed, so its total, its inner ratios and any one member can each carry the signal.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from perturbkit.estimation.whole_table.features import Removal, features_of, transform
from perturbkit.findings.community import N_DIVERSITY, Community, curvature
from perturbkit.findings.drivers.proposal import Model
from perturbkit.findings.drivers.shapes import reference, shapes
from perturbkit.findings.projection import standardised
from perturbkit.findings.ridge import BACKGROUND, CHOSEN, Ridge
from perturbkit.simplex import Array
from perturbkit.study import Design

#: The controls hold at least this many components and neighbours, and more in a large study.
N_COMPONENTS, N_NEIGHBOURS, SAMPLES_PER_MORE = 12, 8, 60
MOST_NEIGHBOURS = 32
#: A part that was picked for its fit has taken this many degrees of freedom out of the residual.
DF_PER_LEAD = 4
FEWEST_DF = 5


class Test(NamedTuple):
    p_value: float
    direction: int


class Confirmation:
    """Tests of the response y against the rest of a composition, once `parts` are taken out."""

    def __init__(self, community: Community, y: Array, parts: Sequence[int], model: Model) -> None:
        self.community, self.y, self.parts = community, y, np.sort(parts)
        self._removal = removal = community.features.without(self.parts)
        self._rest = np.ones(len(y), np.float32)
        self._rest[removal.rows] = removal.outside
        others = community.shares(sorted(model.parts.difference(parts)))
        self._reference = reference(others, self._rest, model.openness if len(others) else 1.0)
        self._leads = shapes(others / self._reference).reshape(-1, len(y))
        self._df = community.projection.df - DF_PER_LEAD * len(others)

    def of_lead(self, lead: int) -> Test:
        """Whether the outcome follows this one member."""
        return self._test(self._shapes(self.community.shares([lead])[0]))

    def of_all(self) -> Test:
        """Whether the outcome follows the set's total, or all its members alike."""
        community, own = self.community, features_of(self.parts)
        by_kind = np.tile(np.eye(3), len(self.parts)) * community.scales[own]
        together = standardised(by_kind @ community.features.matrix[own])
        return self._test(np.vstack([together, self._shapes(1 - self._rest)[:2]]))

    def _shapes(self, share: Array) -> Array:
        return shapes(share / (self._reference + share))

    def _test(self, curves: Array) -> Test:
        """The harmonic mean of the p-values of the curves, each in both directions."""
        projection = self.community.projection
        curves = projection.residuals(curves)
        curves = curves[np.vecdot(curves, curves) > 1e-3 * len(self.y)]
        if not len(curves) or self._df < FEWEST_DF:
            return Test(1.0, 1)
        fit = self._fit_to_the_rest(curves.mean(axis=0))
        t, tails = _score_tests(curves, fit, self.y, self._df, projection.design)
        p = 2 * len(tails) / (1 / np.maximum(tails, 1e-300) + 1 / (1 - tails)).sum()
        return Test(float(p), 1 if t[tails.argmin()] > 0 else -1)

    def _fit_to_the_rest(self, tested: Array) -> Ridge:
        """The outcome on the other leads, on a background, and on a bend of that fit.

        The background's penalty follows the evidence. Where a few parts explain the outcome it
        costs no power, and where the whole community does it takes over.
        """
        projection = self.community.projection
        leads, background = projection.residuals(self._leads), self._background(tested)
        fit = Ridge([(leads, CHOSEN), (background, BACKGROUND)], self.y, projection.df)
        if not len(leads):
            return fit
        index = standardised((self.y - fit.residual) / projection.root_weights)
        bends = projection.residuals(standardised(np.array([np.tanh(1.5 * index), np.abs(index)])))
        blocks = [(np.vstack([leads, bends]), CHOSEN), (background, BACKGROUND)]
        return Ridge(blocks, self.y, projection.df)

    def _background(self, tested: Array) -> Array:
        """Diversity, the main components and their curves, and the tested set's neighbours."""
        community, removal, n = self.community, self._removal, len(tested)
        count = min(max(N_COMPONENTS, n // SAMPLES_PER_MORE), n // 8, len(community.strengths))
        summaries = community.summaries.values.T.astype(np.float32)
        summaries[:, removal.rows] = community.summaries.after(removal).T
        diversity, components = np.split(standardised(summaries[: N_DIVERSITY + count]), [N_DIVERSITY])
        sizes = community.strengths[:count] / community.strengths[count // 2]
        bends = standardised(np.tanh(2 * components[:4]))
        smooth = np.vstack([diversity, components * sizes[:, None], bends, curvature(components)])
        main = community.components[:count]
        neighbours = self._neighbours(tested - (main @ tested) @ main)
        return community.projection.residuals(np.vstack([smooth, neighbours]))

    def _neighbours(self, tested: Array) -> Array:
        """The features of the other parts that best predict the tested curve."""
        matches = self.community.matches(tested)
        matches[self.parts] = 0
        most = np.clip(len(tested) // SAMPLES_PER_MORE, N_NEIGHBOURS, MOST_NEIGHBOURS)
        best = np.argsort(-matches.ravel(), kind="stable")[: min(most, np.count_nonzero(matches))]
        parts, kinds = np.divmod(best, 3)
        shares = self.community.shares(parts) / (self._rest + 1e-12)
        features = transform(np.where(shares > 0, shares, 1))[kinds, np.arange(len(best))]
        return standardised(features * (shares > 0))


def _score_tests(
    curves: Array, fit: Ridge, y: Array, df: float, design: Design
) -> tuple[Array, Array]:
    """Each curve's t statistic when added to the fit, and the tail beyond it on its own side."""
    left, residual = fit.left_of(curves).astype(float), fit.residual.astype(float)
    score, information = left @ y, np.vecdot(left, curves) + 1e-6
    slope = score / information
    errors = residual - slope[:, None] * left
    noise = np.maximum(residual @ y - slope * score, 1e-9) / (df - 1)
    # Groups, weights and unequal variances raise the variance. Chance is not let to lower it.
    terms = left * errors
    terms -= terms.mean(axis=1, keepdims=True)
    alike = np.vecdot(left, left) * np.mean(errors**2, axis=1) + 1e-12
    inflation = np.maximum(design.variance(terms) / alike, 1)
    t = score / np.sqrt(information * noise * inflation)
    # A rare part and a rare outcome give a skewed score, whose tail is more like a gamma's.
    skew = np.sign(t) * _skewness(left) * _skewness(residual) * np.sqrt(inflation / len(y))
    shape = 4 / np.maximum(skew, 1e-3) ** 2
    skewed = special.gammaincc(shape, shape + np.abs(t) * np.sqrt(shape))
    return t, np.maximum(special.stdtr(min(df, design.n_units) - 1, -np.abs(t)), skewed)


def _skewness(values: Array) -> Array:
    squares = values * values
    return np.mean(squares * values, axis=-1) / (np.mean(squares, axis=-1) + 1e-20) ** 1.5
