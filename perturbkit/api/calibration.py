"""`calibrate`: can these p-values and intervals be trusted on this table?"""

from collections.abc import Sequence
from typing import Any, Unpack

import attrs
import numpy as np
import pandas as pd
from scipy import special

from perturbkit import defaults, registry
from perturbkit.api.analysis import screen_request, set_up
from perturbkit.api.display import CalibrationDisplay
from perturbkit.api.effect_trials import try_effects
from perturbkit.api.keywords import OptionKeywords, takes_options
from perturbkit.api.options import Options
from perturbkit.api.plan import Description, Plan
from perturbkit.api.progress import progress_bar
from perturbkit.errors import InputError
from perturbkit.estimation import simulation
from perturbkit.execution import workers
from perturbkit.findings.questions import SIGNIFICANT, Setting
from perturbkit.findings.trials import Trials
from perturbkit.inference import intervals
from perturbkit.study import Outcome, as_table
from perturbkit.study.lineage import clades_of

_POWER = 0.8
#: A rate may be this far from its target and still count as right.
_TOLERANCE = 0.01
#: The chance that a verdict condemns an analysis whose every rate is right.
_FALSE_ALARM = 0.02
#: With wider margins than these, a verdict says that the draws were too few.
_WIDEST_MARGIN, _FEWEST_PLANTED = 0.05, 16


@attrs.frozen(eq=False, repr=False)
class Calibration(CalibrationDisplay):
    """The analysis, tried on outcomes whose effects are known.

    Attributes:
        nulls: A row for each estimate of an effect that is truly zero, with its `draw`, `noise`
            and `unit`: the outcome's standard deviation, or 1 on a log scale.
        planted: A row for each estimate of a planted effect, with its `truth`.
        description: What was analysed.
        trials: A row for each trial of one of the three questions: its `errors` and its `power`.
        power: With `samples`, a row for each size of study, and the share of them in which:
            `overall`, the overall test finds the arms' difference; `differs`, a changed part is
            found to differ; `drives`, the driver is in a reported set; `alone`, it is the set.
    """

    nulls: pd.DataFrame
    planted: pd.DataFrame
    description: Description
    trials: pd.DataFrame
    power: pd.DataFrame

    def questions(self) -> pd.DataFrame:
        """A row for each of the three questions, with two standard errors as the `margin`.

        `error_rate` should be 0.05: false positives of the overall test, the false discovery rate
        of the parts that differ, and the share of false sets.
        """
        by_question = self.trials.groupby("question", sort=False)
        draws, errors = by_question.size(), by_question["errors"]
        columns = {
            "draws": draws,
            "error_rate": errors.mean(),
            "margin": _margin(errors.sem(), draws),
            "power": by_question["power"].mean(),
        }
        return pd.DataFrame(columns).reset_index()

    def parts(self) -> pd.DataFrame:
        """For each part, the smallest effect that 80% of studies would detect.

        It is in standard deviations of the outcome, or on the log `scale`, among the samples that
        move: `smallest_effect` for one test at 0.05, and `smallest_in_screen` for the only real
        effect of a whole screen.
        """
        tests, rows = self.nulls.groupby("draw").size().max(), self.nulls
        error, df = rows["std_error_among_moving"] / rows["unit"], rows["df"].to_numpy()
        reach = intervals.t_quantile(2 * (1 - _POWER), df)
        sizes = {
            "smallest_effect": error * (intervals.t_quantile(SIGNIFICANT, df) + reach),
            "smallest_in_screen": error * (intervals.t_quantile(SIGNIFICANT / tests, df) + reach),
        }
        by_part = rows.assign(**sizes).groupby(["effect", "part", "name"], sort=False)
        return by_part[["n_moving", *sizes]].median().reset_index()

    def to_frame(self) -> pd.DataFrame:
        """A row for each effect. `margin` is two standard errors of the false-positive rate."""
        rows, parts = [], self.parts()
        for effect, nulls in self.nulls.groupby("effect", sort=False):
            planted = self.planted[self.planted["effect"] == effect]
            covered = planted["truth"].between(planted["ci_low"], planted["ci_high"])
            sizes = parts.loc[parts["effect"] == effect, ["smallest_effect", "smallest_in_screen"]]
            rejected = nulls["p_value"] < SIGNIFICANT
            # The tests of one draw share an outcome, so they are not independent.
            between_draws = rejected.groupby(nulls["draw"]).mean().sem()
            rows.append(
                {
                    "effect": effect,
                    "null_tests": len(nulls),
                    "false_positive_rate": rejected.mean(),
                    "margin": _margin(between_draws, len(nulls)),
                    "planted": len(planted),
                    "coverage": covered.mean(),
                    **sizes.median(),
                }
            )
        return pd.DataFrame(rows)

    def verdict(self) -> str:
        """The answer in a sentence. It condemns only what the simulation's noise cannot explain."""
        effects, questions = self.to_frame(), self.questions()
        level = _FALSE_ALARM / (2 * len(effects) + len(questions))
        draws = self.nulls.groupby("effect", sort=False)["draw"].nunique().to_numpy()
        planted = effects["planted"].to_numpy()
        covered = np.rint(effects["coverage"].fillna(0).to_numpy() * planted)
        coverage = self.description.settings["level"] - _TOLERANCE
        off = _too_high(effects["false_positive_rate"], effects["margin"], draws, level)
        off |= special.bdtr(covered, planted, coverage) < level
        wrong = _too_high(questions["error_rate"], questions["margin"], questions["draws"], level)
        if names := [*effects["effect"][off], *questions["question"][wrong]]:
            names_text = ", ".join(names)
            return f"Do not trust {names_text} here: too many false finds, or too little coverage."
        if (effects["margin"] > _WIDEST_MARGIN).any() or planted.min() < _FEWEST_PLANTED:
            return "Nothing is clearly wrong, but the tests were too few to tell. Use more draws."
        return "False positives and coverage are as they should be, within the simulation's error."

    def __repr__(self) -> str:
        frames = [self.to_frame(), self.questions(), self.power]
        tables = [frame.round(3).to_string(index=False) for frame in frames if len(frame)]
        return "\n\n".join([*tables, self.verdict()])


