"""The default model's random forest, kept as plain arrays.

scikit-learn grows the trees. Its own objects load only in the release that made them, and a
damaged one can crash the process, so a saved model holds the nodes and walks them with NumPy.
"""

from typing import Any, Self

import attrs
import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from perturbkit.learn.synthesis import SEEDS
from perturbkit.learn.training import TrainingSet
from perturbkit.simplex import Array, closure

# Added to the votes, so that a class with none has a finite log.
_VOTE_FLOOR = 0.02
# A regression tree tries the root of the number of features at each split, but at least this
# many: with few parts, trying fewer costs accuracy and saves no time.
_LEAST_TRIED = 8
_SMALLEST_LEAF = 3


@attrs.frozen(eq=False)
class Forest:
    """The nodes of all trees. A node's children come after it, and a leaf is its own child."""

    roots: Array
    #: (nodes, 2): where a sample goes if its feature is at most the threshold, and if it is more.
    children: Array
    feature: Array
    threshold: Array
    #: (nodes, targets): the classes' shares, or the mean.
    value: Array
    #: Each part's share of the fall in impurity.
    gains: Array

    @classmethod
    def fit(cls, data: TrainingSet, n_trees: int, seed: int) -> Self:
        trees = _grown(data, n_trees, seed)
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        local = np.vstack([np.column_stack([t.children_left, t.children_right]) for t in trees])
        itself, shifted = np.arange(len(local))[:, None], local + np.repeat(roots, sizes)[:, None]
        value = np.zeros((len(local), data.n_classes or 1))
        # A training fold may lack a class.
        present = np.unique(data.y) if data.n_classes else [0]
        value[:, present] = np.vstack([tree.value[:, 0] for tree in trees])
        gains = np.sum([tree.compute_feature_importances() for tree in trees], axis=0)
        return cls(
            roots=roots,
            children=np.where(local < 0, itself, shifted),
            feature=np.concatenate([tree.feature for tree in trees]).clip(0),
            threshold=np.concatenate([tree.threshold for tree in trees]),
            value=value,
            gains=closure(gains[: data.z.shape[1]]),
        )

    def scores(self, z: Array, covariates: Array) -> Array:
        """The mean over trees: as it is for numbers, and as centred logs for classes."""
        leaves = self._leaves(np.hstack([z, covariates], dtype=np.float32))
        mean: Any = sum(self.value.take(nodes, axis=0) for nodes in leaves) / len(leaves)
        if self.value.shape[1] == 1:
            return mean
        logs = np.log(mean + _VOTE_FLOOR)
        return logs - logs.mean(axis=1, keepdims=True)

    def importance(self, z: Array) -> Array:
        return self.gains

    def _leaves(self, x: Array) -> Array:
        """The leaf (trees, samples) that each sample reaches."""
        # Flat arrays, because one index is looked up twice as fast as two.
        n, cells, children = len(x), x.ravel(order="F"), self.children.ravel()
        nodes = at = np.repeat(self.roots, n)
        walking, samples = np.arange(len(nodes)), np.tile(np.arange(n), len(self.roots))
        while len(walking):
            above = cells[self.feature[at] * n + samples] > self.threshold[at]
            onward = children[2 * at + above]
            goes_on = np.flatnonzero(onward > at)
            walking, samples, at = walking[goes_on], samples[goes_on], onward[goes_on]
            nodes[walking] = at
        return nodes.reshape(len(self.roots), n)


def _grown(data: TrainingSet, n_trees: int, seed: int) -> list[Any]:
    """Each tree's nodes, from a bootstrap sample of its own.

    These are the trees of scikit-learn's random forest, which on a few hundred samples spends
    most of its time copying and checking each tree's parameters.
    """
    x = np.asfortranarray(np.hstack([data.z, data.covariates]), dtype=np.float32)
    (n, d), state = x.shape, np.random.RandomState(seed)
    if data.n_classes:
        tree = DecisionTreeClassifier(max_features="sqrt", random_state=state)
    else:
        tried = max(int(np.sqrt(d)), min(d, _LEAST_TRIED))
        tree = DecisionTreeRegressor(
            max_features=tried, min_samples_leaf=_SMALLEST_LEAF, random_state=state
        )
    trees = []
    with config_context(skip_parameter_validation=True):
        for own_seed in state.randint(SEEDS, size=n_trees):
            state.seed(own_seed)
            times_drawn = np.bincount(state.randint(n, size=n), minlength=n)
            state.seed(own_seed)
            trees.append(tree.fit(x, data.y, times_drawn, check_input=False).tree_)
    return trees
