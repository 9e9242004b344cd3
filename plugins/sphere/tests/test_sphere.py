import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from perturbkit_sphere import PullToPole, Sphere, TowardAxis, TowardPole
from scipy import stats

import perturbkit as pk
from perturbkit.testing import check_perturbation, parametrize_with_laws


class FasterNearThePole(TowardPole):
    def speed(self, z):
        return 1.5 + (z * self.endpoint(z)).sum(axis=1)


class ByHeight(TowardPole):
    def statistic(self, z):
        return (z * self.endpoint(z)).sum(axis=1)


class Stalling(TowardPole):
    """Its speed comes from cos θ alone, which has few digits near either pole."""

    def speed(self, z):
        return np.sqrt(np.maximum(1 - z[:, -1] ** 2, 0))


@parametrize_with_laws(["sphere_pull"], n_parts=3)
def test_laws(law):
    law()


@pytest.mark.parametrize(
    "cls", [TowardAxis, TowardPole, PullToPole, FasterNearThePole, ByHeight, Stalling]
)
@pytest.mark.parametrize("size", [2, 3, 20])
def test_laws_in_any_dimension(cls, size):
    check_perturbation(cls, size, seed=size)


@pytest.mark.parametrize("pole", [[1, -2, 2], {"x": 1, "y": -1}])
def test_laws_for_a_slanted_pole(pole):
    check_perturbation(PullToPole(pole), 3)


def test_the_laws_catch_mistakes_here_too():
    class OffTheSphere(TowardPole):
        def endpoint(self, z):
            return 2 * super().endpoint(z)

    class Disagrees(ByHeight):
        def speed(self, z):
            return np.ones(len(z))

    with pytest.raises(AssertionError, match="stays_in_domain"):
        check_perturbation(OffTheSphere, 3)
    with pytest.raises(AssertionError, match="law velocity"):
        check_perturbation(Disagrees, 3)


def test_the_solver_matches_the_closed_forms():
    theta = np.array([1e-6, 1e-3, 0.5, 2.0, np.pi - 1e-3, np.pi - 1e-6])
    z = np.c_[0.6 * np.sin(theta), -0.8 * np.sin(theta), np.cos(theta)]
    assert TowardPole().phi(z)[0] == pytest.approx(-theta)
    solved, exact = PullToPole().phi(z)[0], -np.log(np.tan(theta / 2))
    assert solved[1:-1] == pytest.approx(exact[1:-1], rel=1e-8)
    # Within 1e-4 radians of a pole, the solver extrapolates the speed.
    assert solved == pytest.approx(exact, rel=1e-4)
    assert TowardPole().psi(z, 0.25)[:, 2] == pytest.approx(np.cos(np.maximum(theta - 0.25, 0)))


def test_neither_pole_moves_and_the_antipode_has_no_path():
    z = np.array([[0.0, 0, 1], [0, 0, -1], [1, 0, 0]])
    assert TowardPole().moving(z).tolist() == [False, False, True]
    assert TowardPole().defined(z).tolist() == [True, False, True]


@pytest.mark.parametrize("pole", [[0, 0, 0], [1, 2], "north", [1, np.nan, 0]])
def test_a_bad_pole_is_named(pole):
    with pytest.raises(pk.InputError, match="`pole`"):
        check_perturbation(TowardPole(pole), 3)


def directions(rng, n):
    return Sphere().project(rng.normal([0.6, 0.0, 0.5], 1, (n, 3)))


@pytest.mark.parametrize(
    ("effect", "position"),
    [(TowardPole(), lambda theta: -theta), (PullToPole(), lambda t: -np.log(np.tan(t / 2)))],
    ids=["unit", "declared"],
)
def test_intervals_cover_the_true_effect(effect, position):
    """The longitude confounds: it sets both the outcome and the likely latitude."""
    runs, covered, estimates = 100, 0, []
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(300, 3))
        longitude = np.arctan2(x[:, 1], x[:, 0])
        x[:, 2] += np.cos(longitude)
        theta = np.arccos(Sphere().project(x)[:, 2])
        y = 0.7 * position(theta) + np.cos(longitude) + rng.normal(0, 0.5, len(x))
        row = pk.estimate(x, y, effect, workers=1).to_frame().iloc[0]
        covered += row.ci_low <= 0.7 <= row.ci_high
        estimates.append(row.estimate)
    assert covered >= stats.binom.ppf(0.005, runs, 0.95)
    assert np.mean(estimates) == pytest.approx(0.7, abs=0.03)


def test_the_command_reads_signed_numbers_only_for_a_signed_domain(tmp_path):
    rng = np.random.default_rng(0)
    z = directions(rng, 300)
    table = pd.DataFrame(7 * z, columns=["east", "north", "up"]).add_prefix("S", axis=0)
    table["growth"] = -2 * np.arccos(z[:, 2]) + rng.normal(0, 0.3, len(z))
    table.to_csv(tmp_path / "wind.csv", index_label="sample")

    def run(command, *options):
        line = [sys.executable, "-m", "perturbkit", command, "wind.csv", "--outcome", "growth"]
        line += ["--parts-columns", "east:up", "--output", "out.csv", *options]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)

    for options in [
        ("estimate", "--effect", "sphere_pole", "--param", "pole={'up': 1}"),
        ("screen", "--effect", "sphere_axis"),
    ]:
        done = run(*options)
        assert done.returncode == 0, done.stderr
        assert pd.read_csv(tmp_path / "out.csv")["estimate"].iloc[-1] == pytest.approx(2, abs=0.15)
    refused = run("screen", "--effect", "cfi_mult")
    assert refused.returncode == 2
    assert "negative" in refused.stderr
