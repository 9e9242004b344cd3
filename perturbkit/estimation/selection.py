"""Learning how an effect varies: which interactions and which curvature the data call for.

A constant slope, fitted by least squares, averages the effect with weights in Var(L | W). That is
the plain average unless the effect varies along a feature that those weights follow too. Such
features are few, so they can be picked on modest evidence; all others need overwhelming evidence.
"""

import attrs
import numpy as np

from perturbkit.estimation import terms as dictionary
from perturbkit.estimation.curve import Curve
from perturbkit.estimation.nuisances import Nuisances
from perturbkit.estimation.terms import KNOTS, Term
from perturbkit.simplex import Array

#: Among k candidates, one enters at t² > 2 log k + PRICE: by chance about once in a hundred.
PRICE = 6.0
#: The user's covariates are few, and were named for a reason.
COVARIATE_PRICE = 3.0
#: The weights follow a feature if they shift its mean by this many standard errors.
RELEVANT = 3.0
OVERWHELMING = 4.2
#: Once the effect is known to vary, describing it well matters more than parsimony.
FURTHER = 2.0
#: Each term needs this many independent units.
UNITS_PER_TERM = 20
MOST_TERMS = 8


@attrs.frozen(eq=False)
class Selection:
    """A chosen curve.

    Attributes:
        is_curved: Whether any of its terms is curvature along the path.
        strength: The largest ratio of a term's t statistic to the t that it needed.
    """

    curve: Curve
    is_curved: bool
    strength: float


def interaction_evidence(nuisances: Nuisances, errors: Array) -> tuple[Array, Array]:
    """For each modifier, the t statistic of its interaction with L, and the t that it needs.

    With r the residual of L, u = weight × r × error and f a modifier less its mean under the
    weights r², t = Σ u f / √Σ (u f)². Each is (K,), or (effects, K) for a stack.
    """
    modifiers, design = nuisances.modifiers, nuisances.design
    weighted = nuisances.weights * nuisances.partialled.instrument
    importance = weighted * nuisances.partialled.instrument
    importance /= importance.sum(axis=-1, keepdims=True)
    u, averaging = weighted * errors, nuisances.averaging
    u -= importance * u.sum(axis=-1, keepdims=True)
    u /= np.sqrt(np.vecdot(u, u))[..., None] + 1e-300

    vectors = design.on_all(np.array([u, importance, u**2, averaging], dtype=np.float32))
    products, mean, first, plain_mean = np.tensordot(vectors, modifiers.values.T, axes=1)
    second, plain_second = np.tensordot(vectors[2:], modifiers.squares.T, axes=1)
    variance = np.maximum(second - 2 * mean * first + mean**2, 1e-6)
    t = np.abs(products) / np.sqrt(variance * np.maximum(design.variance(u), 1)[..., None])

    shift_error = np.sqrt(design.variance(averaging - importance))[..., None]
    spread = np.sqrt(np.maximum(plain_second - plain_mean**2, 1e-6))
    relevant = np.abs(plain_mean - mean) > RELEVANT * spread * shift_error
    named, others = np.s_[..., : modifiers.n_covariates], np.s_[..., modifiers.n_covariates :]
    needed = np.empty(t.shape)
    for family, price, otherwise in [
        (named, COVARIATE_PRICE, float(threshold(modifiers.n_covariates))),
        (others, PRICE, OVERWHELMING),
    ]:
        count = relevant[family].sum(axis=-1, keepdims=True)
        needed[family] = np.where(relevant[family], threshold(count, price), otherwise)
    return t, needed


def curvature_terms(nuisances: Nuisances) -> list[list[Term]]:
    """The candidates for curvature, in bundles that enter together."""
    if nuisances.is_jump:
        return []
    # The data seldom tell a log from a root, yet their slopes differ most at the smallest shares.
    return [*([bend] for bend in dictionary.bends(nuisances)), *dictionary.of_shares(nuisances)]


def curvature_strengths(curve: Curve, bundles: list[list[Term]]) -> Array:
    """For each of the bundles' terms, its t statistic over the t that it needs."""
    evidence = curve.evidence([term for bundle in bundles for term in bundle])
    return evidence.T / threshold(len(bundles))


def threshold(n_candidates: Array | int, price: float = PRICE) -> Array:
    return np.sqrt(2 * np.log(np.maximum(n_candidates, 1)) + price)


def seems_to_vary(stack: Nuisances, errors: Array) -> Array:
    """For each effect of a stack, whether `select` might find a term. `errors` are the slope's."""
    strongest = np.divide(*interaction_evidence(stack, errors)).max(axis=-1, initial=0)
    if bundles := curvature_terms(stack):
        strongest = np.maximum(
            strongest, curvature_strengths(Curve.straight(stack), bundles).max(-1)
        )
    return (strongest > 1) & (stack.design.n_units >= 2 * UNITS_PER_TERM)


def select(nuisances: Nuisances) -> Selection:
    """The curve with the terms that the data call for."""
    curve, bundles = Curve.straight(nuisances), curvature_terms(nuisances)
    features: list[Array] = []
    is_curved, strongest = False, 0.0
    for _ in range(min(MOST_TERMS, nuisances.design.n_units // UNITS_PER_TERM - 1)):
        feature, feature_strength = _best_interaction(curve)
        bundle, bundle_strength = _best_curvature(curve, bundles)
        strongest = max(strongest, feature_strength, bundle_strength)
        if max(feature_strength, bundle_strength) <= 1:
            break
        if feature_strength > bundle_strength:
            features.append(feature)
            curve = curve.with_terms([dictionary.interaction(nuisances, feature)])
        else:
            controls = [] if is_curved else dictionary.curvature_controls(nuisances)
            curve, is_curved = curve.with_terms(bundle, controls), True
    return Selection(_bent(curve, features), is_curved, strongest)


def _best_interaction(curve: Curve, shortlist: int = 4) -> tuple[Array, float]:
    """The scan ignores the other terms, so its leaders are checked against the whole model."""
    nuisances = curve.nuisances
    if not len(nuisances.modifiers.values):
        return np.empty(0), 0.0
    rough, needed = interaction_evidence(nuisances, curve.sieve.errors())
    leaders = np.argsort(-rough / needed, kind="stable")[:shortlist]
    features = nuisances.modifiers.values[leaders].astype(float)
    exact = (
        curve.evidence([dictionary.interaction(nuisances, f) for f in features]) / needed[leaders]
    )
    return features[exact.argmax()], float(exact.max())


def _best_curvature(curve: Curve, bundles: list[list[Term]]) -> tuple[list[Term], float]:
    if not bundles:
        return [], 0.0
    strengths = curvature_strengths(curve, bundles)
    terms = [(term, bundle) for bundle in bundles for term in bundle]
    best, bundle = terms[strengths.argmax()]
    return list(dict.fromkeys([best, *bundle[:2]])), float(strengths.max())


def _bent(curve: Curve, features: list[Array]) -> Curve:
    """Let the slope be a curved function of the fitted combination of the features."""
    if not features:
        return curve
    index = curve.sieve.slopes() @ curve.derivatives()
    index = np.linalg.lstsq(np.c_[np.ones(len(index)), *features], index)[0][1:] @ features
    index = (index - index.mean()) / (index.std() + 1e-30)
    candidates = [dictionary.interaction(curve.nuisances, np.tanh(index - knot)) for knot in KNOTS]
    for _ in KNOTS:
        evidence = curve.evidence(candidates)
        if evidence.max() < FURTHER:
            break
        curve = curve.with_terms([candidates[evidence.argmax()]])
    return curve
