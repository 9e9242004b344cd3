"""The ways in which an analysis of compositions goes wrong without anyone noticing."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

import perturbkit as pk
from perturbkit.api.plan import make_plan
from perturbkit.estimation.whole_table.controls import Controls
from perturbkit.estimation.whole_table.features import Features, FeatureSums
from perturbkit.estimation.whole_table.held_out import HeldOut
from perturbkit.estimation.whole_table.outcome_model import OutcomeModel
from perturbkit.estimation.whole_table.shared_fits import SharedFits
from perturbkit.simplex import closure
from perturbkit.study import as_table


def false_positive_rate(frame):
    return (frame["p_value"].dropna() < 0.05).mean()


@pytest.mark.parametrize("part", [0, 6])
def test_a_samples_count_of_a_part_does_not_reach_its_features_for_that_part(study, part):
    counts = study.counts.to_numpy(float, copy=True)
    fits = SharedFits(
        make_plan(as_table(study.counts), study.metadata["outcome"], pk.Options()).problems[0]
    )
    sample, seen = np.flatnonzero(counts[:, part])[0], []
    for count in (0, 1, 1e6):
        counts[sample, part] = count
        features = Features(sparse.csr_array(closure(counts)))
        removals, controls = features.without([np.array([part])]), Controls(features)
        controls._summaries = FeatureSums(features, fits.controls.summary_weights)
        controls._origin = fits.controls._origin
        controls.whole = controls._summaries.values + controls._origin
        models = fits.outcome(0, 0).predictions._models
        model = OutcomeModel(features, controls.whole, models, fits.problem.folds[0])
        summaries, cell = controls.summaries(removals), removals.cells[0, sample]
        places = controls.picks(np.full((1, 80), 3.0), [np.array([part])], np.array([80]))[0]
        log_growth = removals.table(0, np.log(removals.growth))[cell]
        picked = controls.pooled(places, np.array([sample]), log_growth)[:, 0]
        predictions = model.table(HeldOut(removals, summaries, fits.problem.folds[0]))
        seen.append(np.r_[summaries[:, cell], predictions[:, cell], np.sort(picked)])
    assert seen[1] == pytest.approx(seen[0], abs=1e-4)
    assert seen[2] == pytest.approx(seen[0], abs=1e-4)


@pytest.mark.parametrize("effect", ["cdi_unit", "cdi_gini", "cdi_shannon"])
def test_diversity_gives_no_number_when_every_sample_has_a_zero(study, effect):
    assert (study.counts == 0).any(axis=1).all()
    row = pk.estimate(study.counts, study.metadata["outcome"], effect).to_frame().iloc[0]
    assert row[["estimate", "std_error", "p_value", "q_value"]].isna().all()
    assert row["status"] != "ok"
    assert "coarser rank" in row["note"]


def test_diversity_among_common_parts_is_identified_on_a_sparse_table(study):
    common = study.counts.columns[:4]
    y = -2 * pk.simplex.gini(closure(study.counts[common].to_numpy())) + np.random.default_rng(
        0
    ).normal(0, 0.2, 400)
    row = pk.estimate(study.counts, y, "cdi_within", parts=common).to_frame().iloc[0]
    assert abs(row["estimate"] - 2) < 3 * row["std_error"] < 0.5


def test_a_rarefied_table_keeps_its_size_and_its_power():
    study, generator = pk.simulate_study(n_samples=900, n_parts=120), np.random.default_rng(0)
    counts = np.array(
        [generator.multivariate_hypergeometric(row, 1000) for row in study.counts.to_numpy()]
    )
    absent = counts[:, 12] == 0
    y = 2 * np.sqrt(closure(counts[:, :3])[:, 1]) + 0.5 * absent + generator.normal(size=900)
    result = pk.screen(counts, y)
    frame = result.to_frame()
    planted = frame.iloc[result.find(effect="cke", part=12)]
    assert not result.description.depth_adjusted
    assert planted["std_error"] < 1.3 / (absent.std() * 30)
    assert planted["ci_low"] < 0.5 < planted["ci_high"]
    assert 0.01 < false_positive_rate(frame[frame["part"] > 12]) < 0.1


def test_depth_is_adjusted_for_unless_turned_off():
    generator = np.random.default_rng(0)
    depth = np.exp(generator.normal(5, 1, 600)).astype(int) + 5
    counts = generator.multinomial(depth, np.full(60, 1 / 60))
    y = np.log(depth) + 0.3 * generator.normal(size=600)
    default = pk.screen(counts, y, "cke")
    assert default.description.depth_adjusted
    assert "depth" in repr(default)
    assert false_positive_rate(default.to_frame()) < 0.15
    off = pk.screen(counts, y, "cke", depth=False)
    assert not off.description.depth_adjusted
    assert off.to_frame()["r2_outcome"].mean() < default.to_frame()["r2_outcome"].mean()


def test_shares_and_rounded_percentages_have_no_depth(narrow):
    for table in (narrow.z, (100 * narrow.z).round()):
        assert not pk.estimate(table, narrow.y, "cfi_mult", part="a").description.depth_adjusted


def test_parts_without_overlap_get_a_status_row_and_stay_in_the_composition(study):
    counts, y = study.counts.copy(), study.metadata["outcome"]
    counts["never"], counts["twin"] = 0, 3 * (counts["taxon_020"] > 0)
    counts["rare"] = np.where(np.arange(400) < 4, 10**5, 0)
    frame = pk.screen(counts, y, "cke").to_frame().set_index("part")
    refused = frame.loc[["never", "rare", "taxon_001", "twin"]]
    assert refused["status"].tolist() == ["too_rare", "too_rare", "no_overlap", "no_overlap"]
    assert refused["estimate"].isna().all()
    assert (refused["note"] != "").all()
    ell = pk.estimate(counts, y, "cfi_mult", part="taxon_001").residuals()["l"]
    assert ell.iloc[0] == pytest.approx(
        np.log(counts.iloc[0, 0] / counts.iloc[0, 1:].sum()), rel=1e-5
    )


@pytest.mark.parametrize("estimator", ["partially_linear", "nonparametric"])
def test_presence_that_a_threshold_decides_has_no_overlap(narrow, estimator):
    z = narrow.z.assign(a=narrow.z["a"].where(narrow.z["b"] > narrow.z["c"], 0))[["a", "b", "c"]]
    row = pk.estimate(z, narrow.y, "cke", part="a", estimator=estimator).to_frame().iloc[0]
    assert row["status"] == "no_overlap"


def test_repeated_measures_go_by_group():
    study, generator = pk.simulate_study(n_samples=100, n_parts=150), np.random.default_rng(0)
    person = np.repeat(np.arange(100), 6)
    counts = generator.poisson(study.counts.to_numpy()[person])
    y = generator.normal(size=(100, 3))[person]
    result = pk.screen(counts, y, groups=person)
    assert result.folds.iloc[:, 0].groupby(person).nunique().max() == 1
    assert 0.015 < false_positive_rate(result.to_frame()) < 0.08
    assert result.to_frame()["df"].max() <= 99


def test_a_few_carriers_who_are_all_well_are_no_discovery(study):
    ill = np.arange(400) % 7 == 0
    counts = study.counts.assign(rare=np.isin(np.arange(400), np.flatnonzero(~ill)[:120:10]) * 5)
    assert pk.estimate(counts, ill, "cke", part="rare").to_frame()["p_value"][0] > 0.02


def test_a_failed_fit_is_a_status_row_and_the_screen_goes_on(narrow):
    class Fussy(Ridge):
        def fit(self, x, y):
            if len(y) < 300:
                raise RuntimeError("too small for me")
            return super().fit(x, y)

    z = narrow.z.assign(d=narrow.z["d"].where(np.arange(500) % 2 == 0, 0))
    frame = pk.screen(z, narrow.y, "cfi_mult", learner=Fussy()).to_frame()
    assert frame["status"].tolist() == ["ok", "ok", "ok", "failed"]
    assert "too small for me" in frame["note"][3]
    assert frame.loc[3, ["estimate", "p_value"]].isna().all()


@pytest.mark.parametrize("width", [6, 40])
def test_the_answer_depends_on_neither_order_nor_workers_nor_global_state(study, width):
    counts, meta = study.counts.iloc[:, :width], study.metadata

    def run(counts, meta, **options):
        found = pk.screen(
            counts,
            meta["outcome"],
            covariates=meta[["age", "sex"]],
            groups=meta["household"],
            **options,
        )
        return found.to_frame().sort_values(["effect", "part"], ignore_index=True)

    state = np.random.get_state()[1].copy()  # noqa: NPY002
    first = run(counts, meta, workers=1)
    shuffled = counts.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=1)
    pd.testing.assert_frame_equal(run(shuffled, meta.iloc[::-1]), first, rtol=1e-9)
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002
    assert not run(counts, meta, seed=1)["estimate"].equals(first["estimate"])


def test_counts_shares_percentages_and_sparse_input_agree(study):
    x, y = study.counts.to_numpy(float), study.metadata["outcome"].to_numpy()
    frames = [
        pk.screen(table, y, depth=False).to_frame()
        for table in (x, closure(x), 100 * closure(x), sparse.csr_array(x))
    ]
    for frame in frames[1:]:
        assert ((frame["estimate"] - frames[0]["estimate"]) / frame["std_error"]).abs().max() < 0.01


@pytest.mark.parametrize("width", [5, 40])
def test_the_outcomes_units_only_scale_the_answer(study, width):
    counts, y = study.counts.iloc[:, :width], study.metadata["outcome"]
    plain = pk.screen(counts, y).to_frame()
    for scale, shift in [(1e-9, 0), (1e9, 1e14)]:
        scaled = pk.screen(counts, scale * y + shift).to_frame()
        assert (
            (scaled["estimate"] / scale - plain["estimate"]) / plain["std_error"]
        ).abs().max() < 0.02
        assert scaled["status"].equals(plain["status"])


def test_a_covariate_that_confounds_through_its_square_is_adjusted_for():
    study, generator = pk.simulate_study(n_samples=1000, n_parts=30), np.random.default_rng(0)
    age = generator.normal(size=1000)
    counts = study.counts.assign(
        extra=generator.poisson(
            200 * np.exp(np.minimum(age**2, 4) / 2 + generator.normal(0, 0.5, 1000))
        )
    )
    y = np.minimum(age**2, 4) + generator.normal(0, 0.5, 1000)
    row = pk.estimate(counts, y, "cfi_mult", part="extra", covariates=age).to_frame().iloc[0]
    assert abs(row["estimate"]) < 3 * row["std_error"] < 0.15


def test_a_very_strong_effect_is_not_attenuated():
    study, generator = pk.simulate_study(n_samples=2000, n_parts=60), np.random.default_rng(0)
    z = closure(study.counts.to_numpy(float))
    y = 3 * np.log(z[:, 2] + 1e-9) - 3 * np.log(1 - z[:, 2]) + generator.normal(size=2000)
    row = pk.estimate(z, y, "cfi_mult", part=2).to_frame().iloc[0]
    assert abs(row["estimate_among_moving"] - 3) < 3 * row["std_error_among_moving"] < 0.1


@pytest.mark.parametrize("method", ["fit", "predict"])
def test_a_shared_learner_that_fails_gives_status_rows(study, method):
    def refuse(*_):
        raise RuntimeError("not today")

    broken = type("Broken", (Ridge,), {method: refuse})()
    found = pk.screen(
        study.counts, study.metadata["outcome"], "cfi_mult", learner=broken, workers=1
    )
    assert set(found.to_frame()["status"]) == {"failed"}
    assert "not today" in found.to_frame()["note"][0]


def test_a_shared_learner_is_fitted_once_for_each_fold(study):
    sizes = []

    class Counting(Ridge):
        def fit(self, x, y):
            sizes.append(x.shape)
            return super().fit(x, y)

    pk.screen(study.counts, study.metadata["outcome"], learner=Counting(), depth=False, workers=1)
    assert sizes == [(320, 40)] * 5
