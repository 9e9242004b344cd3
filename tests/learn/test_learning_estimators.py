import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import RandomForestClassifier, StackingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from perturbkit import InputError, learn, simplex
from perturbkit.learn import AugmentedClassifier, CompositionClassifier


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


def test_a_search_inside_the_wrapper_does_not_see_its_test_samples():
    rng = np.random.default_rng(0)
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1]})
    model = AugmentedClassifier(search).fit(rng.dirichlet(np.ones(30), 200), [0, 1] * 100)
    assert model.estimator_.best_score_ < 0.6


def test_an_estimator_that_would_leak_is_refused(cohort):
    stack = StackingClassifier([("a", LogisticRegression())])
    with pytest.raises(InputError, match="Wrap the estimators inside it"):
        AugmentedClassifier(stack).fit(*cohort)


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
    with pytest.raises(InputError, match="Missing: '105'"):
        model.predict(counts.drop(columns=105))
    with pytest.raises(InputError, match="order differs"):
        model.predict(counts.iloc[:, ::-1])
    with pytest.raises(InputError, match="missing for samples 's007'"):
        model.fit(counts, y.mask(y.index == "s007"))
    with pytest.raises(InputError, match="NaN or inf"):
        model.predict(counts.mask(counts == 0))
    counts.loc["s009", 103] = -1
    with pytest.raises(InputError, match="parts '103' of samples 's009'"):
        model.fit(counts, y)
