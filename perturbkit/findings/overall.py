"""Does the composition matter at all? A sign-flipping test of the parts' scores.

A part's score is its level times the outcome's residual, summed over the samples. With no
association, each independent unit's term is as likely to be negative as positive, so flipping whole
units' signs gives the null distribution under any design, with no assumption of equal variances.
"""

import numpy as np
from scipy import sparse

from perturbkit.findings.community import N_DIVERSITY, Community, curvature
from perturbkit.findings.projection import Projection, standardised
from perturbkit.simplex import Array
from perturbkit.study import Outcome

DRAWS = 999
#: More units than this are dealt into this many bundles, which are as independent as they are.
MOST_BUNDLES = 300
#: The damped view shrinks the components above this one down to its strength.
N_DAMPED = 12
#: The say of each statistic. On real tables the two damped ones find the most.
WEIGHTS = np.array([1, 1, 4, 4, 1, 1])
#: Depth is taken to follow the outcome from this t statistic on.
DEPTH_T = 2.0


def overall_p(community: Community, y: Array, draws: int, seed: int) -> float:
    """The p-value for the response y.

    Each statistic ranks the observed signs among the flipped ones. A weighted sum of the reciprocal
    ranks, which the smallest p-value dominates, is then ranked in turn.
    """
    generator, design = np.random.default_rng(seed), community.projection.design
    bundles = design.spread(generator.permutation(design.n_units) % MOST_BUNDLES)
    signs = generator.choice(np.array([-1, 1], np.int8), (draws + 1, bundles.max() + 1))
    signs[0] = 1
    statistics = _statistics(community, y, bundles, signs)
    combined = WEIGHTS @ (1 / np.apply_along_axis(_at_least, 1, statistics))
    return float(_at_least(combined)[0] / (draws + 1))


def _statistics(community: Community, y: Array, bundles: Array, signs: Array) -> Array:
    """Six statistics for each row of signs.

    The sum of the squared scores suits many small changes, and the sum of their cubes a few large
    ones. Both are taken of the levels as they are, and with the main components damped, which
    uncovers changes that go against the community's usual variation. The others are for one
    part's amount where it is present, and for diversity and community types.
    """
    projection, n = community.projection, len(y)
    by_bundle = sparse.csr_array((y, (bundles, np.arange(n))))
    covariates = by_bundle @ projection.basis.T
    usable = community.prior > 0

    def residual_totals(features: sparse.csr_array) -> Array:
        """Each bundle's term of each score, with no need to make the residual features."""
        totals = (by_bundle * projection.root_weights @ features.T).toarray()
        return totals - covariates @ (features @ (projection.basis * projection.root_weights).T).T

    levels = community.levels[usable]
    plain, amounts = residual_totals(levels), residual_totals(community.amounts[usable])

    strengths = community.strengths[:N_DAMPED]
    components, kept = community.components[:N_DAMPED], (strengths[-1] / strengths) ** 1.5
    loadings = levels @ (components * projection.root_weights).T
    damped = plain - (by_bundle @ components.T * (1 - kept)) @ loadings.T
    damped /= np.sqrt(np.maximum(1 - loadings**2 @ (1 - kept**2), kept[0] ** 2))

    summaries = community.summaries.values
    broad = np.vstack([summaries[: N_DIVERSITY + 3], curvature(summaries[N_DIVERSITY:])])
    broad = by_bundle @ standardised(projection.residuals(standardised(broad))).T / np.sqrt(n)

    factors, blocks = _leverage_factors(y, bundles, covariates), []
    for first in range(0, len(signs), DRAWS + 1):
        some = signs[first : first + DRAWS + 1].astype(np.float32)
        # Flipped residuals are no longer orthogonal to the covariates, as the observed ones are.
        variance = np.maximum(1 - ((some @ covariates) ** 2).sum(axis=1) / n, 1e-6)
        some[1 if first == 0 else 0 :] *= factors  # all but the observed signs
        views = [_power_sums(some @ totals, variance) for totals in (plain, damped, amounts, broad)]
        blocks.append([*views[0], *views[1], views[2][1], views[3][1]])
    return np.hstack(blocks)


def _leverage_factors(y: Array, bundles: Array, covariates: Array) -> Array:
    """A factor for each bundle, above 1 where the covariates shrank its residuals more than most.

    That is so for a heavy weight or an outlying covariate.
    """
    fitted = (covariates**2).sum(axis=1)
    leverage, usual = fitted / (np.bincount(bundles, y**2) + 1e-12), fitted.sum() / len(y)
    return (1 - usual) / (1 - np.minimum(leverage, max(usual, 0.7)))


def _power_sums(scores: Array, variance: Array) -> tuple[Array, Array]:
    squares = np.square(scores, out=scores)
    return squares.sum(axis=1) / variance, np.vecdot(squares, squares * squares) / variance**3


def _at_least(values: Array) -> Array:
    """For each value, how many are as large, to within rounding."""
    return len(values) - np.searchsorted(np.sort(values), values * (1 - 1e-5))


def at_one_depth(
    counts: sparse.csr_array, outcome: Outcome, others: Projection, seed: int
) -> sparse.csr_array | None:
    """The counts thinned until depth no longer follows the outcome; None if it does not anyway.

    Where one arm was sequenced less deeply, two samples of equal depth from different arms differ
    in whatever else sets the depth, as the community often does. Adjusting for depth then creates
    an association. Thinning does not. `others` adjusts for the covariates but depth.
    """
    target = outcome.target(others.design)[0]
    depth, left = others.residuals(np.array([np.log(counts.sum(axis=1)), target]))
    if (depth @ left) ** 2 <= DEPTH_T**2 * others.design.variance(depth * left):
        return None
    excess = (depth @ left) / (left @ left) * target
    kept = np.exp(np.minimum(np.quantile(excess, 0.05) - excess, 0))
    reads = np.ceil(counts.data).astype(np.int64)
    thinned = counts.astype(float)
    thinned.data[:] = np.random.default_rng(seed).binomial(
        reads, np.repeat(kept, np.diff(counts.indptr))
    )
    thinned.eliminate_zeros()
    return thinned
