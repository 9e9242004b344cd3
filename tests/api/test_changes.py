"""The change for a stated step: one quantity, which agrees with the row's p-value."""

import numpy as np
import pytest

import perturbkit as pk
from perturbkit.api.columns import frame_of
from perturbkit.report.text import number


@pytest.fixture(scope="module")
def result(study):
    return pk.screen(study.counts, study.metadata["outcome"])


def test_the_change_is_for_one_step_among_the_samples_that_move(result):
    frame = result.to_frame().query("status == 'ok'")
    size = frame["effect"].map({"cfi_mult": np.log(2), "cke": 1})
    np.testing.assert_allclose(frame["change"], size * frame["estimate_among_moving"])
    first = frame.iloc[0]
    assert first["step"].startswith(f"doubling the amount of {first['name']}")
    assert result.description.steps["cke"].startswith("removing {part}")
    assert "ratio" not in frame


def test_at_any_level_the_interval_agrees_with_the_p_value(result):
    p = result.to_frame().query("n_moving < n / 2")["p_value"].nsmallest(6)
    assert p.notna().sum() == 6
    for alpha in np.r_[p * 0.999, p * 1.001].clip(1e-9, 0.999):
        frame = frame_of([result.rows[k] for k in p.index], 1 - alpha).set_axis(p.index)
        excludes_zero = frame["change_low"] * frame["change_high"] > 0
        assert excludes_zero.equals(p < alpha)


def test_a_contrast_is_shown_as_the_difference_of_the_changes(result):
    a, b = result.to_frame().query("status == 'ok' and n_moving < n / 2").head(2).itertuples()
    contrast = result.contrast(a.Index, b.Index)
    (row,) = contrast.to_frame().itertuples()
    assert row.estimate == pytest.approx(a.estimate - b.estimate)
    assert row.change == pytest.approx(a.change - b.change)
    assert {number(row.change), number(row.p_change)} <= set(repr(contrast).split())
    assert number(row.estimate) not in repr(contrast).split()


def test_subgroups_that_differ_only_in_prevalence_have_the_same_change():
    generator, arm = np.random.default_rng(0), np.repeat(["rare", "usual"], 300)
    z = np.exp(generator.normal(size=(600, 4)))
    has = generator.random(600) < np.where(arm == "rare", 0.4, 0.95)
    y = has * np.log(z[:, 0] / z[:, 1:].sum(axis=1)) + 0.5 * generator.normal(size=600)
    z[:, 0] *= has
    result = pk.screen(z, y, "cfi_mult", parts=[0], subgroups=arm)
    (row,), each = result.subgroup_differences().to_frame().itertuples(), result.to_frame()
    assert row.p_value < 1e-4 < 0.05 < row.p_change
    assert row.p_any_change == pytest.approx(row.p_change, rel=1e-3)
    assert row.change == pytest.approx(each["change"][1] - each["change"][0])
    error = np.log(2) * np.linalg.norm(each["std_error_among_moving"])
    assert row.change_high - row.change == pytest.approx(2 * error, rel=0.03)


def test_a_difference_says_if_it_is_of_weighted_averages_or_of_ratios(study):
    options = {"estimator": "partially_linear", "scale": "log_odds"}
    parts = study.counts.columns[:2]
    result = pk.screen(study.counts, study.metadata["status"], "cfi_mult", parts=parts, **options)
    printed = repr(result.contrast(0, 1))
    assert "ratio of odds ratios" in printed
    assert "weights samples" in printed


def test_doses_are_stated_in_the_words_of_their_effect(study):
    counts = study.counts.iloc[:, :4] + 1
    part, outcome = counts.columns[0], study.metadata["outcome"]
    doses = pk.dose_response(counts, outcome, "cfi_mult", part=part, doses=[-0.2, 0.2])
    step = f"a dose of +0.2 (+0.693 means doubling the amount of {part}"
    assert doses.to_frame()["step"][1].startswith(step)
    assert doses.plot_dose().get_xlabel() == f"Dose for {part} (0: as observed)"


def test_editing_the_table_leaves_the_result_alone(result):
    frame = result.to_frame()
    frame.loc[:, "estimate"] = 0.0
    assert result.to_frame()["estimate"].any()
