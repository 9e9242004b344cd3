"""What `differential` returns."""

from collections.abc import Mapping
from os import PathLike
from typing import Any, ClassVar

import attrs
import pandas as pd

from perturbkit import registry
from perturbkit.api.display import RowsDisplay
from perturbkit.api.jobs import position_finder
from perturbkit.api.plan import Description
from perturbkit.api.pooling import pooled_frame
from perturbkit.api.saving import Saveable
from perturbkit.errors import InputError
from perturbkit.perturbations import Perturbation
from perturbkit.report import fold_changes
from perturbkit.report.rows import select, varying
from perturbkit.simplex import closure
from perturbkit.study import as_table

# The names that pooling knows these columns by.
_AS_EFFECTS = {"log2_fold_change": "estimate", "exposure": "outcome"}


@attrs.frozen(eq=False, repr=False)
class Differential(Saveable, RowsDisplay):
    """Each part's fold change with an exposure. `save` and `load` keep all of it.

    Attributes:
        description: What was analysed.
        record: For a loaded result, the versions, inputs and command of the run that made it.
    """

    kind: ClassVar[str] = "differential"

    description: Description
    _frame: pd.DataFrame
    record: dict[str, Any] | None = None

    def __len__(self) -> int:
        return len(self._frame)

    def to_frame(self) -> pd.DataFrame:
        """A row for each part and comparison, in the table's order."""
        return self._frame.copy()

    def perturbation(self, *, most_q: float = 1.0, **labels: Any) -> Perturbation:
        """The fitted change: each part multiplied by its fold change, and the rest left alone.

        Args:
            most_q: Only parts with a q-value up to this change, such as 0.05.
            **labels: The `level`, `exposure` or `subgroup`, where the result has several.
        """
        rows = select(self._frame, labels)
        if keys := varying(rows, "exposure", "level", "subgroup"):
            example = f"{keys[0]}={rows[keys[0]].iloc[0]!r}"
            raise InputError(f"The result has several comparisons. Pick one, as with {example}.")
        rows = rows[rows["q_value"] <= most_q]
        if rows.empty:
            raise InputError(f"No part has q ≤ {most_q}, so there is no change to apply.")
        factors = dict(zip(rows["part"], 2 ** rows["log2_fold_change"], strict=True))
        return registry.perturbation("scale", factors=factors)

    def apply(self, table: Any, **which: Any) -> pd.DataFrame:
        """A table's shares after the fitted change. The keywords are those of `perturbation`."""
        checked = as_table(table)
        effect: Any = self.perturbation(**which).bind(position_finder(checked))
        moved = effect.psi(closure(checked.values.toarray()), 1.0)
        return pd.DataFrame(moved, checked.ids, checked.parts)

    def as_effects(self) -> pd.DataFrame:
        """The rows under a screen's column names, as `pool` takes them."""
        return self._frame.rename(columns=_AS_EFFECTS).assign(effect="log2_fold_change")

    def pooled(self) -> pd.DataFrame:
        """Each part's mean log2 fold change over the subgroups, by random effects."""
        level = self.description.settings["level"]
        pooled = pooled_frame(self.as_effects().drop(columns="effect"), "subgroup", level)
        return pooled.rename(columns={theirs: ours for ours, theirs in _AS_EFFECTS.items()})

    def save(self, path: str | PathLike[str], record: Mapping[str, Any] | None = None) -> None:
        """Write CSV, TSV, Parquet, Excel or JSON, with a record of the run. `load` opens it."""
        Saveable.save(self, path, self.record if record is None else record)

    def __repr__(self) -> str:
        return "\n".join(map(str, fold_changes.blocks(self)))

    def _repr_html_(self) -> str:
        from perturbkit.report.page import notebook_html

        return notebook_html(fold_changes.blocks(self))
