"""The plain average, with as few assumptions as the sample size affords."""

import attrs
import numpy as np

import perturbkit as pk
from perturbkit.estimation.flexible import chance_of_staying, flexible_curve, flexible_jump
from perturbkit.estimation.identification import (
    FEWEST_COUNTERPARTS,
    MOST_AT_START,
    MOST_TIED,
    MOST_UNMATCHED,
    Status,
)
from perturbkit.simplex import Array

#: A mover with less of a chance than this to be on the other side has no counterpart there.
_NO_CHANCE = 0.01


class Nonparametric(pk.Estimator):
    """The plain average, however the effect varies; its intervals are wider."""

    sentence = (
        "Effects were estimated by a nonparametric one-step estimator, with weights from a Riesz "
        "regression, which gives the plain average however the effect varies."
    )

    def check(self, coordinates: pk.Coordinates) -> None:
        if coordinates.is_jump:
            return
        size, at_start = len(coordinates.ell), int(coordinates.at_start.sum())
        tied = np.unique(coordinates.ell, return_counts=True)[1].max()
        if at_start > MOST_AT_START * size:
            cause = f"{at_start} sit on the boundary"
        elif tied > max(5, MOST_TIED * size):
            cause = f"{tied} share one position"
        else:
            return
        raise pk.NotEstimableError(
            Status.NOT_IDENTIFIED,
            "A nonparametric derivative needs samples spread smoothly along their paths, but "
            f"{cause}. Use the partially linear estimator.",
            "not_smooth",
        )

    def score(self, nuisances: pk.Nuisances) -> pk.Score:
        if not nuisances.is_jump:
            return flexible_curve(nuisances).effect()
        chance = chance_of_staying(nuisances)
        unmatched = _checked_overlap(nuisances, chance)
        return attrs.evolve(flexible_jump(nuisances, chance).effect(), unmatched=unmatched)


def _checked_overlap(nuisances: pk.Nuisances, chance: Array) -> float:
    """The share of the movers with no counterpart. Those that stay stand in by their odds."""
    unmatched = float(max(nuisances.unmatched(), nuisances.averaging @ (chance < _NO_CHANCE)))
    odds = nuisances.design.weigh(1 / chance - 1)[nuisances.ell == 1]
    counterparts = odds.sum() ** 2 / (odds @ odds)
    if unmatched > MOST_UNMATCHED or counterparts < FEWEST_COUNTERPARTS:
        raise pk.NotEstimableError(
            Status.NO_OVERLAP,
            f"{unmatched:.0%} of the samples that would move resemble none that is already in the "
            f"changed state, and the comparison rests on about {counterparts:.0f}. The partially "
            "linear estimator averages over the samples where both states occur.",
            "unmatched",
        )
    return unmatched
