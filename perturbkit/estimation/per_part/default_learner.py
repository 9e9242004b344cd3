"""The default learner: a lasso, a smooth kernel fit and boosted trees, each on what is left.

All folds advance together, so that the three numbers that need tuning (the lasso's weight, the
ridge penalty and the number of trees) come from the held-out error at no extra cost. That error
respects groups, whereas any error measured inside a training set would reward memorising them.
"""

import functools
from collections.abc import Sequence

import attrs
import numpy as np

from perturbkit.estimation.least_squares import LeastSquares
from perturbkit.estimation.models import Bumps, Lasso, RidgePath
from perturbkit.estimation.per_part.targets import Target
from perturbkit.estimation.sources import Map
from perturbkit.simplex import Array
from perturbkit.study import Design

MOST_COLUMNS = 16  # with more, the lasso picks the ones that the other two models see
_MOST_TREES, _LEARNING_RATE, _FEWEST_FOR_TREES = 60, 0.35, 40


def expanded(x: Array) -> Array:
    """The columns of x (m, k) as signed logs, as signed square roots and as they are: (3, k, m)."""
    size = np.abs(x.T)
    # The log flattens out below the smallest non-zero value, so zeros need no special case.
    unit = np.min(size, axis=1, where=size > 0, initial=np.inf)
    unit = np.clip(unit, 1e-4 * size.mean(axis=1), size.max(axis=1)) + 1e-30
    logs = np.log1p(size / unit[:, None].astype(size.dtype))
    return np.array([np.copysign(logs, x.T), np.copysign(np.sqrt(size), x.T), x.T])


