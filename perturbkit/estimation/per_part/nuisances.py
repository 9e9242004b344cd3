"""Cross-fitted estimation from (Y, L, W), for any perturbation and any learner."""

import functools

import numpy as np
from sklearn.utils.extmath import randomized_svd

from perturbkit.estimation import scores
from perturbkit.estimation.coordinates import Coordinates, check_overlap, learner_inputs, split
from perturbkit.estimation.estimates import Estimate, Fit, for_each_outcome, refusal
from perturbkit.estimation.least_squares import LeastSquares
from perturbkit.estimation.per_part.cross_fit import cross_fit
from perturbkit.estimation.per_part.targets import Target
from perturbkit.estimation.problem import Job, Problem
from perturbkit.simplex import Array


def estimate_job(problem: Problem, job: Job) -> list[Estimate]:
    """One estimate for each outcome."""
    coordinates = None
    try:
        coordinates, w = split(job.effect, problem.values)
        regressions = Regressions(problem, coordinates, w)
    except Exception as error:
        return [refusal(error, coordinates, problem.n_samples)] * len(problem.y)
    return for_each_outcome(problem, coordinates, regressions.rows, regressions.fit)


class Regressions:
    """The out-of-fold regressions of L and of every outcome on W, under every split."""

    def __init__(self, problem: Problem, coordinates: Coordinates, w: Array) -> None:
        self.problem, self.binary = problem, coordinates.binary
        self.nonparametric = problem.estimator == "nonparametric"
        self.rows = rows = coordinates.fitted_rows(problem.design, self.nonparametric)
        self.x = learner_inputs(w[rows], problem.covariates[rows])
        self.ell, self.outcomes = coordinates.ell[rows].round(12), problem.y[:, rows]
        self.design, self.folds = problem.design.among(rows), problem.folds[:, rows]
        # A jump's nonparametric estimate needs the outcome among those already at its end.
        train = self.ell == 1 if self.binary and self.nonparametric else None
        targets = [Target(self.ell, problem.learner)]
        targets += [Target(y, problem.learner, train) for y in self.outcomes]
        self.predictions = [
            self._cross_fit(self.x, targets, repeat) for repeat in range(len(self.folds))
        ]
        for predictions in self.predictions:
            check_overlap(self.ell, self.ell - predictions[0][0], self.binary)

    def residuals(self, outcome: int, repeat: int) -> tuple[Array, Array]:
        """r_L and r_Y."""
        predictions = self.predictions[repeat]
        return self.ell - predictions[0][0], self.outcomes[outcome] - predictions[1 + outcome][0]

    def fit(self, outcome: int, repeat: int) -> Fit:
        y, residuals = self.outcomes[outcome], self.residuals(outcome, repeat)
        centre, fitted = self.ell - residuals[0], y - residuals[1]
        if not self.nonparametric:
            return Fit(scores.partially_linear(*residuals), *residuals)
        if self.binary:
            basis = np.vstack([fitted, centre, self._summaries])[
                : max(1, int(self.ell.sum()) // 20)
            ]
            score, unmatched = scores.binary_one_step(y, self.ell, centre, basis, self.design)
            return Fit(score, *residuals, unmatched)
        # Trees have no derivative. A wide difference is the derivative of their moving average,
        # and Simpson's rule gives that average, so the two belong to one smooth function.
        width = 0.5 * residuals[0].std()
        rest = self.remainder(outcome, repeat, [-width, width])
        curve = self.curve(outcome, repeat, (4 * rest[0] + rest[1] + rest[2]) / 6)
        return Fit(curve.derivative((rest[2] - rest[1]) / (2 * width)), *residuals)

    def remainder(self, outcome: int, repeat: int, shifts: list[Array | float]) -> Array:
        """The learner's fit, at L and at L + shifts, to what the curve's basis leaves of Y."""
        curve = self.curve(outcome, repeat, 0.0)
        left = curve.fit.residuals(curve.y[None])[0]
        target = Target(left, self.problem.learner, also_at=[self.ell + shift for shift in shifts])
        (predicted,) = self._cross_fit(np.c_[self.ell, self.x], [target], repeat)
        predicted -= predicted[0].mean()
        # Kept only as far as it helps out of fold: a deep forest's noise would widen the interval.
        return predicted * np.clip(
            predicted[0] @ left / (predicted[0] @ predicted[0] + 1e-300), 0, 1
        )

    def curve(self, outcome: int, repeat: int, taken_out: Array | float) -> scores.Curve:
        centre, fitted = self.predictions[repeat][0][0], self.predictions[repeat][1 + outcome]
        modifiers = np.vstack([fitted, self._summaries])
        y, controls = self.outcomes[outcome] - taken_out, LeastSquares(np.vstack([fitted, centre]))
        return scores.Curve(
            y, self.ell, centre, self._scales[repeat], modifiers, controls, self.design
        )

    @functools.cached_property
    def _scales(self) -> list[Array]:
        """The mean distance of L from its centre, given W."""
        return [
            self._cross_fit(self.x, [Target(np.abs(self.ell - predictions[0][0]))], repeat)[0][0]
            for repeat, predictions in enumerate(self.predictions)
        ]

    @functools.cached_property
    def _summaries(self) -> Array:
        """W's leading principal components."""
        if not self.x.shape[1]:
            return self.x.T
        standardised = (self.x - self.x.mean(axis=0)) / self.x.std(axis=0)
        vectors, sizes, _ = randomized_svd(standardised, min(16, *self.x.shape), random_state=0)
        return vectors.T[sizes > 1e-4 * sizes[0]]

    def _cross_fit(self, x: Array, targets: list[Target], repeat: int) -> list[Array]:
        return cross_fit(x, targets, self.folds[repeat], self.problem.seed + repeat)
