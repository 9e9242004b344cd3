"""The linear members of the default model."""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np
from scipy import linalg, sparse
from sklearn.linear_model import RidgeCV

from perturbkit.learn.training import Member, TrainingSet
from perturbkit.perturbations.augmenter import detection_limits
from perturbkit.simplex import Array, closure, clr
from perturbkit.study.lineage import clades_of

#: By name, in units of a sample's mean squared norm.
PENALTIES = {"ridge": 2.0, "light ridge": 0.1}
# The next four were chosen on microbiome tables; results change little around them.
# A zero lies this many times below the detection limit, so that presence itself counts.
_ZERO_GAP = 30
# A clade repeats what its parts say, so it gets less weight than one of them.
_CLADE_WEIGHT = 0.7
_EVIDENCE_POWER = 0.75
_SPREAD_POWER = 0.25
# Worth one sample: it only keeps rare levels and collinear covariates from blowing up.
_COVARIATE_PENALTY = 1.0
# Wider tables are sparse as a rule, and a log-contrast then only costs time.
_MOST_CONTRASTED = 200
_CONTRAST_PENALTIES = np.logspace(-2, 4, 13)


def distinct_clades(lineages: Sequence[str]) -> list[list[int]]:
    """The parts in each distinct clade, at any rank, that has several parts but not all."""
    members = clades_of(lineages)
    distinct = {tuple(parts) for parts in members.values() if 1 < len(parts) < len(lineages)}
    return [list(parts) for parts in sorted(distinct)]


@attrs.frozen(eq=False)
class Features:
    """Two views of the shares of parts and clades. Both are 0 where a share is 0.

    One is log(1 + share / `unit`). The other is the share's rank among the training samples, of
    which those that lack the part come first. Each sample is scaled to unit length in each view,
    so that a richer or deeper one does not get a more extreme score.
    """

    #: (parts, parts + clades): 1 where a part counts toward a column.
    membership: sparse.csr_array
    unit: float
    #: The sorted `_keys` of the training samples.
    seen: Array
    n_samples: int

    @classmethod
    def fit(cls, z: Array, clades: list[list[int]]) -> Self:
        d = z.shape[1]
        columns = [[part] for part in range(d)] + clades
        starts = np.cumsum([0, *map(len, columns)])
        cells = np.ones(starts[-1]), np.concatenate(columns), starts
        membership = sparse.csc_array(cells, shape=(d, len(columns))).tocsr()
        unit = float(np.median(detection_limits(z))) / _ZERO_GAP
        return cls(membership, unit, np.sort(_keys(_sums(z, membership))), len(z))

    def views(self, z: Array) -> list[sparse.csc_array]:
        shares = _sums(z, self.membership)
        keys = _keys(shares)
        ends = self.seen.searchsorted(np.arange(1, shares.shape[1] + 1) << 32)
        at_least_as_large = ends[keys >> 32] - self.seen.searchsorted(keys)
        ranks = self.n_samples + 1.0 - at_least_as_large
        return [_unit_rows(shares, values) for values in (np.log1p(shares.data / self.unit), ranks)]


@attrs.frozen(eq=False)
class Ridge:
    """Ridge regressions of the targets on each view of the `Features`, averaged.

    Each feature is scaled up by the evidence that it follows the targets. That is a soft
    selection: it helps where a few parts matter, and costs little where many do. What the
    covariates explain is first taken out of the features, so this predicts what they leave.
    """

    features: Features
    #: (views, features, targets)
    slopes: Array
    #: (1 + covariates, targets): the score that the covariates lead one to expect.
    expected: Array

    def scores(self, z: Array, covariates: Array) -> Array:
        views = zip(self.features.views(z), self.slopes, strict=True)
        return sum(x @ slopes for x, slopes in views) - _with_intercept(covariates) @ self.expected

    def importance(self, z: Array) -> Array:
        """Each part's share of Σ (slope × sd)². A clade's goes to its parts by their amounts."""
        variances = [x.power(2).mean(axis=0) - x.mean(axis=0) ** 2 for x in self.features.views(z)]
        of_features = np.einsum("vf,vfk->f", np.maximum(variances, 0), self.slopes**2)
        membership, amounts = self.features.membership, z.mean(axis=0)
        totals = amounts @ membership
        return closure(amounts * (membership @ (of_features / np.where(totals > 0, totals, 1))))


@attrs.frozen(eq=False)
class LogContrast:
    """A ridge regression on centred log-ratios, at the penalty with the least leave-one-out error.

    It suits few parts with few zeros, where the ratios themselves can be learnt exactly.
    """

    #: The share that stands in for a zero.
    floor: float
    slopes: Array
    expected: Array

    def scores(self, z: Array, covariates: Array) -> Array:
        expected = _with_intercept(covariates) @ self.expected
        return _log_ratios(z, self.floor) @ self.slopes - expected

    def importance(self, z: Array) -> Array:
        return closure(_log_ratios(z, self.floor).var(axis=0) * (self.slopes**2).sum(axis=1))


