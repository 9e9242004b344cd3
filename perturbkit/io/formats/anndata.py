"""AnnData's .h5ad files."""

from typing import Any

import numpy as np
import pandas as pd

from perturbkit.errors import InputError, unknown
from perturbkit.io.formats import hdf5
from perturbkit.io.limits import check_cell_count
from perturbkit.io.reader import Reader
from perturbkit.io.source import Source
from perturbkit.io.taxonomy import lineages_in_frame
from perturbkit.study.amounts import Amounts
from perturbkit.study.cells import texts_of


class AnnData(Reader):
    """An .h5ad file: its layer `counts`, or else X, with `obs` and the taxonomy in `var`."""

    def recognises(self, source: Source) -> bool:
        return hdf5.has_groups(source, "obs", "var")

    def read(self, source: Source) -> Amounts:
        with hdf5.opened(source, "AnnData") as file:
            if "column-order" not in file["obs"].attrs:
                raise InputError(f"{source.name} is older than anndata 0.7. Save it again.")
            layers = {key: file[key] for key in file if key == "X"} | dict(file.get("layers", {}))
            name = source.options.sheet or ("counts" if "counts" in layers else "X")
            if name not in layers:
                raise unknown(f"layer of {source.name}:", name, layers)
            samples, parts = _frame(file["obs"]), _frame(file["var"])
            return Amounts(
                values=_matrix(layers[name], (len(samples), len(parts)), source.name),
                samples=list(samples.index),
                parts=list(parts.index),
                lineages=lineages_in_frame(parts),
                metadata=samples if samples.shape[1] else None,
                format=f"AnnData (layer {name!r})",
            )


def _matrix(stored: Any, shape: tuple[int, int], file: str) -> Any:
    if hasattr(stored, "shape"):
        check_cell_count(file, stored.size)
        return stored[:]
    if stored.attrs["encoding-type"] == "csc_matrix":
        return hdf5.compressed_rows(stored, shape[::-1], file).T
    return hdf5.compressed_rows(stored, shape, file)


def _frame(group: Any) -> pd.DataFrame:
    columns = {name: _column(group[name]) for name in group.attrs["column-order"]}
    return pd.DataFrame(columns, index=texts_of(_column(group[group.attrs["_index"]])))


def _column(stored: Any) -> Any:
    if "categories" in stored.attrs:  # anndata 0.7
        return pd.Categorical.from_codes(
            stored[:], _column(stored.file[stored.attrs["categories"]])
        )
    if hasattr(stored, "shape"):
        return texts_of(stored[:]) if stored.dtype.kind in "OS" else stored[:]
    if "codes" in stored:
        levels, is_ordered = _column(stored["categories"]), bool(stored.attrs["ordered"])
        return pd.Categorical.from_codes(stored["codes"][:], levels, is_ordered)
    return np.where(stored["mask"][:], np.nan, _column(stored["values"]))
