"""The test of one set: does the outcome depend on it, once all the other parts' ratios are known?

Every control is computed on the composition without the set. Nothing inside the set is held
fixed, so its total, its inner ratios and any one member can each carry the signal.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from perturbkit.estimation.whole_table.features import features_of, transform
from perturbkit.findings.community import N_DIVERSITY, Community, curvature
from perturbkit.findings.drivers.proposal import Model
from perturbkit.findings.drivers.shapes import reference, shapes
from perturbkit.findings.projection import Projection, standardised
from perturbkit.findings.ridge import BACKGROUND, CHOSEN, Ridge
from perturbkit.simplex import Array

#: The controls hold at least this many components and neighbours, and more in a large study.
N_COMPONENTS, N_NEIGHBOURS, SAMPLES_PER_MORE = 12, 8, 60
MOST_NEIGHBOURS = 32
#: A part that was picked for its fit has taken this many degrees of freedom out of the residual.
DF_PER_LEAD = 4
FEWEST_DF = 5
#: Once a fit explains this much, what it misses is mostly the curve of its link.
BENT_FROM = 0.65
#: No fit is exact: this share of what it explains is allowed to lie wrongly along the tested
#: curve. That keeps a near-perfect fit, or a vast study, from blaming its last errors on a part.
MISFIT = 1.5e-4
#: The background's penalty in the strict test: as if the whole community mattered a good deal.
STRICT_PENALTY = 30.0


class Test(NamedTuple):
    p_value: float
    direction: int


class Confirmation:
    """Tests of the response y against the rest of a composition, once `parts` are taken out.

    The tests are of the `lead` member's shapes or, with none, of the set's total and of all its
    members alike. They hold fixed those parts of the `model` that lie outside the set.
    """

    def __init__(
        self, community: Community, y: Array, parts: Sequence[int], lead: int | None, model: Model
    ) -> None:
        self.community, self.y, self.parts = community, y, np.sort(parts)
        self._has_lead, self._repeats = lead is not None, community.design_effect(y)
        projection, self._removal = community.projection, community.features.without([self.parts])
        self._rest = np.ones(len(y), np.float32)
        self._rest[self._removal.rows] = self._removal.outside
        others = community.features.dense(sorted(model.parts.difference(parts)))
        total = reference(others, self._rest, model.openness if len(others) else 1.0)
        self._others = projection.residuals(shapes(others / total).reshape(-1, len(y)))
        self._df = projection.df - DF_PER_LEAD * len(others) * self._repeats

        share = 1 - self._rest if lead is None else community.features.dense([lead])[0]
        curves = shapes(share / (total + share))
        curves = np.vstack([self._members_alike(), curves[:2]]) if lead is None else curves
        self._curves = projection.residuals(curves)
        self._background = self._summaries_and_neighbours(self._curves.mean(axis=0))

    def test(self) -> Test:
        """With the background's penalty that suits the outcome.

        Where a few parts explain the outcome, the background then costs no power. Where the whole
        community does, it takes over. The penalty is chosen with the set in the fit, or the set's
        own signal would pass for background. A lead was picked for its fit, so the fit without it
        has an equal say.
        """
        with_own = np.vstack([self._others, standardised(self._curves.mean(axis=0))])
        fit = self._fit(with_own, BACKGROUND)
        without = self._fit(self._others, BACKGROUND).evidences if self._has_lead else 0
        return self._test_at(fit.choices[(fit.evidences + without).argmax()][1])

    def strict_test(self) -> Test:
        """With the neighbours all but held fixed, which a mere stand-in for them does not pass."""
        return self._test_at(STRICT_PENALTY)

    def _test_at(self, penalty: float) -> Test:
        """The harmonic mean of the p-values of the curves, each in both directions."""
        projection = self.community.projection
        curves = self._curves[np.vecdot(self._curves, self._curves) > 1e-3 * len(self.y)]
        if not len(curves) or self._df < FEWEST_DF * self._repeats:
            return Test(1.0, 1)
        fit = self._fit(self._others, [penalty])
        if np.mean(fit.residual**2) < 1 - BENT_FROM:
            index = standardised((self.y - fit.residual) / projection.root_weights)
            bends = standardised(np.array([np.tanh(1.5 * index), np.tanh(6 * index), abs(index)]))
            fit = self._fit(np.vstack([self._others, projection.residuals(bends)]), [penalty])
        t, tails = _score_tests(curves, fit, self.y, self._df, projection)
        p = 2 * len(tails) / (1 / np.maximum(tails, 1e-300) + 1 / (1 - tails)).sum()
        return Test(float(p), 1 if t[tails.argmin()] > 0 else -1)

    def _fit(self, chosen: Array, penalties: Sequence[float]) -> Ridge:
        blocks = [(chosen, CHOSEN), (self._background, penalties)]
        return Ridge(blocks, self.y, self.community.projection.df, self._repeats)

    def _members_alike(self) -> Array:
        """For each kind of feature, the sum of the members' standardised ones."""
        own = features_of(self.parts)
        by_kind = np.tile(np.eye(3), len(self.parts)) * self.community.scales[own]
        return standardised(by_kind @ self.community.features.matrix[own])

    def _summaries_and_neighbours(self, tested: Array) -> Array:
        """Diversity, the main components and their curves, and the tested set's neighbours."""
        community, removal, n = self.community, self._removal, len(tested)
        count = min(max(N_COMPONENTS, n // SAMPLES_PER_MORE), n // 8, len(community.strengths))
        summaries = community.summaries.values.copy()
        summaries[:, removal.rows] = community.summaries.after(removal)
        diversity, components = np.split(
            standardised(summaries[: N_DIVERSITY + count]), [N_DIVERSITY]
        )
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
        shares = self.community.features.dense(parts) / (self._rest + 1e-12)
        features = transform(np.where(shares > 0, shares, 1))[kinds, np.arange(len(best))]
        return standardised(features * (shares > 0))


def _score_tests(
    curves: Array, fit: Ridge, y: Array, df: float, projection: Projection
) -> tuple[Array, Array]:
    """Each curve's t statistic when added to the fit, and the tail beyond it on its own side."""
    left, residual = fit.left_of(curves).astype(float), fit.residual.astype(float)
    score, information = left @ y, np.vecdot(left, curves) + 1e-6
    slope = score / information
    errors = residual - slope[:, None] * left
    noise = np.maximum(residual @ y - slope * score, 1e-9) / (df - 1)
    # The sandwich allows for unequal variances. But it rests on few samples, whose errors the fit
    # may have soaked up, so it is not let to fall below what the design alone implies.
    design, squares = projection.design, np.vecdot(left, left) + 1e-12
    leverage = design.spread(design.total(left**2)) / squares[:, None]
    sandwich = design.variance(left * errors / (1 - np.minimum(leverage, 0.5)))
    inflation = sandwich / (squares * np.mean(errors**2, axis=1) + 1e-12)
    inflation = np.maximum(inflation, projection.design_effects(left, y))
    misfit = MISFIT * np.sum((y - residual) ** 2)
    t = score / np.sqrt(information * (noise * inflation + misfit))
    # A rare part and a rare outcome give a skewed score, whose tail is more like a gamma's.
    skew = np.sign(t) * _skewness(left) * _skewness(residual) * np.sqrt(inflation / len(y))
    shape = 4 / np.maximum(skew, 1e-3) ** 2
    skewed = special.gammaincc(shape, shape + np.abs(t) * np.sqrt(shape))
    return t, np.maximum(special.stdtr(min(df, design.n_effective) - 1, -np.abs(t)), skewed)


def _skewness(values: Array) -> Array:
    squares = values * values
    return np.mean(squares * values, axis=-1) / (np.mean(squares, axis=-1) + 1e-20) ** 1.5
