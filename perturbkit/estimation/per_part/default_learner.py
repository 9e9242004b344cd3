"""The default learner: a lasso, a smooth kernel fit and boosted trees, each on what is left.

All folds advance together, so that the three numbers that need tuning (the lasso's weight, the
ridge penalty and the number of trees) come from the held-out error at no extra cost. That error
respects groups, whereas any error measured inside a training set would reward memorising them.
"""

from collections.abc import Sequence

import attrs
import numpy as np
import sklearn
from sklearn.tree import DecisionTreeRegressor

from perturbkit.estimation.models import Bumps, Lasso, RidgePath
from perturbkit.estimation.per_part.targets import Target
from perturbkit.execution.workers import map_fits
from perturbkit.simplex import Array

_MOST_COLUMNS = 16  # with more, the lasso picks the ones that the other two models see
_MOST_TREES, _LEARNING_RATE = 60, 0.35


class Inputs:
    """The columns of x, each also as a signed square root and as a signed log."""

    def __init__(self, x: Array) -> None:
        self.x, size = x, np.abs(x)
        # The log flattens out below the smallest non-zero value, so zeros need no special case.
        unit = np.min(size, axis=0, where=size > 0, initial=np.inf)
        self._unit = (np.clip(unit, 1e-4 * size.mean(axis=0), size.max(axis=0)) + 1e-30).astype(
            np.float32
        )
        self.wide = x.shape[1] > _MOST_COLUMNS
        if self.wide:
            self.features = self.expanded(x.astype(np.float32)).T
            self.squares, self.density = self.features**2, (x != 0).mean(axis=0)
        else:
            self.whole = Smoother(self, np.arange(x.shape[1]))

    def expanded(self, x: Array, columns: Array | slice = slice(None)) -> Array:
        x = x[:, columns]
        size = np.abs(x)
        return np.hstack(
            [x, np.copysign(np.sqrt(size), x), np.copysign(np.log1p(size / self._unit[columns]), x)]
        )


