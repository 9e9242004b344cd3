"""`estimate` and `screen`."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Unpack

import attrs
from sklearn.base import is_classifier

from perturbkit import defaults, registry
from perturbkit.api import jobs as building
from perturbkit.api.checkpoints import checkpoint_for, label_jobs
from perturbkit.api.findings import MOST_OUTCOMES_UNASKED, ON_REQUEST
from perturbkit.api.keywords import EffectKeywords, takes_options
from perturbkit.api.options import Options
from perturbkit.api.plan import Plan, make_plan
from perturbkit.api.progress import progress_bar
from perturbkit.api.result import Result
from perturbkit.api.sample_values import gaps_in, with_sample_values
from perturbkit.errors import InputError
from perturbkit.estimation.problem import Job
from perturbkit.estimation.sources import is_shared
from perturbkit.execution import cluster, engine, footprint, workers
from perturbkit.perturbations import Perturbation, Simplex
from perturbkit.perturbations.base import as_list
from perturbkit.study import Table, as_table, oriented

JobMaker = Callable[[Table, Sequence[Perturbation]], list[Job]]


@takes_options()
def estimate(table: Any, outcome: Any, effect: Any, **options: Unpack[EffectKeywords]) -> Result:
    """Estimate the average effect of one perturbation, or of each in a list.

    Args:
        table: Counts, shares or percentages, with samples in rows.
        outcome: Numbers, levels or a `Survival`; a DataFrame for several outcomes.
        effect: A perturbation or its name, or a list of them. Keywords that are no options, such
            as `part=`, go to the effects that are given by name.
    """
    effects, settings = split_keywords(effect, options)
    return analyse(table, outcome, effects, settings, building.single_jobs)


@takes_options(without=["part"])
def screen(
    table: Any,
    outcome: Any,
    effects: Any = None,
    *,
    parts: Any = None,
    sets: Any = None,
    **options: Unpack[EffectKeywords],
) -> Result:
    """Estimate each effect for every part, or for every set of parts.

    Args:
        table: Counts, shares or percentages, with samples in rows.
        outcome: Numbers, levels or a `Survival`; a DataFrame for several outcomes.
        effects: Names or perturbations. By default `cfi_mult` and `cke`, or for sets `cai_mult`
            and `cae`. Keywords that are no options, such as `source=`, go to those given by name.
        parts: Screen only these. The others stay in the composition.
        sets: A mapping from names to parts, a Series that gives each part's set, or a rank.
    """
    chosen, settings = split_keywords(_or_default(effects, sets), options)
    resolved, make_jobs = screen_request(table, chosen, parts, sets)
    result = analyse(table, outcome, resolved, settings, make_jobs)
    if len(result.description.outcomes) > MOST_OUTCOMES_UNASKED:
        result.description.notes.append(ON_REQUEST)
    return attrs.evolve(result, is_screen=True)


def _or_default(effects: Any, sets: Any) -> Any:
    default = defaults.PART_EFFECTS if sets is None else defaults.SET_EFFECTS
    return default if effects is None else effects


def screen_request(
    table: Any, effects: Any, parts: Any, sets: Any
) -> tuple[list[Perturbation], JobMaker]:
    if parts is not None and sets is not None:
        raise InputError("Give `parts` or `sets`, not both.")
    make_jobs = functools.partial(
        building.screen_jobs, parts=parts, sets=building.sets_of(sets, table)
    )
    return building.resolve_all(_or_default(effects, sets)), make_jobs


def split_keywords(effect: Any, keywords: Mapping[str, Any]) -> tuple[list[Perturbation], Options]:
    """Tell the options from the parameters of effects that are given by name.

    A keyword that could be either is the option, unless the option cannot take its value.
    """
    named = {
        name: registry.current().find("effect", name).parameters.keys()
        for name in as_list(effect)
        if isinstance(name, str)
    }
    parameters = {
        key: value
        for key, value in keywords.items()
        if any(key in own for own in named.values()) and not Options.accepts(key, value)
    }
    options = Options.of({key: keywords[key] for key in keywords if key not in parameters})
    built = {
        name: registry.perturbation(
            name, **{key: parameters[key] for key in own & parameters.keys()}
        )
        for name, own in named.items()
    }
    effects = [built.pop(e, None) if isinstance(e, str) else e for e in as_list(effect)]
    return building.resolve_all([e for e in effects if e is not None]), options


def set_up(
    table: Any,
    outcome: Any,
    effects: Sequence[Perturbation],
    options: Options,
    make_jobs: JobMaker,
) -> tuple[Plan, list[Job]]:
    """Validate everything that can be validated before the fitting starts."""
    signed = all(effect.domain.signed for effect in effects)
    table = as_table(oriented(table, outcome), signed)
    effects = [with_sample_values(e, table, outcome, options.covariates) for e in effects]
    jobs = make_jobs(table, effects)
    has_depth = all(isinstance(effect.domain, Simplex) for effect in effects)
    plan = make_plan(
        table, outcome, options, has_depth=has_depth, n_jobs=len(jobs), gaps=gaps_in(effects)
    )
    if options.learner is not None and is_classifier(options.learner):
        plan.description.notes.append(
            "The classifier was used for two-level targets, and the default learner for any others."
        )
    building.check_jobs(table, plan.rows, jobs)
    return plan, jobs


def analyse(
    table: Any,
    outcome: Any,
    effects: Sequence[Perturbation],
    options: Options,
    make_jobs: JobMaker,
) -> Result:
    if outcome is None:
        raise InputError("No outcome was given.")
    with workers.using(options.workers), cluster.connected(options.scheduler) as client:
        plan, jobs = set_up(table, outcome, effects, options, make_jobs)
        footprint.check_fits(plan.problems, jobs, 0 if client else workers.cores())
        labels, effects = [job_labels(plan.table, job) for job in jobs], [j.effect for j in jobs]
        if store := checkpoint_for(plan, jobs):
            label_jobs(store, plan, labels, effects)
        with progress_bar(
            "Estimating", len(jobs) * len(plan.problems), options.progress
        ) as advance:
            answers = engine.run(plan.problems, jobs, advance, store, client)
    fast = [is_shared(plan.problems[0], job) for job in jobs]
    settings = plan.description.settings | {"shared_fits": any(fast), "part_by_part": not all(fast)}
    plan = attrs.evolve(plan, description=attrs.evolve(plan.description, settings=settings))
    return Result.assemble(plan, labels, answers, effects)


def job_labels(table: Table, job: Job) -> dict[str, Any]:
    focus = job.focus
    is_part = len(focus) == 1 and job.label == table.parts[focus[0]]
    return {
        "effect": job.name,
        "part": job.label,
        "name": table.names[focus[0]] if is_part else str(job.label),
    }
