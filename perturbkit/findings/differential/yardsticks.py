"""What a part's change is measured against: the typical part, or the sample's total."""

from collections.abc import Callable

import attrs
import numpy as np
from scipy import sparse

from perturbkit.findings.differential.chance import without_chance
from perturbkit.findings.differential.reads import log_sizes
from perturbkit.findings.differential.regression import Regression
from perturbkit.findings.differential.scored import ROUNDING, Scored
from perturbkit.findings.differential.typical import Typical, find_typical
from perturbkit.simplex import Array

# Among fewer parts, chance cannot be told from change. Beyond the most, cost grows as their cube
# and the rare parts that are left out would gain little.
_FEWEST_TOGETHER, _MOST_TOGETHER = 10, 500
# The say in a sample's size of a part that changed or is rare: enough if it has no other.
_LEAST_VOTE = 1e-3
# A part differs beyond this many standard errors.
_DIFFERS = 2
# The choice of yardstick matters once the typical part's share doubles or halves.
_LARGE_SHIFT = np.log(2)
# A bloom of a few parts can shift it eightfold too, but then next to all shares move one way.
_VAST_SHIFT, _MANY_EACH_WAY = np.log(8), 0.1


@attrs.frozen(eq=False)
class Measured:
    """The tested parts' changes in score against a yardstick, with their standard errors.

    Attributes:
        yardstick: Its name in `YARDSTICKS`.
        yardstick_change: The log change of its own share.
    """

    scored: Scored
    changes: Array
    errors: Array
    yardstick: str
    yardstick_change: float

    @property
    def up_and_down(self) -> tuple[float, float]:
        """The shares of the parts that rise, and that fall."""
        z = self.changes / self.errors
        return np.mean(z > _DIFFERS), np.mean(z < -_DIFFERS)


def against_total(reads: sparse.csr_array, tested: Array, regression: Regression) -> Measured:
    """The changes of the shares themselves."""
    scored = Scored.of(reads.tocsc()[:, tested], np.log(reads.sum(axis=1)), regression)
    errors = scored.errors(scored.changes, scored.variances)
    return Measured(scored, scored.changes, errors, "total", 0.0)


def against_typical(reads: sparse.csr_array, tested: Array, regression: Regression) -> Measured:
    """Score twice. The first time finds the unchanged parts, whose depth is then made equal.

    No part is typical where most differ even from those, or where each side has a community of
    its own. If the choice would matter, the total is then the yardstick. So it is for two parts,
    of which neither is more typical than the other.
    """
    if tested.sum() == 2:
        return against_total(reads, tested, regression)
    cells, votes, h = reads.tocsc()[:, tested], tested + _LEAST_VOTE, regression.contrast
    sizes = log_sizes(reads, votes)
    scored = Scored.of(cells, sizes, regression, tuned=False)
    typical = find_typical(scored.changes, scored.variances, scored.overlap)
    trend = h @ sizes + typical.centre

    votes[tested] = typical.unchanged + _LEAST_VOTE
    sizes = log_sizes(reads, votes)
    scored = Scored.of(cells, sizes + (trend - h @ sizes) * regression.exposure, regression)
    typical = find_typical(scored.changes, scored.variances, scored.overlap)
    of_share = trend + typical.centre - h @ np.log(reads.sum(axis=1))
    shares = against_total(reads, tested, regression) if abs(of_share) > _LARGE_SHIFT else None
    if shares and abs(of_share) > _VAST_SHIFT and min(shares.up_and_down) > _MANY_EACH_WAY:
        return shares  # two habitats
    changes, variances = _centred(scored, typical)
    measured = Measured(scored, changes, scored.errors(changes, variances), "typical", of_share)
    return shares if shares and sum(measured.up_and_down) > 0.5 else measured


YARDSTICKS: dict[str, Callable[[sparse.csr_array, Array, Regression], Measured]] = {
    "typical": against_typical,
    "total": against_total,
}


def _centred(scored: Scored, typical: Typical) -> tuple[Array, Array]:
    """The changes less the typical part's and less chance, and their variances."""
    reads, regression = scored.reads, scored.regression
    of_centre = regression.contributions(sparse.csc_array(scored.scores @ typical.weights[:, None]))
    changes, variances = scored.changes - typical.centre, scored.variances + np.sum(of_centre**2)

    common = np.lexsort((reads.sum(axis=0), np.diff(reads.indptr)))[-_MOST_TOGETHER:]
    contributions = regression.contributions(scored.scores[:, common])
    # These are robust variances. Where the pooled one was larger, it stays so in proportion.
    pooling = scored.variances[common] / (np.sum(contributions**2, axis=0) + ROUNDING)
    contributions -= of_centre
    robust = np.sum(contributions**2, axis=0)
    if len(common) >= _FEWEST_TOGETHER:
        changes[common], robust = without_chance(
            changes[common], contributions, typical.own[common], regression.free
        )
    variances[common] = robust * pooling
    return changes, variances + typical.doubt
