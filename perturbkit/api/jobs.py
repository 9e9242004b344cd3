"""From the effects that the user named to jobs for the engine, checked on the user's own rows."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from perturbkit import registry
from perturbkit.errors import InputError, listing, unknown
from perturbkit.estimation.coordinates import chunks
from perturbkit.estimation.problem import Job
from perturbkit.perturbations import Perturbation, Simplex, labelled
from perturbkit.perturbations.base import as_list
from perturbkit.perturbations.laws import spot_check
from perturbkit.perturbations.parameters import same_values
from perturbkit.simplex import REST, Array
from perturbkit.study import Table

#: The laws are checked on one part of a screen, chosen among about this many.
_MOST_CANDIDATES = 64


def resolve_all(effects: Any) -> list[Perturbation]:
    """One effect or several, as perturbations. An effect that is named twice counts once."""
    effects = as_list(effects)
    given = [e for k, e in enumerate(effects) if not (isinstance(e, str) and e in effects[:k])]
    if not given:
        raise InputError("No effect was given. `perturbkit list` shows them.")
    return [registry.resolve(effect) for effect in given]


def position_finder(table: Table) -> Callable[[Any], int]:
    """Finds a part by its label, by that label as text, or by its short name if that is unique."""
    repeats = Counter(table.names)
    known: dict[Any, int] = {name: k for k, name in enumerate(table.names) if repeats[name] == 1}
    known |= {str(label): k for k, label in enumerate(table.parts)}
    known |= {label: k for k, label in enumerate(table.parts)}

    def position(label: Any) -> int:
        if (found := known.get(label, known.get(str(label)))) is not None:
            return found
        if label in repeats:
            same = [
                part for part, name in zip(table.parts, table.names, strict=True) if name == label
            ]
            raise InputError(f"Several parts are called {label!r}. Choose from {listing(same)}.")
        raise unknown("part", label, dict.fromkeys([*table.names, *table.parts]))

    return position


def single_jobs(table: Table, effects: Sequence[Perturbation]) -> list[Job]:
    """One job for each effect, just as it is given."""
    position = position_finder(table)
    return [
        _single(table, name, _bound(effect, table, position), kind)
        for kind, (name, effect) in enumerate(_named(effects))
    ]


def screen_jobs(
    table: Table, effects: Sequence[Perturbation], parts: Any, sets: Mapping[Any, Any] | None
) -> list[Job]:
    """A job for each effect and each part, or each set. An effect with nothing to fill gets one."""
    position = position_finder(table)
    if sets is not None:
        aims = [
            (name, sorted({position(part) for part in as_list(members)}))
            for name, members in sets.items()
        ]
    else:
        chosen = (
            range(len(table.parts))
            if parts is None
            else dict.fromkeys(map(position, as_list(parts)))
        )
        labels = table.parts.tolist()
        aims = [(labels[k], [k]) for k in chosen]
    if empty := [name for name, members in aims if not members]:
        raise InputError(f"These sets have no parts: {listing(empty)}.")
    jobs = []
    for kind, (name, effect) in enumerate(_named(effects)):
        effect = _bound(effect, table, position)
        if effect.screened is None or getattr(effect, effect.screened) is not None:
            jobs.append(_single(table, name, effect, kind))
            continue
        if sets is not None and effect.screened in effect.part_fields:
            raise InputError(
                f"{name} takes one part. For sets, use an effect such as cai_mult or cae."
            )
        # Parts that the effect already names, as its source say, cannot be screened as well.
        taken = {part for value in effect.named_parts().values() for part in as_list(value)}
        free = [(label, members) for label, members in aims if taken.isdisjoint(members)]
        jobs += [Job(name, label, effect.aimed_at(members), kind) for label, members in free]
    if not jobs:
        raise InputError("There are no parts to screen.")
    return jobs


def sets_of(sets: Any, table: Any) -> Mapping[Any, Any] | None:
    """Sets from a mapping, from a Series that gives each part's set, or from a taxonomic rank."""
    if isinstance(sets, str):
        from perturbkit.io import taxonomy_sets

        return taxonomy_sets(table, sets)
    if isinstance(sets, pd.Series):
        return {
            name: list(parts) for name, parts in sets.groupby(sets, observed=True).groups.items()
        }
    if sets is not None and not isinstance(sets, Mapping):
        raise InputError("`sets` maps each set's name to its parts, or names a taxonomic rank.")
    return sets


