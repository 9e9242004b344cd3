"""The change for a stated step: one quantity, which agrees with the row's p-value."""

import numpy as np
import pytest

import perturbkit as pk
from perturbkit.api.columns import frame_of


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


def test_a_contrast_has_no_step(result):
    (row,) = result.contrast(0, 1).to_frame().itertuples()
    assert (row.step, row.change, row.change_low) == ("", row.estimate, row.ci_low)


def test_editing_the_table_leaves_the_result_alone(result):
    frame = result.to_frame()
    frame.loc[:, "estimate"] = 0.0
    assert result.to_frame()["estimate"].any()
