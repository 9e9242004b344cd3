"""From a score among the fitted samples to an estimate for all of them."""

from collections.abc import Sequence

import attrs
import numpy as np

from perturbkit.estimation.estimates import Estimate, refusal
from perturbkit.estimation.nuisances import Nuisances
from perturbkit.estimation.problem import Problem
from perturbkit.inference.influence import Score
from perturbkit.simplex import Array
from perturbkit.study import Outcome

#: Levels or events are predicted exactly if the squared errors sum to less than this share of what
#: chance allows. Having seen no exception does not rule out about three: the rule of three.
EXACT, UNSEEN_EXCEPTIONS = 0.125, 4.0
#: The error of the share that moves counts in proportion to the effect. An estimate of this many
#: standard errors may be chance, so that much is taken off, or a rare part could never be found.
BY_CHANCE = 2.0
FEWEST_EFFECTIVE, MOST_UNMATCHED_UNNOTED = 3, 0.02

NOTES = {
    "undefined": "{n_undefined} sample(s) lack all the parts that would gain, so the change is "
    "undefined for them and they do not count as moving.",
    "few_effective": "The estimate rests on very few samples or groups.",
    "exact_fit": "This and the rest predict the outcome without error. The interval allows for the "
    "few exceptions that a study of this size could have missed.",
    "weighted_average": "The plain average is not identified, so this is an average weighted "
    "toward the samples where the data can show the effect.",
    "extrapolated": "Poor overlap: for {unmatched:.0%} of the samples that move, the outcome after "
    "the change is extrapolated.",
}


def summarise(
    problem: Problem,
    outcome: Outcome,
    counts: Sequence[dict[str, float]],
    rows: Array,
    nuisances: Nuisances,
    score: Score,
) -> list[Estimate]:
    """An estimate for each effect of a stack, or for the one. `rows` are the fitted samples.

    Samples at speed zero add nothing to a derivative. With p the share that moves and m marking
    them, the estimate is θp, with the influence m × IF + θ(m − p). A jump's is among the movers.
    """
    design, precision = nuisances.design, nuisances.precision
    score, is_exact = with_least_errors(score, outcome, nuisances)
    among, df = score.contributions(design, precision)
    leverage = score.leverage(design, precision)
    unit, value, variance = nuisances.unit, np.atleast_1d(score.value), design.variance(among)

    is_real = np.atleast_2d(nuisances.weights > 0)
    cells = (rows + problem.n_samples * np.arange(len(counts))[:, None])[is_real]
    contributions = np.zeros((len(counts), problem.n_samples))
    contributions.ravel()[cells] = np.atleast_2d(among)[is_real]
    share = np.ones(len(counts))
    if not nuisances.is_jump:
        moving = np.zeros(contributions.shape)
        moving.ravel()[cells] = 1
        share = problem.design.mean(moving)
        contributions *= share[:, None]
        moving -= share[:, None]
        size = np.sign(value) * np.sqrt(np.maximum(value**2 - BY_CHANCE**2 * variance, 0))
        contributions += problem.design.weigh(moving) * (size / problem.n_samples)[:, None]

    left_of_ell = nuisances.share_left(nuisances.ell, nuisances.ell_residual)
    columns = {
        "estimate": unit * value * share,
        "std_error": unit * np.sqrt(problem.design.variance(contributions)),
        "df": df,
        "estimate_among_moving": unit * value,
        "std_error_among_moving": unit * np.sqrt(variance),
        "n_effective": 1 / np.vecdot(leverage, leverage),
        "r2_outcome": 1 - nuisances.share_left(nuisances.y, nuisances.y_residual),
        "r2_l": 1 - left_of_ell,
        "l_residual_sd": np.sqrt(design.mean(nuisances.ell_residual**2)),
        "robustness_value": score.robustness_value(precision),
        "unmatched": score.unmatched,
        "is_exact": is_exact,
        "is_weighted": score.is_weighted,
    }
    table = np.column_stack(np.broadcast_arrays(*columns.values())).tolist()
    contributions = (unit * contributions).astype(np.float32)
    details = _details(problem, rows, nuisances, is_real)
    return [
        _estimate(own | dict(zip(columns, line, strict=True)), problem, errors, detail)
        for own, line, errors, detail in zip(counts, table, contributions, details, strict=True)
    ]


def with_least_errors(score: Score, outcome: Outcome, nuisances: Nuisances) -> tuple[Score, Array]:
    """Where levels or events are fitted exactly, errors as large as could have gone unseen."""
    if outcome.levels is None and outcome.events is None:
        return score, np.array(False)
    design, precision = nuisances.design, nuisances.precision
    if precision is None:
        seen = np.vecdot(score.errors, score.errors) / UNSEEN_EXCEPTIONS
        least = np.sqrt(UNSEEN_EXCEPTIONS / np.expand_dims(design.n_samples, -1))
    else:
        seen = design.mean((score.errors * precision) ** 2) / design.mean(precision)
        least = 1 / np.sqrt(precision)
    if not (is_exact := seen < EXACT).any():
        return score, is_exact
    errors = np.where(is_exact[..., None], least * np.sign(score.weights), score.errors)
    return attrs.evolve(score, errors=errors), is_exact


def _details(problem: Problem, rows: Array, fit: Nuisances, is_real: Array) -> list[Array | None]:
    if not problem.keep_details:
        return [None] * len(is_real)
    arrays = rows, fit.ell, fit.ell_residual, fit.y_residual * fit.unit
    stacked = np.array(arrays, dtype=np.float32).reshape(4, *is_real.shape)
    return [stacked[:, k, :size] for k, size in enumerate(is_real.sum(axis=1))]


def _estimate(
    numbers: dict[str, float], problem: Problem, contributions: Array, details: Array | None
) -> Estimate:
    is_exact, is_weighted = numbers.pop("is_exact"), numbers.pop("is_weighted")
    if not (np.isfinite(numbers["estimate"]) and 0 < numbers["std_error"] < np.inf):
        error = FloatingPointError("the estimate or its error is not a finite, positive number")
        return refusal(error, None, problem.n_samples)
    applies = {
        "undefined": numbers["n_undefined"],
        "few_effective": numbers["n_effective"] < FEWEST_EFFECTIVE,
        "exact_fit": is_exact,
        "weighted_average": is_weighted and problem.estimator.aims_at_plain_average,
        "extrapolated": numbers["unmatched"] > MOST_UNMATCHED_UNNOTED,
    }
    codes = tuple(code for code in NOTES if applies[code])
    note = " ".join(NOTES[code].format(**numbers) for code in codes)
    method = {"average": "weighted" if is_weighted else "plain"}
    return Estimate(numbers, "ok", note, contributions, details, codes, method)
