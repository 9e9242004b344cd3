"""The options that the analysis commands share: the outcome, the adjustment and the fitting."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from perturbkit import defaults
from perturbkit.cli.bundles import option
from perturbkit.cli.columns import column, columns, in_order
from perturbkit.cli.grouping import groups
from perturbkit.errors import InputError

if TYPE_CHECKING:
    from perturbkit.io import Study


_DESIGN = "Study design"


Folds = Annotated[int, option("--folds", "N", "Folds for cross-fitting.", "Fitting")]
Repeats = Annotated[int, option("--repeats", "N", "Different splits into folds.", "Fitting")]
Seed = Annotated[int, option("--seed", "N", "Sets all that is drawn at random.", "Fitting")]
Level = Annotated[float, option("--level", "P", "The coverage of the intervals.", "Fitting")]
Workers = Annotated[int | None, option("--workers", "N", "The most cores to use.", "Fitting")]


@dataclasses.dataclass(frozen=True)
class OutcomeOptions:
    """What to explain."""

    outcome: Annotated[
        list[str] | None,
        option("--outcome", "COLUMN", "Numbers or levels. Repeat, or give a pattern: 'met*'."),
    ] = None
    reference: Annotated[
        str | None, option("--reference", "LEVEL", "The outcome's level that is coded 0.")
    ] = None
    compare: Annotated[
        tuple[str, str] | None,
        option("--compare", "LEVEL LEVEL", "Two levels out of more, the reference first."),
    ] = None
    subgroup: Annotated[
        str | None, option("--subgroup", "COLUMN", "Estimate within each level.")
    ] = None
    order: Annotated[
        str | None, option("--order", "A,B,C", "The outcome's levels, lowest first.", _DESIGN)
    ] = None
    time: Annotated[
        str | None, option("--time", "COLUMN", "Time to an event, as the outcome.", _DESIGN)
    ] = None
    event: Annotated[
        str | None, option("--event", "COLUMN", "1 if it happened, 0 if censored.", _DESIGN)
    ] = None
    scale: Annotated[
        str | None, option("--scale", "NAME", "log_odds gives odds ratios for two levels.", _DESIGN)
    ] = None

    def __post_init__(self) -> None:
        if bool(self.outcome) == bool(self.time):
            raise InputError("Give either --outcome, or --time with --event.")
        if self.order and self.time:
            raise InputError("--order is for the levels of an --outcome, and a time has none.")

    def keywords(self, study: "Study") -> dict[str, Any]:
        from perturbkit.study import Survival

        outcome: Any = columns(study, self.outcome)
        if self.time:
            outcome = Survival(column(study, self.time), column(study, self.event))
        return {
            "outcome": in_order(outcome, self.order) if self.order else outcome,
            "reference": self.reference,
            "compare": self.compare,
            "scale": self.scale,
            "subgroups": column(study, self.subgroup),
        }


@dataclasses.dataclass(frozen=True)
class AdjustmentOptions:
    """What to adjust for."""

    covariate: Annotated[
        list[str] | None, option("--covariate", "COLUMN", "Adjust for it. Repeat for several.")
    ] = None
    group: Annotated[
        str | None, option("--group", "COLUMN", "The person or site behind repeats, or none.")
    ] = None
    depth: Annotated[
        bool | None,
        option(
            "--depth/--no-depth", None, "Adjust for log totals. By default, if they are counts."
        ),
    ] = None
    within: Annotated[
        str | None, option("--within", "COLUMN", "Count only changes within each person.", _DESIGN)
    ] = None
    weight: Annotated[
        str | None, option("--weight", "COLUMN", "Survey or population weights.", _DESIGN)
    ] = None

    def keywords(self, study: "Study", **explained: Any) -> dict[str, Any]:
        """These options, after the outcome's keywords, which show whether a group is missing."""
        keywords = explained | {
            "covariates": columns(study, self.covariate),
            "within": column(study, self.within),
            "weights": column(study, self.weight),
            "depth": self.depth,
        }
        return keywords | {"groups": groups(study, self.group, keywords)}


@dataclasses.dataclass(frozen=True)
class EngineOptions:
    """How to estimate, and where."""

    estimator: Annotated[
        str, option("--estimator", "NAME", "One from `perturbkit list`.", "Fitting")
    ] = defaults.ESTIMATOR
    learner: Annotated[
        str | None, option("--learner", "NAME", "One from `perturbkit list`.", "Fitting")
    ] = None
    nuisances: Annotated[
        str | None,
        option("--nuisances", "WAY", "whole_table shares the fits; per_part does not.", "Fitting"),
    ] = None
    folds: Folds = defaults.FOLDS
    repeats: Repeats = defaults.REPEATS
    seed: Seed = defaults.SEED
    level: Level = defaults.LEVEL
    workers: Workers = None
    checkpoint: Annotated[
        Path | None,
        option("--checkpoint", "DIR", "Keep finished work here, and resume.", "Fitting"),
    ] = None
    scheduler: Annotated[
        str | None, option("--scheduler", "ADDRESS", "Run on this Dask cluster.", "Fitting")
    ] = None

    def keywords(self) -> dict[str, Any]:
        return dataclasses.asdict(self)
