"""Regressions that are corrected at the carriers, against the same ones made from all samples."""

import numpy as np
import pandas as pd
import pytest

import perturbkit as pk
from perturbkit.estimation.least_squares import LeastSquares
from perturbkit.estimation.patched import Background, Patched, PatchedLeastSquares
from perturbkit.estimation.stack import StackedDesign, padded
from perturbkit.estimation.whole_table import patched_samples, source
from perturbkit.study import Design

N = 300


@pytest.fixture(params=["plain", "weighted"])
def both_fits(request):
    """Three effects' regressions on five features, and a way to make columns for both."""
    generator = np.random.default_rng(0)
    design = Design(N, weights=generator.uniform(1, 4, N) if request.param == "weighted" else None)
    rows = (5 + generator.normal(size=(12, N))).astype(np.float32)
    changed = [np.sort(generator.choice(N, size, replace=False)) for size in (20, 45, 70)]
    rows[3] = 2.0
    rows[3, changed[0]] = 1  # it varies only where the first effect will make it constant
    background, (carriers, is_real) = Background(rows[:4], rows[4:], design), padded(changed)

    def columns(places):
        places = np.array(places)
        dense = rows[places].swapaxes(0, 1).copy()
        before = np.take_along_axis(dense, carriers[None], axis=2)
        for effect, own in enumerate(changed):
            dense[:, effect, own] += generator.normal(size=(places.shape[1], len(own)))
        dense[places[0] == 3, 0] = 2.0
        values = np.concatenate([before, np.take_along_axis(dense, carriers[None], axis=2)], axis=2)
        return dense, Patched(background, carriers, is_real, places, values)

    dense, patched = columns([[0, 1, 3, 4, 7], [0, 1, 3, 5, 6], [0, 1, 3, 4, 9]])
    stacked = StackedDesign(design, [np.arange(N)] * 3)
    return LeastSquares(dense, stacked), PatchedLeastSquares(patched, stacked), columns


def test_patched_columns_give_the_residuals_of_the_whole_columns(both_fits):
    plain, patched, columns = both_fits
    more, targets = columns([[10]] * 3), columns([[2, 11]] * 3)
    plain, patched = plain.extended(more[0]), patched.extended(more[1])
    assert patched.residuals(targets[1]) == pytest.approx(plain.residuals(targets[0]), abs=1e-4)
    assert patched.used == pytest.approx([5, 6, 6], abs=0.01)


def test_a_patched_regression_takes_plain_arrays_too(both_fits):
    plain, patched, _ = both_fits
    more, targets = np.random.default_rng(1).normal(size=(2, 2, 3, N))
    expected = plain.extended(more).residuals(targets)
    assert patched.extended(more).residuals(targets) == pytest.approx(expected, abs=1e-4)
    assert patched.undo_leverage(targets[0], more[0]) == pytest.approx(
        plain.undo_leverage(targets[0], more[0]), abs=1e-4
    )


@pytest.mark.parametrize("design", ["plain", "adjusted", "odds"])
def test_a_screen_is_the_same_with_and_without_patching(study, monkeypatch, design):
    metadata, y = study.metadata, study.metadata["outcome"]
    outcome, options = {
        "plain": (pd.DataFrame({"y": y, "square": y**2}), {"repeats": 2}),
        "adjusted": (y, {"covariates": metadata[["age"]], "groups": metadata["household"]}),
        "odds": (y > y.median(), {"scale": "log_odds", "weights": metadata["age"]}),
    }[design]
    whole = pk.screen(study.counts, outcome, "cke", **options).to_frame()

    alone, one_by_one = [], source.estimate_from
    monkeypatch.setattr(source, "estimate_from", lambda *a: alone.append(a) or one_by_one(*a))
    made, make = [], Background.__init__
    monkeypatch.setattr(Background, "__init__", lambda *given: made.append(make(*given)))
    monkeypatch.setattr(patched_samples, "FEWEST_SPARED", 0)
    patched = pk.screen(study.counts, outcome, "cke", **options).to_frame()
    assert made
    assert len(alone) < len(whole) / 2  # a fault in a stack would send all its effects that way
    columns = ["estimate", "std_error", "df", "r2_l", "status"]
    pd.testing.assert_frame_equal(patched[columns], whole[columns], rtol=2e-3, atol=1e-4)
