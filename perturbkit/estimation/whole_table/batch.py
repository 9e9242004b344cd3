"""A batch of effects: their parts taken out of the shared fits, and their positions L."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from perturbkit.estimation.coordinates import Coordinates, locate
from perturbkit.estimation.path import Path
from perturbkit.estimation.problem import Job
from perturbkit.estimation.whole_table.held_out import HeldOut
from perturbkit.estimation.whole_table.shared_fits import SharedFits
from perturbkit.perturbations.shares import collapse
from perturbkit.simplex import Array


class Batch:
    """Jobs, by their number in the batch. Jobs that aim at the same parts share one removal."""

    def __init__(self, fits: SharedFits, jobs: Sequence[Job]) -> None:
        self.fits, self.jobs = fits, jobs
        aims = [tuple(sorted(fits.column[job.focus].tolist())) for job in jobs]
        number = {aim: k for k, aim in enumerate(dict.fromkeys(aims))}
        self.removal_of = np.array([number[aim] for aim in aims])
        self.removals = removals = fits.features.without([np.array(aim) for aim in number])
        self.summaries = fits.controls.summaries(removals)
        self.log_growth = removals.table(0, np.log(removals.growth, dtype=np.float32))
        self.shares = np.array(
            [removals.table(0, removals.inside), removals.table(1, removals.outside)]
        )
        self._held_out = [HeldOut(removals, self.summaries, folds) for folds in fits.problem.folds]
        self._predictions: dict[tuple[int, int], Array] = {}
        one_of_each_kind = {job.kind: job.effect for job in jobs}
        self._share_only = {kind: effect.share_only for kind, effect in one_of_each_kind.items()}
        self._coordinates = self._coordinates_from_shares()

    def parts(self, job: int) -> Array:
        return self.removals.parts[self.removal_of[job]]

    def columns(self, job: int) -> Array:
        """Each sample's column in the tables, once the job's parts are taken out."""
        return self.removals.cells[self.removal_of[job]]

    def carriers(self, job: int) -> Array:
        """The samples that have any of the job's parts."""
        return self.removals.rows[self.removals.entries(self.removal_of[job])]

    def needs_only_share(self, job: int) -> bool:
        """Whether the job's L follows from the total share of its parts."""
        return self._share_only[self.jobs[job].kind]

    def coordinates(self, job: int) -> Coordinates:
        if job in self._coordinates:
            return self._coordinates[job]
        return locate(self.jobs[job].effect, self.fits.problem.values, with_w=False)[0]

    def predictions(self, outcome: int, repeat: int) -> Array:
        """The table of one outcome's predictions."""
        if (outcome, repeat) not in self._predictions:
            model = self.fits.outcome(outcome, repeat).predictions
            self._predictions[outcome, repeat] = model.table(self._held_out[repeat])
        return self._predictions[outcome, repeat]

    def path(self, job: int, rows: Array) -> Path:
        effect, problem = self.jobs[job].effect, self.fits.problem
        if not self.needs_only_share(job):
            return Path(effect, effect.domain.project(problem.values[rows].toarray()))
        inside, outside = self.shares[:, self.columns(job)[rows]]
        return Path(*collapse(effect, inside, outside, problem.n_parts))

    def _coordinates_from_shares(self) -> dict[int, Coordinates]:
        """L for the jobs that need only their total share. Jobs of one kind share one call."""
        n, d = self.fits.problem.n_samples, self.fits.problem.n_parts
        alike = defaultdict(list)
        for k, job in enumerate(self.jobs):
            if self.needs_only_share(k):
                size = len(self.parts(k))
                alike[job.kind, min(size, 2), min(d - size, 2)].append(k)
        # One more, at the end, stands for every sample that has none of the parts.
        inside, outside = np.append(self.removals.inside, 0), np.append(self.removals.outside, 1)
        found: dict[int, Coordinates] = {}
        for members in alike.values():
            effect, z = collapse(self.jobs[members[0]].effect, inside, outside, d)
            try:
                with np.errstate(all="ignore"):
                    ell = effect.phi(z)[0]
                    together = Coordinates.of(effect, z, ell, (inside == 0) | (outside == 0))
            except Exception:
                continue  # each job then tries alone, and only those at fault fail
            for k in members:
                entries = self.removals.entries(self.removal_of[k])
                found[k] = together.placed(entries, self.carriers(k), n)
        return found
