"""Outcomes on the scales of odds and of hazards."""

import numpy as np
from scipy.special import expit, logit

import perturbkit as pk
from perturbkit.simplex import Array

#: More distinct values than this make a quantity, and no grades.
MOST_GRADES = 12
_NEWTON_STEPS, _CLOSE_ENOUGH = 30, 1e-6


class LogOdds(pk.Outcome):
    """Two or more ordered levels, by proportional odds: logit P(Y > k) = η − α_k."""

    scale = "log_odds"
    is_linear = False

    def check(self) -> None:
        distinct = len(np.unique(self.values[~np.isnan(self.values)]))
        if self.events is not None or (self.levels is None and distinct > MOST_GRADES):
            kind = "a quantity" if self.events is None else "a time to an event"
            raise pk.InputError(
                f"Odds need an outcome with levels, and {self.name!r} is {kind}. Leave `scale` out."
            )

    def working(self, predictor: Array, design: pk.Design) -> tuple[Array, Array]:
        grades = np.unique(self.values, return_inverse=True)[1]
        if design.within is not None:
            return _within_pairs(grades, predictor, design.within)
        above = _chances_above(grades, predictor, design)
        samples = np.arange(len(grades))
        residual = 1 - above[grades, samples] - above[grades + 1, samples]
        # The residual's variance, which is p(1 − p) for two levels.
        weight = (1 - ((above[:-1] - above[1:]) ** 3).sum(axis=0)) / 3
        return residual, weight


def _chances_above(grades: Array, predictor: Array, design: pk.Design) -> Array:
    """P(Y ≥ k) for k = 0 up to the number of grades, at thresholds that match their shares."""
    observed = design.mean(grades > np.arange(grades.max())[:, None])
    thresholds = design.mean(predictor) - logit(observed)
    for _ in range(_NEWTON_STEPS):
        chances = expit(predictor - thresholds[:, None])
        step = (design.mean(chances) - observed) / (design.mean(chances * (1 - chances)) + 1e-12)
        if np.abs(step).max(initial=0) < _CLOSE_ENOUGH:
            break
        thresholds += np.clip(step, -1.5, 1.5)
    return np.vstack([np.ones(len(grades)), chances, np.zeros(len(grades))])


def _within_pairs(grades: Array, predictor: Array, person: Array) -> tuple[Array, Array]:
    """The conditional likelihood of each two samples of a person that differ.

    Given that one is above a threshold and the other not, it is sample i with the chance
    expit(η_i − η_j), whatever the person's own baseline. For pairs this is conditional logistic
    regression. A person's m samples count as m − 1 comparisons in all.
    """
    n, sizes = len(grades), np.bincount(person)
    order, size = np.argsort(person, kind="stable"), sizes[person]
    first = np.repeat(np.arange(n), size)
    offset = np.arange(len(first)) - np.repeat(size.cumsum() - size, size)
    second = order[(sizes.cumsum() - sizes)[person[first]] + offset]
    gap = grades[first] - grades[second]
    first, second, gap = first[gap > 0], second[gap > 0], gap[gap > 0]
    surprise = expit(predictor[second] - predictor[first])
    count = 2 * gap / size[first]
    pull, curvature = count * surprise, count * surprise * (1 - surprise)
    residual = np.bincount(first, pull, n) - np.bincount(second, pull, n)
    weight = np.bincount(first, curvature, n) + np.bincount(second, curvature, n)
    # Taking out the person's mean will leave (m − 1) / m of each weight.
    return residual, weight * size / np.maximum(size - 1, 1)


class LogHazard(pk.Outcome):
    """Time to an event, by proportional hazards, with Breslow's rule for ties."""

    scale = "log_hazard"
    is_linear = False

    def check(self) -> None:
        if self.events is None:
            raise pk.InputError(
                f"Hazards need a time and an event, and {self.name!r} is one column. Give --time "
                "and --event (in Python, pk.Survival(time, event))."
            )

    def working(self, predictor: Array, design: pk.Design) -> tuple[Array, Array]:
        """The martingale residual δ − Σ p, and the weight Σ p(1 − p), where p is the sample's
        chance of being the one with the event, at each event while it is at risk."""
        assert self.events is not None
        risk = np.exp(predictor - predictor.max())
        sets = _RiskSets(self.values, design.within)
        ones = np.ones(len(risk))
        total_risk, at_risk = sets.still_at_risk(design.weigh(risk)), sets.still_at_risk(ones)
        hazard = sets.at_each_time(design.weigh(self.events * ones)) / total_risk
        expected = risk * sets.so_far(hazard)
        # Taking out the mean will leave (m − 1) / m of the weight of m samples at risk.
        gain = at_risk / np.maximum(at_risk - 1, 1) if design.within is not None else 1
        squares = design.weigh(risk**2) * sets.so_far(gain * hazard / total_risk)
        return self.events - expected, np.maximum(risk * sets.so_far(gain * hazard) - squares, 0)


class _RiskSets:
    """The distinct times of each stratum, as a table (strata, times) that is padded at its end."""

    def __init__(self, times: Array, strata: Array | None) -> None:
        rank = np.unique(times, return_inverse=True)[1]
        self.stratum = np.zeros(len(times), dtype=int) if strata is None else strata
        if strata is not None:
            rank = np.unique(strata * len(times) + rank, return_inverse=True)[1]
            earliest = np.full(strata.max() + 1, len(times))
            np.minimum.at(earliest, strata, rank)
            rank = rank - earliest[strata]
        self.rank, self.shape = rank, (self.stratum.max() + 1, rank.max() + 1)

    def at_each_time(self, values: Array) -> Array:
        cells = self.stratum * self.shape[1] + self.rank
        return np.bincount(cells, values, self.shape[0] * self.shape[1]).reshape(self.shape)

    def still_at_risk(self, values: Array) -> Array:
        """For each time, the sum over the samples that are followed at least that long."""
        sums = self.at_each_time(values)[:, ::-1].cumsum(axis=1)[:, ::-1]
        return np.maximum(sums, 1e-100)

    def so_far(self, by_time: Array) -> Array:
        """For each sample, the sum over the times up to its own."""
        return by_time.cumsum(axis=1)[self.stratum, self.rank]
