"""Taking the covariates and the design out of a variable."""

import itertools

import numpy as np

from perturbkit.simplex import Array
from perturbkit.study import Design, Outcome

#: Bends and products of covariates may use up one degree of freedom for this many units.
UNITS_PER_EXTRA_TERM = 20
MOST_BENDS = 6
#: A covariate with more values than this may have a curved effect.
FEW_VALUES = 4
#: Residuals are cut at this many standard deviations, so that no one sample decides a test.
FURTHEST = 4.0
#: A direction in which the covariates vary by less than this is rounding error.
_COLLINEAR = 1e-6


class Projection:
    """Weighted least squares on the covariates (n, k), and on the means that the design absorbs.

    Residuals come multiplied by the root of the sampling weights, so that plain sums of their
    products are weighted sums. Whatever is built on them needs to know only the design's units.

    Attributes:
        basis: See `covariate_basis`.
        df: The degrees of freedom that are left.
    """

    def __init__(self, covariates: Array, design: Design) -> None:
        self.design = design
        self.root_weights = np.sqrt(design.weigh(np.ones(design.n_samples, np.float32)), dtype="f4")
        terms = _flexible(covariates.T, design.n_units // UNITS_PER_EXTRA_TERM)
        self.basis = covariate_basis(terms, design).astype(np.float32)
        n_means = 0 if design.within is None else design.n_absorbed
        self.df = design.n_samples - n_means - len(self.basis)

    def residuals(self, values: Array) -> Array:
        """What the covariates leave of each row of `values` (..., n)."""
        # The basis holds the constant too, but single precision would leave some of a large mean.
        left = self.design.absorb(values).astype(np.float32, copy=False)
        if self.design.weights is not None:
            left *= self.root_weights
        left -= (left @ self.basis.T) @ self.basis
        return left

    def design_effects(self, features: Array, y: Array) -> Array:
        """For each residual feature, how many times the design inflates its score's variance.

        That is if y's errors had one variance before weighting, and one correlation within groups.
        """
        design, roots = self.design, self.root_weights
        pairs = design.variance(np.ones(len(y))) - len(y)
        errors = standardised(y / roots)
        shared = np.clip((design.variance(errors) - len(y)) / pairs, 0, 1) if pairs else 0
        terms = features * roots
        variance = (1 - shared) * np.vecdot(terms, terms) + shared * design.variance(terms)
        return np.maximum(variance / (np.vecdot(features, features) + 1e-20), 1)

    def response(self, outcome: Outcome) -> Array:
        """The outcome's score residual with a mean square of 1; zeros if nothing is left of it.

        Under no association its product with any residual feature has mean zero, in every family.
        """
        target = outcome.target(self.design)[0]
        left = self.residuals(target) / self.root_weights
        if left.std() <= 1e-5 * target.std() or not target.std():
            return np.zeros_like(left)
        limit = FURTHEST * left.std()
        left = self.residuals(left.clip(-limit, limit))
        return left / np.sqrt(np.mean(left**2))


def covariate_basis(covariates: Array, design: Design) -> Array:
    """Orthonormal rows that span standardised covariates (k, n), times the roots of the weights.

    They span the constant too, unless the design absorbs each person's mean.
    """
    rows, ones = design.absorb(covariates), np.ones(design.n_samples)
    if design.within is None:
        rows = np.vstack([ones, rows])
    _, sizes, directions = np.linalg.svd(rows * np.sqrt(design.weigh(ones)), full_matrices=False)
    return directions[sizes > _COLLINEAR * np.sqrt(design.n_samples)]


def row_means(values: Array) -> Array:
    """Each row's mean (..., 1). A dot product is three times as fast as NumPy's own mean."""
    n = values.shape[-1]
    return np.vecdot(values, np.ones(n, values.dtype))[..., None] / n


def standardised(values: Array, out: Array | None = None) -> Array:
    """Each row with mean 0 and variance 1, or near 0 throughout if it is constant."""
    values = np.subtract(values, row_means(values), out=out)
    spreads = np.sqrt(np.vecdot(values, values) / values.shape[-1])
    values *= 1 / (spreads[..., None] + 1e-5)
    return values


def _flexible(covariates: Array, room: int) -> Array:
    """The covariates (k, n), with squares, hinges at quantiles and products, as `room` allows."""
    covariates = standardised(covariates)
    curved = [row for row in covariates if len(np.unique(row)) > FEW_VALUES]
    each = min(room // max(len(curved), 1), MOST_BENDS)
    levels = np.linspace(0, 1, each + 1)[1:-1]
    extra = [row**2 for row in curved if each]
    extra += [np.maximum(row, knot) for row in curved for knot in np.quantile(row, levels)]
    if len(extra) + len(covariates) * (len(covariates) - 1) // 2 <= room:
        extra += [first * second for first, second in itertools.combinations(covariates, 2)]
    return np.vstack([covariates, *extra])
