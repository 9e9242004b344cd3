import numpy as np
import pytest

import perturbkit as pk
from perturbkit.simplex import closure, clr
from perturbkit.testing import check_perturbation

U = np.array([1.0, -2.0, 0.5, 0.5])


class LogRatioFlow(pk.FlowPerturbation):
    domain = pk.OpenSimplex()

    def velocity(self, z):
        return z * (U - (z @ U)[:, None])

    def section(self, z):
        return clr(z) @ U


class ScalingFlow(pk.FlowPerturbation):
    def velocity(self, z):
        return z[:, :1] * np.c_[z[:, 1:].sum(axis=1), -z[:, 1:]]

    def section(self, z):
        return z[:, 0] - 0.5


class UnitFlow(ScalingFlow):
    def velocity(self, z):
        rest = closure(z[:, 1:])
        return np.c_[rest.sum(axis=1), -rest] / 2


@pytest.mark.parametrize(
    ("flow", "closed_form", "offset"),
    [
        (LogRatioFlow(), pk.perturbation("log_ratio", u=U), 0),
        (ScalingFlow(), pk.perturbation("cfi_mult", part=0), 0),
        (UnitFlow(), pk.perturbation("cfi_unit", part=0), 1),
    ],
)
def test_a_flow_agrees_with_the_closed_form(flow, closed_form, offset):
    z = closure(np.exp(4 * np.random.default_rng(0).normal(size=(200, 4))))
    ell, w = flow.phi(z)
    assert ell == pytest.approx(closed_form.phi(z)[0] + offset, abs=1e-7)
    assert flow.section(w) == pytest.approx(0, abs=1e-8)
    assert flow.phi_inverse(ell, w) == pytest.approx(z, abs=1e-7)
    assert flow.psi(z, 0.8) == pytest.approx(closed_form.psi(z, 0.8), abs=1e-8)


@pytest.mark.parametrize("flow", [LogRatioFlow(), ScalingFlow()])
def test_flows_obey_the_laws(flow):
    check_perturbation(flow, n_parts=4)


def test_a_section_that_is_never_met_is_refused():
    class Unreachable(ScalingFlow):
        def section(self, z):
            return z[:, 0] - 2

    with pytest.raises(pk.LawError, match="never meets"):
        Unreachable().phi(np.array([[0.2, 0.3, 0.5]]))
