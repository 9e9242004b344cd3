"""`--group`, and the stop when it is missing."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from perturbkit.cli.columns import column
from perturbkit.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from perturbkit.io import Study

NO_GROUP = "none"


def groups(study: "Study", name: str | None, keywords: Mapping[str, Any]) -> "pd.Series | None":
    """The column that `--group` names. With no word on it, stop if one marks repeated samples.

    `keywords` are the other arguments of the analysis, with the outcome and the columns in use.
    """
    if name is not None:
        return None if name.casefold() == NO_GROUP else column(study, name)
    if study.metadata is None or "outcome" not in keywords or keywords.get("within") is not None:
        return None
    from perturbkit.study.repeats import repeat_marker

    outcome = keywords["outcome"]
    used: set[object] = set()
    for given in [*keywords.values(), *(getattr(outcome, k, None) for k in ("time", "event"))]:
        used.update(getattr(given, "columns", [getattr(given, "name", None)]))
    unused = study.metadata.drop(columns=list(used), errors="ignore")
    if marker := repeat_marker(study.table, outcome, unused, keywords.get("compare")):
        counts = unused[marker].value_counts()
        raise InputError(
            f"The samples do not look independent. The column {marker!r} has {len(counts):,} "
            f"values, shared by up to {counts.max():,} samples each, and samples that share one "
            "are far more alike than chance, in both composition and outcome. Taken as "
            f"independent, they would give false findings. Give --group {marker!r}, or, to go on "
            f"without, --group {NO_GROUP}."
        )
    return None
