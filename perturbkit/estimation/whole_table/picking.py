"""Each effect's own controls: the features of W that best predict what is left of its L."""

from collections.abc import Sequence

import numpy as np

from perturbkit.estimation.whole_table.controls import MOST_PICKED, Picks
from perturbkit.estimation.whole_table.samples import Samples
from perturbkit.simplex import Array


def pick(stacks: Sequence[Samples]) -> list[list[Picks]]:
    """For each effect of each stack. The pool is large, so it is read once for all of them."""
    if not stacks:
        return []
    batch, residuals = stacks[0].batch, [_unexplained(samples) for samples in stacks]
    everywhere = np.concatenate(
        [s.design.on_all(r) for s, r in zip(stacks, residuals, strict=True)]
    )
    # A jump is fitted on nearly all samples, so the pool's spreads among them are known already.
    subsets = [None if s.is_jump else member.rows for s in stacks for member in s.members]
    parts = [batch.parts(member.job) for samples in stacks for member in samples.members]
    most = np.minimum(np.concatenate([samples.room for samples in stacks]), MOST_PICKED)
    controls = batch.fits.controls
    places = iter(controls.picks(controls.strengths(everywhere, subsets), parts, most))
    return [
        [Picks(next(places), _inner(samples, place, own)) for place, own in enumerate(left)]
        for samples, left in zip(stacks, residuals, strict=True)
    ]


def _unexplained(samples: Samples) -> Array:
    """What the covariates and summaries leave of each L, weighted, and with a norm of 1."""
    left = samples.design.weigh(samples.regression().residuals(samples.ell_column())[0])
    return left / (np.sqrt(np.vecdot(left, left))[:, None] + 1e-30)


def _inner(samples: Samples, place: int, left: Array) -> Array:
    """A set that moves by degrees keeps its own composition, which then belongs to W."""
    member = samples.members[place]
    parts, size = samples.batch.parts(member.job), len(member.rows)
    if len(parts) == 1 or samples.is_jump:
        return np.empty((0, 0))
    total = samples.shares[0, place, :size]
    most = max(2, min(samples.room[place], MOST_PICKED) // 2)
    return samples.batch.fits.controls.inner(parts, member.rows, total, left[:size], most)
