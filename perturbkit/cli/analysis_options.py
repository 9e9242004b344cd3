"""The options that the analysis commands share."""

import ast
import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from perturbkit import defaults
from perturbkit.cli.columns import column, columns, in_order
from perturbkit.cli.grouping import groups
from perturbkit.errors import InputError, unknown

if TYPE_CHECKING:
    from perturbkit.io import Study
    from perturbkit.perturbations import Perturbation


_DESIGN = "Study design"


def option(name: str, metavar: str | None, help: str, panel: str | None = None) -> Any:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel=panel)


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


@dataclasses.dataclass(frozen=True)
class EffectOptions:
    """Which perturbations, with which parameters."""

    effect: Annotated[
        list[str] | None,
        option("--effect", "NAME", "One from `perturbkit list`. Repeat for several."),
    ] = None
    part: Annotated[
        list[str] | None, option("--part", "PART", "A part to change. Repeat for several.")
    ] = None
    source: Annotated[
        list[str] | None, option("--source", "PART", "A part that loses mass. Repeat for several.")
    ] = None
    target: Annotated[
        list[str] | None, option("--target", "PART", "A part that gains it. Repeat for several.")
    ] = None
    param: Annotated[
        list[str] | None, option("--param", "KEY=VALUE", "Another parameter of the effect.")
    ] = None

    def perturbations(self, *, aimed: bool) -> "list[Perturbation] | None":
        """The effects. If `aimed`, each goes to the parts named; else a screen fills them in."""
        from perturbkit import registry

        given = self._parameters()
        if not self.effect:
            if aimed or given:
                raise InputError("Name an effect with --effect. `perturbkit list` shows them.")
            return None
        entries = [registry.current().find("effect", name) for name in dict.fromkeys(self.effect)]
        known = {key for entry in entries for key in entry.parameters}
        for key in given.keys() - known:
            raise unknown("parameter", key, sorted(known))
        effects = []
        for entry in entries:
            kind: Any = entry.factory
            # Labels stay text: the part called 001 is not the number 1.
            own: dict[str, Any] = {}
            for key in given.keys() & entry.parameters:
                if key in kind.set_fields:
                    own[key] = given[key]
                elif len(given[key]) > 1:
                    raise InputError(f"{entry.name} takes one value of {key}, not {given[key]}.")
                else:
                    own[key] = given[key][0] if key in kind.part_fields else _literal(given[key][0])
            effect = registry.perturbation(entry.name, **own)
            if not (aimed and self.part):
                effects.append(effect)
            elif effect.screened in effect.part_fields:
                effects += [effect.aimed_at([part]) for part in self.part]
            else:
                effects.append(effect.aimed_at(self.part))
        return effects

    def _parameters(self) -> dict[str, list[str]]:
        given = {
            key: list(parts)
            for key, parts in [("source", self.source), ("target", self.target)]
            if parts
        }
        for setting in self.param or []:
            key, equals, value = setting.partition("=")
            if not equals:
                raise InputError(f"--param takes KEY=VALUE, not {setting!r}.")
            given.setdefault(key.strip(), []).append(value)
        return given


def _literal(text: str) -> Any:
    """A number, list or mapping as Python writes it; anything else is text."""
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError):
        return text


Sets = Annotated[
    str | None,
    option(
        "--sets",
        "RANK|FILE",
        "Screen the clades of a rank, or the sets in a file with columns part and set.",
    ),
]
