"""What the engine returns for one effect and one outcome."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import attrs
import numpy as np

from perturbkit.errors import InputError, NotEstimableError
from perturbkit.estimation.coordinates import Coordinates
from perturbkit.estimation.identification import Status
from perturbkit.simplex import Array
from perturbkit.study import Design


def _as_tuple(codes: Sequence[str]) -> tuple[str, ...]:
    return tuple(codes)


@attrs.frozen(eq=False)
class Contributions:
    """Each sample's share of an error, kept small where few samples were fitted.

    As an array it is `per_weight` times each sample's weight, plus the `values` at the `rows`.
    """

    design: Design
    rows: Array
    values: Array
    per_weight: float

    def __array__(self, *_: Any, **__: Any) -> Array:
        everyone = np.zeros(self.design.n_samples, np.float32)
        everyone[self.rows] = self.values
        if self.per_weight:
            everyone += self.design.weigh(np.array(self.per_weight, np.float32))
        return everyone

    def smallest(self) -> "Array | Contributions":
        is_smaller = self.rows.nbytes + self.values.nbytes < 4 * self.design.n_samples
        return attrs.evolve(self, values=self.values.copy()) if is_smaller else np.asarray(self)


@attrs.frozen(eq=False)
class Estimate:
    """One row's numbers by column name, with what further inference and plots need.

    Attributes:
        note: Why there is no estimate, or what to mind about it, in words.
        contributions: Each sample's share of the error.
        details: A column for each fitted sample: its row, L, and the residuals of L and Y.
        codes: A short name for each sentence of the note.
        method: The `nuisances`, the `estimator`, and whether the `average` is plain or weighted.
    """

    numbers: dict[str, Any]
    status: str = Status.OK.value
    note: str = ""
    contributions: Array | Contributions | None = None
    details: Array | None = None
    codes: tuple[str, ...] = attrs.field(default=(), converter=_as_tuple)
    method: dict[str, str] = attrs.field(factory=dict)


def counts(coordinates: Coordinates | None, n_samples: int) -> dict[str, float]:
    if coordinates is None:
        return {"n": n_samples}
    return {
        "n": n_samples,
        "n_moving": int(np.count_nonzero(coordinates.moving)),
        "n_undefined": n_samples - int(np.count_nonzero(coordinates.defined)),
    }


def refusal(error: Exception, coordinates: Coordinates | None, n_samples: int) -> Estimate:
    """A status row. Input that is unusable for every effect is raised again instead."""
    numbers = counts(coordinates, n_samples)
    if isinstance(error, NotEstimableError):
        return Estimate(numbers, error.status, error.note, codes=(error.code,))
    if isinstance(error, InputError | MemoryError):
        raise error
    note = f"The fit failed with {type(error).__name__}: {error}"
    return Estimate(numbers, Status.FAILED.value, note, codes=("error",))


def averaged(repeats: Sequence[Estimate], design: Design) -> Estimate:
    """The mean over several splits into folds, with their spread added to the error."""
    first = repeats[0]
    if len(repeats) == 1:
        return first
    if refused := [estimate for estimate in repeats if estimate.contributions is None]:
        return refused[0]
    columns: dict[str, Any] = {key: [e.numbers[key] for e in repeats] for key in first.numbers}
    numbers = {key: fmean(values) for key, values in columns.items()} | {"df": min(columns["df"])}
    for suffix in ("", "_among_moving"):
        variance = np.mean(np.square(columns[f"std_error{suffix}"]))
        numbers[f"std_error{suffix}"] = np.sqrt(variance + np.var(columns[f"estimate{suffix}"]))
    contributions = np.array([e.contributions for e in repeats]).mean(axis=0, dtype=float)
    contributions *= numbers["std_error"] / np.sqrt(design.variance(contributions))
    most_noted = max(repeats, key=lambda estimate: len(estimate.codes))
    return attrs.evolve(most_noted, numbers=numbers, contributions=contributions.astype(np.float32))
