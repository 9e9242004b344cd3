"""Learners that the command can ask for by name."""

from typing import Any

import numpy as np


def _on_roots(estimator: Any) -> Any:
    """Square roots even out shares that span many orders of magnitude."""
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer, StandardScaler

    return make_pipeline(FunctionTransformer(_signed_root), StandardScaler(), estimator)


def _signed_root(x: np.ndarray) -> np.ndarray:
    return np.sign(x) * np.sqrt(np.abs(x))


def ridge() -> Any:
    """Ridge regression on scaled square roots, with a leave-one-out penalty."""
    from sklearn.linear_model import RidgeCV

    return _on_roots(RidgeCV(np.logspace(-2, 5, 15)))


def lasso() -> Any:
    """The lasso on scaled square roots, with a cross-validated penalty."""
    from sklearn.linear_model import LassoCV

    return _on_roots(LassoCV(eps=0.02, cv=3, tol=1e-3))


def forest() -> Any:
    """A random forest of 200 trees, with at least 5 samples in a leaf."""
    from sklearn.ensemble import RandomForestRegressor

    return RandomForestRegressor(200, min_samples_leaf=5, max_features=0.33)


def boosting() -> Any:
    """Histogram gradient boosting with small trees."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    return HistGradientBoostingRegressor(max_leaf_nodes=8, learning_rate=0.07, early_stopping=False)
