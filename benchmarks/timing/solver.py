"""The t_w solver beside adaptive quadrature row by row, and the law checks."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import hypothesis
import numpy as np
from harness import Case
from scipy.integrate import quad

import perturbkit as pk
from perturbkit.perturbations.laws import Probe
from perturbkit.testing import check_perturbation, compositions, laws_of

ROWS, PEER_ROWS = 100_000, 500


class Smooth(pk.TowardPart):
    def speed(self, z):
        return 2 * z[:, self.part] * (1 - z[:, self.part])


class Kinked(pk.TowardPart):
    def speed(self, z):
        return np.minimum(z[:, self.part], 0.2) * (1 - z[:, self.part])


def row_by_row(effect: pk.TowardPart, z: np.ndarray) -> list[float]:
    """ℓ, measured from halfway along each path. quad is asked for the solver's accuracy."""
    vertex = effect.endpoint(z)[0]

    def slowness(delta: float, heading: np.ndarray) -> float:
        return 1 / effect.speed((vertex - delta * heading)[None])[0]

    distances = np.abs(vertex - z).sum(axis=1)
    return [
        quad(slowness, delta, 1, args=((vertex - row) / delta,), epsabs=1e-8, epsrel=1e-8)[0]
        for row, delta in zip(z, distances, strict=True)
    ]


def one_sample_at_a_time(effect: pk.Perturbation, n_parts: int = 5, examples: int = 200) -> None:
    @hypothesis.seed(0)
    @hypothesis.settings(max_examples=examples, deadline=None, database=None)
    @hypothesis.given(compositions(n_parts))
    def holds(z: np.ndarray) -> None:
        probe = Probe(effect, z[None], (0.05, 0.7))
        assert not any(law.violation(probe) for law in laws_of(effect))

    holds()


def cases(scratch: Path) -> Iterator[Case]:
    z = np.random.default_rng(0).dirichlet(np.ones(10), ROWS)
    for name, effect in [("smooth", Smooth(0)), ("kinked", Kinked(0))]:
        yield Case(
            f"Solve t_w for a {name} speed (100,000 × 10)",
            partial(effect.phi, z),
            "scipy.integrate.quad for each row",
            partial(row_by_row, effect, z[:PEER_ROWS]),
            target=2,
            peer_scale=ROWS / PEER_ROWS,
        )
    yield Case(
        "Check the laws of a declared speed (200 samples of 5 parts)",
        partial(check_perturbation, Smooth(0)),
        "the same laws, one hypothesis example at a time",
        partial(one_sample_at_a_time, Smooth(0)),
        runs=1,
    )
