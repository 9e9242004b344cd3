"""What an estimator is given: the outcome and L, and fits of both to W."""

import functools
from collections.abc import Callable

import attrs
import numpy as np

from perturbkit.estimation.least_squares import LeastSquares
from perturbkit.estimation.path import Path
from perturbkit.simplex import Array
from perturbkit.study import Design

#: Each kind of control is limited to one for this many samples.
SAMPLES_PER_CONTROL = 14


@attrs.frozen(eq=False)
class Partialled:
    """The two sides of the moment condition Σ weight × instrument × (y − θ ell) = 0.

    Attributes:
        instrument: The part of L that W does not predict.
        errors: Gives, for a slope θ, what W and θL leave of the outcome.
    """

    instrument: Array
    ell: Array
    y: Array
    errors: Callable[[Array], Array]


@attrs.frozen(eq=False)
class Modifiers:
    """Features of W along which an effect might vary.

    Attributes:
        values: A row for each feature, the covariates first, with a mean of 0 and a spread of 1.
            A stack's effects share them, so they then cover all the samples.
        n_covariates: How many of them the user named.
    """

    values: Array
    n_covariates: int
    squares: Array

    @classmethod
    def of(cls, features: Array, depth_column: int | None, others: Array) -> "Modifiers":
        """From a problem's features (m, k) and other rows of any scale, less the constant ones."""
        is_depth = np.arange(features.shape[1]) == depth_column
        others = np.concatenate([features.T[is_depth], others], dtype=np.float32)
        blocks = [_standardised(rows) for rows in (features.T[~is_depth], others)]
        values = np.concatenate(blocks, dtype=np.float32)
        return cls(values, len(blocks[0]), values**2)


@attrs.frozen(eq=False)
class Nuisances:
    """One effect's fitted samples, as a weighted linear problem. Arrays run over the samples.

    A family such as log odds has been linearised, so an estimator need not know of it. In a stack,
    each array has a row for each effect.

    Attributes:
        is_jump: Whether L is 0 for the samples that move, and 1 where they land.
        design: The samples' groups and sampling weights.
        y: The outcome, on the scale of the effect.
        unit: One unit of y in the outcome's own units. The engine scales the estimate by it.
        precision: One over the variance that the family expects of each y, or None if all equal.
        ell: The position L.
        at_start: The samples on the boundary, where their path begins.
        centre: Ê[L | W], a combination of the controls.
        ell_residual: What W leaves of L, as it would be out of sample.
        y_residual: The same for y.
        partialled: The best moment condition for a constant slope that these fits give.
        controls: A regression on functions of W, the predictions of the outcome among them.
        modifiers: Features of W along which the effect might vary.
        shares: The shares (c, m) that move with L.
        path: Gives those shares' motion. A jump has none.
        widening: The factor that the engine puts on any score's variance, for noise in these fits.
    """

    is_jump: bool
    design: Design
    y: Array
    unit: float
    precision: Array | None
    ell: Array
    at_start: Array
    centre: Array
    ell_residual: Array
    y_residual: Array
    partialled: Partialled
    controls: LeastSquares
    modifiers: Modifiers
    shares: Array
    path: Callable[[], Path]
    widening: float = 1.0

    @property
    def weights(self) -> Array:
        """Each sample's weight in a regression: its sampling weight times its precision."""
        weights = self.controls.design.weights
        return np.broadcast_to(1.0, self.y.shape) if weights is None else weights

    @functools.cached_property
    def averaging(self) -> Array:
        """The weights of the plain average over the samples that move. They sum to one."""
        weights = self.design.weigh(1 - self.ell if self.is_jump else np.ones(self.y.shape))
        return weights / weights.sum(axis=-1, keepdims=True)

    def share_left(self, values: Array, residual: Array) -> Array:
        """One minus the R² of the fit that left this residual."""
        design = self.controls.design
        centred = design.absorb(values)
        whole = np.vecdot(design.weigh(centred), centred)
        return np.vecdot(design.weigh(residual), residual) / np.maximum(whole, 1e-300)

    @functools.cached_property
    def left_of_ell(self) -> Array:
        """The share of L's variance that W does not explain."""
        return self.share_left(self.ell, self.ell_residual)

    def room(self) -> tuple[Array, Array]:
        """The degrees of freedom that the samples have, and those that the controls use."""
        return np.asarray(self.controls.design.n_informative), self.controls.used

    def unmatched(self) -> Array:
        """For a jump, the share of the movers that W sets apart from every sample that stays."""
        stays, centre = (self.ell == 1) & (self.weights > 0), self.ell - self.ell_residual
        lowest = np.where(stays, centre, np.inf).min(axis=-1, keepdims=True)
        # In a random order, 1 / (stayers + 1) of the movers would rank below every stayer.
        by_chance = 1 / (stays.sum(axis=-1) + 1)
        return np.maximum(np.vecdot(self.averaging, centre < lowest) - by_chance, 0)


def _standardised(rows: Array) -> Array:
    mean = rows.mean(axis=1)
    centred = rows - mean[:, None]
    spread = np.sqrt(np.vecdot(centred, centred) / rows.shape[1])
    if not (varies := spread > 1e-5 * np.abs(mean)).all():
        centred, spread = centred[varies], spread[varies]
    centred /= spread[:, None]
    # Bounded, so that one odd sample does not get a slope of its own.
    return centred.clip(-4, 4, out=centred)
