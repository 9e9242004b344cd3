"""Each effect's regression on the shared predictions and on controls of its own."""

import functools
from collections.abc import Sequence

import attrs
import numpy as np

from perturbkit.estimation.coordinates import Coordinates
from perturbkit.estimation.least_squares import LeastSquares
from perturbkit.estimation.linearisation import Linearised, linearise
from perturbkit.estimation.nuisances import SAMPLES_PER_CONTROL, Modifiers, Nuisances
from perturbkit.estimation.partialling import partial_out
from perturbkit.estimation.stack import StackedDesign
from perturbkit.estimation.whole_table.batch import Batch
from perturbkit.estimation.whole_table.controls import MOST_PICKED
from perturbkit.estimation.whole_table.shared_fits import SUMMARY_MODIFIERS
from perturbkit.simplex import Array
from perturbkit.study import Design

#: The ridge penalty on the controls, relative to their own sums of squares.
SHRINKAGE = 0.4
UNSHRUNK = 0
#: Fewer samples than this cannot afford a slope for each prediction, so they get their sum.
FEWEST_FOR_EACH_PREDICTION = 60


@attrs.frozen(eq=False)
class Member:
    """A job of a batch that can be estimated, and the samples to fit it on."""

    job: int
    coordinates: Coordinates
    rows: Array


class _Regression:
    """What a stack of effects and a single one have in common: all but their arrays' shape."""

    batch: Batch
    is_jump: bool
    design: Design
    fitted: Array  # the samples, in the order of the shared fits
    cells: Array  # their columns in the batch's tables
    ell: Array
    at_start: Array
    first: Array  # the covariates and the summaries
    picked: Array

    @property
    def rows(self) -> Array:
        """The fitted samples, by their places in the problem as it was given."""
        return self.batch.fits.order[self.fitted]

    def _base(self, design: Design) -> tuple[LeastSquares, LeastSquares]:
        """The regression on all but the predictions: unpenalised, and with its controls shrunk."""
        base = LeastSquares(np.concatenate([self.first, self.picked]), design)
        return base, self._shrunk(base)

    def _shrunk(self, base: LeastSquares) -> LeastSquares:
        is_control = np.arange(base.n_features) >= len(self.batch.fits.covariates) + UNSHRUNK
        return base.shrunk(SHRINKAGE * is_control)

    def _predictions(self, outcome: int, repeat: int) -> Array:
        predictions = self.batch.predictions(outcome, repeat).take(self.cells, axis=1)
        few = np.asarray(self.design.n_informative < FEWEST_FOR_EACH_PREDICTION)
        if len(predictions) > 1 and few.any():
            merged = np.zeros_like(predictions)
            merged[0] = predictions[1:].sum(axis=0) + predictions[0] / 2
            predictions = np.where(few[..., None], merged, predictions)
        return predictions

    def _nuisances(
        self,
        working: Linearised,
        predictions: Array,
        bases: tuple[LeastSquares, LeastSquares],
        modifiers: Modifiers,
        job: int,
    ) -> Nuisances:
        fits, controls, plain = self.batch.fits, bases[0].extended(predictions), None
        if self.design.groups is not None:
            covariates = self.first[: len(fits.covariates)]
            plain = LeastSquares(np.concatenate([covariates, predictions]), controls.design)
        partialled, ell_residual, y_residual = partial_out(
            self.ell, working.y, controls, fits.problem.n_samples, controls.on(bases[1]), plain
        )
        return Nuisances(
            is_jump=self.is_jump,
            design=self.design,
            y=working.y,
            unit=working.unit,
            precision=working.precision,
            ell=self.ell,
            at_start=self.at_start,
            centre=self.ell - ell_residual * controls.share_left[..., None],
            ell_residual=ell_residual,
            y_residual=y_residual,
            partialled=partialled,
            controls=controls,
            modifiers=modifiers,
            shares=self.batch.shares[: 0 if self.is_jump else 2].take(self.cells, axis=1),
            path=functools.cache(lambda: self.batch.path(job, self.fitted)),
        )


