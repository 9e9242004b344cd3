"""`calibrate`: can these p-values and intervals be trusted on this table?"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

import attrs
import numpy as np
import pandas as pd

from perturbkit.api.analysis import analyse, screen_request, set_up
from perturbkit.api.display import CalibrationDisplay
from perturbkit.api.keywords import OptionKeywords, takes_options
from perturbkit.api.options import Options
from perturbkit.api.plan import OUTCOMES_TOGETHER, Description, Plan
from perturbkit.api.progress import progress_bar
from perturbkit.errors import InputError
from perturbkit.estimation import simulation
from perturbkit.estimation.coordinates import learner_inputs, locate
from perturbkit.estimation.problem import Job
from perturbkit.estimation.sources import is_shared
from perturbkit.inference import intervals
from perturbkit.simplex import Array
from perturbkit.study import as_table

_PLANTED_PER_DRAW, _PLANTED_SIZE = 2, 3.0  # for each effect; in standard errors
_POWER = 0.8


@attrs.frozen(eq=False, repr=False)
class Calibration(CalibrationDisplay):
    """The analysis, tried on outcomes whose effects are known.

    Attributes:
        nulls: A row for each estimate of an effect that is truly zero, with its `draw` and `noise`.
        planted: A row for each estimate of a planted effect, with its `truth`.
        description: What was analysed.
    """

    nulls: pd.DataFrame
    planted: pd.DataFrame
    description: Description

    def parts(self) -> pd.DataFrame:
        """For each part, the smallest effect that 80% of studies would detect.

        It is in standard deviations of the outcome, among the samples that move: `smallest_effect`
        for one test at 0.05, and `smallest_in_screen` for the only real effect of a whole screen.
        """
        tests, rows = self.nulls.groupby("draw").size().max(), self.nulls
        error, df = rows["std_error_among_moving"], rows["df"].to_numpy()
        reach = intervals.t_quantile(2 * (1 - _POWER), df)
        sizes = {
            "smallest_effect": error * (intervals.t_quantile(0.05, df) + reach),
            "smallest_in_screen": error * (intervals.t_quantile(0.05 / tests, df) + reach),
        }
        by_part = rows.assign(**sizes).groupby(["effect", "part", "name"], sort=False)
        return by_part[["n_moving", *sizes]].median().reset_index()

    def to_frame(self) -> pd.DataFrame:
        """A row for each effect. `margin` is two standard errors of the false-positive rate."""
        rows, parts = [], self.parts()
        for effect, nulls in self.nulls.groupby("effect", sort=False):
            planted, rejected = (
                self.planted[self.planted["effect"] == effect],
                nulls["p_value"] < 0.05,
            )
            # The tests of one draw share an outcome, so they are not independent.
            error = np.fmax(
                np.sqrt(0.05 * 0.95 / len(nulls)), rejected.groupby(nulls["draw"]).mean().sem()
            )
            rows.append(
                {
                    "effect": effect,
                    "null_tests": len(nulls),
                    "false_positive_rate": rejected.mean(),
                    "margin": 2 * error,
                    "planted": len(planted),
                    "coverage": planted["truth"]
                    .between(planted["ci_low"], planted["ci_high"])
                    .mean(),
                    **parts.loc[
                        parts["effect"] == effect, ["smallest_effect", "smallest_in_screen"]
                    ].median(),
                }
            )
        return pd.DataFrame(rows)

    def verdict(self) -> str:
        """The answer in a sentence."""
        frame, level = self.to_frame(), self.description.settings["level"]
        slack = 2 * np.sqrt(level * (1 - level) / frame["planted"].clip(lower=1))
        off = (frame["false_positive_rate"] > 0.06 + frame["margin"]) | (
            frame["coverage"] < level - 0.01 - slack
        )
        if off.any():
            names = ", ".join(frame["effect"][off])
            return f"Do not trust {names} here: too many false positives, or too little coverage."
        if (frame["margin"] > 0.05).any():
            return "Nothing is clearly wrong, but the tests were too few to tell. Use more draws."
        return "False positives and coverage are as they should be, within the simulation's error."

    def __repr__(self) -> str:
        return f"{self.to_frame().round(3).to_string(index=False)}\n{self.verdict()}"


@takes_options(without=["subgroups", "reference", "compare"])
def calibrate(
    table: Any,
    effects: Any = None,
    *,
    draws: int = 24,
    parts: Any = None,
    sets: Any = None,
    **options: Unpack[OptionKeywords],
) -> Calibration:
    """Simulate outcomes with known effects on this table, and analyse them as `screen` would.

    Args:
        table: Counts, shares or percentages, with samples in rows.
        effects: As in `screen`.
        draws: How many outcomes to simulate. Their noise is in turn normal, skewed and two-level.
        parts: As in `screen`.
        sets: As in `screen`.
        **options: Any of `Options`, except those about the outcome.
    """
    settings = Options.of(options)
    if draws < 2 or settings.subgroups is not None:
        raise InputError("Calibration needs at least 2 draws, and takes no subgroups.")
    resolved, make_jobs = screen_request(table, effects, parts, sets)
    table = as_table(table, all(effect.domain.signed for effect in resolved))
    plan, jobs = set_up(table, None, resolved, settings, make_jobs)
    trial = _Trial(plan, draws)
    # One background serves all the jobs that leave the other parts' ratios alone.
    families = [
        [job for job in jobs if job.effect.keeps_rest],
        *([job] for job in jobs if not job.effect.keeps_rest),
    ]
    found = [trial.run(family) for family in families if family]
    nulls, planted = (pd.concat(frames, ignore_index=True) for frames in zip(*found, strict=True))
    if nulls.empty:
        raise InputError(f"No effect can be estimated on this table. {trial.refusal}")
    description = attrs.evolve(plan.description, outcomes={"simulated": None})
    return Calibration(nulls, planted, description)


class _Trial:
    def __init__(self, plan: Plan, draws: int) -> None:
        self.plan, self.problem, self.draws = plan, plan.problems[0], draws
        self.values = self.problem.values  # a fresh slice of the table each time it is read
        self.generator, self.runs, self.refusal = np.random.default_rng(plan.options.seed), 0, ""

    def run(self, jobs: list[Job]) -> tuple[pd.DataFrame, pd.DataFrame]:
        noises = [simulation.NOISES[draw % len(simulation.NOISES)] for draw in range(self.draws)]
        outcomes, null = zip(*(self._null_outcome(jobs, noise) for noise in noises), strict=True)
        frame = self._analyse(jobs, outcomes, self.plan.options.progress)
        draw, job = np.divmod(np.arange(len(frame)), len(jobs))
        self.refusal = frame["note"].iloc[0]
        frame = frame.assign(draw=draw, noise=np.array(noises)[draw], job=job)
        nulls = frame[np.concatenate(null) & (frame["status"] == "ok")]
        # A two-level outcome has no room for an added effect.
        shuffled = nulls[nulls["noise"] != "two-level"].sample(frac=1, random_state=self.generator)
        chosen = shuffled.groupby(["draw", "effect"]).head(_PLANTED_PER_DRAW)
        return nulls.drop(columns="job"), self._plant(jobs, outcomes, chosen)

    def _null_outcome(self, jobs: list[Job], noise: str) -> tuple[Array, list[bool]]:
        """An outcome, and which of the jobs' effects on it are exactly zero."""
        problem, null = self.problem, [True]
        if jobs[0].effect.keeps_rest:
            anchors = simulation.choose_anchors(self.values, problem.part_order, self.generator)
            inputs = simulation.anchor_ratios(self.values, anchors)
            null = [set(anchors).isdisjoint(job.effect.focus()) for job in jobs]
        else:
            inputs = learner_inputs(
                locate(jobs[0].effect, self.values)[1], problem.covariates[:, :0]
            )
        return simulation.null_outcome(
            inputs, problem.covariates, problem.design, noise, self.generator
        ), null

    def _plant(
        self, jobs: list[Job], outcomes: Sequence[Array], chosen: pd.DataFrame
    ) -> pd.DataFrame:
        """Add θL to a null outcome, one job at a time: its effect is then θ for every sample."""
        together = OUTCOMES_TOGETHER if is_shared(self.problem, jobs[0]) else 1
        frames = [chosen.iloc[:0].drop(columns="job").assign(truth=0.0)]
        with progress_bar("Planting", len(chosen), self.plan.options.progress) as advance:
            for first in range(0, len(chosen), together):
                rows = chosen.iloc[first : first + together]
                own, planted, truths = [jobs[k] for k in rows["job"]], [], []
                for job, row in zip(own, rows.itertuples(), strict=True):
                    at = locate(job.effect, self.values, with_w=False)[0]
                    size = (
                        self.generator.choice([-1, 1]) * _PLANTED_SIZE * row.std_error_among_moving
                    )
                    ell = (
                        at.ell
                        if at.is_jump
                        else np.where(at.moving, at.ell - at.ell[at.moving].mean(), 0)
                    )
                    planted.append(outcomes[row.draw] + size * ell)
                    truths.append(size * (1 if at.is_jump else at.moving.mean()))
                frame = self._analyse(own, planted, progress=False).iloc[:: len(own) + 1]
                frames.append(
                    frame.assign(
                        draw=rows["draw"].to_numpy(), noise=rows["noise"].to_numpy(), truth=truths
                    )
                )
                advance(len(rows))
        frame = pd.concat(frames[1:] or frames)
        return frame[frame["status"] == "ok"]

    def _analyse(self, jobs: list[Job], outcomes: Sequence[Array], progress: bool) -> pd.DataFrame:
        plan, self.runs = self.plan, self.runs + 1
        columns = np.full((len(plan.table.ids), len(outcomes)), np.nan)
        columns[plan.rows] = np.transpose(outcomes)
        folder = plan.options.checkpoint and Path(plan.options.checkpoint, f"run-{self.runs}")
        options = attrs.evolve(plan.options, checkpoint=folder, progress=progress)
        result = analyse(
            plan.table, columns, [job.effect for job in jobs], options, lambda *_: jobs
        )
        return result.to_frame().drop(columns=["outcome", "q_value"])
