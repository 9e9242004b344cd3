import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from perturbkit import InputError, learn, simplex
from perturbkit.learn import AugmentedClassifier, CompositionClassifier
from perturbkit.learn.covariates import encode, fit_covariates
from perturbkit.learn.forest import Forest
from perturbkit.learn.training import TrainingSet


class Recorder(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None):
        self.classes_, self.seen_ = np.unique(y), (X, y, sample_weight)
        return self


def test_weights_reach_the_end_of_a_pipeline(cohort):
    model = AugmentedClassifier(make_pipeline(learn.Closure(), Recorder()), synthetic_share=0.25)
    _, y, weight = model.fit(*cohort).estimator_[-1].seen_
    assert len(y) == 4 * 120
    assert weight[120:].sum() / weight.sum() == pytest.approx(0.25)
    assert np.average(y == "case", weights=weight) == pytest.approx(1 / 3)


def test_an_estimator_without_weights_gets_the_same_share(cohort):
    model = AugmentedClassifier(KNeighborsClassifier(), synthetic_share=0.25).fit(*cohort)
    assert model.estimator_.n_samples_fit_ == 160


def test_counts_and_percentages_predict_alike_and_no_global_state_is_used(cohort):
    counts, y = cohort
    model = AugmentedClassifier(RandomForestClassifier(5))
    percent = 100 * counts.div(counts.sum(axis=1), axis=0)
    expected = clone(model).fit(counts, y).predict_proba(counts)
    np.testing.assert_allclose(model.fit(percent, y[::-1]).predict_proba(percent), expected)


def test_grid_search_over_methods_with_three_named_classes(cohort):
    counts, y = cohort
    y = y.mask(counts["part3"] > counts["part3"].quantile(0.9), "rare")
    model = AugmentedClassifier(make_pipeline(learn.CLR(), LogisticRegression()))
    search = GridSearchCV(model, {"method": [None, "cutmix"]}, cv=2, error_score="raise")
    assert set(search.fit(counts, y).predict(counts)) == {"case", "control", "rare"}


def test_the_regressor_keeps_a_log_contrast():
    z = np.random.default_rng(0).dirichlet(np.ones(4), 50)
    y = np.log(z[:, 0] / z[:, 2])
    model = learn.AugmentedRegressor(make_pipeline(learn.ILR(), LinearRegression())).fit(z, y)
    assert model.n_synthetic_ == 150
    np.testing.assert_allclose(model.predict(z), y, atol=1e-9)


def test_the_sampler_balances_and_keeps_the_scale(cohort):
    counts, y = cohort
    rows, labels = learn.AugmentationSampler(factor=0, balance=True).fit_resample(counts, y)
    assert labels.value_counts().tolist() == [80, 80]
    np.testing.assert_array_equal(rows[:120], counts)
    assert set(rows[120:].sum(axis=1).round()) <= set(counts.sum(axis=1))


def test_the_sampler_in_an_imbalanced_learn_pipeline(cohort):
    pipeline = pytest.importorskip("imblearn.pipeline")
    model = pipeline.make_pipeline(learn.AugmentationSampler(), learn.CLR(), KNeighborsClassifier())
    assert len(model.fit(*cohort).predict(cohort[0])) == 120
    assert model[-1].n_samples_fit_ == 240


def test_transformers_values_and_names():
    table = pd.DataFrame([[1, 1, 2], [0, 1, 3]], ["x", "y"], ["a", "b", "c"])
    filled = simplex.closure([[0.25, 0.25, 0.5], [0.125, 0.25, 0.75]])
    for transformer, values, names in [
        (learn.Closure(), simplex.closure(table), ["a", "b", "c"]),
        (learn.ZeroReplacement(), filled, ["a", "b", "c"]),
        (learn.CLR(), simplex.clr(filled), ["a", "b", "c"]),
        (learn.ALR("b"), np.log([[1, 2], [0.5, 3]]), ["a/b", "c/b"]),
        (learn.ILR(), simplex.ilr(filled), ["ilr0", "ilr1"]),
    ]:
        found = transformer.set_output(transform="pandas").fit_transform(table)
        pd.testing.assert_frame_equal(found, pd.DataFrame(values, table.index, names))