class Stack(_Regression):
    """Effects of one kind side by side. A family is linearised at the fit to the whole table."""

    def __init__(self, batch: Batch, members: Sequence[Member]) -> None:
        self.batch, self.members, self.is_jump = batch, members, members[0].coordinates.is_jump
        self.design = design = StackedDesign(batch.fits.problem.design, [m.rows for m in members])
        self.fitted, self._is_real = design.rows, design.is_real
        removal = batch.removal_of[[member.job for member in members]]
        self.cells = batch.removals.cells[removal[:, None], self.fitted]
        own = list(zip(members, self.fitted, strict=True))
        self.ell = np.array([member.coordinates.ell[rows] for member, rows in own])
        self.at_start = np.array([member.coordinates.at_start[rows] for member, rows in own])

        room = np.maximum(1, (design.n_informative + 1) // SAMPLES_PER_CONTROL).astype(int)
        summaries = batch.summaries[: room.max()].take(self.cells, axis=1)
        summaries[np.arange(len(summaries))[:, None] >= room] = 0
        self.first = np.concatenate([batch.fits.covariates.take(self.fitted, axis=1), summaries])
        self._first_fit = LeastSquares(self.first, design)
        self.picked = self._pick(np.minimum(room, MOST_PICKED))
        self._unweighted_bases: tuple[LeastSquares, LeastSquares] | None = None

    def nuisances(self, outcome: int, repeat: int) -> Nuisances:
        fits = self.batch.fits
        working = fits.working[outcome][repeat].among(self.fitted)
        if working.precision is None:
            bases = self._unweighted_bases = self._unweighted_bases or self._extend_first_fit()
        else:
            bases = self._base(self.design.reweighted(working.precision))
        # The whole table's modifiers still carry a trace of L. That is close enough for a scan.
        modifiers = attrs.evolve(fits.modifiers, columns=self.fitted)
        return self._nuisances(working, self._predictions(outcome, repeat), bases, modifiers, 0)

    def _extend_first_fit(self) -> tuple[LeastSquares, LeastSquares]:
        """The bases that serve every outcome whose samples have one precision."""
        base = self._first_fit.extended(self.picked)
        return base, self._shrunk(base)

    def _pick(self, most: Array) -> Array:
        """For each effect, the pooled features that best predict what is left of L."""
        batch, controls = self.batch, self.batch.fits.controls
        left = self.design.weigh(self._first_fit.residuals(self.ell[None])[0])
        left /= np.sqrt(np.vecdot(left, left))[:, None] + 1e-30
        sizes = self.design.n_samples
        shares = None if self.is_jump else self._on_all_samples(self._is_real / sizes[:, None])
        strengths = controls.strengths(self._on_all_samples(left), shares)
        blocks = []
        for k, member in enumerate(self.members):
            parts, rows, cells = batch.parts(member.job), self.fitted[k], self.cells[k]
            places = controls.picks(strengths[k], parts, most[k])
            blocks.append(controls.pooled(places, rows, batch.growth[cells]))
            if len(parts) > 1 and not self.is_jump:
                total, count = batch.shares[0, cells], max(2, most[k] // 2)
                blocks[k] = np.vstack(
                    [blocks[k], controls.inner(parts, rows, total, left[k], count)]
                )
        picked = np.zeros((max(map(len, blocks)), *self.fitted.shape), np.float32)
        for k, block in enumerate(blocks):
            picked[: len(block), k] = block
        return picked

    def _on_all_samples(self, values: Array) -> Array:
        wide = np.zeros((len(values), self.batch.fits.problem.n_samples), np.float32)
        wide[np.nonzero(self._is_real)[0], self.fitted[self._is_real]] = values[self._is_real]
        return wide


class Single(_Regression):
    """One effect of a stack on its own, with exact modifiers and a family fitted for it."""

    def __init__(self, stack: Stack, place: int) -> None:
        member = stack.members[place]
        size = len(member.rows)
        self.batch, self.is_jump, self._job = stack.batch, stack.is_jump, member.job
        self.coordinates, self.fitted = member.coordinates, member.rows
        self.design = stack.batch.fits.problem.design.among(member.rows)
        self.cells, self.ell, self.at_start = (
            array[place, :size] for array in (stack.cells, stack.ell, stack.at_start)
        )
        self.first, self.picked = stack.first[:, place, :size], stack.picked[:, place, :size]

    def nuisances(self, outcome: int, repeat: int) -> Nuisances:
        fits, predictions = self.batch.fits, self._predictions(outcome, repeat)
        working = fits.working[outcome][repeat].among(self.fitted)
        bases = self._base(self.design.reweighted(working.precision))
        centre = self.ell - bases[0].residuals(self.ell[None])[0]
        if working.precision is not None:
            covariates = self.first[: len(fits.covariates)]
            columns = np.concatenate([covariates, predictions, [centre, self.ell]])
            family = fits.problem.outcomes[outcome].among(self.fitted)
            working = linearise(family, self.design, columns)
            bases = self._base(self.design.reweighted(working.precision))
        modifiers = self._modifiers(np.array([predictions.sum(axis=0), centre]))
        return self._nuisances(working, predictions, bases, modifiers, self._job)

    def _modifiers(self, fitted_values: Array) -> Modifiers:
        batch, controls = self.batch, self.batch.fits.controls
        others = np.setdiff1d(controls.modifiers, controls.places_of(batch.parts(self._job)))
        logs = controls.pooled(others, self.fitted, batch.growth[self.cells])
        summaries = batch.summaries[:SUMMARY_MODIFIERS, self.cells]
        covariates = batch.fits.problem.features[self.fitted].T
        return Modifiers.of(
            covariates, np.concatenate([fitted_values, summaries, logs], dtype="f4")
        )
