"""Objects of other libraries, recognised by their shape so that none has to be imported."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from perturbkit.study.cells import text_of
from perturbkit.study.lineage import Taxonomy


def is_polars(obj: Any) -> bool:
    """Whether the object is a polars frame or series, which have no row labels."""
    return type(obj).__module__.partition(".")[0] == "polars"


def as_pandas(obj: Any, *, find_ids: bool = False) -> Any:
    """A polars object as a pandas one; anything else as it is.

    With `find_ids`, a frame's only text column holds its sample IDs.
    """
    if not is_polars(obj):
        return obj
    obj = obj.collect() if hasattr(obj, "collect") else obj
    if not hasattr(obj, "columns"):
        series = pd.Series(obj.to_numpy(), name=obj.name or None)
        is_category = str(obj.dtype).startswith(("Categorical", "Enum"))
        return series.astype("category") if is_category else series
    frame = pd.DataFrame({column.name: as_pandas(column) for column in obj.get_columns()})
    text = [name for name, dtype in obj.schema.items() if not dtype.is_numeric()]
    return frame.set_index(text[0]) if find_ids and len(text) == 1 else frame


def biom_lineages(table: Any) -> Taxonomy:
    """The lineages in the observation metadata of a `biom.Table`."""
    entries = table.metadata(axis="observation") or ()
    return Taxonomy(
        zip(table.ids("observation").tolist(), map(biom_lineage, entries), strict=False)
    )


def biom_lineage(entry: Mapping[str, Any] | None) -> str:
    """The lineage in one observation's metadata, as one text or as a list of taxa."""
    for key, lineage in (entry or {}).items():
        if key.casefold() in ("taxonomy", "taxon", "lineage"):
            return ";".join(
                map(text_of, lineage if isinstance(lineage, list | tuple) else [lineage])
            )
    return ""