def test_the_default_is_calibrated():
    rng = np.random.default_rng(0)
    z = rng.dirichlet(np.ones(10), 3000)
    truth = 1 / (1 + 3 * z[:, 1] / z[:, 0])
    y = rng.random(3000) < truth
    p = CompositionClassifier().fit(z[:500], y[:500]).predict_proba(z[500:])[:, 1]
    assert np.abs(p - truth[500:]).mean() < 0.06


def test_the_default_ignores_the_order_of_rows_and_columns(cohort):
    counts, y = cohort
    expected = CompositionClassifier().fit(counts, y).predict_proba(counts)
    model = CompositionClassifier().fit(counts.iloc[::-1, ::-1], y)
    np.testing.assert_allclose(model.predict_proba(counts.iloc[:, ::-1]), expected)


def test_the_default_takes_a_forest_where_no_line_will_do():
    z = np.random.default_rng(0).dirichlet(np.full(4, 2), 500)
    y = np.abs(z[:, 0] - 0.25) > 0.1
    model = CompositionClassifier().fit(z[:200], y[:200])
    assert model.weights_["ridge"] < 0.3
    assert roc_auc_score(y[200:], model.predict_proba(z[200:])[:, 1]) > 0.98


def test_groups_keep_the_default_from_trusting_repeated_measures():
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(120), 5)
    z = np.exp(rng.normal(size=(120, 60))[subject] + 0.1 * rng.normal(size=(600, 60)))
    model = CompositionClassifier().fit(z[:300], subject[:300] % 2, groups=subject[:300])
    assert np.abs(model.predict_proba(z[300:]) - 0.5).mean() < 0.12


def test_the_default_adds_parts_up_their_taxonomy():
    rng = np.random.default_rng(0)
    ill = np.arange(400) % 2 == 1
    # Each sample has one of a genus's 150 species, so no species recurs often enough to be learnt.
    species = np.eye(150)[rng.integers(150, size=400)] * np.where(ill, 30, 10)[:, None]
    counts = pd.DataFrame(np.hstack([species, rng.poisson(50, (400, 5))])).add_prefix("otu")
    lineages = [f"f__F;g__{'A' if k < 150 else k};s__{k}" for k in range(155)]
    scores = []
    for taxonomy in [{}, dict(zip(counts, lineages, strict=True))]:
        counts.attrs["taxonomy"] = taxonomy
        model = CompositionClassifier(cv=2, augmentation=None).fit(counts[:40], ill[:40])
        scores.append(roc_auc_score(ill[40:], model.predict_proba(counts[40:])[:, 1]))
    assert scores[0] < 0.9 < 0.98 < scores[1]


@pytest.mark.parametrize("classes", [3, None])
def test_the_stored_forest_predicts_as_scikit_learns_does(classes):
    rng = np.random.default_rng(0)
    z, y = rng.dirichlet(np.ones(4), 90), 2 * rng.integers(2, size=90)
    data, none = TrainingSet(z[:60], np.empty((60, 0)), y[:60], classes, []), np.empty((30, 0))
    scores = Forest.fit(data, 5, seed=1).scores(z[60:], none)
    if classes:  # the middle class is absent
        votes = RandomForestClassifier(5, random_state=1).fit(z[:60], y[:60]).predict_proba(z[60:])
        np.testing.assert_allclose(scores[:, [0, 2]] - scores[:, [1]], np.log1p(votes / 0.02))
    else:
        forest = RandomForestRegressor(5, min_samples_leaf=3, random_state=1).fit(z[:60], y[:60])
        np.testing.assert_allclose(scores[:, 0], forest.predict(z[60:]))


def test_the_regressor_finds_a_log_contrast_in_the_outcomes_units():
    rng = np.random.default_rng(0)
    z = rng.dirichlet(np.full(8, 3), 700)
    truth = 5000 + 100 * np.log(z[:, 0] / z[:, 1])
    model = learn.CompositionRegressor().fit(z[:200], truth[:200] + 20 * rng.normal(size=200))
    assert np.sqrt(np.mean((model.predict(z[200:]) - truth[200:]) ** 2)) < 15
    assert set(np.argsort(model.feature_importances_)[-2:]) == {0, 1}


