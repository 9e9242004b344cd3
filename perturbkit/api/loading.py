"""`load`: a saved result, or the finished rows of a checkpoint."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn

import attrs
import pandas as pd

from perturbkit.api.checkpoints import finished_rows
from perturbkit.api.differential_result import Differential
from perturbkit.api.display import ResultDisplay
from perturbkit.api.plan import Description
from perturbkit.api.pooling import pooled_frame
from perturbkit.api.saving import Saveable
from perturbkit.defaults import LEVEL
from perturbkit.errors import InputError
from perturbkit.execution.checkpoint import MANIFEST

#: The estimator and the learner of a result that was stored with no description.
UNKNOWN = "unknown"


@attrs.frozen(eq=False, repr=False)
class SavedResult(Saveable, ResultDisplay):
    """A result's tables, without the values for each sample that contrasts and residuals need.

    Attributes:
        kind: What made it: "effects" for `screen` and its relatives, "differential", and so on.
        description: What was analysed.
        record: The versions, options, inputs and command of the run that made it.
    """

    kind: str
    description: Description
    record: dict[str, Any]
    _frame: pd.DataFrame
    _tables: dict[str, pd.DataFrame] = attrs.field(factory=dict)

    def __len__(self) -> int:
        return len(self._frame)

    def to_frame(self) -> pd.DataFrame:
        """The main table, as it was saved."""
        return self._frame.copy()

    def tables(self) -> dict[str, pd.DataFrame]:
        """The further tables that were saved with it, by name."""
        return {name: table.copy() for name, table in self._tables.items()}

    def overall(self) -> pd.DataFrame:
        """As `Result.overall`."""
        return self._table("overall")

    def drivers(self) -> pd.DataFrame:
        """As `Result.drivers`."""
        return self._table("drivers")

    def parts(self) -> pd.DataFrame:
        """As `Result.parts`."""
        return self._table("parts")

    def pooled(self) -> pd.DataFrame:
        """As `Result.pooled`. The file cannot show whether the subgroups share people."""
        return pooled_frame(self._frame, "subgroup", self.description.settings["level"])

    def save(self, path: str | PathLike[str], record: Mapping[str, Any] | None = None) -> None:
        """Write it again, in any format, with the record of the run that made it."""
        Saveable.save(self, path, self.record if record is None else record)

    def __repr__(self) -> str:
        from perturbkit.report.reallocation_text import of_changes
        from perturbkit.report.summary import summary

        if self.kind == "reallocation":
            return "\n".join(map(str, of_changes(self)))
        return summary(self) if self.kind == "effects" else repr(self._frame)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"A saved result has no {name!r}. Contrasts, simultaneous bands and residuals need "
            "each sample's values, which are not saved: run the analysis again."
        )

    def _table(self, name: str) -> pd.DataFrame:
        if name not in self._tables:
            raise InputError(
                f"This result was saved without the table {name!r}, which needs the data. "
                "Run the analysis again."
            )
        return self._tables[name].copy()


def load(path: str | PathLike[str]) -> SavedResult | Differential:
    """Open a result that this or an earlier version saved, or a checkpoint's finished rows.

    Args:
        path: A CSV, TSV, Parquet, Excel or JSON file, or a checkpoint's folder.
    """
    from perturbkit.io.stored import read_stored

    if not (file := Path(path).expanduser()).exists():
        raise InputError(f"There is no file or folder {file}.")
    if file.suffix.lower() == ".skops":
        raise InputError(f"{file} is a model, not a result. Open it with `load_model`.")
    folder = file.parent if file.name == MANIFEST else file
    if folder.is_dir():
        frame, record = finished_rows(folder)
        tables = {}
    else:
        frame, tables, record = attrs.astuple(read_stored(file), recurse=False)
    has_effects = {"effect", "part", "outcome", "estimate", "status"} <= set(frame)
    if not (record or has_effects):
        raise InputError(
            f"{file} has no record of a run, and is no table of effects. For a table of data, "
            "use `read_table`."
        )
    if "analysis" in record and "kind" not in record and not has_effects:
        raise InputError(f"{file} no longer has the columns that it was saved with.")
    description = description_of(frame, record.get("options", {}), record.pop("analysis", {}))
    kind = record.pop("kind", "effects" if has_effects else "table")
    if kind == Differential.kind:  # its table is all that it ever holds
        return Differential(description, frame, record)
    return SavedResult(kind, description, record, frame, tables)


def description_of(
    frame: pd.DataFrame, settings: Mapping[str, Any], stored: Mapping[str, Any]
) -> Description:
    """The stored description, filled in with what the rows alone tell."""
    fields: dict[str, Any] = {
        "outcomes": dict.fromkeys(frame.get("outcome", [])),
        "covariates": [],
        "group": None,
        "n_samples": int(frame["n"].max()) if "n" in frame and frame["n"].notna().any() else 0,
        "n_groups": None,
        "n_parts": frame["part"].nunique() if "part" in frame else 0,
        "depth_adjusted": False,
        "left_out": {},
        "notes": ["No description was stored, so the covariates and the design are unknown."],
        "settings": {"estimator": UNKNOWN, "learner": UNKNOWN, "level": LEVEL, **settings},
    }
    fields |= {name: stored[name] for name in attrs.fields_dict(Description) if name in stored}
    fields["outcomes"] = {name: own and tuple(own) for name, own in fields["outcomes"].items()}
    return Description(**fields)
