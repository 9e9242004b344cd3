"""The mean outcome after a finite step along a directional perturbation."""

from collections.abc import Sequence

import numpy as np

from perturbkit.errors import NotEstimableError
from perturbkit.estimation import terms as dictionary
from perturbkit.estimation.coordinates import locate
from perturbkit.estimation.curve import Curve
from perturbkit.estimation.estimates import Estimate, counts, refusal
from perturbkit.estimation.flexible import UNITS_PER_SHAPE, flexible_curve, spread_of_ell
from perturbkit.estimation.identification import MOST_OUTSIDE, MOST_STOPPED, Status, fitted_rows
from perturbkit.estimation.nuisances import Nuisances
from perturbkit.estimation.per_part.source import PerPart
from perturbkit.estimation.problem import Job, Problem
from perturbkit.estimation.sources import PER_PART, Map, checked_nuisances, finished, one_by_one
from perturbkit.estimation.summary import summarise
from perturbkit.simplex import Array

_HALVINGS = 13  # to find how far a sample gets, to four digits


class DoseResponse:
    """The fits for one effect and one set of samples."""

    def __init__(self, problem: Problem, job: Job, parallel: Map = one_by_one) -> None:
        self.problem = problem
        coordinates, w = locate(job.effect.among(problem.rows), problem.values)
        rows = fitted_rows(coordinates, problem.design)
        self._source = PerPart(problem, job, coordinates, w, rows, parallel)
        self._counts = counts(coordinates, problem.n_samples)
        self._curves = [
            [
                _curve(checked_nuisances(problem, self._source, k, r))
                for r in range(len(problem.folds))
            ]
            for k in range(len(problem.outcomes))
        ]
        first = self._curves[0][0].nuisances
        self._path, self._residual, self._scale = (
            first.path(),
            first.ell_residual,
            spread_of_ell(first),
        )

    def supported_doses(self) -> list[float]:
        """Zero, and four round steps each way, as far as the data reach."""
        doses, spread = [0.0], self._residual.std()
        for sign in (-1, 1):
            for reach in sign * spread * 1.25 * 0.8 ** np.arange(16):
                step = float(f"{reach / 4:.1e}")
                stopped = self._path.stops(4 * step).mean()
                if self._outside(4 * step) <= MOST_OUTSIDE and stopped <= MOST_STOPPED:
                    doses += [float(f"{k * step:.3g}") for k in (1, 2, 3, 4)]
                    break
        return sorted(doses)

    def estimates(self, dose: float) -> list[Estimate]:
        """The change in the mean of each outcome."""
        problem, n = self.problem, self.problem.n_samples
        if dose == 0:
            exact = {"estimate": 0.0, "std_error": 0.0, "df": problem.design.n_units - 1}
            nothing = Estimate(self._counts | exact, contributions=np.zeros(n, np.float32))
            return [finished(problem, [nothing], PER_PART)] * len(problem.outcomes)
        try:
            shift = self._shift(dose)
        except NotEstimableError as error:
            refused = refusal(error, self._source.coordinates, n)
            return [finished(problem, [refused], PER_PART)] * len(problem.outcomes)
        return [
            finished(problem, self._changes(outcome, curves, shift), PER_PART)
            for outcome, curves in enumerate(self._curves)
        ]

    def _changes(self, outcome: int, curves: Sequence[Curve], shift: Array) -> list[Estimate]:
        fixed = self.problem, self.problem.outcomes[outcome], [self._counts], [self._source.rows]
        return [summarise(*fixed, curve.nuisances, curve.change(shift))[0] for curve in curves]

    def _outside(self, shift: Array | float) -> float:
        low, high = np.quantile(self._residual / self._scale, [0.005, 0.995])
        moved = (self._residual + shift) / self._scale
        return float(((moved < low) | (moved > high)).mean())

    def _shift(self, dose: float) -> Array:
        """How far each sample gets: the dose, or as much of it as its path has room for."""
        stopped = self._path.stops(dose)
        if stopped.mean() > MOST_STOPPED:
            raise NotEstimableError(
                Status.UNSUPPORTED,
                f"A dose of {dose:g} leaves the domain: {stopped.sum()} of {len(stopped)} samples "
                "reach the end of their path first. Leave the doses out to get a range that the "
                "data support.",
                "leaves_domain",
            )
        shift = np.where(stopped, 0.0, dose)
        for halving in range(1, 1 + _HALVINGS * int(stopped.any())):
            trial = shift[stopped] + dose / 2**halving
            shift[stopped] = np.where(self._path.stops(trial, stopped), shift[stopped], trial)
        if (outside := self._outside(shift)) > MOST_OUTSIDE:
            raise NotEstimableError(
                Status.UNSUPPORTED,
                f"A step of {dose:g} takes {outside:.0%} of the samples beyond what the data show. "
                "Try a smaller one.",
                "beyond_data",
            )
        return shift


def _curve(nuisances: Nuisances) -> Curve:
    """The flexible curve, with the logs, roots and zeros of the shares that move most."""
    bundles = dictionary.of_shares(nuisances)[: nuisances.design.n_units // (2 * UNITS_PER_SHAPE)]
    terms = [term for bundle in bundles for term in bundle[:2]] + dictionary.absences(nuisances)
    curve = flexible_curve(nuisances)
    return curve.with_terms(terms) if terms else curve
