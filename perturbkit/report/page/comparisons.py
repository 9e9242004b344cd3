"""The sections on differences between estimates: of subgroups, or of any two."""

from collections.abc import Iterator
from typing import Any

import attrs
import pandas as pd

from perturbkit.report import findings
from perturbkit.report.measures import measured
from perturbkit.report.page import grids
from perturbkit.report.page.sections import Section
from perturbkit.report.panels import KEYS
from perturbkit.report.rows import strongest_first, varying

_UNTESTED = (
    "They are not tested on this page. A finding in one subgroup and none in another does not "
    "show that the two differ."
)
_SCALE = "Each is the difference of two of the changes above."
_LOG_SCALE = "A difference of logarithms is shown as a ratio of ratios."


def comparisons(
    main: pd.DataFrame, description: Any, subgroups: Any, contrast: Any
) -> Iterator[Section]:
    """The results of `subgroup_differences` and `contrast`, beside the `main` rows."""
    title = "Differences between subgroups"
    if subgroups is not None:
        yield _section("subgroups", title, subgroups.to_frame(), main, description)
    elif varying(main, "subgroup"):
        yield Section("subgroups", title, lines=[_UNTESTED])
    if contrast is not None:
        yield _section("contrast", "Contrast", contrast.to_frame(), main, description)


def _section(
    name: str, title: str, saved: pd.DataFrame, main: pd.DataFrame, description: Any
) -> Section:
    rows = measured(saved, description)
    headline, *lines = findings.headline(rows, "difference")
    if (rows := strongest_first(rows)).empty:
        return Section(name, title, headline, lines)
    grid = grids.effects(name, rows, saved.loc[rows.index], description)
    # No menu offers a label such as "male − female", so those menus leave these rows alone.
    mixed = [key for key in KEYS if key in main and not rows[key].isin(main[key]).all()]
    grid = attrs.evolve(grid, about=grid.about.drop(columns=mixed))
    lines += [_SCALE, _LOG_SCALE] if rows["is_ratio"].any() else [_SCALE]
    return Section(name, title, headline, lines, grid=grid)
