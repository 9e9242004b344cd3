"""Cross-fitted nuisances from (Y, L, W), for any perturbation and any learner."""

import functools

import numpy as np

from perturbkit.estimation.coordinates import Coordinates, dense, learner_inputs, locate
from perturbkit.estimation.estimates import Estimate, refusal
from perturbkit.estimation.identification import fitted_rows
from perturbkit.estimation.least_squares import LeastSquares
from perturbkit.estimation.linearisation import linearise
from perturbkit.estimation.models import principal_axes
from perturbkit.estimation.nuisances import SAMPLES_PER_CONTROL, Modifiers, Nuisances, Partialled
from perturbkit.estimation.partialling import partial_out
from perturbkit.estimation.path import Path
from perturbkit.estimation.per_part.cross_fit import cross_fit
from perturbkit.estimation.per_part.default_learner import MOST_COLUMNS, expanded
from perturbkit.estimation.per_part.targets import Target
from perturbkit.estimation.problem import Job, Problem
from perturbkit.estimation.sources import PER_PART, Map, estimate_from, finished, one_by_one
from perturbkit.simplex import Array

MOST_CONTROLS, MOST_MODIFIERS = 48, 200
#: Each fold's predictions carry the other folds' noise, so the folds' errors are correlated. That
#: adds 1.3 / units to the variance for the mean alone, and about this much with a learner.
MIRRORED_UNITS = 4


def estimate_job(problem: Problem, job: Job, parallel: Map = one_by_one) -> list[Estimate]:
    """One estimate for each outcome."""
    coordinates = None
    try:
        coordinates, w = locate(job.effect.among(problem.rows), problem.values)
        rows = fitted_rows(coordinates, problem.design)
        problem.estimator.check(coordinates.among(rows))
        source = PerPart(problem, job, coordinates, w, rows, parallel)
    except Exception as error:
        refused = finished(problem, [refusal(error, coordinates, problem.n_samples)], PER_PART)
        return [refused] * len(problem.outcomes)
    repeats = range(len(problem.folds))
    return [
        finished(problem, [estimate_from(problem, source, outcome, r) for r in repeats], PER_PART)
        for outcome in range(len(problem.outcomes))
    ]


class PerPart:
    """The out-of-fold regressions of L and of every outcome on W, under every split.

    In a plain design, their residuals are those of double machine learning. Weights, fixed effects
    and families call for a regression that a learner cannot do. The predictions are then controls
    in that regression, beside a small basis in W.
    """

    def __init__(
        self,
        problem: Problem,
        job: Job,
        coordinates: Coordinates,
        w: Array,
        rows: Array,
        parallel: Map = one_by_one,
    ) -> None:
        self.problem, self.coordinates, self.rows = problem, coordinates, rows
        self._effect, self._design = job.effect, problem.design.among(rows)
        self._ell = coordinates.ell[rows].round(12)
        self._w = learner_inputs(w[rows], np.empty((len(rows), 0)))
        self._covariates = problem.covariates[rows].T
        self._outcomes = [outcome.among(rows) for outcome in problem.outcomes]

        values = np.array([self._ell, *(o.target(self._design)[0] for o in self._outcomes)])
        self._has_fixed_effects = problem.n_shifts > 0 or self._design.within is not None
        if self._has_fixed_effects:
            shifts = self._covariates[len(self._covariates) - problem.n_shifts :]
            values = LeastSquares(shifts, self._design).residuals(values).round(9)
        targets = [Target(row, problem.learner, self._design.weights) for row in values]
        x = learner_inputs(w[rows], problem.features[rows])
        self._predictions = [
            cross_fit(x, targets, folds[rows], problem.seed + repeat, parallel)
            for repeat, folds in enumerate(problem.folds)
        ]

    def nuisances(self, outcome: int, repeat: int) -> Nuisances:
        ell, design, family = self._ell, self._design, self._outcomes[outcome]
        predicted = np.array([self._predictions[repeat][k] for k in (0, 1 + outcome)])
        main = np.concatenate([self._covariates, predicted])
        working = linearise(family, design, np.concatenate([main, ell[None]]))
        weighted = design.reweighted(working.precision)
        basis = self._basis(int(weighted.n_informative // SAMPLES_PER_CONTROL))
        controls = LeastSquares(np.concatenate([main, basis]), weighted)
        if weighted.weights is None and not self._has_fixed_effects:
            left = [ell - predicted[0], working.y - predicted[1]]
            partialled = Partialled(
                left[0], left[0], left[1], lambda slope: left[1] - slope * left[0]
            )
            centre, widening = predicted[0], 1 + MIRRORED_UNITS / design.n_units
        else:
            plain = None if design.groups is None else LeastSquares(main, weighted)
            size = len(ell) if working.precision is None else np.inf
            partialled, *left = partial_out(ell, working.y, controls, size, None, plain)
            centre, widening = ell - partialled.instrument, 1.0
        path = None if self.coordinates.is_jump else self._path
        return Nuisances(
            is_jump=self.coordinates.is_jump,
            design=design,
            y=working.y,
            unit=working.unit,
            precision=working.precision,
            ell=ell,
            at_start=self.coordinates.at_start[self.rows],
            centre=centre,
            ell_residual=left[0],
            y_residual=left[1],
            partialled=partialled,
            controls=controls,
            modifiers=Modifiers.of(
                self.problem.features[self.rows],
                self.problem.depth_column,
                self._modifiers(predicted),
            ),
            shares=np.empty((0, len(ell))) if path is None else path.shares,
            path=lambda: self._path,
            widening=widening,
        )

    @functools.cached_property
    def _path(self) -> Path:
        rows = self.problem.rows[self.rows]
        z = self._effect.domain.project(dense(self.problem.table[rows]))
        return Path(self._effect.among(rows), z)

    @functools.cached_property
    def _features(self) -> Array:
        """The logs of W's columns, then their roots, then the columns themselves."""
        return expanded(self._w).reshape(-1, len(self._w)).astype(float)

    def _basis(self, room: int) -> Array:
        """As many of the features as there is room for, or else their principal components."""
        room = min(room, MOST_CONTROLS)
        return self._features[:room] if self._w.shape[1] <= room else self._components[:room]

    @functools.cached_property
    def _components(self) -> Array:
        logs = self._features[: self._w.shape[1]]
        centred = logs - logs.mean(axis=1, keepdims=True)
        centred /= centred.std(axis=1, keepdims=True) + 1e-30
        return principal_axes(centred, MOST_CONTROLS).T @ centred

    def _modifiers(self, predicted: Array) -> Array:
        logs = self._features[: self._w.shape[1]]
        if len(logs) <= MOST_COLUMNS:
            return np.concatenate([predicted, logs])
        common = np.argsort(-np.count_nonzero(self._w, axis=0), kind="stable")[:MOST_MODIFIERS]
        return np.concatenate([predicted, self._components[:8], logs[common]])
