"""The plain average, under a model of how the effect varies that the data choose."""

import attrs
import numpy as np

import perturbkit as pk
from perturbkit.estimation.identification import MOST_AT_START, MOST_UNMATCHED
from perturbkit.estimation.selection import seems_to_vary, select
from perturbkit.simplex import Array
from perturbkit_estimators.partially_linear import PartiallyLinear


class Adaptive(pk.Estimator):
    """The plain average; as precise as one slope where the effect does not vary."""

    sentence = (
        "Effects were estimated by adaptive debiased machine learning: interactions and curvature "
        "were selected from the data, and the effect was averaged over the samples under that "
        "model. Where nothing was selected, this is the partially linear estimate."
    )

    def score(self, nuisances: pk.Nuisances) -> pk.Score:
        one_slope = PartiallyLinear().score(nuisances)
        if _lacks_overlap(nuisances):
            return one_slope
        chosen = select(nuisances)
        if len(chosen.curve.terms) == 1:
            return attrs.evolve(one_slope, is_weighted=False)
        # A curve's slope at the start of the path is not identified, and many samples are there.
        if chosen.is_curved and nuisances.design.mean(nuisances.at_start) > MOST_AT_START:
            return one_slope
        return _allowing_for_the_choice(
            chosen.curve.effect(), one_slope, chosen.strength, nuisances
        )

    def shortcut(self, stack: pk.Nuisances) -> tuple[pk.Score, Array]:
        one_slope, is_weighted = PartiallyLinear().score(stack), _lacks_overlap(stack)
        stands = is_weighted | ~seems_to_vary(stack, one_slope.errors)
        return attrs.evolve(one_slope, is_weighted=is_weighted), stands


def _allowing_for_the_choice(
    score: pk.Score, one_slope: pk.Score, strength: float, nuisances: pk.Nuisances
) -> pk.Score:
    """Terms that only just entered may have done so by chance, and then moved the estimate by
    chance. So the variance gains the square of that move, over twice the strength to the fourth."""
    variance = nuisances.design.variance(score.weights * score.errors)
    doubt = (score.value - one_slope.value) ** 2 / (2 * strength**4)
    return attrs.evolve(score, errors=score.errors * np.sqrt(1 + doubt / (variance + 1e-300)))


def _lacks_overlap(nuisances: pk.Nuisances) -> Array:
    return nuisances.unmatched() > MOST_UNMATCHED if nuisances.is_jump else np.array(False)
