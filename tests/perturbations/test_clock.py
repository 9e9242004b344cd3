"""The numerical t_w against closed forms."""

import attrs
import numpy as np
import pytest
from hypothesis import given
from scipy.special import expit, logit

import perturbkit as pk
from perturbkit import testing
from perturbkit.simplex import closure, entropy


@attrs.frozen
class AtSpeed(pk.TowardPart):
    rule: object = None

    def speed(self, z):
        return self.rule(z[:, 0], z)


@attrs.frozen
class SpeedOf(pk.EndpointPerturbation):
    """A built-in, without its closed form."""

    original: object

    def endpoint(self, z):
        return self.original.endpoint(z)

    def speed(self, z):
        return self.original.speed(z)


def rows_with(share, n_parts=6):
    rest = np.random.default_rng(0).dirichlet(np.ones(n_parts - 1), len(share))
    return np.c_[share, rest * (1 - share)[:, None]]


def kinked_time(p, knee):
    return np.where(p > knee, np.log(p), np.log(knee) + (p - knee) / knee)


def ratio(z):
    return 1 + closure(z[:, 1:])[:, 0]


# name: (speed, ℓ with the anchor at the endpoint if it can be, else at a share of one half)
CASES = {
    "unit": (lambda p, z: np.ones(len(p)), lambda p, z: -2 * (1 - p)),
    "vanishes at both ends": (lambda p, z: 2 * p * (1 - p), lambda p, z: logit(p)),
    "root at the start": (lambda p, z: 4 * np.sqrt(p), lambda p, z: np.sqrt(p) - 1),
    "root at the end": (lambda p, z: 4 * np.sqrt(1 - p), lambda p, z: -np.sqrt(1 - p)),
    "square at the start": (lambda p, z: 2 * p**2, lambda p, z: 1 - 1 / p),
    "square at the end": (lambda p, z: 2 * (1 - p) ** 2, lambda p, z: 1 / (1 - p) - 2),
    "blows up at the start": (lambda p, z: 1 / p, lambda p, z: p**2 - 1),
    "blows up at the end": (lambda p, z: 1 / (1 - p), lambda p, z: -((1 - p) ** 2)),
    "kink": (lambda p, z: 2 * np.maximum(p, 0.3), lambda p, z: kinked_time(p, 0.3)),
    "kink near an end": (lambda p, z: 2 * np.maximum(p, 1e-4), lambda p, z: kinked_time(p, 1e-4)),
    "jump": (lambda p, z: np.where(p < 0.3, 1.0, 2.0), lambda p, z: p - 1 + np.minimum(p - 0.3, 0)),
    "depends on w": (lambda p, z: 2 * p * (1 - p) * ratio(z), lambda p, z: logit(p) / ratio(z)),
}


@pytest.mark.parametrize("n_parts", [2, 6])
@pytest.mark.parametrize(("reach", "tolerance"), [(1e-6, 1e-8), (1e-9, 1e-6)])
@pytest.mark.parametrize("case", CASES)
def test_time_and_its_inverse_match_the_closed_form(case, reach, tolerance, n_parts):
    speed, time = CASES[case]
    z = rows_with(expit(np.linspace(logit(reach), -logit(reach), 401)), n_parts)
    effect = AtSpeed(0, speed)
    ell, w = effect.phi(z)
    expected = time(z[:, 0], z)
    assert (np.abs(ell - expected) <= tolerance * np.maximum(1, np.abs(expected))).all()
    back = effect.phi_inverse(ell, w)
    assert (np.abs(back - z).sum(axis=1) <= 1e-8 * np.maximum(1, speed(z[:, 0], z))).all()


@pytest.mark.parametrize(
    "case", ["vanishes at both ends", "root at the start", "kink", "depends on w"]
)
def test_solved_perturbations_obey_the_laws(case):
    testing.check_perturbation(AtSpeed(0, CASES[case][0]), examples=10)


@pytest.mark.parametrize(
    ("original", "at_anchor"),
    [
        (pk.perturbation("cfi_unit", part=1), 0),
        (pk.perturbation("cfi_mult", part=1), 0),
        (pk.perturbation("cai_unit", source=[0, 1], target=[2, 3]), 0),
        (pk.perturbation("cai_mult", source=[0, 1], target=[2, 3]), 0),
        (pk.perturbation("cdi_unit"), 0),
        (pk.perturbation("cdi_gini"), 0),
        (pk.perturbation("cdi_shannon"), np.log(5)),
    ],
)
@given(z=testing.compositions(5))
def test_the_solver_reproduces_each_built_in(original, at_anchor, z):
    z = z[None]
    expected = np.where(original.moving(z), original.phi(z)[0] - at_anchor, 0)
    assert SpeedOf(original).phi(z)[0] == pytest.approx(expected, rel=1e-6, abs=1e-6)


def test_a_path_stops_at_its_ends():
    effect, z = AtSpeed(0, CASES["unit"][0]), np.array([[0.2, 0.2, 0.6]])
    assert effect.psi(z, 5.0).tolist() == [[1, 0, 0]]
    assert effect.psi(z, -5.0) == pytest.approx(np.array([[0, 0.25, 0.75]]))


@pytest.mark.parametrize(
    ("speed", "message"),
    [(lambda p, z: 0.6 - p, "speed is -"), (lambda p, z: np.abs(p - 0.61), "zero in mid-path")],
)
def test_a_speed_that_is_not_positive_is_refused(speed, message):
    with pytest.raises(pk.LawError, match=message):
        AtSpeed(0, speed).phi(rows_with(np.array([0.1, 0.9, 0.55])))


class Shannon(pk.EndpointPerturbation):
    def endpoint(self, z):
        return np.full(z.shape, 1 / z.shape[1])

    def statistic(self, z):
        return entropy(z)


class Simpson(Shannon):
    def statistic(self, z):
        return 1 - (z**2).sum(axis=1)


def test_the_speed_is_derived_from_a_statistic():
    z = np.random.default_rng(0).dirichlet(np.ones(5), 50)
    assert Shannon().speed(z) == pytest.approx(pk.perturbation("cdi_shannon").speed(z), rel=1e-7)
    gap = z - 0.2
    assert Simpson().speed(z) == pytest.approx(np.abs(gap).sum(1) / (2 * (gap**2).sum(1)), rel=1e-7)


@pytest.mark.parametrize("cls", [Shannon, Simpson])
def test_derived_speeds_obey_the_laws(cls):
    testing.check_perturbation(cls)
