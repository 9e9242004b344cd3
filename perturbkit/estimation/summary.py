"""From a score among the fitted samples to an estimate for all of them."""

from collections.abc import Sequence

import attrs
import numpy as np

from perturbkit.estimation.estimates import Contributions, Estimate, refusal
from perturbkit.estimation.nuisances import Nuisances
from perturbkit.estimation.problem import Problem
from perturbkit.estimation.stack import padded
from perturbkit.inference.influence import Score
from perturbkit.simplex import Array
from perturbkit.study import Design, Outcome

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
    rows: Sequence[Array],
    nuisances: Nuisances,
    score: Score,
) -> list[Estimate]:
    """An estimate for each effect of a stack, or for the one. `rows` has each one's samples.

    Samples at speed zero add nothing to a derivative. With p the share that moves and m marking
    them, the estimate is θp, with the influence m × IF + θ(m − p). A jump's is among the movers.
    """
    design, precision = nuisances.design, nuisances.precision
    score, is_exact = with_least_errors(score, outcome, nuisances)
    among, df = score.contributions(design, precision)
    among *= np.sqrt(nuisances.widening)
    leverage = score.leverage(design, precision)
    unit, value, variance = nuisances.unit, np.atleast_1d(score.value), design.variance(among)

    if nuisances.is_jump:
        share, per_weight = np.ones(len(rows)), np.zeros(len(rows))
        fitted, whole_variance = among, variance
    else:
        size = np.sign(value) * np.sqrt(np.maximum(value**2 - BY_CHANCE**2 * variance, 0))
        share, fitted, per_weight, whole_variance = _of_everyone(
            problem.design, design, rows, np.atleast_2d(among), size
        )

    columns = {
        "estimate": unit * value * share,
        "std_error": unit * np.sqrt(whole_variance),
        "df": df,
        "estimate_among_moving": unit * value,
        "std_error_among_moving": unit * np.sqrt(variance),
        "n_effective": 1 / np.vecdot(leverage, leverage),
        "r2_outcome": 1 - nuisances.share_left(nuisances.y, nuisances.y_residual),
        "r2_l": 1 - nuisances.left_of_ell,
        "l_residual_sd": np.sqrt(design.mean(nuisances.ell_residual**2)),
        "robustness_value": score.robustness_value(precision),
        "unmatched": score.unmatched,
        "is_exact": is_exact,
        "is_weighted": score.is_weighted,
    }
    table = np.column_stack(np.broadcast_arrays(*columns.values())).tolist()
    fitted = np.multiply(np.atleast_2d(fitted), unit, dtype=np.float32)
    contributions = [
        Contributions(problem.design, own, values[: len(own)], rest).smallest()
        for own, values, rest in zip(rows, fitted, (unit * per_weight).tolist(), strict=True)
    ]
    details = _details(rows, nuisances) if problem.keep_details else [None] * len(rows)
    return [
        _estimate(own | dict(zip(columns, line, strict=True)), problem, errors, detail)
        for own, line, errors, detail in zip(counts, table, contributions, details, strict=True)
    ]


def _of_everyone(
    everyone: Design, design: Design, rows: Sequence[Array], among: Array, size: Array
) -> tuple[Array, Array, Array, Array]:
    """For θp: p, the two parts of its `Contributions`, and its variance.

    With k = size / n, a sample's part in the error is a − kpw, where a = p × IF + kw for those that
    are fitted and 0 for the others. With W each unit's whole weight, the sum of squares over the
    units is Σ a² − 2kp Σ aW + (kp)² Σ W², in which only the fitted samples need to be visited.
    """
    fitted, is_real = padded(rows)
    weights = everyone.weigh(np.ones(everyone.n_samples))
    of_unit = everyone.total(weights)
    own_weights = weights[fitted] * is_real
    share, k = own_weights.sum(axis=1) / everyone.n_samples, size / everyone.n_samples
    a = among * share[:, None] + own_weights * k[:, None]
    with_units = np.vecdot(a, everyone.spread(of_unit)[fitted])
    kp = k * share
    return share, a, -kp, design.variance(a) - 2 * kp * with_units + kp**2 * (of_unit @ of_unit)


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


def _details(rows: Sequence[Array], fit: Nuisances) -> list[Array]:
    arrays = np.atleast_2d(fit.ell, fit.ell_residual, fit.y_residual * fit.unit)
    return [
        np.array([own, *(values[k, : len(own)] for values in arrays)], dtype=np.float32)
        for k, own in enumerate(rows)
    ]


def _estimate(
    numbers: dict[str, float],
    problem: Problem,
    contributions: Array | Contributions,
    details: Array | None,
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
