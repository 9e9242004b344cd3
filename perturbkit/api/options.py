"""The options that `estimate`, `screen` and their relatives share."""

import numbers
import re
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import attrs

from perturbkit import defaults, registry
from perturbkit.errors import InputError, unknown
from perturbkit.estimation.estimator import Estimator
from perturbkit.estimation.sources import PER_PART, WHOLE_TABLE

NUISANCES = (PER_PART, WHOLE_TABLE)


def _at_least(least: int) -> Any:
    def check(_: object, field: attrs.Attribute, value: object) -> None:
        if not isinstance(value, numbers.Integral) or value < least:
            raise InputError(
                f"`{field.name}` must be a whole number, at least {least}, not {value!r}."
            )

    return check


def _estimator(given: str | Estimator) -> Estimator:
    if isinstance(given, Estimator):
        return given
    if not isinstance(given, str):
        raise InputError(f"`estimator` must be a name or an instance of Estimator, not {given!r}.")
    known = registry.current().entries["estimator"]
    return registry.estimator(given if given in known else re.sub("[- ]", "_", given))


def _nuisances(name: str | None) -> str | None:
    if name is not None and (name := str(name).replace("-", "_")) not in NUISANCES:
        raise unknown("source of nuisances", name, NUISANCES)
    return name


def _learner(learner: Any) -> Any:
    if isinstance(learner, str):
        learner = None if learner == "default" else registry.learner(learner)
    methods = ("fit", "predict", "get_params")
    if learner is not None and (
        isinstance(learner, type) or not all(hasattr(learner, m) for m in methods)
    ):
        raise InputError(
            f"`learner` must be a name or an instance of a scikit-learn estimator, not {learner!r}."
        )
    return learner


@attrs.frozen(kw_only=True, eq=False)
class Options:
    """Keyword arguments of `estimate`, `screen`, `dose_response`, `stability` and `calibrate`.

    Attributes:
        covariates: Columns to adjust for: numeric or categorical. Samples with a gap are left out.
        groups: Each sample's person, site or batch. Folds and standard errors go by group.
        within: Each sample's person, if only changes within a person are to count.
        weights: Sampling weights. The effect is the weighted population's average.
        scale: "difference", "log_odds", "log_hazard" or a plugin's. By default, ordered levels
            get log odds, times to an event log hazards, and other outcomes differences.
        subgroups: A column of levels. Each effect is estimated within each level.
        reference: The level of the outcome that is coded 0.
        compare: Two levels of an outcome that has more, the reference first.
        depth: Whether to adjust for the log of each sample's total. By default, if the table
            holds counts whose totals vary.
        estimator: "adaptive", "partially_linear", "nonparametric", a plugin's name, or an instance.
        nuisances: "whole_table" shares the fits between the parts, and "per_part" makes them for
            each effect. By default they are shared where they can be, above 10 parts.
        learner: A scikit-learn regressor or classifier, or a registered name.
        folds: The number of folds for cross-fitting, or each sample's fold.
        repeats: The number of different splits into folds.
        seed: Sets the folds, and any `random_state` that the learner leaves open.
        level: The coverage of the intervals.
        workers: The most cores to use. By default, all that the process is allowed.
        progress: Whether to show a progress bar in a terminal or a notebook.
        checkpoint: A folder in which an interrupted run finds its finished work.
        scheduler: The address of a Dask scheduler. An active client is used without it.
    """

    covariates: Any = None
    groups: Any = None
    within: Any = None
    weights: Any = None
    scale: str | None = None
    subgroups: Any = None
    reference: Any = attrs.field(default=None)
    compare: Sequence[Any] | None = None
    depth: bool | None = None
    estimator: Estimator = attrs.field(default=defaults.ESTIMATOR, converter=_estimator)  # type: ignore[assignment]
    nuisances: str | None = attrs.field(default=None, converter=_nuisances)
    learner: Any = attrs.field(default=None, converter=_learner)
    folds: Any = attrs.field(default=defaults.FOLDS)
    repeats: int = attrs.field(default=defaults.REPEATS, validator=_at_least(1))
    seed: int = attrs.field(default=defaults.SEED, validator=_at_least(0))
    level: float = attrs.field(default=defaults.LEVEL)
    workers: int | None = attrs.field(
        default=None, validator=attrs.validators.optional(_at_least(1))
    )
    progress: bool = True
    checkpoint: str | PathLike[str] | None = None
    scheduler: str | None = None

    @reference.validator
    def _check_reference(self, _: object, reference: Any) -> None:
        if hasattr(reference, "__len__") and not isinstance(reference, str):
            raise InputError("`reference` is the outcome's level that is coded 0, so one value.")

    @folds.validator
    def _check_folds(self, field: attrs.Attribute, folds: Any) -> None:
        if not hasattr(folds, "__len__"):
            _at_least(2)(self, field, folds)
        elif self.repeats > 1:
            raise InputError("`repeats` draws its own splits, so `folds` must be a number.")

    @property
    def n_folds(self) -> int:
        return len(set(self.folds)) if hasattr(self.folds, "__len__") else self.folds

    @level.validator
    def _check_level(self, _: object, level: float) -> None:
        if not (isinstance(level, numbers.Real) and 0 < float(level) < 1):
            raise InputError(f"`level` must lie between 0 and 1, such as 0.95, not {level}.")

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "Options":
        for name in keywords.keys() - attrs.fields_dict(cls).keys():
            raise unknown("option", name, attrs.fields_dict(cls))
        return cls(**keywords)

    @classmethod
    def accepts(cls, name: str, value: Any) -> bool:
        try:
            return name in attrs.fields_dict(cls) and bool(cls(**{name: value}))
        except InputError:
            return False

    def settings(self) -> dict[str, Any]:
        """The plain choices that decide the numbers."""
        learner = "default" if self.learner is None else " ".join(repr(self.learner).split())
        names = ("repeats", "seed", "level")
        return {name: getattr(self, name) for name in names} | {
            "estimator": registry.name_of(self.estimator, "estimator"),
            "folds": self.n_folds,
            "learner": learner,
        }
