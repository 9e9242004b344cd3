"""The sections on differences between estimates: of subgroups, or of any two."""

from collections.abc import Iterator
from typing import Any

import attrs
import pandas as pd

from perturbkit.report import findings
from perturbkit.report.measures import measured
from perturbkit.report.page import grids
from perturbkit.report.page.effects import Effects
from perturbkit.report.page.sections import Section
from perturbkit.report.panels import KEYS
from perturbkit.report.rows import strongest_first, varying

_UNTESTED = (
    "They are not tested on this page. A finding in one subgroup and none in another does not "
    "show that the two differ."
)
_SCALE = "Each is the difference of two of the changes above."
_LOG_SCALE = "A difference of logarithms is shown as a ratio of ratios."


def comparisons(page: Effects, subgroups: Any, contrast: Any) -> Iterator[Section]:
    """The results of `subgroup_differences` and `contrast`, beside a page's own rows."""
    title = "Differences between subgroups"
    if subgroups is not None:
        yield _section("subgroups", title, subgroups.to_frame(), page)
    elif varying(page.rows, "subgroup") and "p_change" not in page.rows:
        if (saved := page.tables.get("subgroup_differences")) is None:
            yield Section("subgroups", title, lines=[_UNTESTED])
        else:
            yield _section("subgroups", title, saved, page)
    if contrast is not None:
        yield _section("contrast", "Contrast", contrast.to_frame(), page)


def _section(name: str, title: str, saved: pd.DataFrame, page: Effects) -> Section:
    main, description = page.rows, page.description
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
