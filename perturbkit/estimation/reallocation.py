"""The change in each outcome under finite moves, in everyone or at one composition."""

from collections.abc import Sequence
from typing import Any, Protocol

import attrs
import numpy as np

from perturbkit.errors import NotEstimableError
from perturbkit.estimation import identification, support
from perturbkit.estimation.estimates import Estimate
from perturbkit.estimation.moves import Move, StepToward
from perturbkit.estimation.problem import Problem
from perturbkit.estimation.support import Region
from perturbkit.estimation.surface import Surface
from perturbkit.simplex import Array, closure
from perturbkit.study import Design, Outcome

#: A row says so if more than this share of its samples land beyond the data.
NOTED_BEYOND = 0.05
#: The best composition is sought inside all but this share, since a fit is worst at its edge.
BEST_TAIL = 0.1
#: This share of the folds chooses the best composition, and the rest estimate the gain.
CHOOSING = 0.4


@attrs.frozen(eq=False)
class Landing:
    """A move as it was made: from where, to where, and who is averaged over."""

    before: Array
    after: Array
    able: Array
    note: str = ""
    codes: tuple[str, ...] = ()


class Origin(Protocol):
    """Where moves start."""

    def landing(self, move: Move) -> Landing:
        """Make the move, or raise `NotEstimableError` if the data cannot follow it."""

    def n_able(self, move: Move) -> int: ...

    def own_error(self, move: Move, surface: Surface) -> Array | float:
        """Each sample's part in the error that comes from estimating the origin."""


class Everyone:
    """Each sample starts where it is."""

    def __init__(self, z: Array, totals: Array, design: Design) -> None:
        self._z, self._totals, self._design, self._region = z, totals, design, Region(z)

    def landing(self, move: Move) -> Landing:
        able, after = move.applied(self._z, self._totals)
        support.check_able(able, self._design, move.needs)
        outside = 1 - self._region.contains(after)[able].mean()
        support.check_landed(outside)
        notes = {}
        if not able.all():
            notes["some_lack_amount"] = (
                f"Describes the {able.sum():,} samples that have {move.needs}; "
                f"{(~able).sum():,} do not."
            )
        if outside > NOTED_BEYOND:
            notes["extrapolated"] = f"{outside:.0%} of those that move land beyond any sample."
        return Landing(self._z, after, able, " ".join(notes.values()), tuple(notes))

    def n_able(self, move: Move) -> int:
        return int(move.applied(self._z, self._totals)[0].sum())

    def own_error(self, move: Move, surface: Surface) -> float:
        return 0.0


class Point:
    """Every sample starts at one composition, in the table's units, and keeps its covariates."""

    name = "the given composition"

    def __init__(self, z: Array, totals: Array, design: Design, composition: Array) -> None:
        self._start, self._total = closure(composition)[None], design.mean(totals)[None]
        self._design, self._region = design, Region(z, identification.POINT_TAIL)

    def landing(self, move: Move) -> Landing:
        able, after = move.applied(self._start, self._total)
        if not able[0]:
            note = f"{self.name.capitalize()} does not have {move.needs}."
            raise NotEstimableError(identification.Status.UNSUPPORTED, note, "few_have_amount")
        support.check_point(self.name, self._region, self._start, after)
        everyone = np.ones(self._design.n_samples, dtype=bool)
        return Landing(self._start, after, everyone, f"At {self.name}.", ("at_point",))

    def n_able(self, move: Move) -> int:
        return self._design.n_samples * int(move.applied(self._start, self._total)[0][0])

    def own_error(self, move: Move, surface: Surface) -> Array | float:
        return 0.0


class Mean(Point):
    """Every sample starts at the mean composition, which is an estimate too."""

    name = "the mean composition"

    def __init__(self, z: Array, totals: Array, design: Design) -> None:
        mean, self._influence = mean_composition(z, design)
        super().__init__(z, totals, design, mean)

    def own_error(self, move: Move, surface: Surface) -> Array:
        """By the delta method, with a numerical slope in the log of each part's mean."""
        step, n_parts = 1e-5, self._start.shape[1]
        starts = closure(self._start * np.exp(step * np.eye(n_parts + 1, n_parts)))
        after = move.applied(starts, np.repeat(self._total, len(starts)))[1]
        changes = surface.predict(after) - surface.predict(starts)
        return (changes[:-1] - changes[-1]) / step @ self._influence


