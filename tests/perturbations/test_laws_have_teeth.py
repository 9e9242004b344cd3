"""Each class below has one planted mistake, and must be caught by the law that names it."""

import threading

import attrs
import numpy as np
import pytest

import perturbkit as pk
from perturbkit.perturbations.laws import spot_check
from perturbkit.simplex import closure
from perturbkit.testing import LAWS, check_perturbation

WRONG = []


def breaks(law):
    return lambda cls: WRONG.append(pytest.param(cls, law, id=cls.__name__)) or cls


class Scale(pk.DirectionalPerturbation):
    """Multiplies the first part, with everything written out by hand."""

    domain = pk.OpenSimplex()

    def psi(self, z, gamma):
        return closure(np.c_[z[:, 0] * np.exp(gamma), z[:, 1:]])

    def direction(self, z):
        return np.c_[np.ones(len(z)), -closure(z[:, 1:])] / 2

    def speed(self, z):
        return 2 * z[:, 0] * z[:, 1:].sum(axis=1)

    def phi(self, z):
        return np.log(z[:, 0] / z[:, 1:].sum(axis=1)), closure(z[:, 1:])

    def phi_inverse(self, ell, w):
        return closure(np.c_[np.exp(ell), w])


class Centre(pk.EndpointPerturbation):
    def endpoint(self, z):
        return np.full(z.shape, 1 / z.shape[1])


@breaks("velocity")
class WrongSign(Scale):
    def direction(self, z):
        return -super().direction(z)


@breaks("velocity")
class HalfSpeed(Scale):
    def speed(self, z):
        return super().speed(z) / 2


@breaks("velocity")
class OnePercentFast(Scale):
    def speed(self, z):
        return 1.01 * super().speed(z)


@breaks("velocity")
class WrongOnlyOnTheBoundary(pk.TowardPart):
    def statistic(self, z):
        return 2 * z[:, self.part]

    def speed(self, z):
        return np.where(z[:, self.part] == 0, 2.0, 1.0)


@breaks("velocity")
class NeverMoves(Scale):
    def psi(self, z, gamma):
        return z


@breaks("constant_w")
class LeakyW(Scale):
    def phi(self, z):
        return super().phi(z)[0], z[:, 1:]

    def phi_inverse(self, ell, w):
        return super().phi_inverse(ell, closure(w))


@breaks("constant_endpoint")
class Drifting(pk.EndpointPerturbation):
    def endpoint(self, z):
        return 0.9 / z.shape[1] + 0.1 * z


@breaks("constant_endpoint")
class TowardTheRarest(pk.EndpointPerturbation):
    def endpoint(self, z):
        return np.eye(z.shape[1])[z.argmin(axis=1)]


@breaks("isolates_derivative")
class DoubledClock(Scale):
    def phi(self, z):
        ell, w = super().phi(z)
        return 2 * ell, w

    def phi_inverse(self, ell, w):
        return super().phi_inverse(ell / 2, w)


@breaks("inverse")
class ShiftedInverse(Scale):
    def phi_inverse(self, ell, w):
        return super().phi_inverse(ell + 0.01, w)


@breaks("unit_direction")
class EuclideanDirection(Scale):
    def direction(self, z):
        v = super().direction(z)
        return v / np.linalg.norm(v, axis=1, keepdims=True)


@breaks("tangent_direction")
class NothingFalls(Scale):
    def direction(self, z):
        return np.abs(super().direction(z))


@breaks("starts_at_z")
class Pseudocount(Scale):
    def psi(self, z, gamma):
        return super().psi(z + 1e-6, gamma)


@breaks("stays_in_domain")
class NotClosedAgain(pk.BinaryPerturbation):
    def endpoint(self, z):
        return np.c_[np.zeros(len(z)), z[:, 1:]]


@breaks("idempotent")
class Halving(pk.BinaryPerturbation):
    def endpoint(self, z):
        return closure(np.c_[z[:, 0] / 2, z[:, 1:]])


@breaks("no_nan")
class NanAtAVertex(pk.BinaryPerturbation):
    def endpoint(self, z):
        return np.c_[np.zeros(len(z)), z[:, 1:] / (1 - z[:, :1])]


@breaks("input_unchanged")
class InPlace(pk.BinaryPerturbation):
    def endpoint(self, z):
        z[:] = 1 / z.shape[1]
        return z


@breaks("independent_rows")
class TowardTheMean(pk.EndpointPerturbation):
    def endpoint(self, z):
        return np.broadcast_to(z.mean(axis=0), z.shape)


@breaks("shapes")
class ColumnOfSpeeds(Centre):
    def speed(self, z):
        return 1 + z[:, :1]


@breaks("positive_speed")
class Backward(Centre):
    def statistic(self, z):
        return (z**2).sum(axis=1)


@breaks("positive_speed")
class StallsMidway(pk.TowardPart):
    def speed(self, z):
        return (z[:, self.part] - 0.4321) ** 2


@breaks("positive_speed")
class Richness(Centre):
    def statistic(self, z):
        return (z > 0).sum(axis=1)


@breaks("continuous_statistic")
class JumpsAtAThreshold(pk.TowardPart):
    def statistic(self, z):
        return z[:, self.part] + (z[:, self.part] > 0.3)


@breaks("shapes")
class ColumnOfStatistics(pk.TowardPart):
    def statistic(self, z):
        return z[:, [self.part]]


class Selection(pk.FlowPerturbation):
    domain = pk.OpenSimplex()

    def velocity(self, z):
        fitness = np.arange(z.shape[1]) / z.shape[1]
        return z * (fitness - (z @ fitness)[:, None])

    def section(self, z):
        return np.log(z[:, -1] / z[:, 0])


@breaks("tangent_velocity")
class OnlyGrows(Selection):
    def velocity(self, z):
        return z * np.arange(z.shape[1])


@breaks("meets_section")
class SectionReversed(Selection):
    def section(self, z):
        return -super().section(z)


@breaks("keeps_rest")
@attrs.frozen
class ClaimsTheFastScreen(Centre):
    part: int = 0
    keeps_rest = True


@breaks("share_only")
class ReadsAnotherPart(pk.TowardPart):
    share_only = True

    def speed(self, z):
        return 1 + z[:, -1]


@breaks("pickles")
@attrs.frozen
class HoldsALock(Centre):
    lock: object = attrs.field(factory=threading.Lock)


@pytest.mark.parametrize(("cls", "law"), WRONG)
def test_a_planted_mistake_is_caught_by_its_law(cls, law):
    with pytest.raises(AssertionError, match=f"breaks the law {law}:") as failure:
        check_perturbation(cls, n_parts=4)
    assert "Counterexample: z = [" in str(failure.value)
    assert "Usual cause" in str(failure.value)


def test_every_law_has_a_mistake_that_it_catches():
    assert {case.values[1] for case in WRONG} == {law.name for law in LAWS}


@pytest.mark.parametrize("cls", [Scale, Centre, Selection])
def test_the_originals_are_lawful(cls):
    check_perturbation(cls, 3, examples=12, seed=3)


def test_the_counterexample_is_shrunk():
    with pytest.raises(AssertionError, match=r"z = \[0.25, 0.25, 0.25, 0.25\]"):
        check_perturbation(HalfSpeed, n_parts=4)


@pytest.mark.parametrize(
    "cls",
    [WrongSign, OnePercentFast, LeakyW, Drifting, DoubledClock, Halving, Richness, TowardTheRarest],
)
def test_the_spot_check_needs_only_a_few_rows(cls):
    with pytest.raises(pk.LawError):
        spot_check(cls(), np.random.default_rng(0).dirichlet(np.ones(4), 3))
