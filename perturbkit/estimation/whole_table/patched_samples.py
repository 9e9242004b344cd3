"""Jumps that change a minority of many samples, so that their regressions can be patched."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from perturbkit.estimation.patched import Patched, PatchedLeastSquares
from perturbkit.estimation.stack import padded
from perturbkit.estimation.whole_table.backgrounds import NOTHING
from perturbkit.estimation.whole_table.batch import Batch
from perturbkit.estimation.whole_table.cells import Cells
from perturbkit.estimation.whole_table.controls import Picks
from perturbkit.estimation.whole_table.samples import Member, Samples
from perturbkit.simplex import Array

#: Patching pays if it spares this many samples. It reads each carrier twice.
FEWEST_SPARED = 1200
#: The background's products take as long as the regressions of some dozens of effects.
FEWEST_JOBS = 32
#: So many effective samples leave room for every summary, and for a slope for each prediction.
FEWEST_INFORMATIVE = 300


class PatchedSamples(Samples):
    """The same regressions as those of `Samples`, at a cost that follows the carriers."""

    MOST_CELLS = 200_000

    @staticmethod
    def suits(batch: Batch, member: Member) -> bool:
        design, carriers = batch.fits.problem.design, len(batch.carriers(member.job))
        # A person's mean would pass a carrier's change on to the person's other samples.
        leaves_the_others = design.within is None and batch.needs_only_share(member.job)
        fits_everyone = member.coordinates.is_jump and len(member.rows) == design.n_samples
        pays = design.n_samples - 2 * carriers >= FEWEST_SPARED and len(batch.jobs) >= FEWEST_JOBS
        has_room = design.n_informative >= FEWEST_INFORMATIVE
        return leaves_the_others and fits_everyone and pays and has_room

    def __init__(self, batch: Batch, members: Sequence[Member]) -> None:
        super().__init__(batch, members)
        self._backgrounds, jobs = batch.fits.backgrounds, [member.job for member in members]
        self._carriers, self._is_real = padded([batch.carriers(job) for job in jobs])
        entries = [batch.columns(job)[own] for job, own in zip(jobs, self._carriers, strict=True)]
        #: Each carrier twice: as it is, and then without the parts.
        self._twice = Cells(batch, np.tile(self._carriers, 2), np.hstack([self._carriers, entries]))
        # A regression takes no notice of a constant, so L counts from its value in the others.
        one_other = [batch.columns(job).argmin() for job in jobs]
        in_others = self.ell[np.arange(len(jobs)), one_other]
        ell = np.take_along_axis(self.ell, self._carriers, axis=1) - in_others[:, None]
        self._ell = np.hstack([np.zeros_like(ell), ell], dtype=np.float32)

    def regression(
        self, picks: Sequence[Picks] = (), precision: Array | None = None
    ) -> PatchedLeastSquares:
        named, first_pooled = self._backgrounds.places, self._backgrounds.pool_start
        values = self._twice.controls(self.room, picks)
        common = np.concatenate([named["covariates"], named["summaries"]])
        places = np.full((len(self.members), len(values)), NOTHING)
        places[:, : len(common)] = common
        for row, own in zip(places, picks, strict=False):
            row[len(common) : len(common) + len(own)] = first_pooled + own.places
        controls = self._patched(None if precision is None else precision[0], places, values)
        return PatchedLeastSquares(controls, self.design.reweighted(precision))

    def ell_column(self) -> Patched:
        return self._patched(None, NOTHING, self._ell[None].copy())

    def outcome_columns(self, outcome: int, repeat: int, y: Array) -> tuple[Patched, Patched]:
        precision = self.batch.fits.outcome(outcome, repeat).working.precision
        predictions = self._twice.of(self.batch.predictions(outcome, repeat))
        values = np.array([*predictions, self._ell, y[0].take(self._twice.samples)], np.float32)
        places = np.insert(self._backgrounds.places[outcome, repeat], -1, NOTHING)
        columns = self._patched(precision, places, values)
        return columns[:-2], columns[-2:]

    def _patched(self, precision: Array | None, places: Any, values: Array) -> Patched:
        places = np.broadcast_to(places, (len(self.members), len(values)))
        background = self._backgrounds.under(precision)
        return Patched(background, self._carriers, self._is_real, places, values)
