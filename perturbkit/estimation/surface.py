"""One regression of an outcome on a whole narrow composition, from which any change is read.

The model holds each part's log, root and share, so it contains both the log-ratio regression and
the regression on amounts. Bends and interactions join them as far as the samples allow, and
beyond that where the data call for them.
"""

import itertools
import math
from collections.abc import Callable

import attrs
import numpy as np

from perturbkit.estimation import identification, support
from perturbkit.estimation.least_squares import LeastSquares
from perturbkit.estimation.linearisation import linearise
from perturbkit.estimation.problem import Problem
from perturbkit.estimation.selection import threshold
from perturbkit.estimation.sieve import Sieve
from perturbkit.inference.influence import Score
from perturbkit.simplex import Array
from perturbkit.study import Outcome

#: Terms go in unasked while each has this many samples, or events; on evidence, down to the second.
SAMPLES_PER_TERM, FEWEST_PER_TERM = 8, 4
#: Each part's log, and each covariate, may bend at these of its quantiles.
KNOTS = (0.3, 0.7, 0.5, 0.1, 0.9)
#: This many zeros of a part get a level of their own.
FEWEST_ZEROS = 5
#: Products are tried among this many parts, the largest, and as many covariates.
MOST_CROSSED = 12
#: A bend in a part enters at this t. That is a low bar, because a missed bend biases the change at
#: one composition, and a needless one only widens its interval.
BEND_EVIDENCE = 2.2
MOST_ROUNDS = 12


@attrs.frozen(eq=False)
class _Factor:
    """A function of some rows of the points, whose rows are the shares and then the covariates."""

    rows: tuple[int, ...]
    shape: Callable[..., Array]

    def at(self, points: Array | list[Array]) -> Array:
        return self.shape(*(points[row] for row in self.rows))


#: A term is a product of factors.
_Term = tuple[_Factor, ...]


@attrs.frozen(eq=False)
class _Bundle:
    """Terms that enter together, once one has this t statistic; by default, one beyond chance."""

    terms: list[_Term]
    needed: float | None = None


class Surface:
    """The fit of one outcome. With `log_ratio`, it is the usual regression on log-ratios alone."""

    def __init__(self, problem: Problem, z: Array, outcome: Outcome, log_ratio: bool = False):
        self._z, self._features, self.design = z, problem.features.T, problem.design
        points = np.vstack([z.T, self._features])
        events = None if outcome.is_linear else outcome.n_events()
        information = self.design.n_informative if events is None else events
        room = information / SAMPLES_PER_TERM - problem.covariates.shape[1]

        # In an order that does not depend on how the columns were given.
        dictionary = _Dictionary(points, problem.part_order.tolist())
        self._terms, spare = dictionary.first_terms(room)
        if log_ratio:
            self._terms, spare = dictionary.log_ratios(), []
        controls, values = problem.covariates.T, _evaluated(self._terms, points)
        linearised = linearise(outcome, self.design, np.vstack([controls, values]))
        y, self.precision = linearised.y * linearised.unit, linearised.precision
        fit = LeastSquares(np.vstack([controls, values]), self.design.reweighted(self.precision))
        identification.check_fit(
            np.asarray(self.design.n_informative), fit.used, np.ones(()), False
        )
        self._sieve = Sieve(fit, y, tuple(range(len(controls), fit.n_features)))
        self._select(spare, points, information / FEWEST_PER_TERM)
        self._observed = _evaluated(self._terms, points)
        self._sizes = self._observed.std(axis=1) + 1e-12

    def change(self, before: Array, after: Array, averaging: Array) -> Score:
        """The mean of f(after, x) − f(before, x) over the samples, with these weights.

        The compositions are (n, d), or (1, d) for one that stands in for every sample's.
        """
        changed = set(np.flatnonzero((before != after).any(axis=0)))
        moved = [k for k, term in enumerate(self._terms) if any(changed & {*f.rows} for f in term)]
        terms = [self._terms[k] for k in moved]
        responses = np.zeros(self._observed.shape)
        start = (
            self._observed[moved] if np.array_equal(before, self._z) else self._at(before, terms)
        )
        responses[moved] = self._at(after, terms) - start
        score = self._sieve.score(responses, averaging)
        # The weights must recover the change in every term, or part of it is not identified.
        wanted = responses @ averaging
        missed = np.abs(self._observed @ score.weights - wanted) / self._sizes
        support.check_recovered(missed.max() / np.abs(wanted / self._sizes).max())
        return score

    def predict(self, z: Array) -> Array:
        """f at these compositions and the mean covariates, up to a constant."""
        points = [*z.T, *self.design.mean(self._features)[:, None] * np.ones(len(z))]
        return self._sieve.slopes() @ _evaluated(self._terms, points)

    def _at(self, z: Array, terms: list[_Term]) -> Array:
        return _evaluated(terms, [*z.T, *self._features], self.design.n_samples)

    def _select(self, bundles: list[_Bundle], points: Array, most: float) -> None:
        """Add, one at a time, the bundle with the term that has the most evidence."""
        candidates = [(term, bundle) for bundle in bundles for term in bundle.terms]
        values = _evaluated([term for term, _ in candidates], points)
        needed = np.array([bundle.needed or threshold(len(bundles)) for _, bundle in candidates])
        for _ in range(MOST_ROUNDS if candidates else 0):
            strength, room = self._sieve.evidence(values) / needed, int(most - self._sieve.fit.used)
            if room < 1 or strength.max() < 1:
                break
            best, bundle = candidates[strength.argmax()]
            added = [t for t in dict.fromkeys([best, *bundle.terms]) if t not in self._terms][:room]
            self._sieve = self._sieve.with_terms(_evaluated(added, points))
            self._terms += added


