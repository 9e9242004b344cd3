import json

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import perturbkit as pk
from perturbkit import InputError
from perturbkit.learn import CLR, augment, evaluate, metrics
from perturbkit.learn.maml import logistic
from perturbkit.learn.score_tables import differences

LOGISTIC = {"model": make_pipeline(CLR(), logistic(penalty=10)), "n_jobs": 1, "repeats": 1}


def test_metrics_match_scikit_learn():
    rng = np.random.default_rng(0)
    y, p = rng.integers(3, size=50), rng.multinomial(10, [1 / 3] * 3, 50) / 10
    assert metrics.auc(y, p) == pytest.approx(roc_auc_score(y, p, multi_class="ovr"))
    two = np.column_stack([1 - p[:, 0], p[:, 0]])
    assert metrics.brier(y % 2, two) == pytest.approx(brier_score_loss(y % 2, p[:, 0]))


def test_the_interval_allows_for_shared_training_samples():
    change = np.array([0.0, 0.01, 0.02, 0.03, 0.04])
    auc = np.concatenate([np.full(5, 0.7), 0.7 + change])
    folds = pd.DataFrame({"method": ["none"] * 5 + ["m"] * 5, "fold": [*range(5)] * 2})
    _, _, mean, low, high, _ = next(differences(folds.assign(repeat=0, auc=auc, brier=0)))
    margin = 2.7764 * np.sqrt(0.00025 * (1 / 5 + 1 / 4))
    assert (mean, low, high) == pytest.approx((0.02, 0.02 - margin, 0.02 + margin), abs=1e-5)


def test_shuffled_labels_score_one_half_under_every_method():
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(rng.normal(size=(600, 40))))
    model = ExtraTreesClassifier(10)  # it memorises, so any leak would show
    scores = evaluate(counts, rng.permutation(600) % 2, model=model, repeats=1, n_jobs=1).scores
    assert len(scores) == 4
    np.testing.assert_allclose(scores["auc"], 0.5, atol=0.07)


def test_groups_are_never_split():
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(100), 3)
    z = np.exp(rng.normal(size=(100, 20))[subject] + 0.05 * rng.normal(size=(300, 20)))
    options = {"model": KNeighborsClassifier(1), "repeats": 1, "n_jobs": 1}
    assert evaluate(z, subject % 2, "cutmix", **options).scores["auc"].min() > 0.9
    grouped = evaluate(z, subject % 2, "cutmix", groups=subject, **options)
    assert grouped.scores["auc"].max() < 0.65
    assert grouped.n_groups == 100


def test_order_of_rows_and_columns_does_not_matter(cohort):
    counts, y = cohort
    options = {"methods": "cutmix", "folds": 2, "repeats": 1, "n_jobs": 1}
    result = evaluate(counts, y, **options)
    pd.testing.assert_frame_equal(
        evaluate(counts.iloc[::-1, ::-1], y, **options).folds, result.folds
    )
    assert result.scores["auc"].min() > 0.85
    assert set(result.reliability["label"]) == {"case"}
    assert result.reliability.groupby("method")["n"].sum().tolist() == [120, 120]


def test_many_classes_gaps_and_a_class_of_one(cohort):
    counts, y = cohort
    y = y.copy()
    y.iloc[:20], y.iloc[20], y.iloc[21], y.iloc[22] = "other", "alone", None, "not collected"
    result = evaluate(counts, y, [], **LOGISTIC)
    assert list(result.classes) == ["case", "control", "other"]
    assert result.left_out == {
        "no outcome": ["s021", "s022"],
        "only one sample in its class": ["s020"],
    }
    pair = evaluate(counts, y, [], compare=("other", "case"), **LOGISTIC)
    assert list(pair.classes) == ["other", "case"]


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        (np.linspace(0, 1, 120), "is a quantity"),
        (["a"] * 120, "two classes"),
        (["a"] * 119 + ["b"], "two classes"),
        ([f"id{i}" for i in range(120)], "like an ID"),
        ([None] * 120, "has no values"),
    ],
)
def test_unusable_outcomes(cohort, outcome, message):
    with pytest.raises(InputError, match=message):
        evaluate(cohort[0], outcome, **LOGISTIC)


