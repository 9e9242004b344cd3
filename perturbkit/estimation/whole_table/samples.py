"""The samples that some effects of a batch are fitted on, and the columns of their regressions."""

import functools
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from perturbkit.estimation.coordinates import Coordinates
from perturbkit.estimation.least_squares import LeastSquares
from perturbkit.estimation.nuisances import SAMPLES_PER_CONTROL
from perturbkit.estimation.stack import StackedDesign
from perturbkit.estimation.whole_table.batch import Batch
from perturbkit.estimation.whole_table.cells import Cells
from perturbkit.estimation.whole_table.controls import Picks
from perturbkit.estimation.whole_table.outcome_model import COMMUNITY
from perturbkit.simplex import Array
from perturbkit.study import Design

#: Fewer samples than this cannot afford a slope for each prediction, so they get their sum.
FEWEST_FOR_EACH_PREDICTION = 150


@attrs.frozen(eq=False)
class Member:
    """A job of a batch that can be estimated, and the samples to fit it on."""

    job: int
    coordinates: Coordinates
    rows: Array


class Samples:
    """Effects of one kind side by side, in arrays (effects, m); or a single one, in arrays (m,).

    Attributes:
        fitted: The samples, in the order of the shared fits.
        room: How many controls of each kind an effect can afford.
    """

    #: With more samples in all than this, a stack's controls would not stay in the cache.
    MOST_CELLS = 50_000

    def __init__(self, batch: Batch, members: Sequence[Member], stacked: bool = True) -> None:
        self.batch, self.members, self.is_jump = batch, members, members[0].coordinates.is_jump
        everyone, self.fitted = batch.fits.problem.design, members[0].rows
        self.design: Design
        if stacked:
            self.design = StackedDesign(everyone, [member.rows for member in members])
            self.fitted = self.design.rows
        else:
            self.design = everyone.among(self.fitted)
        self.ell = self._own([member.coordinates.ell for member in members])
        self.at_start = self._own([member.coordinates.at_start for member in members])
        room = (self.design.n_informative + 1) // SAMPLES_PER_CONTROL
        self.room = np.maximum(1, room).astype(int)

    @functools.cached_property
    def rows(self) -> list[Array]:
        """Each effect's samples, by their places in the problem as it was given."""
        order = self.batch.fits.order
        return [order if len(m.rows) == len(order) else order[m.rows] for m in self.members]

    @functools.cached_property
    def cells(self) -> Cells:
        columns = self._own([self.batch.columns(member.job) for member in self.members])
        return Cells(self.batch, self.fitted, columns)

    @functools.cached_property
    def shares(self) -> Array:
        """The shares that move with L. A jump has none."""
        if self.is_jump:
            return np.empty((0, *self.fitted.shape))
        return self.cells.of(self.batch.shares)

    def regression(
        self, picks: Sequence[Picks] = (), precision: Array | None = None
    ) -> LeastSquares:
        """The regression on the covariates, the summaries and any picked features."""
        controls = self.cells.controls(self.room, picks)
        return LeastSquares(controls, self.design.reweighted(precision), overwrite=True)

    def predictions(self, outcome: int, repeat: int) -> Array:
        predictions = self.cells.of(self.batch.predictions(outcome, repeat))
        few = np.asarray(self.design.n_informative < FEWEST_FOR_EACH_PREDICTION)
        if len(predictions) > 1 and few.any():
            # The first lasso and the community each explain what the others do, and count half.
            merged = predictions.sum(axis=0) - (predictions[0] + predictions[COMMUNITY]) / 2
            if few.all():
                return merged[None]
            predictions[0, few], predictions[1:, few] = merged[few], 0
        return predictions

    def ell_column(self) -> Any:
        """L, in the form that suits `regression`."""
        return self.ell[None]

    def outcome_columns(self, outcome: int, repeat: int, y: Array) -> tuple[Any, Any]:
        """The outcome's predictions, and then L and y, in the form that suits `regression`."""
        return self.predictions(outcome, repeat), np.array([self.ell, y])

    def _own(self, by_effect: list[Array]) -> Array:
        """Each effect's values at its own samples."""
        if all(len(member.rows) == len(by_effect[0]) for member in self.members):
            return np.array(by_effect).reshape(self.fitted.shape)
        pairs = zip(by_effect, np.atleast_2d(self.fitted), strict=True)
        return np.array([values.take(rows) for values, rows in pairs]).reshape(self.fitted.shape)
