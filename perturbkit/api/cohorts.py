"""`pool`: one estimate for each effect from the results of separate cohorts."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import attrs
import pandas as pd

from perturbkit.api.differential_result import Differential
from perturbkit.api.loading import UNKNOWN, SavedResult, load
from perturbkit.api.plan import Description
from perturbkit.api.pooling import pooled_frame
from perturbkit.errors import InputError, listing
from perturbkit.study import Outcome


def pool(results: Sequence[Any] | Mapping[str, Any]) -> pd.DataFrame:
    """Each effect's mean over independent cohorts, with the columns of `Result.pooled`.

    Rows are matched by their effect, part and outcome. No cohort's table is needed.

    Args:
        results: Results or the paths of saved ones, or a mapping from cohorts' names to them.
    """
    return pool_cohorts(results).to_frame()


def pool_cohorts(results: Sequence[Any] | Mapping[str, Any]) -> SavedResult:
    """The same as a result that can be saved, with each cohort's rows as its table `cohorts`."""
    if isinstance(results, str | PathLike) or len(results) < 2:
        raise InputError("Pooling needs the results of two or more cohorts.")
    if not isinstance(results, Mapping):
        names = [str(r) if _is_path(r) else f"cohort {k}" for k, r in enumerate(results, 1)]
        if len(set(names)) < len(names):
            raise InputError("A file is named twice, but each cohort counts once.")
        results = dict(zip(names, results, strict=True))
    opened = {name: load(r) if _is_path(r) else r for name, r in results.items()}
    frames = {name: _rows_of(name, result) for name, result in opened.items()}
    descriptions = {name: result.description for name, result in opened.items()}
    _check_distinct(frames)
    _check_alike(descriptions)
    if not all("change" in frame for frame in frames.values()):  # format 1 states no steps
        frames = {name: f.filter(regex="^(?!change|step)") for name, f in frames.items()}
    rows = pd.concat(frames, names=["cohort"]).reset_index("cohort").reset_index(drop=True)
    description = _joined(descriptions)
    frame = pooled_frame(rows, "cohort", description.settings["level"])
    if (frame["status"] != "ok").all():
        raise InputError(
            "No effect has an estimate in two of these cohorts. Their effects, parts and outcomes "
            "must have the same names."
        )
    return SavedResult("pooled", description, {}, frame, {"cohorts": rows})


def pool_subgroups(result: Any) -> SavedResult:
    """`result.pooled()` in the same form, with each subgroup's answers too."""
    frame = result.pooled()
    tables = {"cohorts": result.to_frame(), **result.tables()}
    return SavedResult("pooled", result.description, {}, frame, tables)


def _is_path(value: object) -> bool:
    return isinstance(value, str | PathLike)


def _rows_of(name: str, result: Any) -> pd.DataFrame:
    if isinstance(result, Differential):
        return result.as_effects()
    if getattr(result, "kind", None) not in ("effects", "reallocation"):
        raise InputError(f"{name} is not a result of `screen`, `estimate` or their relatives.")
    if result.description.settings.get("estimator") == UNKNOWN:
        raise InputError(
            f"{name} has no record of how its outcome was coded. A CSV or TSV file needs its "
            ".record.json beside it; the other formats hold their own."
        )
    return result.to_frame()


def _check_distinct(frames: Mapping[str, pd.DataFrame]) -> None:
    seen: dict[tuple[str, ...], str] = {}
    for name, frame in frames.items():
        numbers = tuple(f"{value:.10g}" for value in frame["estimate"].dropna())
        if numbers and (first := seen.setdefault(numbers, name)) != name:
            raise InputError(f"{first} and {name} hold the same numbers. Each cohort counts once.")


def _check_alike(descriptions: Mapping[str, Description]) -> None:
    """Refuse estimates that carry the same names but mean different things."""
    first: dict[tuple[str, str], tuple[str, str]] = {}
    for cohort, description in descriptions.items():
        for outcome, levels in description.outcomes.items():
            meaning = {
                "scale": description.scales.get(outcome, Outcome.scale),
                "coding": ", ".join(levels or ["a quantity"]).casefold(),
                "yardstick": description.settings.get("relative_to", ""),
                "design": "within people" if description.within else "between people",
            }
            for aspect, own in meaning.items():
                other, theirs = first.setdefault((outcome, aspect), (cohort, own))
                if own != theirs:
                    raise InputError(
                        f"The cohorts differ in the {aspect} of {outcome!r}: {theirs} in {other}, "
                        f"but {own} in {cohort}. Analyse them alike before pooling."
                    )


def _joined(descriptions: Mapping[str, Description]) -> Description:
    each = list(descriptions.values())
    notes = [f"Pooled over {len(each)} cohorts: {listing(descriptions, 12)}."]
    if len({frozenset(own.covariates) for own in each}) > 1:
        notes.append("The cohorts adjusted for different covariates.")
    if len({own.settings.get("estimator") for own in each}) > 1:
        notes.append("The cohorts used different estimators.")
    return attrs.evolve(
        each[0],
        outcomes={name: levels for own in each for name, levels in own.outcomes.items()},
        scales={name: scale for own in each for name, scale in own.scales.items()},
        covariates=[name for name in each[0].covariates if all(name in d.covariates for d in each)],
        n_samples=sum(own.n_samples for own in each),
        n_groups=None,
        left_out={},
        events={},
        notes=notes,
    )