def test_each_cohort_is_left_out_in_turn():
    rng = np.random.default_rng(0)
    cohort = np.repeat(["a", "b", "c"], 60)
    # The cohorts differ in their cases and in their shares, which say nothing within one.
    y = rng.random(180) < np.repeat([0.1, 0.5, 0.9], 60)
    z = np.exp(rng.normal(size=(180, 3)) + 4 * pd.get_dummies(cohort).to_numpy())
    assert evaluate(z, y, [], **LOGISTIC).scores["auc"].item() > 0.75
    apart = evaluate(z, y, [], cohorts=cohort, **LOGISTIC)
    assert apart.folds[["fold", "n"]].to_numpy().tolist() == [["a", 60], ["b", 60], ["c", 60]]
    assert apart.scores["auc"].item() < 0.65
    with pytest.raises(InputError, match="no cohort with groups of its own"):
        evaluate(z, y, [], cohorts=cohort, groups=np.arange(180) % 60, **LOGISTIC)


def test_a_quantity_with_a_covariate_under_augmentation(narrow):
    dose = pd.Series(np.arange(500) % 7, narrow.y.index, name="dose")
    options = {"folds": 2, "repeats": 1, "n_jobs": 1}
    result = evaluate(narrow.z, narrow.y + dose, "aitchison_mixup", covariates=dose, **options)
    assert result.metrics == ["r2", "rmse"]
    assert result.scores["rmse"][0] == pytest.approx(0.5, abs=0.05)  # the noise
    assert result.scores["r2"].min() > 0.9
    with pytest.raises(InputError, match="takes no covariates"):
        evaluate(narrow.z, narrow.y, [], model="forest", covariates=dose, **options)
    with pytest.raises(InputError, match="is the outcome itself"):
        evaluate(narrow.z, narrow.y, [], covariates=narrow.y, **options)


def test_many_whole_codes_are_not_averaged(cohort):
    codes = np.arange(120) % 12
    made = augment(cohort[0], codes, factor=2)
    parents = pd.Series(codes, cohort[0].index)[made.details["parent_2"][120:]]
    assert made.outcome[120:].tolist() == parents.tolist()
    assert (augment(cohort[0], codes, factor=2, numeric=True).outcome % 1).any()


def test_synthetic_rows_are_not_taken_for_samples(cohort):
    made = augment(*cohort, factor=1)
    for analysis in (evaluate, pk.train, pk.screen):
        with pytest.raises(InputError, match="output of augment: 120 of its rows"):
            analysis(made.table, made.outcome)


@pytest.fixture
def files(cohort, tmp_path):
    counts, y = cohort
    counts.rename_axis("id").to_csv(tmp_path / "counts.csv")
    metadata = y.to_frame().assign(subject=np.arange(120) // 2, synthetic=np.arange(120) / 7)
    metadata.rename_axis("id")[:0:-1].to_csv(tmp_path / "meta.csv")
    return tmp_path / "counts.csv", "--metadata", tmp_path / "meta.csv"


def test_augment_command(command, files, tmp_path):
    output = tmp_path / "out.csv"
    done = command("augment", *files, "--outcome", "diagnosis", "--output", output, "--seed", 3)
    assert done.status == 0
    assert "1 left out (not in the metadata): 's000'" in done.out
    frame = pd.read_csv(output, index_col=0)
    assert frame.groupby("synthetic")["sample_weight"].sum().tolist() == pytest.approx([119, 119])
    np.testing.assert_allclose(frame.filter(like="part").sum(axis=1), 1)
    assert json.loads((tmp_path / "out.csv.record.json").read_text())["options"]["seed"] == 3


def test_augment_command_keeps_clashing_columns_apart(command, files, tmp_path):
    command("augment", *files, "--outcome", "synthetic", "--output", tmp_path / "out.csv")
    frame = pd.read_csv(tmp_path / "out.csv")
    assert frame["synthetic"].nunique() > 1000
    assert frame["synthetic_"].sum() == 1190


def test_evaluate_command(command, files, tmp_path):
    options = "--outcome diagnosis --group subject --method cutmix --folds 2 --repeats 1 --jobs 1"
    done = command("evaluate", *files, *options.split(), "--output", tmp_path / "out.csv")
    assert "keeping each subject whole" in done.out
    row = pd.read_csv(tmp_path / "out.csv").set_index("method").loc["cutmix"]
    assert row["auc_difference_low"] <= row["auc_difference"] <= row["auc_difference_high"]
    assert f"{row['auc']:.3f}" in done.out


def test_commands_refuse_with_a_reason(command, files):
    typo = command("evaluate", *files, "--outcome", "diagnosis", "--method", "cutmx")
    assert (typo.status, "Did you mean 'cutmix'" in typo.err) == (2, True)
    huge = command(
        "augment", *files, "--outcome", "diagnosis", "--output", "x.csv", "--factor", 10**6
    )
    assert (huge.status, "from 0 to 1,000" in huge.err) == (2, True)
    clash = command("augment", *files, "--outcome", "diagnosis", "--output", files[0])
    assert (clash.status, "overwrite an input" in clash.err) == (2, True)
