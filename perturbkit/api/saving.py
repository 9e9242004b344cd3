"""Saving any kind of result, with all that `load` needs to open it again."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import attrs
import pandas as pd

#: Differences grow with the square of the subgroups. Files and reports hold up to this many.
_MOST_DIFFERENCES = 20_000


class Saveable:
    """For a result that has a `kind`, a `description` and a `to_frame()`."""

    def tables(self) -> dict[str, pd.DataFrame]:
        """The further tables that are saved with the main one, by name."""
        return {}

    def save(self: Any, path: str | PathLike[str], record: Mapping[str, Any] | None = None) -> None:
        """Write CSV, TSV, Parquet, Excel or JSON, with a record of the run. `load` opens it."""
        from perturbkit.io import run_record, write_table

        record = run_record(self.description.settings) if record is None else record
        about = {"kind": self.kind, "analysis": attrs.asdict(self.description)}
        tables = self.tables()
        if (compared := subgroup_differences(self)) is not None:
            tables = tables | {"subgroup_differences": compared.to_frame()}
        write_table(self.to_frame(), path, {**record, **about}, tables)


def subgroup_differences(result: Any) -> Any:
    """None unless the result has the influence values that they need, and they are few enough."""
    if not hasattr(result, "subgroup_differences") or "p_change" in result.to_frame():
        return None  # it is saved, or is a table of differences itself
    count = len({row.labels.get("subgroup") for row in result.rows})
    is_wanted = 0 < len(result) * (count - 1) / 2 <= _MOST_DIFFERENCES
    return result.subgroup_differences() if is_wanted else None
