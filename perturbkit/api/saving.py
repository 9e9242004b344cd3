"""Saving any kind of result, with all that `load` needs to open it again."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import attrs
import pandas as pd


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
        write_table(self.to_frame(), path, {**record, **about}, self.tables())