def check_jobs(table: Table, rows: Array, jobs: Sequence[Job]) -> None:
    """Refuse samples outside a domain, and effects that break a law."""
    prevalence = np.bincount(table.values.indices, minlength=len(table.parts)) / len(table.ids)

    def dullness(job: Job) -> float:
        """A part that some samples have and others lack shows the most."""
        focus = job.effect.focus()
        return np.inf if len(focus) == len(table.parts) else abs(prevalence[focus].sum() - 0.6)

    for kind in dict.fromkeys(job.kind for job in jobs):
        candidates = [job for job in jobs if job.kind == kind]
        job = min(candidates[:: 1 + len(candidates) // _MOST_CANDIDATES], key=dullness)
        _check_domain(table, rows, job)
        few = _telling_rows(table, rows, job)
        job = attrs.evolve(job, effect=job.effect.among(few))
        z = job.effect.domain.project(table.values[few].toarray())
        spot_check(job.effect, z)


def _bound(effect: Perturbation, table: Table, position: Callable[[Any], int]) -> Perturbation:
    """The effect on this table's columns. A vector that would be read by position must be whole."""
    bound = effect.bind(position)
    for name, value in bound.arguments().items():
        reordered = isinstance(value, pd.Series) and value is not effect.arguments()[name]
        if reordered and len(value) < len(table.parts):
            raise labelled.incomplete(name, table.parts.delete([*map(position, value.index)]))
    return bound


def _telling_rows(table: Table, rows: Array, job: Job) -> Array:
    """A few rows from across the range of the screened share, or else of the number of zeros."""
    focus = job.effect.focus()
    values = table.values[:, focus].sum(axis=1) if focus else np.diff(table.values.indptr)
    order = rows[np.argsort(values[rows], kind="stable")]
    first_present = min(int(np.count_nonzero(values[rows] == 0)), len(rows) - 1)
    return order[np.unique(np.append(0, np.linspace(first_present, len(rows) - 1, 5).astype(int)))]


def _check_domain(table: Table, rows: Array, job: Job) -> None:
    domain = job.effect.domain
    if type(domain) is Simplex:  # any table that could be read lies in it
        return
    values = table.values[rows]
    inside = np.concatenate(
        [domain.contains(domain.project(values[some].toarray())) for some in chunks(values)]
    )
    if not inside.all():
        raise InputError(
            f"{(~inside).sum()} of {len(rows)} samples do not suit {job.name}: "
            f"{listing(table.ids[rows[~inside]])}. Every sample must be {domain.requirement}."
        )


def _single(table: Table, name: str, effect: Perturbation, kind: int) -> Job:
    named = {field: as_list(value) for field, value in effect.named_parts().items()}
    if named and not any(named.values()):
        wanted = " or ".join(f"`{field}`" for field in named)
        raise InputError(f"{name} needs a value for {wanted}. To try every part, use screen.")
    if len(named) == 1 and len(effect.focus()) == 1:
        return Job(name, table.parts.tolist()[effect.focus()[0]], effect, kind)
    blocks = [" + ".join(table.names[k] for k in parts) or REST for parts in named.values()]
    return Job(name, " → ".join(blocks), effect, kind)


def _named(effects: Iterable[Perturbation]) -> list[tuple[str, Perturbation]]:
    """Each effect under its name, with its parameters where they alone tell two apart."""
    names = [(registry.name_of(effect), effect) for effect in effects]
    variants: dict[str, list[dict[str, Any]]] = defaultdict(list)

    def variant(name: str, effect: Perturbation) -> int:
        """Which of this name's distinct settings the effect has, counted from 1."""
        for number, known in enumerate(variants[name], 1):
            if same_values(known, _settings(effect)):
                return number
        variants[name].append(_settings(effect))
        return len(variants[name])

    def in_full(name: str, effect: Perturbation, number: int) -> str:
        shown = [
            f"{key}={value}" if _is_short(value) else f"{key} {number}"
            for key, value in _settings(effect).items()
        ]
        return f"{name}({', '.join(shown)})"

    numbers = [variant(name, effect) for name, effect in names]
    return [
        (name if len(variants[name]) == 1 else in_full(name, effect, number), effect)
        for (name, effect), number in zip(names, numbers, strict=True)
    ]


def _settings(effect: Perturbation) -> dict[str, Any]:
    parts = effect.named_parts()
    return {name: value for name, value in effect.parameters().items() if name not in parts}


def _is_short(value: Any) -> bool:
    return len(str(value)) <= 80 and "\n" not in str(value)
