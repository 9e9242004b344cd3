"""A table between its file and its DataFrame."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy import sparse

from perturbkit.errors import InputError
from perturbkit.study.lineage import Taxonomy


@attrs.define(kw_only=True, eq=False)
class Amounts:
    """Samples by parts. `others` has the file's columns that describe samples."""

    values: Any  # an array, or a CSR matrix if the file is sparse
    samples: list[str]
    parts: list[str]
    format: str
    orientation: str
    notes: list[str]
    id_name: str | None = None
    lineages: dict[str, str] = attrs.field(factory=dict)
    others: pd.DataFrame | None = None

    def keep_parts(self, keep: Sequence[bool] | np.ndarray) -> None:
        positions = np.flatnonzero(keep)
        if len(positions) < len(self.parts):
            self.values = self.values[:, positions]
            self.parts = [self.parts[position] for position in positions]
        self._refuse_if_none(positions, "parts")

    def keep_samples(self, keep: Sequence[bool] | np.ndarray) -> None:
        positions = np.flatnonzero(keep)
        if len(positions) < len(self.samples):
            self.values = self.values[positions]
            self.samples = [self.samples[position] for position in positions]
        self._refuse_if_none(positions, "samples")

    def _refuse_if_none(self, positions: np.ndarray, kind: str) -> None:
        if not len(positions):
            raise InputError(" ".join([f"The table has no {kind} left.", *self.notes]))

    def columns(self, positions: Sequence[int] | np.ndarray) -> np.ndarray:
        """Some parts as a dense array."""
        chosen = self.values[:, positions]
        return chosen.toarray() if sparse.issparse(chosen) else chosen

    def to_frame(self) -> pd.DataFrame:
        """The DataFrame that users get."""
        index = pd.Index(self.samples, name=self.id_name or None)
        if sparse.issparse(self.values):
            frame = pd.DataFrame.sparse.from_spmatrix(self.values, index, pd.Index(self.parts))
            if frame.iloc[:, 0].dtype.fill_value != 0:  # pandas 3 fills floats with NaN
                zero_filled = pd.SparseDtype(float, 0.0)
                columns = {
                    part: pd.arrays.SparseArray(
                        column.sp_values, sparse_index=column.sp_index, dtype=zero_filled
                    )
                    for part, column in zip(self.parts, frame._iter_column_arrays(), strict=True)
                }
                frame = pd.DataFrame(columns, index=index, copy=False)
        else:
            frame = pd.DataFrame(self.values, index=index, columns=self.parts, copy=False)
        lineages = {part: self.lineages[part] for part in self.parts if self.lineages.get(part)}
        frame.attrs = {
            "format": self.format,
            "orientation": self.orientation,
            "notes": tuple(self.notes),
            "taxonomy": Taxonomy(lineages),
        }
        return frame
