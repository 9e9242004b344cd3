"""Least squares of every part's scores on the exposure at once, with the table kept sparse."""

import attrs
import numpy as np
from scipy import sparse

from perturbkit.errors import InputError
from perturbkit.findings.projection import covariate_basis
from perturbkit.simplex import Array
from perturbkit.study import Design

# Three pairs leave this many.
_FEWEST_DF = 2
_ROUNDING = 1e-8


@attrs.frozen(eq=False)
class Regression:
    """The exposure's coefficient, as the contrast b = Σ h_i y_i of any scores y.

    A unit's contribution to its error is Σ h_i r_i over the unit's residuals r, with what the
    fit absorbed put back (HC2, and its like for groups).

    Attributes:
        exposure: (n,).
        contrast: h, (n,).
        by_unit: (units, n). It sums h_i y_i over each unit, and puts back what the fit absorbed.
        fit: (p, n). It takes y to its coordinates in a basis of the exposure and covariates.
        fitted: (units, p). `by_unit` of that basis.
        mass: Σ h_i² over each unit.
        free: The share of the units' degrees of freedom that the fit leaves.
    """

    exposure: Array
    contrast: Array
    by_unit: sparse.csr_array
    fit: Array
    fitted: Array
    mass: Array
    free: float

    @classmethod
    def on(cls, exposure: Array, covariates: Array, design: Design) -> "Regression":
        n = len(exposure)
        root = np.sqrt(design.weigh(np.ones(n)))
        others = covariate_basis((covariates / covariates.std(axis=0)).T, design).T
        own = root * design.absorb(exposure)
        own -= others @ (others.T @ own)
        if own @ own <= _ROUNDING * n * exposure.var():
            raise InputError(
                "The covariates determine the exposure, or it never varies within a person, so "
                "there is nothing to compare."
            )
        # A sample in a stratum with one exposure is on neither side, whatever rounding says.
        own[np.abs(own) < _ROUNDING * np.abs(own).max()] = 0
        contrast, basis = root * own / (own @ own), np.c_[others, own / np.linalg.norm(own)]
        mass = design.total(contrast**2)
        used = mass > _ROUNDING * mass.max()
        # A group's mean residual loses more to covariates that are constant in groups than the
        # rest does, so the part of the contrast that reads that mean is restored on its own.
        left, left_of_mean = (_share_left(h, basis, root, design) for h in (contrast, root**2))
        on_mean = root**2 * design.spread(design.total(contrast) / design.total(root**2))
        restored = (contrast - on_mean) / design.spread(np.sqrt(left))
        restored += on_mean / design.spread(np.sqrt(left_of_mean))
        units = design.spread(np.arange(design.n_units))
        by_unit = sparse.csr_array((restored, (units, np.arange(n))))[used]
        fit, fitted = basis.T * root, by_unit @ (basis / root[:, None])
        regression = cls(exposure, contrast, by_unit, fit, fitted, mass[used], left[used].mean())
        if regression.df < _FEWEST_DF - _ROUNDING:
            raise InputError(
                f"The comparison has {regression.df:.1f} degrees of freedom, too few to measure "
                "its own error. Use fewer covariates or, if a few outlying values of the exposure "
                "carry it, their logs or ranks."
            )
        return regression

    @property
    def df(self) -> Array:
        """Satterthwaite's degrees of freedom, were the units' errors alike."""
        return np.minimum(
            self.mass.sum() ** 2 / (self.mass @ self.mass), self.free * len(self.mass)
        )

    def contributions(self, scores: sparse.csc_array) -> Array:
        """Each unit's contribution to each part's error, (units, d)."""
        return (self.by_unit @ scores).toarray() - self.fitted @ (self.fit @ scores)

    def variances(self, scores: sparse.csc_array) -> Array:
        """The larger of the robust variance and the one that pools all units.

        The robust one alone is far too small where a small arm happens to lack a rare part.
        """
        totals, coordinates = self.by_unit @ scores, self.fit @ scores
        squares = totals.power(2)

        def sum_of_squares(weights: Array) -> Array:
            # The square of totals − fitted @ coordinates, expanded so that nothing is dense.
            fitted = self.fitted.T * weights
            rest = (fitted @ self.fitted) @ coordinates - 2 * (fitted @ totals)
            return weights @ squares + np.vecdot(rest.T, coordinates.T)

        robust = sum_of_squares(np.ones(len(self.mass)))
        return np.maximum(robust, sum_of_squares(self.mass.mean() / self.mass)).clip(0)


def _share_left(h: Array, basis: Array, root: Array, design: Design) -> Array:
    """For each unit, the share of the variance of Σ h_i y_i that stays in the residuals."""
    absorbed = (design.total(basis.T * h / root) * design.total(basis.T * h * root)).sum(axis=0)
    mass = design.total(h**2)
    return 1 - (absorbed / np.where(mass > 0, mass, 1)).clip(0, 1 - _ROUNDING)