def test_a_covariate_that_masks_a_part_is_taken_out():
    rng = np.random.default_rng(0)
    age, own = rng.normal(size=(2, 500))
    logs = rng.normal(size=(500, 20))
    logs[:, 0] = (2 * age + own) / 2
    z = pd.DataFrame(np.exp(logs)).rename("s{}".format)
    site = np.array(["north", "south"])[np.arange(500) % 2]
    known = pd.DataFrame({"age": 50 + 10 * age, "site": site}, z.index)
    y = own + (site == "south")
    model = learn.CompositionRegressor(cv=3).fit(z[:300], y[:300], covariates=known)
    predicted = model.predict(z[300:], known.iloc[::-1, ::-1])
    assert r2_score(y[300:], predicted) > 0.7
    with pytest.warns(UserWarning, match="'site' has a gap or a new level in 200 samples"):
        elsewhere = model.predict(z[300:], known.assign(site="west"))
    assert np.abs(predicted - elsewhere).mean() == pytest.approx(0.5, abs=0.15)
    with pytest.raises(InputError, match="needs the covariates 'age', 'site'"):
        model.predict(z[300:])


@pytest.mark.parametrize(
    "model",
    [
        CompositionClassifier(cv=[(np.arange(60), np.arange(60, 120))]),
        AugmentedClassifier(LogisticRegression()),
        learn.MAMLClassifier(cv=2, n_trees=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_labels_are_cleaned_as_evaluate_cleans_them(cohort, model):
    counts, y = cohort
    messy = y.copy()
    messy.iloc[[0, 3]], messy.iloc[[1, 2, 119]] = ["Case", "case "], "not provided"
    with pytest.warns(UserWarning, match="one level|3 samples have no class"):
        model.fit(counts, messy, groups=np.arange(120) // 2)
    assert model.classes_.tolist() == ["case", "control"]
    right = (model.predict(counts) == y)[messy != "not provided"]
    assert model.score(counts, messy) == pytest.approx(right.mean())


def test_a_covariate_reads_the_same_in_any_cohort():
    known = pd.DataFrame({"day": pd.date_range("2020", periods=6), "gene": ["AA", "Aa", "aa"] * 2})
    fitted = fit_covariates(known)
    whole = encode(fitted, known, 6)[0]
    assert len(np.unique(whole[:, 1:], axis=0)) == 3
    np.testing.assert_allclose(encode(fitted, known[4:].astype(str), 2)[0], whole[4:])


def test_a_word_for_a_gap_can_be_one_of_two_classes(cohort):
    labels = cohort[1].map({"case": "+", "control": "-"})
    model = AugmentedClassifier(LogisticRegression()).fit(cohort[0], labels)
    assert model.classes_.tolist() == ["+", "-"]


def test_maml_finds_the_signal(cohort):
    counts, y = cohort
    model = learn.MAMLClassifier(n_trees=10).fit(counts[:80], y[:80])
    assert model.results_["auc"].is_monotonic_decreasing
    assert roc_auc_score(y[80:], model.predict_proba(counts[80:])[:, 1]) > 0.85


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "model", [CompositionClassifier(cv=2), AugmentedClassifier(LogisticRegression())], ids=repr
)
def test_awkward_input(cohort, model):
    counts, y = (item.copy() for item in cohort)
    counts.columns = range(100, 130)
    counts.loc["s001"], y["s002"] = 0, "alone"
    p = model.fit(counts, y).predict_proba(counts)
    assert p.shape == (120, 3)
    np.testing.assert_allclose(p.sum(axis=1), 1)
    np.testing.assert_allclose(model.predict_proba(counts.iloc[:, ::-1]), p)
    with pytest.warns(UserWarning, match="lacks 1 of the model's 30 parts"):
        assert model.predict(counts.drop(columns=129)).shape == (120,)
    with pytest.raises(InputError, match="Too little matches"):
        model.predict(counts.add_prefix("other"))
    with pytest.raises(InputError, match="missing for samples 's007'"):
        model.fit(counts, y.mask(y.index == "s007"))
    with pytest.raises(InputError, match="NaN or inf"):
        model.predict(counts.mask(counts == 0))
    counts.loc["s009", 103] = -1
    with pytest.raises(InputError, match="parts '103' of samples 's009'"):
        model.fit(counts, y)