def _margin(std_error: Any, tests: Any) -> Any:
    """Two standard errors, and no less than a binomial rate's: a few draws may all be alike."""
    return 2 * np.fmax(std_error, np.sqrt(SIGNIFICANT * (1 - SIGNIFICANT) / tests))


def _too_high(rates: pd.Series, margins: pd.Series, draws: Any, level: float) -> pd.Series:
    """Whether each rate of errors exceeds its target, by a t test over the draws."""
    t = (rates - SIGNIFICANT - _TOLERANCE) / (margins / 2)
    return special.stdtr(np.maximum(draws - 1, 1), -t) < level


@takes_options(without=["subgroups", "reference", "compare"])
def calibrate(
    table: Any,
    effects: Any = None,
    *,
    draws: int = defaults.CALIBRATION_DRAWS,
    parts: Any = None,
    sets: Any = None,
    samples: Sequence[int] = (),
    fold_change: float = defaults.FOLD_CHANGE,
    slope: float = defaults.SLOPE,
    **options: Unpack[OptionKeywords],
) -> Calibration:
    """Simulate outcomes with known effects on this table, and analyse them as `screen` would.

    Args:
        table: Counts, shares or percentages, with samples in rows.
        effects: As in `screen`.
        draws: How many outcomes to simulate. They are in turn normal, skewed and two-level, or
            else of the kind that `scale` names.
        parts: As in `screen`.
        sets: As in `screen`.
        samples: Sizes of study to give the `power` for. The table is the pilot that they resample.
        fold_change: The factor, up or down, by which a tenth of the common parts differ between
            two arms.
        slope: For `power`, what doubling one common part adds to the outcome: in standard
            deviations of the noise, or on the log `scale`.
        **options: Any of `Options`, except those about the outcome.
    """
    settings = Options.of(options)
    if draws < 2 or settings.subgroups is not None:
        raise InputError("Calibration needs at least 2 draws, and takes no subgroups.")
    if not (0 < fold_change < np.inf and np.isfinite(slope)):
        raise InputError("`fold_change` must be a positive number, and `slope` a number.")
    scale = registry.family(settings.scale or Outcome.scale).scale
    recipes = simulation.recipes(scale, draws)
    resolved, make_jobs = screen_request(table, effects, parts, sets)
    table = as_table(table, all(effect.domain.signed for effect in resolved))
    plan, jobs = set_up(table, None, resolved, settings, make_jobs)
    with workers.using(settings.workers):
        trials, power = _try_questions(plan, recipes, scale, samples, fold_change, slope)
    description = attrs.evolve(
        plan.description, outcomes={"simulated": None}, scales={"simulated": scale}
    )
    return Calibration(*try_effects(plan, jobs, recipes), description, trials, power)


def _try_questions(
    plan: Plan,
    recipes: list[simulation.Recipe],
    scale: str,
    samples: Sequence[int],
    fold_change: float,
    slope: float,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    problem, errors, power = plan.problems[0], [], []
    if plan.table.values.data.min() >= 0:
        clades = list(clades_of(plan.table.lineages).values())
        setting = Setting(problem, clades)
        trials = Trials(setting, registry.family(scale), fold_change, slope)
        trials.check_sizes(samples)
        total = len(recipes) * (1 + len(samples))
        with progress_bar("Trying the three questions", total, plan.options.progress) as advance:
            for recipe in recipes:
                errors += trials.errors(recipe)
                power += [{"samples": n, **trials.power(recipes[0], n)} for n in samples]
                advance(1 + len(samples))
    elif samples:
        raise InputError("Power is for tables of amounts, and this one has negative cells.")
    by_size = pd.DataFrame(power, columns=["samples", "overall", "differs", "drives", "alone"])
    trial_rows = pd.DataFrame(errors, columns=["question", "errors", "power"])
    by_size = by_size.astype(dict.fromkeys(by_size.columns[1:], float))
    trial_rows = trial_rows.astype({"errors": float, "power": float})
    return trial_rows, by_size.groupby("samples", as_index=False).mean()
