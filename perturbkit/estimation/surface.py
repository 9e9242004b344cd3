"""One regression of an outcome on a whole narrow composition, from which any change is read.

The model holds each part's log, root and share, so it contains both the log-ratio regression and
the regression on amounts. Bends and interactions join them as far as the samples allow, and
beyond that where the data call for them.
"""

import functools

import numpy as np

from perturbkit.estimation import identification, support
from perturbkit.estimation.least_squares import LeastSquares
from perturbkit.estimation.linearisation import linearise
from perturbkit.estimation.problem import Problem
from perturbkit.estimation.selection import threshold
from perturbkit.estimation.sieve import Sieve
from perturbkit.estimation.surface_terms import Bundle, Dictionary, Points
from perturbkit.inference.influence import Score
from perturbkit.simplex import Array
from perturbkit.study import Outcome

#: Terms go in unasked while each has this many samples, or events; on evidence, down to the second.
SAMPLES_PER_TERM, FEWEST_PER_TERM = 8, 4
MOST_ROUNDS = 12


class Surface:
    """The fit of one outcome. With `log_ratio`, it is the usual regression on log-ratios alone."""

    def __init__(self, problem: Problem, z: Array, outcome: Outcome, log_ratio: bool = False):
        self._z, self._features, self.design = z, problem.features.T, problem.design
        self._rows = [*z.T, *self._features]
        events = None if outcome.is_linear else outcome.n_events()
        information = self.design.n_informative if events is None else events

        # In an order that does not depend on how the columns were given.
        dictionary = Dictionary(self._rows, problem.part_order.tolist())
        room = information / SAMPLES_PER_TERM - problem.covariates.shape[1]
        first = (dictionary.log_ratios(), []) if log_ratio else dictionary.first_terms(room)
        self._terms, spare = first
        controls = problem.covariates.T
        columns = np.vstack([controls, Points(self._rows).values(self._terms)])
        linearised = linearise(outcome, self.design, columns)
        y, self.precision = linearised.y * linearised.unit, linearised.precision
        fit = LeastSquares(columns, self.design.reweighted(self.precision))
        identification.check_fit(
            np.asarray(self.design.n_informative), fit.used, np.ones(()), False
        )
        sieve = Sieve(fit, y, tuple(range(len(controls), fit.n_features)))
        sieve = self._selected(sieve, spare, information / FEWEST_PER_TERM)

        # What every change shares. The terms come last among the features.
        self._fit, self._n_controls = sieve.fit, len(controls)
        self._slopes, self._errors = sieve.slopes(), sieve.errors()
        self._points = Points(self._rows)
        self._observed = self._points.values(self._terms)
        self._sizes = self._observed.std(axis=1) + 1e-12

    def change(self, before: Array, after: Array, averaging: Array) -> Score:
        """The mean of f(after, x) − f(before, x) over the samples, with these weights.

        The compositions are (n, d), or (1, d) for one that stands in for every sample's.
        """
        moved, responses = self._responses(before, after)
        responses = np.broadcast_to(responses, (len(moved), len(averaging)))
        wanted = np.zeros(len(self._terms))
        wanted[moved] = responses @ averaging
        functional = np.concatenate([np.zeros(self._n_controls), wanted])
        # The weights must recover the change in every term, or part of it is not identified.
        recovered = self._fit.recovered(functional)[self._n_controls :]
        missed = np.abs(recovered - wanted) / self._sizes
        support.check_recovered(missed.max() / np.abs(wanted / self._sizes).max())

        weights, value = self._fit.weights(functional), float(self._slopes @ wanted)
        spread = averaging * (self._slopes[moved] @ responses - value)
        if self.design.groups is None:
            return Score(value, weights, self._errors_of_samples, spread)
        return Score(value, weights, self._fit.undo_leverage(self._errors, weights), spread)

    def predict(self, z: Array) -> Array:
        """f at these compositions and the mean covariates, up to a constant."""
        points = Points([*z.T, *self.design.mean(self._features)[:, None]])
        return self._slopes @ points.values(self._terms)

    @functools.cached_property
    def _errors_of_samples(self) -> Array:
        """A lone sample's leverage, unlike a group's, is the same for every change."""
        return self._fit.undo_leverage(self._errors, np.ones(self.design.n_samples))

    def _responses(self, before: Array, after: Array) -> tuple[list[int], Array]:
        """The positions of the terms that change, and by how much in each sample."""
        changed = set(np.flatnonzero((before != after).any(axis=0)).tolist())
        moved = [k for k, term in enumerate(self._terms) if any(f.reads(changed) for f in term)]
        terms = [self._terms[k] for k in moved]
        is_observed = np.array_equal(before, self._z)
        start = self._points if is_observed else Points([*before.T, *self._features])
        responses = start.moved(after, changed).values(terms)
        responses -= self._observed[moved] if is_observed else start.values(terms)
        return moved, responses

    def _selected(self, sieve: Sieve, bundles: list[Bundle], most: float) -> Sieve:
        """Add, one at a time, the bundle with the term that has the most evidence."""
        candidates = [(term, bundle) for bundle in bundles for term in bundle.terms]
        values = list(Points(self._rows).values([term for term, _ in candidates]))
        needed = np.array([bundle.needed or threshold(len(bundles)) for _, bundle in candidates])
        for _ in range(MOST_ROUNDS if candidates else 0):
            strength, room = sieve.evidence(values) / needed, int(most - sieve.fit.used)
            if room < 1 or strength.max() < 1:
                break
            best, bundle = candidates[strength.argmax()]
            added = [t for t in dict.fromkeys([best, *bundle.terms]) if t not in self._terms][:room]
            sieve = sieve.with_terms(Points(self._rows).values(added))
            self._terms += added
        return sieve
