"""From samples to (L, W)."""

import attrs
import numpy as np
from scipy import sparse

from perturbkit.errors import LawError
from perturbkit.perturbations import BinaryPerturbation, DirectionalPerturbation, Perturbation
from perturbkit.simplex import Array

_CELLS_PER_CHUNK, _FEW_PARTS = 1_000_000, 32
#: Enough movers to show where a jump lands, and the fewest that can show a pattern in it.
_MOST_PROBES, _FEWEST_PROBES = 200, 10
_NUDGE = 1e-6


@attrs.frozen(eq=False)
class Coordinates:
    """L for every sample, and which samples it means something for.

    Attributes:
        at_start: The samples at the very start of a smooth path.
        landed: The samples that already sit where a jump takes the others.
    """

    is_jump: bool
    ell: Array
    moving: Array
    defined: Array
    at_start: Array
    landed: Array

    @classmethod
    def of(cls, effect: Perturbation, z: Array, ell: Array, on_edge: Array) -> "Coordinates":
        """`on_edge` marks the samples that might sit at the start of their path."""
        defined, nobody = effect.defined(z), np.zeros(len(z), dtype=bool)
        if isinstance(effect, BinaryPerturbation):
            moving = defined & (ell == 0)
            return cls(True, ell, moving, defined, nobody, _landed(effect, z, moving, defined))
        at_start = nobody.copy()
        if isinstance(effect, DirectionalPerturbation):
            with np.errstate(all="ignore"):
                if not (effect.speed(z)[defined] >= 0).all():
                    name = type(effect).__name__
                    raise LawError(f"The speed of {name} is negative or NaN for some samples.")
            if on_edge.any():
                at_start[on_edge] = effect.among(on_edge).at_start(z[on_edge])
        return cls(False, ell, effect.moving(z), defined, at_start, nobody)

    def arrays(self) -> tuple[Array, ...]:
        return self.ell, self.moving, self.defined, self.at_start, self.landed

    def among(self, rows: Array) -> "Coordinates":
        """Those of some samples, given in rising order."""
        if len(rows) == len(self.ell):
            return self
        return Coordinates(self.is_jump, *(array.take(rows) for array in self.arrays()))

    def placed(self, which: slice, rows: Array, n_samples: int) -> "Coordinates":
        """For n samples: `which` of these at the `rows`, and the last of these elsewhere."""
        arrays = [array[-1:].repeat(n_samples) for array in self.arrays()]
        for everyone, own in zip(arrays, self.arrays(), strict=True):
            everyone[rows] = own[which]
        return Coordinates(self.is_jump, *arrays)


def _landed(effect: BinaryPerturbation, z: Array, moving: Array, defined: Array) -> Array:
    """Of the samples that a jump leaves alone, those that the movers would come to resemble.

    Capping a share at 10% leaves alone every sample below 10%, but takes the movers to exactly
    10%, where nobody sits. W then gives L away, whether or not a learner notices.
    """
    landed = defined & ~moving
    movers = np.flatnonzero(moving)
    movers = movers[:: 1 + len(movers) // _MOST_PROBES]
    if len(movers) < _FEWEST_PROBES or not landed.any() or effect.reads_samples:
        return landed
    start, end = z[movers], effect.psi(z[movers], 1)
    # A share that the jump sets to one value must have that value.
    pinned = (np.ptp(end, axis=0) < 1e-12) & (np.abs(end - start).max(axis=0) > 1e-9)
    landed &= (np.abs(z[:, pinned] - end[0, pinned]) < 1e-9).all(axis=1)

    def moves_if_nudged(points: Array, toward: Array) -> Array:
        return effect.moving(effect.domain.project(points + _NUDGE * (toward - points)))

    # If the movers land on the very edge of the samples that stay, so must their counterparts.
    if not pinned.any() and moves_if_nudged(end, start).all():
        farthest = start[np.abs(end - start).sum(axis=1).argmax()]
        landed[landed] = moves_if_nudged(z[landed], farthest)
    return landed


def chunks(values: sparse.csr_array) -> list[slice]:
    """Row ranges of equal size that are small enough to make dense."""
    n, d = values.shape
    size = -(-n // (1 + n * d // _CELLS_PER_CHUNK))
    return [slice(first, first + size) for first in range(0, n, size)]


def dense(values: sparse.csr_array) -> Array:
    """A few parts are stored part by part, since NumPy is slow along rows that are short."""
    return values.toarray(order="F" if values.shape[1] <= _FEW_PARTS else "C")


def locate(
    effect: Perturbation, values: sparse.csr_array, with_w: bool = True
) -> tuple[Coordinates, Array]:
    """Apply φ to the whole table, a chunk at a time. W includes what the perturbation reads."""
    pieces, ws = [], []
    for rows in chunks(values):
        own, z = effect.among(rows), effect.domain.project(dense(values[rows]))
        with np.errstate(all="ignore"):
            ell, w = own.phi(z)
        pieces.append(Coordinates.of(own, z, ell, (z == 0).any(axis=1)))
        if with_w:
            w = np.hstack([np.reshape(w, (len(z), -1)), own.readings(len(z))])
            # Rounded, so that no learner can read ℓ or the columns' order in the last digits.
            ws.append(w.round(13).astype(np.float32))
    arrays = map(np.concatenate, zip(*(piece.arrays() for piece in pieces), strict=True))
    return Coordinates(pieces[0].is_jump, *arrays), np.concatenate(ws or [np.empty(0, np.float32)])


def learner_inputs(w: Array, covariates: Array) -> Array:
    """The columns of w that vary, in an order set by their content, and then the covariates."""
    if not np.isfinite(w).all():
        raise LawError("w is not finite for some samples that the perturbation is defined for.")
    w = w[:, np.ptp(w, axis=0) > 1e-7 * np.abs(w).max(axis=0)]
    fingerprint = np.einsum("i,ij->j", np.cos(np.arange(len(w))), w).round(6)
    in_order = w[:, np.argsort(fingerprint, kind="stable")]
    return np.hstack([in_order, covariates[:, np.ptp(covariates, axis=0) > 0]])
