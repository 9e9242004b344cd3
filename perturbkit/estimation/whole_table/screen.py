"""The shared fits of a table, and the estimates for a batch of parts."""

import functools
from collections import defaultdict
from collections.abc import Sequence

import attrs
import numpy as np
from scipy import sparse

from perturbkit.estimation.coordinates import Coordinates, split
from perturbkit.estimation.estimates import Estimate, Fit, for_each_outcome, refusal
from perturbkit.estimation.least_squares import LeastSquares
from perturbkit.estimation.problem import Job, Problem
from perturbkit.estimation.whole_table.controls import MOST_PICKED, SAMPLES_PER_CONTROL, Controls
from perturbkit.estimation.whole_table.features import Features, Removal
from perturbkit.estimation.whole_table.outcome_model import OutcomeModel, fit_fold
from perturbkit.estimation.whole_table.regression import PartRegression
from perturbkit.execution.workers import map_fits
from perturbkit.perturbations.shares import collapse
from perturbkit.simplex import Array


@attrs.define(eq=False)
class _Started:
    """A job half done: its first regression, which says what is left of L to pick features for."""

    removal: Removal
    coordinates: Coordinates
    rows: Array
    base: LeastSquares
    residual: Array


class SharedFits:
    """Everything that is fitted once for the whole table."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._column = np.argsort(problem.part_order)
        values = problem.values[:, problem.part_order].sorted_indices()
        shares = values.data / np.repeat(values.sum(axis=1), np.diff(values.indptr))
        self.features = features = Features(
            sparse.csr_array((shares, values.indices, values.indptr), values.shape)
        )
        covariates = problem.covariates[:, np.ptp(problem.covariates, axis=0) > 0]
        covariates = (covariates - covariates.mean(axis=0)) / covariates.std(axis=0)
        self.covariates = np.ascontiguousarray(covariates.T, dtype=np.float32)

        n_folds = problem.folds.max() + 1
        tasks = [None] + [
            (y, folds != k) for y in problem.y for folds in problem.folds for k in range(n_folds)
        ]
        shared = features, features.matrix.power(2), covariates
        fitted = iter(map_fits(_fit, shared, tasks))
        self.controls: Controls = next(fitted)
        self.models = [
            [
                OutcomeModel(features, [next(fitted) for _ in range(n_folds)], folds)
                for folds in problem.folds
            ]
            for _ in problem.y
        ]

    def estimate_jobs(self, jobs: Sequence[Job]) -> list[list[Estimate]]:
        """For each job, one estimate for each outcome. Jobs with one focus should be neighbours."""
        problem = self.problem
        remove = functools.cache(
            lambda focus: self.features.without(np.sort(self._column[list(focus)]))
        )
        removals = [remove(tuple(job.effect.focus())) for job in jobs]
        summaries = functools.lru_cache(1)(self.controls.summaries)
        results: dict[int, list[Estimate]] = {}
        started: dict[int, _Started] = {}
        known = self._coordinates(jobs, removals)
        for k, job in enumerate(jobs):
            coordinates = known.get(k)
            try:
                coordinates = coordinates or split(job.effect, problem.values, with_w=False)[0]
                rows = coordinates.fitted_rows(problem.design, problem.estimator == "nonparametric")
                controls = summaries(removals[k])[: max(1, len(rows) // SAMPLES_PER_CONTROL)]
                base = LeastSquares(
                    np.concatenate([_at(self.covariates, rows), _at(controls, rows)])
                )
                residual = base.residuals(coordinates.ell[None, rows])[0]
                started[k] = _Started(removals[k], coordinates, rows, base, residual)
            except Exception as error:
                results[k] = [refusal(error, coordinates, problem.n_samples)] * len(problem.y)
        strengths = self.controls.strengths(
            [s.residual for s in started.values()], [s.rows for s in started.values()]
        )
        predictions = functools.lru_cache(64)(OutcomeModel.without)
        for (k, begun), strength in zip(started.items(), strengths, strict=True):
            results[k] = self._finish(begun, strength, predictions)
        return [results[k] for k in range(len(jobs))]

    def _finish(
        self, job: _Started, strengths: Array, predictions: "functools._lru_cache_wrapper[Array]"
    ) -> list[Estimate]:
        problem, rows, binary = self.problem, job.rows, job.coordinates.binary
        most = min(MOST_PICKED, len(rows) // SAMPLES_PER_CONTROL)
        base = job.base.extended(self.controls.picked(strengths, job.removal, rows, most))
        if len(job.removal.parts) > 1 and not binary:
            base = base.extended(
                self.controls.within(job.removal, rows, job.residual, max(2, most // 2))
            )
        regression = PartRegression(
            job.coordinates.ell[rows],
            binary,
            base,
            len(self.covariates),
            problem.design.among(rows),
            problem.n_samples,
        )

        def fit(outcome: int, repeat: int) -> Fit:
            predicted = _at(predictions(self.models[outcome][repeat], job.removal), rows)
            return regression.fit(
                problem.y[outcome, rows], predicted, problem.estimator == "nonparametric"
            )

        return for_each_outcome(problem, job.coordinates, rows, fit)

    def _coordinates(self, jobs: Sequence[Job], removals: list[Removal]) -> dict[int, Coordinates]:
        """L for the jobs that need only the non-zero shares. Jobs of one kind share one call."""
        found: dict[int, Coordinates] = {}
        kinds = defaultdict(list)
        n, d = self.problem.n_samples, self.problem.n_parts
        for k, job in enumerate(jobs):
            if job.effect.share_only:
                size = len(removals[k].parts)
                kinds[job.kind, min(size, 2), min(d - size, 2)].append(k)
        for members in kinds.values():
            # The first row stands for every sample that has none of the parts.
            inside = np.concatenate([[0], *(removals[k].inside for k in members)])
            outside = np.concatenate([[1], *(removals[k].outside for k in members)])
            effect, z = collapse(jobs[members[0]].effect, inside, outside, d)
            try:
                with np.errstate(all="ignore"):
                    ell = effect.phi(z)[0]
                    together = Coordinates.of(effect, z, ell, (inside == 0) | (outside == 0))
            except Exception:
                continue  # each job then tries alone, and only those at fault fail
            first = 1
            for k in members:
                rows = removals[k].rows
                source = np.zeros(n, dtype=np.intp)
                source[rows] = np.arange(first, first + len(rows))
                found[k] = Coordinates(
                    together.binary, *(a.take(source) for a in together.arrays())
                )
                first += len(rows)
        return found


def _fit(
    shared: tuple[Features, sparse.csr_array, Array], task: tuple[Array, Array] | None
) -> object:
    return Controls(shared[0]) if task is None else fit_fold(*shared, *task)


def _at(values: Array, rows: Array) -> Array:
    return values if len(rows) == values.shape[1] else values.take(rows, axis=1)