def smooth_basis(features: Array) -> Array:
    """Bumps, linear terms and steps (m, p) in some expanded columns. No target is looked at."""
    features = features.astype(float)
    n_columns, size = features.shape[1:]
    centred = features - features.mean(axis=2, keepdims=True)
    standardised = centred / (centred.std(axis=2, keepdims=True) + 1e-30)
    roots = standardised[1].T
    # Steps at each column's quantiles follow what is too abrupt for the bumps.
    count = min(16, 80 // n_columns, size // 40)
    knots = np.quantile(features[2], (np.arange(count) + 0.5) / max(count, 1), axis=1).T
    steps = [
        column > np.unique(own)[:, None] for column, own in zip(features[2], knots, strict=True)
    ]
    linear = 0.5 * np.vstack([*standardised, *steps]).T
    return Bumps(roots, most=min(15 + 10 * n_columns, 70)).basis(roots, linear)


class _Inputs:
    """What every fold and target shares."""

    def __init__(self, x: Array) -> None:
        self.is_wide = x.shape[1] > MOST_COLUMNS
        self.features = expanded(x.astype(np.float32) if self.is_wide else x)
        if self.is_wide:
            self.flat = self.features.reshape(-1, len(x))
            self.squares, self.density = self.flat**2, (x != 0).mean(axis=0)
        else:
            self.basis = smooth_basis(self.features)


@attrs.frozen(eq=False)
class _Fold:
    """One target's state in one fold."""

    columns: Array  # of x, that the smoother saw and the trees will see
    mean: float
    left: Array  # of the training values, after the mean and the lasso
    fitted: Array  # to that, by the smoother at every penalty
    from_lasso: Array  # for the held-out samples
    from_smoother: Array


def cross_fit_default(
    x: Array, targets: Sequence[Target], tests: Sequence[Array], seed: int, parallel: Map
) -> list[Array]:
    """For each target, out-of-fold predictions (m,). The targets must share their weights."""
    by_fold = parallel(functools.partial(_fit_fold, _Inputs(x), targets), tests)
    by_target = list(zip(targets, zip(*by_fold, strict=True), strict=True))
    return parallel(functools.partial(_finish, x, tests, seed), by_target)


def _fit_fold(inputs: _Inputs, targets: Sequence[Target], test: Array) -> list[_Fold]:
    train, folds, path = ~test, [], None
    design = Design(int(train.sum()), weights=targets[0].weights_of(train))
    intercept = LeastSquares(np.empty((0, design.n_samples)), design)
    for target in targets:
        mean = float(design.mean(target.values[train]))
        left, from_lasso = target.values - mean, np.zeros(len(test))
        if inputs.is_wide:
            lasso = Lasso(inputs.flat, inputs.squares, train, intercept)
            slopes, importance = lasso.fit(left[train])
            used = np.flatnonzero(slopes)
            from_lasso = slopes[used] @ inputs.flat[used] - slopes @ lasso.mean
            importance = importance.reshape(3, -1).sum(axis=0)
            importance += 1e-9 * importance.max() * inputs.density
            columns = np.argsort(-importance, kind="stable")[:MOST_COLUMNS]
            basis = smooth_basis(inputs.features[:, columns])
        else:
            columns, basis = np.arange(inputs.features.shape[1]), inputs.basis
        if path is None or inputs.is_wide:
            path = RidgePath(basis[train], intercept)
        left = (left - from_lasso)[train]
        smooth = path.slopes(left) @ (basis - path.mean).T
        # Bounded, so that a sample far from all the others cannot get a wild value.
        margin = 0.2 * np.ptp(left)
        held_out = np.clip(smooth[:, test], left.min() - margin, left.max() + margin)
        folds.append(_Fold(columns, mean, left, smooth[:, train], from_lasso[test], held_out))
    return folds


def _finish(
    x: Array, tests: Sequence[Array], seed: int, task: tuple[Target, Sequence[_Fold]]
) -> Array:
    target, folds = task
    mean = target.gather([np.full(len(fold.from_lasso), fold.mean) for fold in folds], tests)
    lasso = target.gather([fold.from_lasso for fold in folds], tests)
    smooth = target.gather([fold.from_smoother for fold in folds], tests)
    # The smaller weights win where the lasso has only memorised groups.
    candidates = np.concatenate([mean + weight * (lasso + smooth) for weight in (1, 0.5, 0)])
    best = int(np.argmin(target.error(candidates)))
    left = [fold.left - fold.fitted[best % len(smooth)] for fold in folds]
    inputs = [x[:, fold.columns].astype(np.float32) for fold in folds]
    return _boost(inputs, target, tests, left, candidates[best], seed)


def _boost(
    inputs: list[Array],
    target: Target,
    tests: Sequence[Array],
    left: list[Array],
    predictions: Array,
    seed: int,
) -> Array:
    """Add a tree in every fold, for as long as the held-out error falls."""
    import sklearn
    from sklearn.tree import DecisionTreeRegressor

    scale = np.sqrt(target.error(predictions))
    if min(map(len, left)) < _FEWEST_FOR_TREES or not scale > 0:
        return predictions
    training = [np.ascontiguousarray(x[~test]) for x, test in zip(inputs, tests, strict=True)]
    testing = [np.ascontiguousarray(x[test]) for x, test in zip(inputs, tests, strict=True)]
    weights = [target.weights_of(~test) for test in tests]
    generator = np.random.RandomState(seed)
    tree = DecisionTreeRegressor(max_depth=5, min_samples_leaf=2, random_state=generator)
    best, least, patience = predictions, scale**2, 1
    with sklearn.config_context(skip_parameter_validation=True):
        for _ in range(_MOST_TREES):
            steps = []
            for rows, residual, weight, held_out in zip(
                training, left, weights, testing, strict=True
            ):
                nodes = tree.fit(rows, residual / scale, weight, check_input=False).tree_
                residual -= _LEARNING_RATE * scale * nodes.predict(rows).ravel()
                steps.append(_LEARNING_RATE * scale * nodes.predict(held_out).ravel())
            predictions = predictions + target.gather(steps, tests)
            error, patience = target.error(predictions), patience - 1
            if error < 0.998 * least:
                best, least, patience = predictions, error, 4
            if not patience:
                break
    return best
