"""A table on its way from a reader or a DataFrame, through the guards, to the analysis."""

from collections.abc import Sequence
from itertools import compress
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd
from scipy import sparse

from perturbkit.errors import InputError
from perturbkit.study.cells import texts_of
from perturbkit.study.lineage import Taxonomy
from perturbkit.study.orientation import IN_ROWS

Mask = Sequence[bool] | np.ndarray
_BLANK_FOR_EACH_PART = attrs.Factory(lambda self: [""] * len(self.parts), takes_self=True)


def _as_floats(values: Any) -> Any:
    if sparse.issparse(values):
        return sparse.csr_array(values, dtype=float)
    return np.asarray(values, dtype=float)


@attrs.define(kw_only=True, eq=False)
class Amounts:
    """Samples by parts, with what their file says of them. A reader returns one.

    Attributes:
        values: An array or a sparse matrix, with a row for each sample.
        samples: The samples' IDs, as text.
        parts: The parts' labels, as text.
        lineages: Each part's lineage, such as "k__Bacteria;p__Firmicutes", or "".
        units: Each part's unit, such as "ppm", or "".
        metadata: What the file says of the samples, indexed by their IDs.
        notes: A sentence on each thing that was skipped or assumed.
        format: The format, in words.
        orientation: Which way round the file has the table.
        id_name: The heading of the IDs.
        is_profile: Whether the parts are a profiler's clades, which may contain one another.
        options_applied: Whether the reader itself has followed the options `parts`, `exclude`
            and `orientation`.
    """

    values: Any = attrs.field(converter=_as_floats)
    samples: list[str]
    parts: list[str]
    lineages: list[str] = _BLANK_FOR_EACH_PART
    units: list[str] = _BLANK_FOR_EACH_PART
    metadata: pd.DataFrame | None = None
    notes: list[str] = attrs.field(factory=list)
    format: str = ""
    orientation: str = IN_ROWS
    id_name: str | None = None
    is_profile: bool = False
    options_applied: bool = False
    # Set by the guards and by the choice of samples.
    common_unit: str | None = attrs.field(default=None, init=False)
    left_out: dict[str, list[str]] = attrs.field(factory=dict, init=False)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, **known: Any) -> Self:
        """The amounts in a DataFrame with samples in rows. Keywords set the other attributes."""
        samples, parts = (list(texts_of(labels)) for labels in frame.axes)
        values = frame.to_numpy(dtype=float, na_value=np.nan)
        return cls(values=values, samples=samples, parts=parts, **known)

    def keep_parts(self, keep: Mask) -> None:
        if not np.all(keep):
            self.values = self.values[:, np.flatnonzero(keep)]
            self.parts, self.lineages, self.units = (
                list(compress(labels, keep)) for labels in (self.parts, self.lineages, self.units)
            )
        self._refuse_if_none(self.parts, "parts")

    def keep_samples(self, keep: Mask) -> None:
        if not np.all(keep):
            self.values = self.values[np.flatnonzero(keep)]
            self.samples = list(compress(self.samples, keep))
        self._refuse_if_none(self.samples, "samples")

    def _refuse_if_none(self, labels: list[str], kind: str) -> None:
        if not labels:
            raise InputError(" ".join([f"The table has no {kind} left.", *self.notes]))

    def add_part(self, label: str, amounts: np.ndarray) -> None:
        stack = sparse.hstack if sparse.issparse(self.values) else np.hstack
        self.values = stack([self.values, amounts[:, None]])
        self.parts, self.lineages = [*self.parts, label], [*self.lineages, ""]
        self.units = [*self.units, ""]

    def rows(self, positions: Sequence[int] | np.ndarray) -> np.ndarray:
        """Some samples as a dense array."""
        chosen = self.values[positions]
        return chosen.toarray() if sparse.issparse(chosen) else chosen

    def columns(self, positions: Sequence[int] | np.ndarray) -> np.ndarray:
        """Some parts as a dense array."""
        chosen = self.values[:, positions]
        return chosen.toarray() if sparse.issparse(chosen) else chosen

    def totals(self, among: Mask | None = None) -> np.ndarray:
        """Each sample's total, over all the parts or over some."""
        return self.values @ (np.ones(len(self.parts)) if among is None else np.array(among, float))

    def fingerprint(self) -> list[float]:
        """What tells a frame that has passed the guards from one that was changed since.

        pandas keeps `attrs` through `assign` and `np.log1p`, so a plain flag would not do.
        The sum is rounded, since a dense and a sparse table add their cells in different orders.
        """
        return [*self.values.shape, float(self.values.max()), float(f"{self.values.sum():.10g}")]

    def to_frame(self) -> pd.DataFrame:
        """The DataFrame that users get."""
        index = pd.Index(self.samples, name=self.id_name or None)
        if sparse.issparse(self.values):
            frame = pd.DataFrame.sparse.from_spmatrix(self.values, index, pd.Index(self.parts))
            if frame.iloc[:, 0].dtype.fill_value != 0:  # pandas 3 fills floats with NaN
                frame = frame.fillna(0.0)
        else:
            frame = pd.DataFrame(self.values, index=index, columns=self.parts, copy=False)
        described = zip(self.parts, self.lineages, strict=True)
        frame.attrs = {
            "format": self.format,
            "orientation": self.orientation,
            "notes": tuple(self.notes),
            "taxonomy": Taxonomy({part: lineage for part, lineage in described if lineage}),
            "unit": self.common_unit,
            "left_out": self.left_out,
            "checked": self.fingerprint(),
        }
        return frame
