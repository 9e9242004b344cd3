from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from perturbkit import learn


@parametrize_with_checks(
    [
        learn.Closure(),
        learn.ZeroReplacement(),
        learn.CLR(),
        learn.ALR(),
        learn.ILR(),
        learn.AugmentationSampler(),
        learn.AugmentedClassifier(LogisticRegression(tol=1e-10)),
        learn.AugmentedClassifier(KNeighborsClassifier(), "cutmix"),
        learn.AugmentedRegressor(Ridge()),
        learn.CompositionClassifier(cv=2),
        learn.CompositionRegressor(cv=2),
        learn.MAMLClassifier(cv=2, n_trees=2),
    ]
)
def test_scikit_learn_checks(estimator, check, monkeypatch):
    for size in ("_TRIAL_TREES", "_FEW_TREES", "_MANY_TREES"):  # the checks fit hundreds of times
        monkeypatch.setattr(f"perturbkit.learn.ensemble.{size}", 3)
    check(estimator)
