"""The options that the analysis commands share."""

import ast
import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from perturbkit.errors import InputError, unknown

if TYPE_CHECKING:
    import pandas as pd

    from perturbkit.io import Study
    from perturbkit.perturbations import Perturbation


def option(name: str, metavar: str | None, help: str, panel: str | None = None) -> Any:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel=panel)


def columns(study: "Study", names: list[str] | None) -> "pd.DataFrame | None":
    import pandas as pd

    return (
        pd.concat([study.column(name) for name in dict.fromkeys(names)], axis=1) if names else None
    )


@dataclasses.dataclass(frozen=True)
class OutcomeOptions:
    """What to explain."""

    outcome: Annotated[
        list[str], option("--outcome", "COLUMN", "Numbers or two levels. Repeat for several.")
    ]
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

    def keywords(self, study: "Study") -> dict[str, Any]:
        subgroups = None if self.subgroup is None else study.column(self.subgroup)
        return {
            "outcome": columns(study, self.outcome),
            "reference": self.reference,
            "compare": self.compare,
            "subgroups": subgroups,
        }


@dataclasses.dataclass(frozen=True)
class AdjustmentOptions:
    """What to adjust for."""

    covariate: Annotated[
        list[str] | None, option("--covariate", "COLUMN", "Adjust for it. Repeat for several.")
    ] = None
    group: Annotated[
        str | None, option("--group", "COLUMN", "The person or site behind repeated samples.")
    ] = None
    depth: Annotated[
        bool | None,
        option(
            "--depth/--no-depth", None, "Adjust for log totals. By default, if they are counts."
        ),
    ] = None

    def keywords(self, study: "Study") -> dict[str, Any]:
        groups = None if self.group is None else study.column(self.group)
        return {"covariates": columns(study, self.covariate), "groups": groups, "depth": self.depth}


@dataclasses.dataclass(frozen=True)
class EngineOptions:
    """How to estimate, and where."""

    estimator: Annotated[
        str, option("--estimator", "NAME", "partially_linear or nonparametric.", "Fitting")
    ] = "partially_linear"
    learner: Annotated[
        str | None,
        option("--learner", "NAME", "One from `perturbkit list`, fitted part by part.", "Fitting"),
    ] = None
    folds: Annotated[int, option("--folds", "N", "Folds for cross-fitting.", "Fitting")] = 5
    repeats: Annotated[int, option("--repeats", "N", "Different splits into folds.", "Fitting")] = 1
    seed: Annotated[int, option("--seed", "N", "Sets the folds.", "Fitting")] = 0
    level: Annotated[float, option("--level", "P", "The coverage of the intervals.", "Fitting")] = (
        0.95
    )
    workers: Annotated[
        int | None, option("--workers", "N", "The most cores to use.", "Fitting")
    ] = None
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
            texts = dict.fromkeys(kind.part_fields, lambda values: values[-1]) | dict.fromkeys(
                kind.set_fields, list
            )
            own = {
                key: texts.get(key, _literal)(values)
                for key, values in given.items()
                if key in entry.parameters
            }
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


def _literal(values: list[str]) -> Any:
    """A number, list or mapping as Python writes it; anything else is text."""
    try:
        return ast.literal_eval(values[-1].strip())
    except (ValueError, SyntaxError):
        return values[-1]


Sets = Annotated[
    str | None,
    option(
        "--sets",
        "RANK|FILE",
        "Screen the clades of a rank, or the sets in a file with columns part and set.",
    ),
]
