"""Each effect's regression on the shared predictions and on controls of its own."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from perturbkit.estimation.least_squares import LeastSquares
from perturbkit.estimation.linearisation import Linearised, linearise
from perturbkit.estimation.nuisances import Modifiers, Nuisances
from perturbkit.estimation.partialling import partial_out
from perturbkit.estimation.path import Path
from perturbkit.estimation.whole_table.controls import Picks
from perturbkit.estimation.whole_table.samples import Samples
from perturbkit.estimation.whole_table.shared_fits import LOG_MODIFIERS, SUMMARY_MODIFIERS
from perturbkit.simplex import Array

#: The ridge penalty on the controls, relative to their own sums of squares.
SHRINKAGE = 0.4


class _Base:
    """The regression on all but the predictions, and the same with its controls shrunk."""

    def __init__(self, fit: LeastSquares, n_covariates: int) -> None:
        self.fit, self._is_control = fit, np.arange(fit.n_features) >= n_covariates

    @functools.cached_property
    def shrunk(self) -> LeastSquares:
        return self.fit.shrunk(SHRINKAGE * self._is_control)


class _Regression:
    """What a stack of effects and a single one have in common: all but their arrays' shape."""

    def __init__(self, samples: Samples, picks: Sequence[Picks]) -> None:
        self.samples, self.picks, self.batch = samples, picks, samples.batch
        self._even_base: _Base | None = None

    def _base(self, precision: Array | None) -> _Base:
        """One base serves every outcome whose samples all have the same precision."""
        if precision is None and self._even_base:
            return self._even_base
        fit = self.samples.regression(self.picks, precision)
        base = _Base(fit, len(self.batch.fits.covariates))
        if precision is None:
            self._even_base = base
        return base

    def _covariates_and_predictions(self, outcome: int, repeat: int) -> Array:
        covariates = self.batch.fits.covariates.take(self.samples.fitted, axis=1)
        return np.concatenate([covariates, self.samples.predictions(outcome, repeat)])

    def _nuisances(
        self,
        outcome: int,
        repeat: int,
        working: Linearised,
        modifiers: Modifiers,
        path: Callable[[], Path],
    ) -> Nuisances:
        samples, base = self.samples, self._base(working.precision)
        predictions, pair = samples.outcome_columns(outcome, repeat, working.y)
        controls, plain = base.fit.extended(predictions), None
        if samples.design.groups is not None:
            plain = LeastSquares(self._covariates_and_predictions(outcome, repeat), controls.design)
        locality = self.batch.fits.outcome(outcome, repeat).locality
        eased = (controls.on(base.shrunk), locality) if locality else None
        size = self.batch.fits.problem.n_samples if working.precision is None else np.inf
        partialled, ell_residual, y_residual = partial_out(
            samples.ell, working.y, controls, size, eased, plain, pair
        )
        return Nuisances(
            is_jump=samples.is_jump,
            design=samples.design,
            y=working.y,
            unit=working.unit,
            precision=working.precision,
            ell=samples.ell,
            at_start=samples.at_start,
            centre=samples.ell - ell_residual * controls.share_left[..., None],
            ell_residual=ell_residual,
            y_residual=y_residual,
            partialled=partialled,
            controls=controls,
            modifiers=modifiers,
            shares=samples.shares,
            path=path,
        )


class Stack(_Regression):
    """Effects of one kind side by side. A family is linearised at the fit to the whole table."""

    def nuisances(self, outcome: int, repeat: int) -> Nuisances:
        working = self.batch.fits.outcome(outcome, repeat).working.among(self.samples.fitted)
        # The whole table's modifiers still carry a trace of L. That is close enough for a scan.
        return self._nuisances(outcome, repeat, working, self.batch.fits.modifiers, _no_path)


def _no_path() -> Path:
    raise TypeError("A stack has no one path. Leave the effects that need theirs to `score`.")


class Single(_Regression):
    """One effect of a stack on its own, with exact modifiers and a family fitted for it."""

    def __init__(self, stack: Stack, place: int) -> None:
        member = stack.samples.members[place]
        super().__init__(Samples(stack.batch, [member], stacked=False), [stack.picks[place]])
        self.coordinates, self.rows, self._job = (
            member.coordinates,
            self.samples.rows[0],
            member.job,
        )
        self._path = functools.cache(functools.partial(self.batch.path, member.job, member.rows))

    def nuisances(self, outcome: int, repeat: int) -> Nuisances:
        fits, samples = self.batch.fits, self.samples
        working = fits.outcome(outcome, repeat).working.among(samples.fitted)
        centre = samples.ell - self._base(working.precision).fit.residuals(samples.ell[None])[0]
        if working.precision is not None:
            columns = [*self._covariates_and_predictions(outcome, repeat), centre, samples.ell]
            family = fits.problem.outcomes[outcome].among(samples.fitted)
            working = linearise(family, samples.design, np.array(columns))
        predicted = samples.predictions(outcome, repeat).sum(axis=0)
        modifiers = self._modifiers(np.array([predicted, centre], dtype=np.float32))
        return self._nuisances(outcome, repeat, working, modifiers, self._path)

    def _modifiers(self, fitted_values: Array) -> Modifiers:
        batch, samples, controls = self.batch, self.samples, self.batch.fits.controls
        places = controls.commonest_logs(LOG_MODIFIERS, other_than=batch.parts(self._job))
        logs = controls.pooled(places, samples.fitted, samples.cells.of(batch.log_growth))
        summaries = samples.cells.of(batch.summaries[:SUMMARY_MODIFIERS])
        problem, others = batch.fits.problem, np.concatenate([fitted_values, summaries, logs])
        return Modifiers.of(problem.features[samples.fitted], problem.depth_column, others)
