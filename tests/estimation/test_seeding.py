import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit
from sklearn.pipeline import Pipeline

from perturbkit.estimation.seeding import seeded


def test_the_seed_reaches_splitters_and_candidates_but_not_the_original():
    candidates = [RandomForestRegressor(2, n_jobs=4), RidgeCV(cv=ShuffleSplit(2))]
    search = GridSearchCV(
        Pipeline([("model", Ridge())]), {"model": candidates}, cv=KFold(2, shuffle=True)
    )
    x, y = np.split(np.random.default_rng(0).normal(size=(40, 4)), [3], axis=1)
    first, again, other = (
        seeded(search, seed).fit(x, y.ravel()).cv_results_["mean_test_score"] for seed in (1, 1, 2)
    )
    assert (first == again).all()
    assert (first != other).all()
    assert seeded(search, 1, one_job=True).param_grid["model"][0].n_jobs == 1
    assert search.cv.random_state is candidates[0].random_state is None


def test_a_seed_that_the_user_set_stays():
    search = GridSearchCV(Ridge(random_state=7), {}, cv=KFold(shuffle=True, random_state=8))
    fixed = seeded(search, 1)
    assert (fixed.estimator.random_state, fixed.cv.random_state) == (7, 8)
