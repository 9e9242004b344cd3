"""The effects of a screen, estimated for simulated outcomes where their true values are known."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd

from perturbkit import registry
from perturbkit.api.analysis import analyse
from perturbkit.api.plan import OUTCOMES_TOGETHER, Plan
from perturbkit.api.progress import progress_bar
from perturbkit.errors import InputError
from perturbkit.estimation import simulation
from perturbkit.estimation.coordinates import learner_inputs, locate
from perturbkit.estimation.problem import Job
from perturbkit.estimation.simulation import Recipe
from perturbkit.estimation.sources import is_shared
from perturbkit.simplex import Array
from perturbkit.study import Outcome, Survival

_PLANTED_PER_DRAW, _PLANTED_SIZE = 2, 3.0  # for each effect; in standard errors


def try_effects(
    plan: Plan, jobs: list[Job], recipes: list[Recipe]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The estimates of effects that are truly zero, and of planted ones with their `truth`."""
    trial = _Trial(plan, recipes)
    # One background serves all the jobs that leave the other parts' ratios alone.
    families = [
        [job for job in jobs if job.effect.keeps_rest],
        *([job] for job in jobs if not job.effect.keeps_rest),
    ]
    found = [trial.run(family) for family in families if family]
    nulls, planted = (pd.concat(frames, ignore_index=True) for frames in zip(*found, strict=True))
    if nulls.empty:
        raise InputError(f"No effect can be estimated on this table. {trial.refusal}")
    return nulls, planted


class _Trial:
    def __init__(self, plan: Plan, recipes: list[Recipe]) -> None:
        self.plan, self.problem, self.recipes = plan, plan.problems[0], recipes
        self.values = self.problem.values  # a fresh slice of the table each time it is read
        self.generator, self.runs, self.refusal = np.random.default_rng(plan.options.seed), 0, ""

    def run(self, jobs: list[Job]) -> tuple[pd.DataFrame, pd.DataFrame]:
        recipes = self.recipes
        latents, null = zip(*(self._null_latent(jobs, recipe) for recipe in recipes), strict=True)
        outcomes = [recipe.observe(latent) for recipe, latent in zip(recipes, latents, strict=True)]
        frame = self._analyse(jobs, outcomes, self.plan.options.progress)
        draw, job = np.divmod(np.arange(len(frame)), len(jobs))
        self.refusal = frame["note"].iloc[0]
        is_linear = registry.family(self.plan.options.scale or Outcome.scale).is_linear
        units = np.array([outcome.values.std() if is_linear else 1 for outcome in outcomes])
        names = np.array([recipe.name for recipe in recipes])
        frame = frame.assign(draw=draw, noise=names[draw], unit=units[draw], job=job)
        nulls = frame[np.concatenate(null) & (frame["status"] == "ok")]
        usable = nulls[np.array([recipes[k].keeps_slopes for k in nulls["draw"]], dtype=bool)]
        shuffled = usable.sample(frac=1, random_state=self.generator)
        chosen = shuffled.groupby(["draw", "effect"]).head(_PLANTED_PER_DRAW)
        return nulls.drop(columns="job"), self._plant(jobs, latents, chosen)

    def _null_latent(self, jobs: list[Job], recipe: Recipe) -> tuple[Array, list[bool]]:
        """An outcome before it is observed, and which of the jobs' effects are exactly zero."""
        problem, null = self.problem, [True]
        if jobs[0].effect.keeps_rest:
            anchors = simulation.choose_anchors(self.values, problem.part_order, self.generator)
            inputs = simulation.anchor_ratios(self.values, anchors)
            null = [set(anchors).isdisjoint(job.effect.focus()) for job in jobs]
        else:
            w = locate(jobs[0].effect.among(problem.rows), self.values)[1]
            inputs = learner_inputs(w, problem.covariates[:, :0])
        signal = simulation.signal(inputs, problem.covariates, self.generator)
        return recipe.latent(signal, problem.design, self.generator), null

    def _plant(
        self, jobs: list[Job], latents: Sequence[Array], chosen: pd.DataFrame
    ) -> pd.DataFrame:
        """Add θL to a null outcome, one job at a time: its effect is then θ for every sample."""
        together = OUTCOMES_TOGETHER if is_shared(self.problem, jobs[0]) else 1
        frames = [chosen.iloc[:0].drop(columns="job").assign(truth=0.0)]
        with progress_bar("Planting", len(chosen), self.plan.options.progress) as advance:
            for first in range(0, len(chosen), together):
                rows = chosen.iloc[first : first + together]
                own = [jobs[k] for k in rows["job"]]
                planted = [
                    self._planted(job, row, latents[row.draw])
                    for job, row in zip(own, rows.itertuples(), strict=True)
                ]
                outcomes, truths = zip(*planted, strict=True)
                frame = self._analyse(own, outcomes, progress=False).iloc[:: len(own) + 1]
                labels = {name: rows[name].to_numpy() for name in ("draw", "noise")}
                frames.append(frame.assign(**labels, truth=truths))
                advance(len(rows))
        frame = pd.concat(frames[1:] or frames)
        return frame[frame["status"] == "ok"]

    def _planted(self, job: Job, row: Any, latent: Array) -> tuple[Outcome, float]:
        at = locate(job.effect.among(self.problem.rows), self.values, with_w=False)[0]
        size = self.generator.choice([-1, 1]) * _PLANTED_SIZE * row.std_error_among_moving
        ell, share = at.ell, 1.0
        if not at.is_jump:
            ell = np.where(at.moving, at.ell - at.ell[at.moving].mean(), 0)
            share = float(self.problem.design.mean(at.moving * 1.0))
        return self.recipes[row.draw].observe(latent + size * ell), size * share

    def _analyse(
        self, jobs: list[Job], outcomes: Sequence[Outcome], progress: bool
    ) -> pd.DataFrame:
        """The rows for each outcome in turn. Times to an event can only be given one at a time."""
        plan, frames = self.plan, []
        given: list[Any] = [self._on_table([outcome.values for outcome in outcomes])]
        if outcomes[0].events is not None:
            given = [Survival(*self._on_table([o.values, o.events]).T) for o in outcomes]
        for outcome in given:
            self.runs += 1
            folder = plan.options.checkpoint and Path(plan.options.checkpoint, f"run-{self.runs}")
            options = attrs.evolve(plan.options, checkpoint=folder, progress=progress)
            effects = [job.effect for job in jobs]
            frames.append(
                analyse(plan.table, outcome, effects, options, lambda *_: jobs).to_frame()
            )
        return pd.concat(frames, ignore_index=True).drop(columns=["outcome", "q_value"])

    def _on_table(self, columns: list[Any]) -> Array:
        """Values of the samples used, as columns with a row for every sample of the table."""
        full = np.full((len(self.plan.table.ids), len(columns)), np.nan)
        full[self.plan.rows] = np.transpose(columns)
        return full
