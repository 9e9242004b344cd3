"""A linear model in chosen terms, and the average of any change under it."""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from perturbkit.estimation.least_squares import LeastSquares
from perturbkit.inference.influence import Score
from perturbkit.simplex import Array

#: A candidate of which the model leaves less than this share is in the model already.
_LEAST_NEW = 1e-4


@attrs.frozen(eq=False)
class Sieve:
    """The regression of y on some controls, which a change leaves alone, and on terms.

    Least squares on it is Riesz regression: the weights of an average change are the best
    approximation, within the model, to the weights that would remove all bias.

    Attributes:
        places: Where the terms are among the features of the fit, in the order they were added.
    """

    fit: LeastSquares
    y: Array
    places: tuple[int, ...] = ()

    def with_terms(self, terms: Array, controls: Sequence[Array] = ()) -> Self:
        """With these terms (k, m) as well, and further controls."""
        first = self.fit.n_features + len(controls)
        places = (*self.places, *range(first, first + len(terms)))
        return type(self)(self.fit.extended(np.array([*controls, *terms])), self.y, places)

    def errors(self) -> Array:
        return self.fit.residuals(self.y[None])[0]

    def slopes(self) -> Array:
        """The terms' coefficients."""
        return self.fit.slopes(self.y[None])[0, list(self.places)]

    def evidence(self, candidates: Sequence[Array]) -> Array:
        """The size of each candidate's t statistic, were it added: robust, and by group."""
        fit, design = self.fit, self.fit.design
        whole = fit.whitened(np.array([self.y, *candidates]), overwrite=True)
        left = fit.left_of(whole)
        products = (left[1:] * left[0]).astype(float, copy=False)
        noise = np.sqrt(design.variance(products) / fit.share_left)
        is_new = np.vecdot(left[1:], left[1:]) > _LEAST_NEW * np.vecdot(whole[1:], whole[1:])
        return is_new * np.abs(products.sum(axis=-1)) / np.maximum(noise, 1e-300)

    def score(self, responses: Array, averaging: Array | None = None) -> Score:
        """The average change in y, given each term's change in each sample (terms, m).

        `averaging` holds the samples' weights in that average, which sum to one. Without it,
        `responses` (terms,) is one change at a fixed point.
        """
        mean = responses if averaging is None else responses @ averaging
        functional, slopes = np.zeros(self.fit.n_features), self.slopes()
        functional[list(self.places)] = mean
        weights, value = self.fit.weights(functional), float(slopes @ mean)
        spread = 0.0 if averaging is None else averaging * (slopes @ responses - value)
        return Score(value, weights, self.fit.undo_leverage(self.errors(), weights), spread)
