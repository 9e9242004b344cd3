"""The terms that a `Surface` may hold, and their values at any compositions."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from perturbkit.simplex import Array

#: Each part's log, and each covariate, may bend at these of its quantiles.
KNOTS = (0.3, 0.7, 0.5, 0.1, 0.9)
#: This many zeros of a part get a level of their own.
FEWEST_ZEROS = 5
#: Products are tried among this many parts, the largest, and as many covariates.
MOST_CROSSED = 12
#: A bend in a part enters at this t. That is a low bar, because a missed bend biases the change at
#: one composition, and a needless one only widens its interval.
BEND_EVIDENCE = 2.2


@attrs.frozen(eq=False)
class Factor:
    """A function of the `inputs`, each of which is a row of the points or another factor."""

    shape: Callable[..., Array]
    inputs: tuple["int | Factor", ...]

    def reads(self, rows: set[int]) -> bool:
        return any(x.reads(rows) if isinstance(x, Factor) else x in rows for x in self.inputs)


#: A term is a product of factors.
Term = tuple[Factor, ...]


@attrs.frozen(eq=False)
class Bundle:
    """Terms that enter together, once one has this t statistic; by default, one beyond chance."""

    terms: list[Term]
    needed: float | None = None


class Points:
    """A row for each share and then for each covariate. Each factor is computed once."""

    def __init__(self, rows: Sequence[Array]) -> None:
        self.rows, self._known = rows, dict[Any, Array](enumerate(rows))

    def of(self, factor: int | Factor) -> Array:
        if isinstance(factor, Factor) and factor not in self._known:
            self._known[factor] = factor.shape(*map(self.of, factor.inputs))
        return self._known[factor]

    def values(self, terms: Sequence[Term]) -> Array:
        """The terms, (k, n). A row of one value stands for every sample's."""
        values = np.empty((len(terms), max(map(len, self.rows))))
        for row, (first, *others) in zip(values, terms, strict=True):
            row[:] = self.of(first)
            for other in others:
                row *= self.of(other)
        return values

    def moved(self, z: Array, changed: set[int]) -> "Points":
        """The points with the shares z, which differ from these only in the rows `changed`."""
        other = Points([*z.T, *self.rows[z.shape[1] :]])
        for factor, values in self._known.items():
            if isinstance(factor, Factor) and not factor.reads(changed):
                other._known[factor] = values
        return other


class Dictionary:
    """All the terms that a surface may hold, scaled to the observed points."""

    def __init__(self, rows: Sequence[Array], parts: list[int]) -> None:
        self._points, self._parts = Points(rows), parts
        self._logs = {row: Factor(_log_of(rows[row]), (row,)) for row in parts}
        self._plain = {row: Factor(_centred(x), (row,)) for row, x in enumerate(rows)}

    def log_ratios(self) -> list[Term]:
        """The log of each part over the first."""
        first, *others = (self._logs[row] for row in self._parts)
        return [(Factor(np.subtract, (log, first)),) for log in others]

    def first_terms(self, room: float) -> tuple[list[Term], list[Bundle]]:
        """The terms that there is room for, and the others in bundles that enter together."""
        points, parts, logs, plain = self._points.rows, self._parts, self._logs, self._plain
        covariates = range(len(parts), len(points))
        curved = [row for row in covariates if len(np.unique(points[row])) > 2]
        crossed = sorted(parts, key=lambda row: -points[row].mean())[:MOST_CROSSED]
        with_covariates = list(itertools.product(crossed, covariates[:MOST_CROSSED]))
        pairs_of_covariates = itertools.combinations(covariates[:MOST_CROSSED], 2)

        terms: list[Term] = [(logs[row],) for row in parts]
        terms += [
            (Factor(lambda share: share == 0, (row,)),)
            for row in parts
            if np.count_nonzero(points[row] == 0) >= FEWEST_ZEROS
        ]
        tiers: list[list[Term]] = [
            [(plain[row],) for row in parts],
            [(Factor(np.sqrt, (row,)),) for row in parts],
            [(plain[row], plain[row]) for row in curved],
            [(logs[row], plain[covariate]) for row, covariate in with_covariates],
            [(logs[a], logs[b]) for a, b in itertools.combinations(crossed, 2)],
            [bend for row in curved for bend in self._bends(plain[row])[:3]],
            [(plain[a], plain[b]) for a, b in pairs_of_covariates],
        ]
        spare: list[Bundle] = []
        for tier in tiers:
            if len(terms) + len(tier) <= room:
                terms += tier
            else:
                spare += [Bundle([term]) for term in tier]
        spare += [
            Bundle([*self._bends(logs[row]), (plain[row], plain[row])], BEND_EVIDENCE)
            for row in parts
        ]
        spare += [Bundle(self._bends(plain[row])) for row in curved]
        spare += [Bundle([(plain[a], plain[b])]) for a, b in with_covariates]
        spare += [
            Bundle([(plain[a], logs[b]), (logs[a], plain[b]), (plain[a], plain[b])])
            for a, b in itertools.combinations(crossed, 2)
        ]
        return terms, spare

    def _bends(self, inner: Factor) -> list[Term]:
        """Smooth steps in a factor, each about as wide as its standard deviation."""
        values = self._points.of(inner)
        width = values.std() / 4 + 1e-12
        return [(Factor(_logistic(knot, width), (inner,)),) for knot in np.quantile(values, KNOTS)]


def _logistic(knot: float, width: float) -> Callable[[Array], Array]:
    """A step from 0 to 1, written with exp because NumPy's tanh takes twice as long."""

    @np.errstate(over="ignore")
    def step(x: Array) -> Array:
        return 1 / (1 + np.exp((knot - x) / width))

    return step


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
