"""Driving the laws with hypothesis."""

import functools
from collections.abc import Iterable
from typing import Any

import hypothesis
import numpy as np
from hypothesis import strategies as st

from perturbkit import registry
from perturbkit.errors import InputError
from perturbkit.perturbations import Perturbation
from perturbkit.perturbations.laws import LAWS, Law
from perturbkit.perturbations.probe import Probe
from perturbkit.simplex import Array

_STEPS = (0.05, 0.7)
_BATCH = 8


def laws_of(effect: Perturbation | str) -> list[Law]:
    """The laws that apply to this kind of perturbation."""
    effect = registry.resolve(effect)
    return [law for law in LAWS if law.applies_to(effect)]


def check_perturbation(
    effect: Perturbation | str,
    n_parts: int = 5,
    *,
    laws: Iterable[Law] | None = None,
    examples: int = 25,
    seed: int = 0,
) -> None:
    """Raise `AssertionError`, with the law's name and a small counterexample, if one is broken.

    Each example is a batch of eight samples from the perturbation's domain. A part that is left
    out, or given by label, is placed in the first columns.

    >>> check_perturbation("cfi_mult", n_parts=3)
    """
    bound = _placed(registry.resolve(effect), n_parts)
    chosen = laws_of(bound) if laws is None else list(laws)
    batches = st.lists(bound.domain.strategy(n_parts), min_size=_BATCH, max_size=_BATCH).map(
        np.array
    )
    drawn: list[Array] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(_settings(examples), phases=[hypothesis.Phase.generate])
    @hypothesis.given(batches)
    def draw(z: Array) -> None:
        drawn.append(z)

    draw()
    # All batches meet a law at once, which is far cheaper than one solver run for each.
    probe = Probe(bound, np.concatenate(drawn), _STEPS)
    for law in chosen:
        if report := law.violation(probe):
            raise AssertionError(_shrunk(law, bound, n_parts, seed) or report)


def parametrize_with_laws(effects: Iterable[Perturbation | str], n_parts: int = 5) -> Any:
    """A pytest mark that gives a test one `law` to call for each perturbation and law.

    ```py
    @parametrize_with_laws([MyPerturbation()])
    def test_laws(law):
        law()
    ```
    """
    import pytest

    checks = [
        pytest.param(
            functools.partial(check_perturbation, effect, n_parts, laws=[law]),
            id=f"{registry.name_of(effect)}-{law.name}",
        )
        for effect in map(registry.resolve, effects)
        for law in laws_of(effect)
    ]
    return pytest.mark.parametrize("law", checks)


def _settings(examples: int) -> hypothesis.settings:
    return hypothesis.settings(
        max_examples=examples,
        deadline=None,
        database=None,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )


def _shrunk(law: Law, effect: Perturbation, n_parts: int, seed: int) -> str | None:
    """The report for the simplest samples that hypothesis can find to break the law."""
    reports: list[str] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        _settings(300), phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink]
    )
    @hypothesis.given(st.lists(effect.domain.strategy(n_parts), min_size=1, max_size=3))
    def holds(rows: list[Array]) -> None:
        report = law.violation(Probe(effect, np.array(rows), _STEPS))
        reports.extend([report] if report else [])
        assert report is None

    try:
        holds()
    except (AssertionError, hypothesis.errors.Flaky):
        return reports[-1]
    return None


def _placed(effect: Perturbation, n_parts: int) -> Perturbation:
    if n_parts < 2:
        raise InputError(f"A composition has at least 2 parts, not {n_parts}.")
    if effect.screened and not effect.focus():
        one = effect.screened in effect.part_fields or n_parts == 2
        effect = effect.aimed_at([0] if one else [0, 1])
    columns: dict[Any, int] = {}

    def position(label: Any) -> int:
        column = label if isinstance(label, int) else columns.setdefault(label, len(columns))
        if column >= n_parts:
            raise InputError(f"The perturbation names more than {n_parts} parts; raise n_parts.")
        return column

    return effect.bind(position)
