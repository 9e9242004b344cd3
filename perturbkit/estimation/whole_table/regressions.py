"""Each effect's regression on the shared predictions and on controls of its own."""

import functools
from collections.abc import Callable, Sequence

import attrs
import numpy as np

from perturbkit.estimation.coordinates import Coordinates
from perturbkit.estimation.least_squares import LeastSquares
from perturbkit.estimation.linearisation import Linearised, linearise
from perturbkit.estimation.nuisances import SAMPLES_PER_CONTROL, Modifiers, Nuisances
from perturbkit.estimation.partialling import partial_out
from perturbkit.estimation.path import Path
from perturbkit.estimation.stack import StackedDesign
from perturbkit.estimation.whole_table.batch import Batch
from perturbkit.estimation.whole_table.controls import MOST_PICKED
from perturbkit.estimation.whole_table.outcome_model import COMMUNITY
from perturbkit.estimation.whole_table.shared_fits import LOG_MODIFIERS, SUMMARY_MODIFIERS
from perturbkit.simplex import Array
from perturbkit.study import Design

#: The ridge penalty on the controls, relative to their own sums of squares.
SHRINKAGE = 0.4
#: Fewer samples than this cannot afford a slope for each prediction, so they get their sum.
FEWEST_FOR_EACH_PREDICTION = 150


@attrs.frozen(eq=False)
class Member:
    """A job of a batch that can be estimated, and the samples to fit it on."""

    job: int
    coordinates: Coordinates
    rows: Array


class _Base:
    """The regression on all but the predictions, and the same with its controls shrunk."""

    def __init__(self, fit: LeastSquares, n_covariates: int) -> None:
        is_control = np.arange(fit.n_features) >= n_covariates
        self.fit, self.shrunk = fit, functools.cache(lambda: fit.shrunk(SHRINKAGE * is_control))


class _Regression:
    """What a stack of effects and a single one have in common: all but their arrays' shape."""

    batch: Batch
    is_jump: bool
    design: Design
    fitted: Array  # the samples, in the order of the shared fits
    cells: Array  # their columns in the batch's tables
    ell: Array
    at_start: Array
    covariates: Array
    summaries: Array
    picked: Array

    @property
    def rows(self) -> Array:
        """The fitted samples, by their places in the problem as it was given."""
        return self.batch.fits.order[self.fitted]

    def _base(self, precision: Array | None) -> _Base:
        features = np.concatenate([self.covariates, self.summaries, self.picked])
        return _Base(
            LeastSquares(features, self.design.reweighted(precision)), len(self.covariates)
        )

    def _predictions(self, outcome: int, repeat: int) -> Array:
        predictions = self.batch.predictions(outcome, repeat).take(self.cells, axis=1)
        few = np.asarray(self.design.n_informative < FEWEST_FOR_EACH_PREDICTION)
        if len(predictions) > 1 and few.any():
            # The first lasso and the community each explain what the others do, and count half.
            merged = np.zeros_like(predictions)
            merged[0] = predictions.sum(axis=0) - predictions[[0, COMMUNITY]].sum(axis=0) / 2
            predictions = np.where(few[..., None], merged, predictions)
        return predictions

    def _nuisances(
        self,
        working: Linearised,
        locality: float,
        predictions: Array,
        base: _Base,
        modifiers: Modifiers,
        path: Callable[[], Path],
    ) -> Nuisances:
        controls, plain = base.fit.extended(predictions), None
        if self.design.groups is not None:
            plain = LeastSquares(np.concatenate([self.covariates, predictions]), controls.design)
        eased = (controls.on(base.shrunk()), locality) if locality else None
        size = self.batch.fits.problem.n_samples if working.precision is None else np.inf
        partialled, ell_residual, y_residual = partial_out(
            self.ell, working.y, controls, size, eased, plain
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
            path=path,
        )


