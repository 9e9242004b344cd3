"""When an effect gets no estimate. Every rule and threshold of the engine stands here.

| status | code | rule |
|---|---|---|
| too_rare | few_moving | under FEWEST_MOVING samples move, or FEWEST_EACH_SIDE jump |
| too_rare | few_positions | nearly all moving samples sit at one position |
| too_rare | few_samples | the controls leave under FEWEST_RESIDUAL_DF degrees of freedom |
| too_rare | few_events | under FEWEST_EVENTS events, or samples outside the commonest level |
| no_overlap | few_staying | under FEWEST_EACH_SIDE samples sit where a jump lands |
| no_overlap | fixed_within | L varies within fewer than FEWEST_GROUPS people |
| no_overlap | predicted | W leaves under LEAST_LEFT of the variance of L |
| not_identified | on_boundary | under FEWEST_INTERIOR, or LEAST_INTERIOR, are off the boundary |
| no_overlap | unmatched | nonparametric: over MOST_UNMATCHED, or under FEWEST_COUNTERPARTS |
| not_identified | not_smooth | nonparametric: over MOST_AT_START, or over MOST_TIED |
| unsupported | leaves_domain | a dose stops over MOST_STOPPED of the samples |
| unsupported | beyond_data | a dose takes over MOST_OUTSIDE beyond the data |
| unsupported | few_have_amount | reallocation: under FEWEST_MOVING samples have the amount |
| unsupported | beyond_data | reallocation: over MOST_BEYOND, or a point in the POINT_TAIL |
| no_overlap | predicted | reallocation: the regression misses over MOST_MISSED of the change |
| constant_outcome | constant | the outcome does not vary among the fitted samples |

A count of samples must also come from FEWEST_GROUPS groups.
"""

import enum
from collections.abc import Sequence

import numpy as np

from perturbkit.errors import LawError, NotEstimableError
from perturbkit.estimation.coordinates import Coordinates
from perturbkit.simplex import Array
from perturbkit.study import Design, Outcome
from perturbkit.study.design import sums_by

#: Below these counts, even the t reference of `Score.contributions` no longer holds its level.
FEWEST_MOVING, FEWEST_EACH_SIDE, FEWEST_GROUPS, FEWEST_EVENTS = 15, 10, 5, 5
FEWEST_RESIDUAL_DF = 7
#: On the boundary W fixes L, so the estimate rests on the interior samples alone.
FEWEST_INTERIOR, LEAST_INTERIOR = 30, 0.1
#: With less left of L, its residual is mostly the error of the fit. Jumps are fitted less well.
LEAST_LEFT, LEAST_LEFT_OF_A_JUMP = 0.01, 0.04
#: Where more of a jump's movers than this resemble no sample on the other side, their plain
#: average would be an extrapolation, and only a weighted one is identified.
MOST_UNMATCHED = 0.25
#: The nonparametric comparison must rest on this many effective samples from the other side.
FEWEST_COUNTERPARTS = 5
#: A curve's mean derivative needs samples spread smoothly along their paths: no larger shares
#: than these on the boundary, or at one position.
MOST_AT_START, MOST_TIED = 0.01, 0.2
#: A finite step may stop this share of the samples at the end of their path, and take this share
#: outside the central 99% of the observed residuals of L.
MOST_STOPPED, MOST_OUTSIDE = 0.05, 0.10
#: A reallocation may take this share of the samples outside the region of all the samples. A single
#: composition must start and land clear of their outermost POINT_TAIL.
MOST_BEYOND, POINT_TAIL = 0.25, 0.01
#: More than rounding and the regression's jitter can lose of a change that is identified.
MOST_MISSED = 0.02

_COARSER = "Try a coarser rank, or a set of parts."


class Status(enum.StrEnum):
    """Whether a row has an estimate, and the kind of reason if it has none."""

    OK = "ok"
    TOO_RARE = "too_rare"
    NO_OVERLAP = "no_overlap"
    NOT_IDENTIFIED = "not_identified"
    CONSTANT_OUTCOME = "constant_outcome"
    UNSUPPORTED = "unsupported"
    FAILED = "failed"


def fitted_rows(coordinates: Coordinates, design: Design) -> Array:
    """The samples to fit on. Raises `NotEstimableError` where they cannot carry an estimate."""
    rows = np.flatnonzero(coordinates.moving | coordinates.landed)
    ell = coordinates.ell[rows]
    if not np.isfinite(ell).all():
        raise LawError("ℓ is not finite for some samples that move. Their speed should be zero.")
    if coordinates.is_jump:
        _check_both_sides(coordinates, design)
    else:
        _check_interior(coordinates, len(rows))
        _check_variation(coordinates, rows, design)
    if design.within is not None:
        _check_varies_within(ell, design.within[rows])
    return rows


def _check_both_sides(coordinates: Coordinates, design: Design) -> None:
    moving, landed = np.flatnonzero(coordinates.moving), np.flatnonzero(coordinates.landed)
    if lack := shortage(moving, design, FEWEST_EACH_SIDE, "would be changed"):
        raise NotEstimableError(Status.TOO_RARE, f"{lack} {_COARSER}", "few_moving")
    if lack := shortage(landed, design, FEWEST_EACH_SIDE, "are already in the changed state"):
        advice = "Nothing shows the outcome after the change: try an effect that moves by degrees."
        raise NotEstimableError(Status.NO_OVERLAP, f"{lack} {advice}", "few_staying")


