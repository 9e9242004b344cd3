"""The pieces that a page is made of."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import pandas as pd

from perturbkit.report import panels
from perturbkit.report.page.grids import Grid
from perturbkit.report.panels import Panel


@attrs.frozen(eq=False)
class Figure:
    """Panels of one `kind`, of which `most` show at a time. Their points are rows of `grid`."""

    name: str
    kind: str
    panels: Sequence[Panel]
    caption: str = ""
    grid: str | None = None
    most: int = 1
    most_intervals: int = 14


@attrs.frozen
class Item:
    """One entry of a list. `part` and `scope` say which row of the main table it leads to."""

    text: str
    scope: dict[str, str]
    part: str
    title: str = ""
    members: Sequence[str] = ()


@attrs.frozen(eq=False)
class Section:
    name: str
    title: str
    answer: str = ""
    lines: Sequence[str] = ()
    items: Sequence[Item] = ()
    figures: Sequence[Figure] = ()
    grid: Grid | None = None


def scope_of(labels: Mapping[str, Any]) -> dict[str, str]:
    return {
        key: "" if pd.isna(labels[key]) else str(labels[key])
        for key in panels.KEYS
        if key in labels
    }