class _Dictionary:
    """All the terms that a surface may hold, scaled to the observed points."""

    def __init__(self, points: Array, parts: list[int]) -> None:
        self._points, self._parts = points, parts
        self._logs = {row: _Factor((row,), _log_of(points[row])) for row in parts}
        self._plain = {row: _Factor((row,), _centred(x)) for row, x in enumerate(points)}

    def log_ratios(self) -> list[_Term]:
        """The log of each part over the first."""
        first, *others = (self._logs[row] for row in self._parts)

        def ratio(log: _Factor) -> _Term:
            return (_Factor(log.rows + first.rows, lambda a, b: log.shape(a) - first.shape(b)),)

        return [ratio(log) for log in others]

    def first_terms(self, room: float) -> tuple[list[_Term], list[_Bundle]]:
        """The terms that there is room for, and the others in bundles that enter together."""
        points, parts, logs, plain = self._points, self._parts, self._logs, self._plain
        covariates = range(len(parts), len(points))
        curved = [row for row in covariates if len(np.unique(points[row])) > 2]
        crossed = sorted(parts, key=lambda row: -points[row].mean())[:MOST_CROSSED]
        with_covariates = list(itertools.product(crossed, covariates[:MOST_CROSSED]))
        pairs_of_covariates = itertools.combinations(covariates[:MOST_CROSSED], 2)

        terms: list[_Term] = [(logs[row],) for row in parts]
        terms += [
            (_Factor((row,), lambda share: share == 0),)
            for row in parts
            if np.count_nonzero(points[row] == 0) >= FEWEST_ZEROS
        ]
        tiers: list[list[_Term]] = [
            [(plain[row],) for row in parts],
            [(_Factor((row,), np.sqrt),) for row in parts],
            [(plain[row], plain[row]) for row in curved],
            [(logs[row], plain[covariate]) for row, covariate in with_covariates],
            [(logs[a], logs[b]) for a, b in itertools.combinations(crossed, 2)],
            [bend for row in curved for bend in self._bends(plain[row])[:3]],
            [(plain[a], plain[b]) for a, b in pairs_of_covariates],
        ]
        spare: list[_Bundle] = []
        for tier in tiers:
            if len(terms) + len(tier) <= room:
                terms += tier
            else:
                spare += [_Bundle([term]) for term in tier]
        spare += [
            _Bundle([*self._bends(logs[row]), (plain[row], plain[row])], BEND_EVIDENCE)
            for row in parts
        ]
        spare += [_Bundle(self._bends(plain[row])) for row in curved]
        spare += [_Bundle([(plain[a], plain[b])]) for a, b in with_covariates]
        spare += [
            _Bundle([(plain[a], logs[b]), (logs[a], plain[b]), (plain[a], plain[b])])
            for a, b in itertools.combinations(crossed, 2)
        ]
        return terms, spare

    def _bends(self, inner: _Factor) -> list[_Term]:
        """Smooth steps in a factor, each about as wide as its standard deviation."""
        values = inner.at(self._points)
        width = values.std() / 2 + 1e-12

        def bend(knot: float) -> _Term:
            return (_Factor(inner.rows, lambda x: np.tanh((inner.shape(x) - knot) / width)),)

        return [bend(knot) for knot in np.quantile(values, KNOTS)]


def _log_of(observed: Array) -> Callable[[Array], Array]:
    """A part's centred log. Zeros stand at half its least share, if the part has any.

    Otherwise the log is followed well below the least share, as a log-ratio model would be.
    """
    least = observed[observed > 0].min(initial=1.0)
    floor = least / (2 if (observed == 0).any() else 20)
    mean = np.log(np.maximum(observed, floor)).mean()
    return lambda share: np.log(np.maximum(share, floor)) - mean


def _centred(observed: Array) -> Callable[[Array], Array]:
    mean = observed.mean()
    return lambda values: values - mean


def _evaluated(terms: list[_Term], points: Array | list[Array], n: int | None = None) -> Array:
    """The terms (k, n) at the points, each factor computed once."""
    factors = {f: f.at(points) for f in dict.fromkeys(itertools.chain(*terms))}
    values = np.empty((len(terms), n or len(points[0])))
    for row, term in zip(values, terms, strict=True):
        row[:] = math.prod(factors[factor] for factor in term)
    return values
