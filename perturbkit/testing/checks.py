"""Driving the laws with hypothesis."""

import functools
from collections.abc import Hashable, Iterable
from typing import Any

import hypothesis
import numpy as np
from hypothesis import strategies as st

from perturbkit import defaults, registry
from perturbkit.errors import InputError
from perturbkit.perturbations import Domain, Perturbation
from perturbkit.perturbations.laws import LAWS, Law, Probe
from perturbkit.simplex import Array
from perturbkit.testing.examples import placed, with_samples

_STEPS = (0.05, 0.7)
_BATCH = 8
_MOST_PARTS = 1000


def laws_of(effect: Perturbation | str) -> list[Law]:
    """The laws that apply to this kind of perturbation."""
    effect = registry.resolve(effect)
    return [law for law in LAWS if law.applies_to(effect)]


def check_perturbation(
    effect: Perturbation | str,
    n_parts: int = defaults.CHECKED_PARTS,
    *,
    laws: Iterable[Law] | None = None,
    examples: int = defaults.CHECKED_EXAMPLES,
    seed: int = defaults.SEED,
) -> None:
    """Raise `AssertionError`, with the law's name and a small counterexample, if one is broken.

    Each example is a batch of eight samples from the perturbation's domain. A part that is left
    out, or given by label, is placed in the first columns. A parameter with a value for each sample
    takes the values that it was given, in turn, or else numbers between 0.5 and 2.

    >>> check_perturbation("cfi_mult", n_parts=3)
    """
    if not 2 <= n_parts <= _MOST_PARTS:
        raise InputError(f"The laws are checked on 2 to {_MOST_PARTS} parts, not {n_parts}.")
    if examples < 1:
        raise InputError(f"`examples` must be at least 1, not {examples}.")
    bound = placed(registry.resolve(effect), n_parts)
    chosen = laws_of(bound) if laws is None else list(laws)
    z = _drawn(bound.domain, n_parts, examples, seed)
    if _moves_none(bound, z):
        z = _drawn(bound.domain, n_parts, examples + 100, seed)
    # All batches meet a law at once, which is far cheaper than one solver run for each.
    probe = Probe(with_samples(bound, z), z, _STEPS)
    for law in chosen:
        if report := law.violation(probe):
            raise AssertionError(_shrunk(law, bound, n_parts, seed) or report)
    if _moves_none(bound, z):
        raise AssertionError(
            f"{type(bound).__name__} moves none of {len(z)} samples of {n_parts} parts, so its "
            "laws cannot be checked.\n  Usual cause: a speed of zero, an endpoint that is z "
            "itself, or too few parts."
        )


def parametrize_with_laws(
    effects: Iterable[Perturbation | str], n_parts: int = defaults.CHECKED_PARTS
) -> Any:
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


def _drawn(domain: Domain, n_parts: int, examples: int, seed: int) -> Array:
    """Drawing costs more than most laws, and each law's own test asks for the same samples."""
    draw = _draw if isinstance(domain, Hashable) else _draw.__wrapped__
    return draw(domain, n_parts, examples, seed).copy()


@functools.lru_cache(maxsize=64)
def _draw(domain: Domain, n_parts: int, examples: int, seed: int) -> Array:
    drawn: list[Array] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(_settings(examples), phases=[hypothesis.Phase.generate])
    @hypothesis.given(st.lists(domain.strategy(n_parts), min_size=_BATCH, max_size=_BATCH))
    def draw(batch: list[Array]) -> None:
        drawn.extend(batch)

    draw()
    return np.array(drawn)


def _moves_none(effect: Perturbation, z: Array) -> bool:
    try:
        with np.errstate(all="ignore"):
            return not with_samples(effect, z).moving(z.copy()).any()
    except Exception:
        return False  # a law reports it, with a counterexample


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
        z = np.array(rows)
        report = law.violation(Probe(with_samples(effect, z), z, _STEPS))
        reports.extend([report] if report else [])
        assert report is None

    try:
        holds()
    except (AssertionError, hypothesis.errors.Flaky):
        return reports[-1]
    return None
