"""`calibrate`: its verdict, its scales and its power."""

import attrs
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import perturbkit as pk
from perturbkit.estimation import simulation
from perturbkit.study import Design


@pytest.fixture(scope="module")
def pilot():
    return pk.simulate_study(n_samples=120, n_parts=40, seed=2).counts.iloc[:, :14]


@pytest.fixture(scope="module")
def calibration(pilot):
    return pk.calibrate(pilot, "cfi_mult", draws=4, samples=[30, 500], fold_change=3, slope=0.5)


def test_power_rises_with_the_size_of_the_study(calibration):
    small, large = calibration.power.set_index("samples").to_numpy()
    assert (large >= 0.75).all()
    assert small.mean() < 0.5
    assert calibration.questions()["question"].tolist() == ["overall", "differs", "drivers"]


@pytest.mark.parametrize(("covered", "of", "condemned"), [(6, 8, False), (60, 80, True)])
def test_the_verdict_allows_for_its_own_noise(calibration, covered, of, condemned):
    planted = pd.DataFrame({"effect": "cfi_mult", "ci_low": -1, "ci_high": 1}, range(of))
    planted["truth"] = 2 * (planted.index >= covered)
    verdict = attrs.evolve(calibration, planted=planted).verdict()
    assert verdict.startswith("Do not trust cfi_mult") == condemned


def test_the_verdict_names_a_question_that_errs(calibration):
    trials = pd.DataFrame({"question": "drivers", "errors": [0.3, 0.5] * 12, "power": 1.0})
    assert attrs.evolve(calibration, trials=trials).verdict().startswith("Do not trust drivers")


def test_a_planted_slope_is_the_log_ratio_of_its_scale():
    generator, n = np.random.default_rng(0), 40_000
    arm, design = np.arange(n) % 2, Design(n, np.arange(n) // 4)
    [odds], [hazard] = simulation.recipes("log_odds", 1), simulation.recipes("log_hazard", 1)
    cases = np.bincount(arm, odds.observe(odds.latent(0.7 * arm, design, generator)).values)
    assert np.diff(np.log(cases / (n / 2 - cases))) == pytest.approx(0.7, abs=0.06)
    times = hazard.observe(hazard.latent(0.7 * arm, design, generator))
    rates = np.bincount(arm, times.events) / np.bincount(arm, times.values)
    assert np.diff(np.log(rates)) == pytest.approx(0.7, abs=0.06)


def test_a_planted_fold_change_is_the_ratio_of_the_arms():
    arm, counts = np.arange(2000) % 2, sparse.csr_array(np.full((2000, 3), 50.0))
    changed = simulation.scaled(counts, np.array([1.0, -2, 0]), arm, np.random.default_rng(0))
    ratios = changed[arm == 1].mean(axis=0) / changed[arm == 0].mean(axis=0)
    assert ratios == pytest.approx([2, 0.25, 1], rel=0.03)


def test_the_command_names_the_scale_and_writes_the_power(command, pilot, tmp_path):
    pilot.to_csv(tmp_path / "pilot.csv")
    options = ["--effect", "cfi_mult", "--part", pilot.columns[-1], "--scale", "log_hazard"]
    output = tmp_path / "power.csv"
    arguments = ["calibrate", tmp_path / "pilot.csv", *options, "--draws", 2, "--output", output]
    assert "in log hazard ratios" in command(*arguments, "--samples", "40,80").out
    assert pd.read_csv(output)["samples"].tolist() == [40, 80]
    for sizes, message in [("many", "whole numbers"), ("5", "20 to 20,000 samples")]:
        refused = command(*arguments, "--samples", sizes)
        assert (refused.status, message in refused.err) == (2, True)
