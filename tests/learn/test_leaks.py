"""On pure noise, no score that a wrapped estimator computes for itself may look good."""

import numpy as np
import pytest
from sklearn import config_context
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    StackingClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from perturbkit import InputError
from perturbkit.learn import CLR, AugmentedClassifier, AugmentedRegressor

Z, Y = np.random.default_rng(0).dirichlet(np.ones(30), 200), np.arange(200) % 2


def test_a_search_does_not_see_its_test_samples():
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1]})
    assert AugmentedClassifier(search).fit(Z, Y).estimator_.best_score_ < 0.6


def test_the_out_of_bag_score_is_of_real_samples_with_no_relative_in_training():
    forest = ExtraTreesClassifier(10, bootstrap=True, oob_score=True)
    fitted = AugmentedClassifier(make_pipeline(CLR(), forest)).fit(Z, Y).estimator_[-1]
    assert fitted.oob_score_ == pytest.approx(0.5, abs=0.1)
    assert fitted.oob_decision_function_.shape == (200, 2)
    forest = ExtraTreesRegressor(5, bootstrap=True, oob_score=True, max_features=3)
    assert AugmentedRegressor(forest).fit(Z, np.arange(200.0)).estimator_.oob_score_ < 0.05


@pytest.mark.parametrize(
    ("booster", "steps"),
    [
        (HistGradientBoostingClassifier(early_stopping=True, n_iter_no_change=3), "n_iter_"),
        (GradientBoostingClassifier(n_iter_no_change=3, subsample=0.9), "n_estimators_"),
    ],
)
def test_early_stopping_stops_on_noise(booster, steps):
    fitted = AugmentedClassifier(booster).fit(Z, Y).estimator_
    assert getattr(fitted, steps) < 15
    assert not hasattr(fitted, "oob_score_")


@pytest.mark.parametrize(
    "estimator",
    [
        StackingClassifier([("a", LogisticRegression())]),
        BaggingClassifier(HistGradientBoostingClassifier(early_stopping=True)),
    ],
)
def test_an_estimator_that_would_leak_is_refused(estimator):
    with pytest.raises(InputError, match="Wrap the estimators inside it"):
        AugmentedClassifier(estimator).fit(Z, Y)


def test_metadata_routing_changes_nothing():
    model = AugmentedClassifier(make_pipeline(CLR(), StandardScaler(), LogisticRegression()))
    expected = model.fit(Z, Y).predict_proba(Z)
    with config_context(enable_metadata_routing=True):
        np.testing.assert_allclose(model.fit(Z, Y).predict_proba(Z), expected)
