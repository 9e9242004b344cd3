"""One slope for all samples."""

import numpy as np

import perturbkit as pk
from perturbkit.simplex import Array


class PartiallyLinear(pk.Estimator):
    """One slope; where the effect varies, an average weighted by Var(L | W).

    With r the part of L that W does not predict, θ = Σ r y / Σ r ℓ.
    """

    sentence = (
        "Effects were estimated by double machine learning with the partially linear score. Where "
        "an effect varies between samples, this is an average weighted by the variance of the "
        "position given the rest."
    )
    aims_at_plain_average = False

    def score(self, nuisances: pk.Nuisances) -> pk.Score:
        sides = nuisances.partialled
        weights = nuisances.weights * sides.instrument
        weights /= np.vecdot(weights, sides.ell)[..., None]
        slope = np.vecdot(weights, sides.y)
        return pk.Score(slope, weights, sides.errors(slope), is_weighted=True)

    def shortcut(self, stack: pk.Nuisances) -> tuple[pk.Score, Array]:
        return self.score(stack), np.ones(len(stack.y), dtype=bool)
