"""The linear members of the default model."""

import attrs
import numpy as np
from scipy import linalg
from sklearn.linear_model import RidgeCV

from perturbkit.learn.features import Features
from perturbkit.learn.training import Member, TrainingSet
from perturbkit.perturbations.augmenter import usual_detection_limit
from perturbkit.simplex import Array, closure, clr

#: By name, in units of a sample's mean squared norm.
PENALTIES = {"ridge": 2.0, "light ridge": 0.1}
# The next three were chosen on microbiome tables; results change little around them.
# A clade repeats what its parts say, so it gets less weight than one of them.
_CLADE_WEIGHT = 0.7
_EVIDENCE_POWER = 0.75
_SPREAD_POWER = 0.25
# Worth one sample: it only keeps rare levels and collinear covariates from blowing up.
_COVARIATE_PENALTY = 1.0
# Wider tables are sparse as a rule, and a log-contrast then only costs time.
_MOST_CONTRASTED = 200
_CONTRAST_PENALTIES = np.logspace(-2, 4, 13)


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

    features, views = Features.fit(data.z, data.clades)
    targets, slopes = unexplained(data.targets), []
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
        floor = usual_detection_limit(data.z) / 2
        x = _log_ratios(data.z, floor)
        ridge = RidgeCV(_CONTRAST_PENALTIES).fit(unexplained(x), targets)
        contrast = np.atleast_2d(ridge.coef_).T
        members["log-contrast"] = LogContrast(floor, contrast, regress @ x @ contrast)
    if data.covariates.shape[1]:
        members["covariates"] = CovariateFit((regress @ data.targets)[1:])
    return members


def _log_ratios(z: Array, floor: float) -> Array:
    return clr(np.where(z > 0, z, floor))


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
