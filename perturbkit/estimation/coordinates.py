"""From samples to (L, W), and the question whether they can identify an effect at all."""

import attrs
import numpy as np
from scipy import sparse

from perturbkit.errors import LawError, NotEstimableError
from perturbkit.perturbations import BinaryPerturbation, DirectionalPerturbation, Perturbation
from perturbkit.simplex import Array
from perturbkit.study import Design

FEWEST_MOVING, FEWEST_EACH_SIDE, FEWEST_GROUPS = 15, 10, 5
_CELLS_PER_CHUNK = 1_000_000
_COARSER = "Try a coarser rank, or a set of parts."


@attrs.frozen(eq=False)
class Coordinates:
    """L for every sample, and which samples it means something for."""

    binary: bool
    ell: Array
    moving: Array
    defined: Array
    at_start: Array

    @classmethod
    def of(cls, effect: Perturbation, z: Array, ell: Array, on_edge: Array) -> "Coordinates":
        """`on_edge` marks the samples that might sit at the start of their path."""
        binary = isinstance(effect, BinaryPerturbation)
        defined = effect.defined(z)
        at_start = np.zeros(len(z), dtype=bool)
        if isinstance(effect, DirectionalPerturbation):
            with np.errstate(all="ignore"):
                if not (effect.speed(z)[defined] >= 0).all():
                    raise LawError(
                        f"The speed of {type(effect).__name__} is negative or NaN for some samples."
                    )
            if on_edge.any():
                at_start[on_edge] = effect.at_start(z[on_edge])
        return cls(
            binary, ell, defined & (ell == 0) if binary else effect.moving(z), defined, at_start
        )

    def arrays(self) -> tuple[Array, Array, Array, Array]:
        return self.ell, self.moving, self.defined, self.at_start

    def fitted_rows(self, design: Design, nonparametric: bool) -> Array:
        """The samples to fit on. Raises `NotEstimableError` where they cannot carry an estimate."""
        rows = np.flatnonzero(self.defined if self.binary else self.moving)
        if not np.isfinite(self.ell[rows]).all():
            raise LawError(
                "ℓ is not finite for some samples that move. Their speed should be zero."
            )
        if self.binary:
            self._check_both_sides(design)
        else:
            self._check_interior(rows)
            self._check_variation(rows, design, nonparametric)
        return rows

    def _check_both_sides(self, design: Design) -> None:
        moving, staying = np.flatnonzero(self.moving), np.flatnonzero(self.defined & ~self.moving)
        _need(moving, design, FEWEST_EACH_SIDE, "too_rare", "would be changed", _COARSER)
        advice = "Nothing shows the outcome after the change: try an effect that moves by degrees."
        _need(
            staying,
            design,
            FEWEST_EACH_SIDE,
            "no_overlap",
            "are already in the changed state",
            advice,
        )

    def _check_interior(self, rows: Array) -> None:
        """At the start of a path, L is a function of W: what a learner leaves of it is error."""
        stuck = self.ell[self.moving & self.at_start]
        interior = int((self.moving & ~self.at_start).sum())
        if len(stuck) and np.ptp(stuck) > 1e-9 and interior < max(30, 0.1 * len(rows)):
            raise NotEstimableError(
                "not_identified",
                f"{len(stuck)} of {len(self.ell)} samples have a zero that puts them at the very "
                "start of their path, where the rest of the composition fixes their position. "
                "Too few others are left. Try a coarser rank, or a set of common parts.",
            )

    def _check_variation(self, rows: Array, design: Design, nonparametric: bool) -> None:
        held = "At a zero, a sample does not move. " if (self.at_start & ~self.moving).any() else ""
        _need(rows, design, FEWEST_MOVING, "too_rare", "would be changed", held + _COARSER)
        ell = self.ell[rows]
        tied = (
            np.abs(ell - np.partition(ell, len(ell) // 2)[len(ell) // 2])
            <= 1e-12 * np.abs(ell).max()
        )
        # Against samples that lack the part, this is a comparison of two sides. Otherwise it is a
        # slope, and a rarefied table leaves few counts above one to draw it through.
        fewest = FEWEST_EACH_SIDE if self.at_start[rows[tied]].any() else 2
        _need(rows[~tied], design, fewest, "too_rare", "differ in position", _COARSER)
        if not nonparametric:
            return
        at_start, most_tied = self.at_start[rows].sum(), np.unique(ell, return_counts=True)[1].max()
        if at_start or most_tied > max(5, 0.2 * len(rows)):
            cause = (
                f"{at_start} sit on the boundary" if at_start else f"{most_tied} share one position"
            )
            raise NotEstimableError(
                "not_identified",
                f"A nonparametric derivative needs samples spread smoothly along their paths, but "
                f"{cause}. Use the partially linear estimator.",
            )


def _need(rows: Array, design: Design, fewest: int, status: str, which: str, advice: str) -> None:
    if len(rows) < fewest:
        raise NotEstimableError(
            status, f"Too few samples {which}: {len(rows)}, where {fewest} are needed. {advice}"
        )
    if design.groups is not None and (groups := design.among(rows).n_units) < min(
        fewest, FEWEST_GROUPS
    ):
        raise NotEstimableError(
            status,
            f"The samples that {which} come from only {groups} group(s); "
            f"{min(fewest, FEWEST_GROUPS)} are needed. {advice}",
        )


def check_overlap(ell: Array, residual: Array, binary: bool) -> None:
    """Refuse when W leaves next to nothing of L to learn from."""
    left = float(residual @ residual) / (len(ell) * ell.var())
    if left < (0.04 if binary else 0.01):
        raise NotEstimableError(
            "no_overlap",
            f"The rest of the composition and the covariates predict this almost perfectly "
            f"(R² = {1 - left:.3f}), so its own effect cannot be told apart. Try it in a set with "
            "the parts that it goes with.",
        )


def chunks(values: sparse.csr_array) -> list[slice]:
    """Row ranges that are small enough to make dense."""
    size = max(1, _CELLS_PER_CHUNK // values.shape[1])
    return [slice(first, first + size) for first in range(0, values.shape[0], size)]


def split(
    effect: Perturbation, values: sparse.csr_array, with_w: bool = True
) -> tuple[Coordinates, Array]:
    """Apply φ to the whole table, a chunk at a time."""
    pieces, ws = [], []
    for rows in chunks(values):
        z = effect.domain.project(values[rows].toarray())
        with np.errstate(all="ignore"):
            ell, w = effect.phi(z)
        pieces.append(Coordinates.of(effect, z, ell, (z == 0).any(axis=1)))
        # Rounded, so that no learner can read ℓ, or the order of the columns, in the last digits.
        ws.append(
            np.reshape(w, (len(z), -1)).round(13).astype(np.float32) if with_w else np.empty(0)
        )
    arrays = map(np.concatenate, zip(*(piece.arrays() for piece in pieces), strict=True))
    return Coordinates(pieces[0].binary, *arrays), np.concatenate(ws)


def learner_inputs(w: Array, covariates: Array) -> Array:
    """The columns of w that vary, in an order set by their content, and then the covariates."""
    if not np.isfinite(w).all():
        raise LawError("w is not finite for some samples that the perturbation is defined for.")
    w = w[:, np.ptp(w, axis=0) > 1e-7 * np.abs(w).max(axis=0)]
    fingerprint = np.einsum("i,ij->j", np.cos(np.arange(len(w))), w).round(6)
    return np.hstack(
        [
            w[:, np.argsort(fingerprint, kind="stable")],
            covariates[:, np.ptp(covariates, axis=0) > 0],
        ]
    )