def mean_composition(z: Array, design: Design) -> tuple[Array, Array]:
    """The closed geometric mean, and each sample's part in the error of its logs (d, n).

    A part with zeros has the geometric mean of the samples that have it, times their share.
    """
    present = z.T > 0
    prevalence = design.mean(present)[:, None]
    divisor = np.where(prevalence > 0, prevalence, 1)
    logs = np.log(np.where(present, z.T, 1))
    centre = design.mean(logs)[:, None] / divisor
    influence = (present * (logs - centre + 1) - prevalence) / divisor
    return closure((np.exp(centre) * prevalence)[:, 0]), design.weigh(influence) / len(z)


def compositions(problem: Problem) -> tuple[Array, Array]:
    """The samples' shares (n, d), and their totals in the table's units."""
    amounts = problem.values.toarray().astype(float)
    return np.asfortranarray(closure(amounts)), amounts.sum(axis=1)


def estimate_moves(
    problem: Problem, origin: Origin, moves: Sequence[Move], log_ratio: bool = False
) -> list[list[Estimate]]:
    """The estimates by move, and then by outcome."""
    z, n = compositions(problem)[0], problem.n_samples
    surfaces = [_fitted(problem, z, outcome, log_ratio) for outcome in problem.outcomes]
    estimates = []
    for move in moves:
        try:
            landing = origin.landing(move)
        except NotEstimableError as refusal:
            counts = {"n": n, "n_moving": origin.n_able(move)}
            estimates.append([_refused(counts, refusal)] * len(surfaces))
            continue
        estimates.append([_estimate(surface, origin, move, landing) for surface in surfaces])
    return estimates


def best_composition(
    problem: Problem, outcome: Outcome, sign: float, amounts: Sequence[float]
) -> tuple[Array, list[Estimate]]:
    """Where sign × outcome is highest, and the change that each amount toward there brings.

    There is one split. Averaged over several, each sample's noise would both choose and judge, and
    under a null outcome the variance would be up to twice what the influence values say.
    """
    folds = problem.folds[0]
    chooses = folds < max(1, round(CHOOSING * (folds.max() + 1)))
    problem = attrs.evolve(problem, outcomes=[outcome])
    choosing, judging = (problem.among(np.flatnonzero(rows)) for rows in (chooses, ~chooses))
    z = compositions(choosing)[0]
    surface = _fitted(choosing, z, choosing.outcomes[0], log_ratio=False)
    if isinstance(surface, NotEstimableError):
        refused = _refused({"n": problem.n_samples}, surface)
        return np.full(problem.n_parts, np.nan), [refused] * len(amounts)
    candidates = z[Region(z, min(BEST_TAIL, 1 / problem.n_parts)).contains(z)]
    best = candidates[np.argmax(sign * surface.predict(candidates))]
    origin = Everyone(*compositions(judging), judging.design)
    found = estimate_moves(judging, origin, [StepToward(best, amount) for amount in amounts])
    return best, [_among_all(estimate, ~chooses) for (estimate,) in found]


def _fitted(
    problem: Problem, z: Array, outcome: Outcome, log_ratio: bool
) -> Surface | NotEstimableError:
    try:
        identification.check_outcome(outcome, np.arange(len(z)), problem.design)
        return Surface(problem, z, outcome, log_ratio)
    except NotEstimableError as refusal:
        return refusal


def _estimate(
    surface: Surface | NotEstimableError, origin: Origin, move: Move, landing: Landing
) -> Estimate:
    counts = {"n": len(landing.able), "n_moving": int(landing.able.sum())}
    if isinstance(surface, NotEstimableError):
        return _refused(counts, surface)
    design = surface.design
    weights = design.weigh(landing.able.astype(float))
    try:
        score = surface.change(landing.before, landing.after, weights / weights.sum())
    except NotEstimableError as refusal:
        return _refused(counts, refusal)
    contributions, df = score.contributions(design, surface.precision)
    contributions += origin.own_error(move, surface)
    error = np.sqrt(design.variance(contributions))
    numbers = counts | {"estimate": score.value, "std_error": error, "df": float(df)}
    return Estimate(
        numbers,
        note=landing.note,
        codes=landing.codes,
        contributions=contributions.astype(np.float32),
    )


def _refused(counts: dict[str, Any], why: NotEstimableError) -> Estimate:
    return Estimate(counts, why.status, why.note, codes=(why.code,))


def _among_all(estimate: Estimate, used: Array) -> Estimate:
    """An estimate from some of the samples, in which the others have no part."""
    contributions = None
    if estimate.contributions is not None:
        contributions = np.zeros(len(used), np.float32)
        contributions[used] = estimate.contributions
    numbers = estimate.numbers | {"n": len(used)}
    return attrs.evolve(estimate, numbers=numbers, contributions=contributions)
