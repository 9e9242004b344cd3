"""The change of the typical part, which is taken for no change at all.

Shares fix the parts' changes only up to a constant. The changes are fitted as a mixture: a spike of
unchanged parts at that constant, and bumps of parts that rose or fell. The two sides have their own
weights, so many parts that move one way do not drag the spike along.
"""

import attrs
import numpy as np

from perturbkit.simplex import Array

# The nearest bumps lie this many standard errors from the spike; the next, twice as far each.
_NEAREST_BUMP = 2.0
_MOST_BUMPS = 8
# A bump's standard deviation, over its distance from the spike.
_BUMP_WIDTH = 0.4
# The prior, as a number of parts in the spike and in all bumps together.
_PRIOR_UNCHANGED, _PRIOR_CHANGED = 6.0, 1.5
# Memberships that are all in doubt still leave this share of the information on the centre.
_LEAST_LEFT = 0.25
_ROUNDS = 25
_GRID = 101


@attrs.frozen(eq=False)
class Typical:
    """Where the unchanged parts lie, and which they are.

    Attributes:
        centre: Their common change.
        weights: Each part's say in the centre; they sum to one.
        doubt: The variance of the centre that comes from not knowing which parts are unchanged.
        unchanged: Each part's probability of being so.
        own: The expected square of each part's true change.
    """

    centre: float
    weights: Array
    doubt: float
    unchanged: Array
    own: Array


def find_typical(changes: Array, variances: Array, credit: Array | float = 1.0) -> Typical:
    """Fit the mixture by EM, from the mode of the changes, in which each counts by its `credit`."""
    # Among many parts no single one may fix the centre, however well it is measured.
    least = np.quantile(variances, 0.25)
    variances = np.maximum(variances, least)
    centre = _mode(changes, variances, credit)
    means = _bumps(_NEAREST_BUMP * np.sqrt(least), np.abs(changes - centre).max())
    spreads = (_BUMP_WIDTH * means[:, None]) ** 2
    precisions = 1 / (variances + spreads)
    roots = np.sqrt(precisions)
    shares = prior = np.where(means == 0, _PRIOR_UNCHANGED, _PRIOR_CHANGED / (len(means) - 1))
    gaps = changes - means[:, None]
    for _ in range(_ROUNDS):
        member = shares[:, None] * roots * np.exp(-0.5 * precisions * (gaps - centre) ** 2) + 1e-300
        member /= member.sum(axis=0)
        shares, say = prior + member.sum(axis=1), member * precisions
        centre = (say * gaps).sum() / say.sum()
    pulls = precisions * (gaps - centre)
    # Louis's formula: what the unknown memberships take from the information on the centre.
    missing = ((member * pulls**2).sum(axis=0) - (member * pulls).sum(axis=0) ** 2).sum()
    known = say.sum()
    doubt = 1 / max(known - missing, _LEAST_LEFT * known) - 1 / known
    # A part's true change, given its bump, is normal: this is its squared mean plus its variance.
    squares = (means[:, None] + spreads * pulls) ** 2 + spreads * variances * precisions
    own = (member * squares).sum(axis=0)
    return Typical(centre, say.sum(axis=0) / known, doubt, member[0], own)


def _mode(changes: Array, variances: Array, credit: Array | float) -> float:
    """The peak of a kernel density, with half of Silverman's bandwidth on top of the errors."""
    spread = 1.48 * np.median(np.abs(changes - np.median(changes)))
    widths = np.sqrt(variances + (0.45 * spread * len(changes) ** -0.2) ** 2)
    grid = np.quantile(changes, np.linspace(0.05, 0.95, _GRID))
    kernels = np.exp(-0.5 * ((changes - grid[:, None]) / widths) ** 2)
    return grid[(kernels @ (credit / np.sqrt(widths))).argmax()]


def _bumps(nearest: float, farthest: float) -> Array:
    """The spike at zero, then the bumps on each side."""
    farthest = max(farthest, 2 * nearest)
    count = min(int(np.log2(farthest / nearest)) + 1, _MOST_BUMPS)
    distances = np.geomspace(nearest, farthest, count)
    return np.r_[0, distances, -distances]