class Smoother:
    """A basis in some of the columns. It is made without looking at any target."""

    def __init__(self, inputs: Inputs, columns: Array) -> None:
        self._inputs, self.columns = inputs, columns
        features = inputs.expanded(inputs.x, columns).astype(float)
        self._centre, self._scale = features.mean(axis=0), features.std(axis=0) + 1e-30
        self._bumps = Bumps(self._standardised(inputs.x)[1], most=min(15 + 10 * len(columns), 70))
        # Steps at each column's quantiles follow what is too abrupt for the bumps.
        count = min(16, 80 // len(columns), len(features) // 40)
        self._knots = [
            np.unique(q)
            for q in np.quantile(
                inputs.x[:, columns], (np.arange(count) + 0.5) / max(count, 1), axis=0
            ).T
        ]
        self.basis = self.at(inputs.x)

    def at(self, x: Array) -> Array:
        features, roots = self._standardised(x)
        steps = [x[:, [k]] > knots for k, knots in zip(self.columns, self._knots, strict=True)]
        return self._bumps.basis(roots, 0.5 * np.hstack([features, *steps]))

    def _standardised(self, x: Array) -> tuple[Array, Array]:
        features = (self._inputs.expanded(x, self.columns) - self._centre) / self._scale
        return features, np.hsplit(features, 3)[1]


@attrs.define(eq=False)
class _Fold:
    """One target's state in one fold."""

    train: Array
    left: Array  # of the training values, after the lasso
    inputs: Array  # the rows to predict at, in the chosen columns
    columns: Array
    mean: float
    from_lasso: Array
    from_smoother: Array  # at every penalty
    fitted: Array  # the same, for the training rows


def cross_fit_default(
    x: Array, targets: Sequence[Target], tests: Sequence[Array], seed: int
) -> list[Array]:
    """For each target, out-of-fold predictions (1 + len(also_at), m)."""
    by_fold = map_fits(_fit_fold, (Inputs(x), targets), tests)
    return map_fits(
        _finish, (x, tests, seed), list(zip(targets, zip(*by_fold, strict=True), strict=True))
    )


def _fit_fold(shared: tuple[Inputs, Sequence[Target]], test: Array) -> list[_Fold]:
    (inputs, targets), folds = shared, []
    paths: dict[bytes, RidgePath] = {}
    for target in targets:
        train, rows = target.train(test), target.inputs(inputs.x, test)
        mean = target.values[train].mean()
        left, from_lasso = target.values[train] - mean, np.zeros(len(rows))
        if inputs.wide:
            lasso = Lasso(inputs.features, inputs.squares, train)
            slopes, importance = lasso.fit(left)
            used, offset = np.flatnonzero(slopes), slopes @ lasso.mean
            left = left - (slopes[used] @ inputs.features[used][:, train] - offset)
            from_lasso = inputs.expanded(rows.astype(np.float32))[:, used] @ slopes[used] - offset
            importance = (
                importance.reshape(3, -1).sum(axis=0) + 1e-9 * importance.max() * inputs.density
            )
            smoother = Smoother(inputs, np.argsort(-importance, kind="stable")[:_MOST_COLUMNS])
        else:
            smoother = inputs.whole
        key = smoother.columns.tobytes() + train.tobytes()
        path = paths[key] = paths.get(key) or RidgePath(smoother.basis[train])
        slopes = path.slopes(left)
        basis = smoother.at(rows) if target.also_at else smoother.basis[test]
        # Bounded, so that a sample far from all the others cannot get a wild value.
        margin = 0.2 * np.ptp(left)
        smooth = np.clip(slopes @ (basis - path.mean).T, left.min() - margin, left.max() + margin)
        columns = smoother.columns
        folds.append(
            _Fold(
                train,
                left,
                rows[:, columns],
                columns,
                mean,
                from_lasso,
                smooth,
                slopes @ path.basis.T,
            )
        )
    return folds


def _finish(
    shared: tuple[Array, Sequence[Array], int], task: tuple[Target, Sequence[_Fold]]
) -> Array:
    (x, tests, seed), (target, folds) = shared, task
    mean = target.gather([np.full(len(fold.inputs), fold.mean) for fold in folds], tests)
    lasso = target.gather([fold.from_lasso for fold in folds], tests)
    smooth = target.gather([fold.from_smoother for fold in folds], tests)
    # The smaller weights win where the lasso has only memorised groups.
    candidates = np.concatenate([mean + weight * (lasso + smooth) for weight in (1, 0.5, 0)])
    best = int(np.argmin(target.error(candidates)))
    left = [fold.left - fold.fitted[best % len(smooth)] for fold in folds]
    return _boost(x, target, tests, folds, left, candidates[best], seed)


def _boost(
    x: Array,
    target: Target,
    tests: Sequence[Array],
    folds: Sequence[_Fold],
    left: list[Array],
    predictions: Array,
    seed: int,
) -> Array:
    """Add a tree in every fold, for as long as the held-out error falls."""
    scale = np.sqrt(target.error(predictions))
    if min(map(len, left)) < 40 or not scale > 0:
        return predictions
    generator = np.random.RandomState(seed)
    training = [np.ascontiguousarray(x[fold.train][:, fold.columns], np.float32) for fold in folds]
    testing = [np.ascontiguousarray(fold.inputs, np.float32) for fold in folds]
    tree = DecisionTreeRegressor(max_depth=5, min_samples_leaf=2, random_state=generator)
    best, least, patience = predictions, scale**2, 1
    with sklearn.config_context(skip_parameter_validation=True):
        for _ in range(_MOST_TREES):
            steps = []
            for rows, residual, held_out in zip(training, left, testing, strict=True):
                nodes = tree.fit(rows, residual / scale, check_input=False).tree_
                residual -= _LEARNING_RATE * scale * nodes.predict(rows).ravel()
                steps.append(_LEARNING_RATE * scale * nodes.predict(held_out).ravel())
            predictions = predictions + target.gather(steps, tests)
            error, patience = target.error(predictions), patience - 1
            if error < 0.998 * least:
                best, least, patience = predictions, error, 4
            if not patience:
                break
    return best