class Stack(_Regression):
    """Effects of one kind side by side. A family is linearised at the fit to the whole table."""

    def __init__(self, batch: Batch, members: Sequence[Member]) -> None:
        self.batch, self.members, self.is_jump = batch, members, members[0].coordinates.is_jump
        self.design = design = StackedDesign(batch.fits.problem.design, [m.rows for m in members])
        self.fitted, self._is_real = design.rows, design.is_real
        removal = batch.removal_of[[member.job for member in members]]
        self.cells = batch.removals.cells.take(
            removal[:, None] * len(batch.fits.order) + self.fitted
        )
        own = list(zip(members, self.fitted, strict=True))
        self.ell = np.array([member.coordinates.ell.take(rows) for member, rows in own])
        self.at_start = np.array([member.coordinates.at_start.take(rows) for member, rows in own])

        room = np.maximum(1, (design.n_informative + 1) // SAMPLES_PER_CONTROL).astype(int)
        self.covariates = batch.fits.covariates.take(self.fitted, axis=1)
        self.summaries = batch.summaries[: room.max()].take(self.cells, axis=1)
        self.summaries[np.arange(len(self.summaries))[:, None] >= room] = 0
        first_fit = LeastSquares(np.concatenate([self.covariates, self.summaries]), design)
        self.picked = picked = self._pick(first_fit, np.minimum(room, MOST_PICKED))
        # One base serves every outcome whose samples all have the same precision.
        count = len(self.covariates)
        self._even_base = functools.cache(lambda: _Base(first_fit.extended(picked), count))

    def nuisances(self, outcome: int, repeat: int) -> Nuisances:
        shared = self.batch.fits.outcome(outcome, repeat)
        working, predictions = shared.working.among(self.fitted), self._predictions(outcome, repeat)
        base = self._even_base() if working.precision is None else self._base(working.precision)
        # The whole table's modifiers still carry a trace of L. That is close enough for a scan.
        modifiers = self.batch.fits.modifiers
        return self._nuisances(working, shared.locality, predictions, base, modifiers, _no_path)

    def _pick(self, first_fit: LeastSquares, most: Array) -> Array:
        """For each effect, the pooled features that best predict what is left of L."""
        batch, controls, design = self.batch, self.batch.fits.controls, self.design
        left = design.weigh(first_fit.residuals(self.ell[None])[0])
        left /= np.sqrt(np.vecdot(left, left))[:, None] + 1e-30
        shares = (
            None
            if self.is_jump
            else design.on_all(self._is_real / np.expand_dims(design.n_samples, -1))
        )
        strengths, blocks = controls.strengths(design.on_all(left), shares), []
        for k, member in enumerate(self.members):
            parts, rows, cells = batch.parts(member.job), self.fitted[k], self.cells[k]
            places = controls.picks(strengths[k], parts, most[k])
            block = controls.pooled(places, rows, batch.log_growth.take(cells))
            if len(parts) > 1 and not self.is_jump:
                total, count = batch.shares[0, cells], max(2, most[k] // 2)
                block = np.vstack([block, controls.inner(parts, rows, total, left[k], count)])
            blocks.append(block)
        picked = np.zeros((max(map(len, blocks)), *self.fitted.shape), np.float32)
        for k, block in enumerate(blocks):
            picked[: len(block), k] = block
        return picked


def _no_path() -> Path:
    raise TypeError("A stack has no one path. Leave the effects that need theirs to `score`.")


class Single(_Regression):
    """One effect of a stack on its own, with exact modifiers and a family fitted for it."""

    def __init__(self, stack: Stack, place: int) -> None:
        member = stack.members[place]
        self.batch, self.is_jump, self._job = stack.batch, stack.is_jump, member.job
        self.coordinates, self.fitted = member.coordinates, member.rows
        self.design = stack.batch.fits.problem.design.among(member.rows)
        own = np.s_[..., place, : len(member.rows)]
        self.cells, self.ell, self.at_start = stack.cells[own], stack.ell[own], stack.at_start[own]
        self.covariates, self.summaries = stack.covariates[own], stack.summaries[own]
        self.picked = stack.picked[own]

    def nuisances(self, outcome: int, repeat: int) -> Nuisances:
        fits, predictions = self.batch.fits, self._predictions(outcome, repeat)
        shared = fits.outcome(outcome, repeat)
        working = shared.working.among(self.fitted)
        base = self._base(working.precision)
        centre = self.ell - base.fit.residuals(self.ell[None])[0]
        if working.precision is not None:
            columns = np.concatenate([self.covariates, predictions, [centre, self.ell]])
            family = fits.problem.outcomes[outcome].among(self.fitted)
            working = linearise(family, self.design, columns)
            base = self._base(working.precision)
        modifiers = self._modifiers(np.array([predictions.sum(axis=0), centre], dtype=np.float32))
        path = functools.cache(functools.partial(self.batch.path, self._job, self.fitted))
        return self._nuisances(working, shared.locality, predictions, base, modifiers, path)

    def _modifiers(self, fitted_values: Array) -> Modifiers:
        batch, controls = self.batch, self.batch.fits.controls
        places = controls.commonest_logs(LOG_MODIFIERS, other_than=batch.parts(self._job))
        logs = controls.pooled(places, self.fitted, batch.log_growth[self.cells])
        summaries = batch.summaries[:SUMMARY_MODIFIERS].take(self.cells, axis=1)
        problem, others = batch.fits.problem, np.concatenate([fitted_values, summaries, logs])
        return Modifiers.of(problem.features[self.fitted], problem.depth_column, others)
