"""The mAML baseline: a cross-validated search over preprocessors and classifiers."""

import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer, FunctionTransformer, MinMaxScaler, StandardScaler

from perturbkit.errors import InputError
from perturbkit.learn.base import BaseClassifier, encode_classes
from perturbkit.learn.folds import make_splits
from perturbkit.learn.metrics import auc, brier, class_probabilities
from perturbkit.learn.synthesis import draw_seed, generator
from perturbkit.learn.transformers import CLR
from perturbkit.simplex import Array, closure

# By name: a preprocessor, and the classifiers that are tried after it.
Grid = dict[str, tuple[Any, dict[str, Any]]]


class MAMLClassifier(BaseClassifier):
    """Try preprocessors with classifiers, and keep the pair with the best cross-validated AUC.

    The search follows mAML's idea on a smaller grid. Tree models are tried on the shares alone,
    since rescaling a column does not change them.

    Args:
        cv: The number of folds, a splitter, or a list of splits.
        n_trees: The size of each tree model.
        random_state: Seeds the folds and the tree models.

    Attributes:
        results_: Each pair's mean AUC and Brier score, the best first.
        best_estimator_: The best pair, fitted on all of the closed samples.
    """

    def __init__(self, *, cv: Any = 3, n_trees: int = 100, random_state: Any = 0) -> None:
        self.cv = cv
        self.n_trees = n_trees
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Search, then train the winner. Give `groups` where a subject has several samples."""
        examples = self._fit_examples(X, y, classes=True)
        self.classes_, codes = encode_classes(examples.y)
        z, rng = closure(examples.table), generator(self.random_state)
        cv, groups = examples.renumbered(self.cv), examples.beside(groups, "group")
        splits = make_splits(cv, codes, groups, rng)
        splits = [(train, test) for train, test in splits if np.ptp(codes[train])]
        if not splits:
            raise InputError("No training fold holds two classes, so nothing can be compared.")
        neighbours = min(9, *(len(train) for train, _ in splits))
        grid = _grid(self.n_trees, neighbours, draw_seed(rng))
        # A candidate that converges badly, or divides by zero, is judged by its score.
        with warnings.catch_warnings(), np.errstate(divide="ignore", invalid="ignore"):
            warnings.simplefilter("ignore", ConvergenceWarning)
            scores = pd.DataFrame(
                [row for split in splits for row in _scores(grid, z, codes, *split)],
                columns=["preprocessor", "classifier", "auc", "brier"],
            )
            means = scores.groupby(["preprocessor", "classifier"], as_index=False).mean()
            self.results_ = means.sort_values(
                ["auc", "brier"], ascending=[False, True], ignore_index=True
            )
            first, second = self.results_.iloc[0, :2]
            preprocessor, classifiers = grid[first]
            self.best_estimator_ = make_pipeline(preprocessor, classifiers[second]).fit(z, codes)
        return self

    def predict_proba(self, X: Any) -> Array:
        """The winner's probabilities, in the order of `classes_`. They are not recalibrated."""
        z = closure(self._new_table(X))
        return self.best_estimator_.predict_proba(z)


def logistic(penalty: float, **options: Any) -> LogisticRegression:
    """Logistic regression with this ridge penalty, under the name that scikit-learn has for it.

    Release 1.10 replaces `C` by its inverse, `alpha`.
    """
    renamed = "alpha" in LogisticRegression().get_params()
    return LogisticRegression(**({"alpha": penalty} if renamed else {"C": 1 / penalty}), **options)


def _scores(
    grid: Grid, z: Array, codes: Array, train: Array, test: Array
) -> Iterator[tuple[str, str, float, float]]:
    """Each pair's AUC and Brier score on one split."""
    for first, (preprocessor, classifiers) in grid.items():
        x = clone(preprocessor).fit(z[train]).transform(z)
        for second, classifier in classifiers.items():
            fitted = clone(classifier).fit(x[train], codes[train])
            p = class_probabilities(fitted, x[test], codes.max() + 1)
            if np.isfinite(p).all():
                yield first, second, auc(codes[test], p), brier(codes[test], p)
            else:  # naive Bayes has no answer where every feature is constant
                yield first, second, 0, 1


def _grid(n_trees: int, neighbours: int, seed: int) -> Grid:
    trees = {
        "random forest": RandomForestClassifier(n_trees, random_state=seed),
        "extra trees": ExtraTreesClassifier(n_trees, random_state=seed),
        "boosting": GradientBoostingClassifier(
            n_estimators=n_trees, max_features="sqrt", random_state=seed
        ),
    }
    others = {
        "logistic, C=0.01": logistic(penalty=100),
        "logistic, C=1": logistic(penalty=1),
        "Bernoulli naive Bayes": BernoulliNB(),
        "Gaussian naive Bayes": GaussianNB(),
        "nearest neighbours": KNeighborsClassifier(neighbours, weights="distance"),
    }
    return {
        "shares": (FunctionTransformer(), trees),
        "presence": (Binarizer(), others),
        "standard": (StandardScaler(), others),
        "root, min-max": (make_pipeline(FunctionTransformer(np.sqrt), MinMaxScaler()), others),
        "clr, standard": (make_pipeline(CLR(), StandardScaler()), others),
    }
