"""The mean outcome after a finite step along a directional perturbation."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from perturbkit.errors import InputError
from perturbkit.estimation.coordinates import split
from perturbkit.estimation.estimates import Estimate, Fit, counts, summarise
from perturbkit.estimation.per_part.nuisances import Regressions
from perturbkit.estimation.problem import Job, Problem
from perturbkit.simplex import Array

#: A step may run this share of the samples into the end of their path, where they stop.
MOST_STOPPED = 0.05
#: A step may take this share of them outside the central 99% of the observed residuals of L.
MOST_OUTSIDE = 0.10


class DoseResponse:
    """The fits for one effect and one set of samples."""

    def __init__(self, problem: Problem, job: Job) -> None:
        self.problem, self.effect = attrs.evolve(problem, estimator="nonparametric"), job.effect
        self.coordinates, w = split(job.effect, problem.values)
        self.fits = Regressions(self.problem, self.coordinates, w)
        self._z = job.effect.domain.project(problem.values[self.fits.rows].toarray())
        self._curve = self.fits.curve(0, 0, 0.0)

    def supported_doses(self) -> list[float]:
        """Zero, and four round steps each way, as far as the data reach."""
        doses, spread = [0.0], self._curve.residual.std()
        for sign in (-1, 1):
            for reach in sign * spread * 1.25 * 0.8 ** np.arange(16):
                step = float(f"{reach / 4:.1e}")
                if (
                    self._outside(4 * step) <= MOST_OUTSIDE
                    and self._stopped(self._z, 4 * step).mean() <= MOST_STOPPED
                ):
                    doses += [float(f"{k * step:.3g}") for k in (1, 2, 3, 4)]
                    break
        return sorted(doses)

    def estimates(self, doses: Sequence[float]) -> list[list[Estimate]]:
        """For each dose, the change in the mean of each outcome."""
        shifts = {dose: self._shift(dose) for dose in doses}
        usable = [dose for dose in doses if dose and self._outside(shifts[dose]) <= MOST_OUTSIDE]
        found: dict[float, list[Estimate]] = {dose: [] for dose in usable}
        for outcome, y in enumerate(self.fits.outcomes):
            by_repeat = []
            for repeat in range(len(self.problem.folds)):
                rest = self.fits.remainder(outcome, repeat, [shifts[dose] for dose in usable])
                curve, residuals = (
                    self.fits.curve(outcome, repeat, rest[0]),
                    self.fits.residuals(outcome, repeat),
                )
                scores = [
                    curve.change(shifts[dose], at - rest[0])
                    for dose, at in zip(usable, rest[1:], strict=True)
                ]
                by_repeat.append([Fit(score, *residuals) for score in scores])
            for dose, fits in zip(usable, zip(*by_repeat, strict=True), strict=True):
                found[dose].append(
                    summarise(self.problem, self.coordinates, self.fits.rows, y, fits)
                )
        return [
            found.get(dose) or [self._unfitted(dose)] * len(self.fits.outcomes) for dose in doses
        ]

    def _unfitted(self, dose: float) -> Estimate:
        n = self.problem.n_samples
        if dose == 0:
            exact = {"estimate": 0.0, "std_error": 0.0, "df": self.problem.design.n_units - 1}
            return Estimate(
                counts(self.coordinates, n) | exact, contributions=np.zeros(n, np.float32)
            )
        note = (
            f"A step of {dose:g} takes {self._outside(dose):.0%} of the samples beyond "
            "what the data show. Try a smaller one."
        )
        return Estimate(counts(self.coordinates, n), "unsupported", note)

    def _outside(self, shift: Array | float) -> float:
        residual, scale = self._curve.residual, self._curve.scale
        low, high = np.quantile(residual / scale, [0.005, 0.995])
        moved = (residual + shift) / scale
        return float(((moved < low) | (moved > high)).mean())

    def _stopped(self, z: Array, shift: Array | float) -> Array:
        effect: Any = self.effect
        with np.errstate(all="ignore"):
            ell, w = effect.phi(z)
            moved = effect.phi_inverse(ell + shift, w)
            return ~(effect.domain.contains(moved) & effect.moving(moved) & ~effect.at_start(moved))

    def _shift(self, dose: float) -> Array:
        """How far each sample gets: the dose, or as much of it as its path has room for."""
        stopped = self._stopped(self._z, dose)
        if stopped.mean() > MOST_STOPPED:
            raise InputError(
                f"A dose of {dose:g} leaves the domain: {stopped.sum()} of {len(stopped)} "
                "samples reach the end of their path first. Leave the doses out to get a range "
                "that the data support."
            )
        shift = np.where(stopped, 0.0, dose)
        for halving in range(1, 14 * int(stopped.any())):
            trial = shift[stopped] + dose / 2**halving
            shift[stopped] = np.where(self._stopped(self._z[stopped], trial), shift[stopped], trial)
        return shift
