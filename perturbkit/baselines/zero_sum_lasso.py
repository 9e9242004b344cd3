"""The exact path of  ‖y − Xβ‖² / 2n + λ‖β‖₁  subject to  Σβ = 0.

With c = Xᵀ(y − Xβ) and a multiplier ν, the optimum has c_j − ν = nλ sign(β_j) on the active parts
and |c_j − ν| ≤ nλ on the others. So β is piecewise linear in λ, and the path is followed from one
change of the active set to the next, with no iteration and no tolerance to choose.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from perturbkit.baselines.common import adjusted, adjustment_basis
from perturbkit.simplex import Array

N_PENALTIES = 100
_PATIENCE = 15  # penalties tried past the best one, before cross-validation stops


def _uses_gram(n: int, d: int) -> bool:
    return d <= min(n, 2000)


def peak_bytes(x: sparse.csr_array) -> int:
    """A bound on the memory that one path holds."""
    n, d = x.shape
    return 24 * x.nnz + 8 * min(n, d) * (2 * min(n, d) + (d if _uses_gram(n, d) else n))


class Design:
    """X with the intercept and covariates projected out, which is never formed if X is sparse.

    A narrow table works from its Gram matrix, and a wide one from its columns.
    """

    def __init__(self, x: sparse.csr_array, covariates: Array, gram: Array | None = None) -> None:
        self.x, self.covariates, self.basis = x, covariates, adjustment_basis(covariates)
        self.n, self.d = x.shape
        self.dense = x.nnz > 0.25 * self.n * self.d
        self.columns = x.T.toarray() if self.dense else x.T.tocsr()
        along = self.columns @ self.basis
        self.raw_gram = self.gram = None
        if _uses_gram(self.n, self.d):
            self.raw_gram = _gram(x) if gram is None else gram
            self.gram = self.raw_gram - along @ along.T
        self.typical = float(x.data @ x.data - np.vdot(along, along)) / self.d

    def without(self, held_out: Array) -> "Design":
        gram = None if self.raw_gram is None else self.raw_gram - _gram(self.x[held_out])
        return Design(self.x[~held_out], self.covariates[~held_out], gram)

    def moments(self, y: Array) -> Array:
        return self.columns @ adjusted(y, self.basis)

    def stored(self, part: int) -> Array:
        """What the path keeps of an active part: its row of the Gram matrix, or its column."""
        if self.gram is not None:
            return self.gram[part]
        if self.dense:
            return adjusted(self.columns[part], self.basis)
        column, own = np.zeros(self.n), slice(*self.columns.indptr[part : part + 2])
        column[self.columns.indices[own]] = self.columns.data[own]
        return adjusted(column, self.basis)

    def products(self, stored: Array, part: int) -> Array:
        """The inner products of these parts with the last of them, which is `part`."""
        return stored @ stored[-1] if self.gram is None else stored[:, part]

    def gram_times(self, stored: Array, slopes: Array) -> Array:
        return self.columns @ (slopes @ stored) if self.gram is None else slopes @ stored


def _gram(x: sparse.csr_array) -> Array:
    total, rows = np.zeros((x.shape[1],) * 2), max(1, 2_000_000 // x.shape[1])
    for first in range(0, x.shape[0], rows):
        block = x[first : first + rows].toarray()
        total += block.T @ block
    return total


class _Active:
    """The active parts, and a square R with RᵀR = (their Gram matrix + ρ11ᵀ)⁻¹.

    The added term is zero wherever Σβ = 0, and makes the matrix invertible whenever the
    constrained problem has one solution.
    """

    def __init__(self, design: Design) -> None:
        self.design, self.size = design, 0
        most = min(design.n, design.d) + 1
        self.parts, self.slopes = np.zeros(most, dtype=int), np.zeros(most)
        self.sides = np.ones((2, most))  # the signs, and the constraint's ones
        self.solved = np.zeros((2, most))  # RᵀR times each of those
        # Pages that are never written to take no memory.
        self.root = np.zeros((most, most))
        self.stored = np.empty((most, design.n if design.gram is None else design.d))

    def add(self, part: int, sign: float) -> bool:
        """False, and no change, if the active parts already span this one."""
        k = self.size
        if k == len(self.parts):
            return False
        self.stored[k] = self.design.stored(part)
        products = self.design.products(self.stored[: k + 1], part) + self.design.typical
        along = self.root[:k, :k] @ products[:k]
        pivot = products[k] - along @ along
        if pivot <= 1e-10 * products[k]:
            return False
        row = self.root[k, : k + 1]
        row[:k], row[k], self.root[:k, k] = along @ self.root[:k, :k], -1, 0
        row /= -np.sqrt(pivot)
        self.parts[k], self.slopes[k], self.sides[0, k], self.solved[:, k] = part, 0, sign, 0
        self.solved[:, : k + 1] += (self.sides[:, : k + 1] @ row)[:, None] * row
        self.size += 1
        return True

    def drop(self, place: int) -> None:
        last = self.size = self.size - 1
        # A reflection gathers this part's column of R in the last row, which can then go.
        root = self.root[: last + 1, : last + 1]
        mirror = root[:, place].copy()
        mirror[last] += np.copysign(np.sqrt(mirror @ mirror), mirror[last])
        root -= mirror[:, None] * (mirror @ root * (2 / (mirror @ mirror)))
        for values in (root.T, self.parts, self.slopes, self.sides[0], self.stored):
            values[place] = values[last]
        root = root[:last, :last]
        self.solved[:, :last] = self.sides[:, :last] @ root.T @ root

    def direction(self) -> tuple[Array, float]:
        """How fast the slopes and ν change as nλ falls."""
        signs, ones = self.solved[:, : self.size]
        multiplier = signs.sum() / ones.sum()
        return signs - multiplier * ones, multiplier


def penalties_for(design: Design, y: Array) -> Array:
    """Down from the smallest penalty that selects nothing, evenly on a log scale."""
    largest = np.ptp(design.moments(y)) / (2 * design.n)
    return largest * np.geomspace(1, 1e-2 if design.d >= design.n else 1e-3, N_PENALTIES)


def path(design: Design, y: Array, penalties: Sequence[float] | Array) -> Iterator[Array]:
    """Yield β for each of the falling penalties, computing no further than is asked for."""
    slack = design.moments(y)  # c − ν
    level, active = float(np.ptp(slack)) / 2, _Active(design)
    slack -= slack.max() - level
    blocked = np.zeros(design.d, dtype=bool)  # active, or spanned by the active parts
    for part, sign in [(int(slack.argmax()), 1), (int(slack.argmin()), -1)]:
        blocked[part] = level > 0 and active.add(part, sign)
    if active.size < 2:
        yield from (np.zeros(design.d) for _ in penalties)
        return
    waiting = [design.n * penalty for penalty in reversed(penalties)]
    for _ in range(50 * len(active.parts)):
        k = active.size
        change, multiplier = active.direction()
        rates = design.gram_times(active.stored[:k], change) + multiplier
        slopes, signs = active.slopes[:k], active.sides[0, :k]
        # Speeds over distances: the largest is the first to arrive, and none divides by zero.
        leaving = -(signs * change + 1e-12 / design.typical) / (np.abs(slopes) + 1e-200)
        rising = (1 - 1e-10 - rates) / np.maximum(level - slack, 1e-200)
        falling = (1 - 1e-10 + rates) / np.maximum(level + slack, 1e-200)
        entering = np.maximum(rising, falling)
        entering[blocked] = 0
        place = int(leaving.argmax())
        while True:
            part = int(entering.argmax())
            step = 1 / max(entering[part], leaving[place], 1 / level)
            while waiting and waiting[-1] >= level - step:
                beta = np.zeros(design.d)
                beta[active.parts[:k]] = slopes + max(level - waiting.pop(), 0) * change
                yield beta
            if not waiting:
                return
            if leaving[place] >= entering[part]:
                break
            blocked[part], entering[part] = True, 0
            if active.add(part, 1 if rising[part] > falling[part] else -1):
                break
        slopes += step * change
        slack -= step * rates
        level -= step
        if active.size == k:
            active.drop(place)
            blocked[:] = False
            blocked[active.parts[: active.size]] = True
    raise FloatingPointError("the lasso path cycles among tied parts")


def cross_validated(
    design: Design, y: Array, splits: Sequence[Array]
) -> tuple[Array, float, float]:
    """β at the penalty that best predicts the held-out samples, that penalty, and its error."""
    penalties = penalties_for(design, y)
    best, least = 0, np.inf
    curves = [_held_out_errors(design, y, held_out, penalties) for held_out in splits]
    for place, errors in enumerate(zip(*curves, strict=True)):
        if sum(errors) < least:
            best, least = place, sum(errors)
        if place - best >= _PATIENCE and sum(errors) > 1.02 * least:
            break
    (beta,) = path(design, y, penalties[best : best + 1])
    return beta, float(penalties[best]), least / np.sum(splits)


def _held_out_errors(
    design: Design, y: Array, held_out: Array, penalties: Array
) -> Iterator[float]:
    train, x = design.without(held_out), design.x[held_out]
    # The covariates are fitted on the training samples, in a basis that extends to the others.
    fit, basis = np.linalg.pinv(design.basis[~held_out], 1e-8), design.basis[held_out]
    left, of_parts = y[held_out] - basis @ (fit @ y[~held_out]), train.columns @ fit.T
    for beta in path(train, y[~held_out], penalties):
        residual = left - x @ beta + basis @ (beta @ of_parts)
        yield float(residual @ residual)