@attrs.frozen(eq=False)
class CovariateFit:
    """Least squares of the targets on the covariates alone."""

    slopes: Array

    def scores(self, z: Array, covariates: Array) -> Array:
        return covariates @ self.slopes

    def importance(self, z: Array) -> Array:
        return np.zeros(z.shape[1])


def fit_linear(data: TrainingSet) -> dict[str, Member]:
    """A ridge at each of `PENALTIES` and, where they apply, the other linear members."""
    design = _with_intercept(data.covariates)
    penalty = np.diag([0] + [_COVARIATE_PENALTY] * data.covariates.shape[1])
    regress = np.linalg.solve(design.T @ design + penalty, design.T)

    def unexplained(x: Array) -> Array:
        return x - design @ (regress @ x)

    features, targets = Features.fit(data.z, data.clades), unexplained(data.targets)
    views, slopes = features.views(data.z), []
    for view in views:
        x = unexplained(view.toarray(order="C"))
        scale = _scale(x, targets)
        scale[data.z.shape[1] :] *= _CLADE_WEIGHT
        x *= scale
        slopes.append(scale[:, None] * _ridges(x, targets) / len(views))
    members: dict[str, Member] = {}
    for name, by_view in zip(PENALTIES, np.stack(slopes, axis=1), strict=True):
        fitted = sum(x @ slopes for x, slopes in zip(views, by_view, strict=True))
        members[name] = Ridge(features, by_view, regress @ fitted)
    if data.z.shape[1] <= _MOST_CONTRASTED and len(targets) > 1:
        floor = float(np.median(detection_limits(data.z))) / 2
        x = _log_ratios(data.z, floor)
        ridge = RidgeCV(_CONTRAST_PENALTIES).fit(unexplained(x), targets)
        contrast = np.atleast_2d(ridge.coef_).T
        members["log-contrast"] = LogContrast(floor, contrast, regress @ x @ contrast)
    if data.covariates.shape[1]:
        members["covariates"] = CovariateFit((regress @ data.targets)[1:])
    return members


def _log_ratios(z: Array, floor: float) -> Array:
    return clr(np.where(z > 0, z, floor))


def _sums(z: Array, membership: sparse.csr_array) -> sparse.csc_array:
    """By column, so that looking up the ranks of one part stays within the processor's cache."""
    return (sparse.csr_array(z) @ membership).tocsc()


def _keys(shares: sparse.csc_array) -> Array:
    """For each stored share, a whole number that sorts by column and then by size.

    Positive floats sort as their bits do. Single precision also keeps the rounding of closure
    from breaking ties.
    """
    columns = np.repeat(np.arange(shares.shape[1], dtype=np.int64), np.diff(shares.indptr))
    return columns << 32 | shares.data.astype(np.float32).view(np.int32)


def _unit_rows(like: sparse.csc_array, values: Array) -> sparse.csc_array:
    lengths = np.sqrt(np.bincount(like.indices, values**2))
    return sparse.csc_array((values / lengths[like.indices], like.indices, like.indptr), like.shape)


def _with_intercept(covariates: Array) -> Array:
    return np.column_stack([np.ones(len(covariates)), covariates])


def _scale(centred: Array, targets: Array) -> Array:
    """evidence^0.75 / sd^0.25. The evidence is the root of a feature's summed squared
    correlations with the targets."""
    sd = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(centred))
    sd[sd < 1e-9] = np.inf
    sizes = np.linalg.norm(targets, axis=0)
    evidence = np.linalg.norm(centred.T @ (targets / np.where(sizes > 0, sizes, 1)), axis=1) / sd
    return evidence**_EVIDENCE_POWER / sd**_SPREAD_POWER


def _ridges(x: Array, targets: Array) -> Array:
    """Coefficients (penalties, features, targets), through the smaller of the Gram matrices."""
    wide = x.shape[1] > len(x)
    gram = x @ x.T if wide else x.T @ x
    size = np.trace(gram) / len(x)
    if not size > 0:
        return np.zeros((len(PENALTIES), x.shape[1], targets.shape[1]))
    solutions = []
    for penalty in PENALTIES.values():
        factor = linalg.cho_factor(gram + penalty * size * np.eye(len(gram)), overwrite_a=True)
        solution = linalg.cho_solve(factor, targets if wide else x.T @ targets)
        solutions.append(x.T @ solution if wide else solution)
    return np.stack(solutions)