def _check_interior(coordinates: Coordinates, n_moving: int) -> None:
    """At the start of a path, L is a function of W: what a learner leaves of it is error."""
    stuck = coordinates.ell[coordinates.moving & coordinates.at_start]
    interior = n_moving - len(stuck)
    if not len(stuck) or interior >= max(FEWEST_INTERIOR, LEAST_INTERIOR * n_moving):
        return
    # If they share one position, as the samples that lack a part do, they are a side to compare
    # with. That needs some others.
    if np.ptp(stuck) > 1e-9 or (not interior and n_moving >= FEWEST_MOVING):
        raise NotEstimableError(
            Status.NOT_IDENTIFIED,
            f"{len(stuck)} of {len(coordinates.ell)} samples have a zero that puts them at the "
            "very start of their path, where the rest of the composition fixes their position. "
            "Too few others are left. Try a coarser rank, or a set of common parts.",
            "on_boundary",
        )


def _check_variation(coordinates: Coordinates, rows: Array, design: Design) -> None:
    if lack := shortage(rows, design, FEWEST_MOVING, "would be changed"):
        if (coordinates.at_start & ~coordinates.moving).any():
            lack += " At a zero, a sample does not move."
        raise NotEstimableError(Status.TOO_RARE, f"{lack} {_COARSER}", "few_moving")
    ell = coordinates.ell[rows]
    middle = np.partition(ell, len(ell) // 2)[len(ell) // 2]
    tied = np.abs(ell - middle) <= 1e-12 * np.abs(ell).max()
    # Against samples that lack the part, this is a comparison of two sides. Otherwise it is a
    # slope, and a rarefied table leaves few counts above one to draw it through.
    fewest = FEWEST_EACH_SIDE if coordinates.at_start[rows[tied]].any() else 2
    if lack := shortage(rows[~tied], design, fewest, "differ in position"):
        raise NotEstimableError(Status.TOO_RARE, f"{lack} {_COARSER}", "few_positions")


def _check_varies_within(ell: Array, person: Array) -> None:
    one_of_theirs = np.zeros(person.max() + 1)
    one_of_theirs[person] = ell
    differs = np.abs(ell - one_of_theirs[person]) > 1e-9 * np.abs(ell).max()
    if (people := np.count_nonzero(sums_by(person, differs))) < FEWEST_GROUPS:
        raise NotEstimableError(
            Status.NO_OVERLAP,
            f"This varies within {people} person(s), and {FEWEST_GROUPS} are needed to compare "
            "people with themselves.",
            "fixed_within",
        )


def shortage(rows: Array, design: Design, fewest: int, which: str) -> str:
    """Why these samples are too few, if they are."""
    if len(rows) < fewest:
        return f"Too few samples {which}: {len(rows)}, where {fewest} are needed."
    fewest = min(fewest, FEWEST_GROUPS)
    groups = fewest if design.groups is None else np.count_nonzero(np.bincount(design.groups[rows]))
    if groups < fewest:
        return f"The samples that {which} come from only {groups} group(s); {fewest} are needed."
    return ""


def check_outcome(outcome: Outcome, rows: Array, design: Design) -> None:
    """Refuse an outcome that says nothing among the fitted samples."""
    if not varies(outcome.observations[rows], design.among(rows)):
        everywhere = f"in all {len(rows)} samples"
        where = everywhere if design.within is None else "within each person's samples"
        note = f"The outcome is the same {where} that would be fitted."
        raise NotEstimableError(Status.CONSTANT_OUTCOME, note, "constant")
    if (events := count_events(outcome, [rows])[0]) < FEWEST_EVENTS:
        what = "have the event" if outcome.events is not None else "differ from the commonest level"
        raise NotEstimableError(
            Status.TOO_RARE,
            f"Only {events:.0f} sample(s) {what}, where {FEWEST_EVENTS} are needed.",
            "few_events",
        )


def varies(y: Array, design: Design) -> Array:
    """Whether the fitted samples' outcomes differ, once the design's means are taken out."""
    spread = np.ptp(y, axis=-1)
    if design.within is None:
        return spread > 0
    return (spread > 0) & (np.abs(design.absorb(y)).max(axis=-1) > 1e-9 * spread)


def count_events(outcome: Outcome, fitted: Sequence[Array]) -> Array:
    """The events behind each effect, given its fitted rows. Infinite for a quantity."""
    # A difference has an honest error with few events among the fitted samples; a ratio has none.
    if outcome.is_linear:
        counted = [outcome.n_events()] * len(fitted)
    else:
        counted = [outcome.among(rows).n_events() for rows in fitted]
    return np.array([np.inf if count is None else count for count in counted])


def has_room(n_informative: Array, used: Array) -> Array:
    return n_informative - used >= FEWEST_RESIDUAL_DF


def has_overlap(share_left: Array, is_jump: bool) -> Array:
    return share_left >= (LEAST_LEFT_OF_A_JUMP if is_jump else LEAST_LEFT)


def check_fit(n_informative: Array, used: Array, share_left: Array, is_jump: bool) -> None:
    """Refuse where the controls leave no samples, or next to nothing of L, to learn from."""
    if not has_room(n_informative, used):
        raise NotEstimableError(
            Status.TOO_RARE,
            f"The samples leave about {n_informative:.0f} degrees of freedom, too few to adjust "
            "for the covariates as well. Use fewer covariates, or a coarser rank.",
            "few_samples",
        )
    if not has_overlap(share_left, is_jump):
        raise NotEstimableError(
            Status.NO_OVERLAP,
            f"The rest of the composition and the covariates predict this almost perfectly "
            f"(R² = {1 - share_left:.3f}), so its own effect cannot be told apart. Try it in a "
            "set with the parts that it goes with.",
            "predicted",
        )
