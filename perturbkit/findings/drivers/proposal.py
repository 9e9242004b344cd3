"""A stepwise search for the few parts whose ratios explain an outcome, and for their rivals."""

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy import special

from perturbkit.findings.community import Community
from perturbkit.findings.drivers.shapes import N_SHAPES, reference, shapes
from perturbkit.findings.ridge import CHOSEN, Ridge
from perturbkit.simplex import Array

MOST_LEADS = 16
OPENNESS = (1.0, 0.1, 0.01, 0.0)
#: At each step this many parts get a rough score, and the best few of them an exact one.
SHORTLIST, TRIED = 30, 4
#: The prior odds of one more driver.
ODDS_OF_MORE = 0.75
#: A part joins the search at these posterior odds. Doubtful parts still sharpen the others' tests.
ODDS_TO_ENTER = 0.22
#: A set takes in rivals until it holds the driver with this posterior probability.
COVERAGE = 0.95
#: Evidence between rivals counts for this much, since the model's shapes are never quite right.
TRUST = 0.85
#: A part that trails the lead by this much log evidence is no rival.
OUT_OF_REACH = 7.0


class Model(NamedTuple):
    """An additive model of the outcome in the shapes of a few parts. See `shapes.reference`."""

    parts: frozenset[int]
    openness: float

    def toggled(self, part: int) -> "Model":
        parts = self.parts ^ {int(part)}
        return Model(parts, self.openness if len(parts) > 1 else 1.0)


class _Regressions:
    """Fits models of the response y. Each has most of the last one's parts, so shares are kept."""

    def __init__(self, community: Community, y: Array, repeats: float) -> None:
        self._projection, self._y, self._repeats = community.projection, y, repeats
        self._share = functools.lru_cache(4 * MOST_LEADS)(
            lambda part: community.features.dense([part])[0]
        )

    def shares(self, model: Model) -> Array:
        """The shares (k, n) of a model's parts."""
        rows = [self._share(part) for part in sorted(model.parts)]
        return np.array(rows, np.float32).reshape(-1, len(self._y))

    def fit(self, model: Model) -> Ridge:
        shares, projection = self.shares(model), self._projection
        curves = shapes(shares / reference(shares, 1.0, model.openness)).reshape(-1, len(self._y))
        blocks = [(projection.residuals(curves), CHOSEN)]
        return Ridge(blocks, self._y, projection.df, self._repeats)


class Search:
    """Climbs the posterior probability of a `Model` of the response y."""

    def __init__(self, community: Community, y: Array) -> None:
        self.community = community
        self.y, self.repeats = y, community.design_effect(y)
        self._df = community.projection.df / self.repeats
        self._most = int(min(MOST_LEADS, max(self._df / 10, 2)))
        # A cache of the search's own methods would keep it, and its arrays, alive in a cycle.
        self._regressions = _Regressions(community, y, self.repeats)
        self._fit = functools.lru_cache(2 * TRIED + len(OPENNESS))(self._regressions.fit)
        self._evidence: dict[Model, float] = {}

    def best(self) -> Model:
        """The better of two climbs: from nothing, and from the ratios among the first finds.

        Ratios among few parts can fit well although each step toward them fits badly.
        """
        nothing = Model(frozenset(), 1.0)
        found = self._climb(nothing, OPENNESS)
        start = [*sorted(found.parts), *self._rough_scores(nothing)]
        start = list(dict.fromkeys(start))[: max(3, len(found.parts))]
        if len(start) < 2 or len(found.parts) == MOST_LEADS:
            return found
        closed = self._climb(Model(frozenset(start), 0.0), ())
        return max(found, self._climb(closed, OPENNESS), key=self._height)

    def credible_set(self, model: Model, lead: int) -> list[int]:
        """The likeliest parts to fill the lead's place in the model, the best first."""
        others = model.toggled(lead)
        others = others._replace(openness=model.openness) if others.parts else others
        scores = self._rough_scores(others)
        least = scores.get(lead, max(scores.values(), default=0)) - OUT_OF_REACH
        rivals = [lead, *(part for part in scores if scores[part] > least and part != lead)]
        evidence = np.array([self._log_posterior(others.toggled(part)) for part in rivals])
        chances = special.softmax(TRUST * evidence)
        order = np.argsort(-chances, kind="stable")
        return [rivals[k] for k in order[: np.searchsorted(chances[order].cumsum(), COVERAGE) + 1]]

    def _climb(self, model: Model, openness: tuple[float, ...]) -> Model:
        while True:
            steps = [Model(model.parts, value) for value in openness if len(model.parts) > 1]
            if len(model.parts) < self._most:
                steps += map(model.toggled, list(self._rough_scores(model))[:TRIED])
            best = max([model, *steps], key=self._height)
            if best == model:
                best = max([model, *map(model.toggled, sorted(model.parts))], key=self._height)
            if best == model:
                return model
            model = best

    def _height(self, model: Model) -> float:
        return self._log_posterior(model) - len(model.parts) * math.log(ODDS_TO_ENTER)

    def _log_posterior(self, model: Model) -> float:
        """Each further driver is drawn in proportion to the community's prior, in any order."""
        if model not in self._evidence:
            self._evidence[model] = self._fit(model).evidences.max()
        size, prior = len(model.parts), self.community.prior[sorted(model.parts)]
        return self._evidence[model] + np.log(ODDS_OF_MORE * prior).sum() + math.lgamma(size + 1)

    def _rough_scores(self, model: Model) -> dict[int, float]:
        """About the log posterior of adding each promising part, up to a constant; best first."""
        community, fit = self.community, self._fit(model)
        residual = fit.residual
        noise = residual @ self.y / self._df
        matches = community.matches(residual).max(axis=1) ** 2 / (2 * noise * len(residual))
        open_to = np.setdiff1d(np.flatnonzero(community.prior), list(model.parts))
        log_prior = np.log(community.prior[open_to])
        short = np.argsort(-matches[open_to] - log_prior, kind="stable")[:SHORTLIST]

        shares = community.features.dense(open_to[short])
        total = reference(self._regressions.shares(model), 1.0, model.openness)
        curves = shapes(shares / (total + (1 - model.openness) * shares)).mean(axis=1)
        curves = community.projection.residuals(curves)
        left = np.vecdot(fit.left_of(curves), curves) + self.repeats * CHOSEN[0] / N_SHAPES
        explained = np.minimum((curves @ residual) ** 2 / (left * noise * self._df), 0.999)
        scores = log_prior[short] - self._df / 2 * np.log1p(-explained)
        return {int(open_to[short[k]]): scores[k] for k in np.argsort(-scores, kind="stable")}
