"""The page of any estimates, from a result's description and tables alone."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import attrs
import pandas as pd

from perturbkit.report import diagnostics, findings, panels, text
from perturbkit.report.measures import measured, registered
from perturbkit.report.page import grids
from perturbkit.report.page.sections import Figure, Item, Section, scope_of
from perturbkit.report.rows import FOUND, strongest_first, varying

LISTED, _LISTED_IF_NONE = 5, 3
#: So few parts are better shown with their intervals than as a volcano.
_FEW_PARTS = 12


class Effects:
    """A page that leads with the strongest rows. The other kinds change what they must."""

    noun = "effect"

    def __init__(self, result: Any) -> None:
        self.result, self.description = result, result.description
        self.tables, self.saved = result.tables(), result.to_frame()
        self.rows = measured(self.saved, self.description)

    def heading(self, outcomes: str) -> str:
        return f"How the composition relates to {outcomes}"

    def analysed(self) -> list[str]:
        return text.analysed(self.description)

    def lead(self) -> list[Section]:
        """The first screen. The section named "picture" goes beside the others."""
        headline, *caveat = findings.headline(self.rows, self.noun)
        listed, intro = self._listed()
        items = [
            Item(self._in_words(row), scope_of(row._asdict()), str(row.part))
            for row in listed.itertuples()
        ]
        return [
            Section("findings", "Findings", headline),
            Section("picture", "", figures=[self._picture()]),
            Section("strongest", "", lines=[*caveat, *self._remarks(), *intro], items=items),
        ]

    def body(self) -> list[Section]:
        grid = grids.effects("effects", self.rows, self.saved, self.description)
        grid = attrs.evolve(grid, details=self._details())
        title, figures = f"Every {self.noun}", self._figures()
        return [Section("effects", title, lines=self._steps(), figures=figures, grid=grid)]

    def comparisons(self, subgroups: Any, contrast: Any) -> Iterator[Section]:
        """The results of `subgroup_differences` and `contrast`, where they are given."""
        title = "Differences between subgroups"
        if subgroups is not None:
            yield self._comparison("subgroups", title, subgroups.to_frame())
        elif varying(self.rows, "subgroup"):
            caution = (
                "They are not tested on this page. A finding in one subgroup and none in another "
                "does not show that the two differ."
            )
            yield Section("subgroups", title, lines=[caution])
        if contrast is not None:
            yield self._comparison("contrast", "Contrast", contrast.to_frame())

    def _comparison(self, name: str, title: str, saved: pd.DataFrame) -> Section:
        """Differences between estimates, which no label of the main table selects as a whole."""
        rows = measured(saved, self.description)
        headline, *lines = findings.headline(rows, "difference")
        strongest = strongest_first(rows).index
        scale = [
            "Each is a difference of two estimates as the results file has them, per unit of L and "
            "over all samples, and not of the changes for one step."
            + " A difference of logarithms is shown as a ratio of ratios."
            * bool(rows["is_ratio"].any())
        ]
        if strongest.empty:
            return Section(name, title, headline, lines)
        grid = grids.effects(name, rows.loc[strongest], saved.loc[strongest], self.description)
        unknown = [key for key in panels.KEYS if key in rows and key in self.rows]
        unknown = [key for key in unknown if not rows[key].isin(self.rows[key]).all()]
        grid = attrs.evolve(grid, about=grid.about.drop(columns=unknown))
        return Section(name, title, headline, lines + scale, grid=grid)

    def _remarks(self) -> list[str]:
        return []

    def _picture(self) -> Figure:
        return self._forest()

    def _forest(self) -> Figure:
        caption = "The strongest of the rows that the filters leave." * (len(self.rows) > 1)
        forests = panels.forests(self.rows, self.description)
        return Figure("forest", "forest", forests, caption, "effects")

    def _figures(self) -> list[Figure]:
        """Those above the main table."""
        return [self._volcano(most=4)] * self._has_many_parts()

    def _has_many_parts(self) -> bool:
        return self.rows["label"].nunique() > _FEW_PARTS

    def _volcano(self, most: int) -> Figure:
        caption = f"Each point is a row of the table. Above the dashed line, q ≤ {FOUND}."
        volcanoes = panels.volcanoes(self.rows, self.rows)
        return Figure("volcano", "scatter", volcanoes, caption, "effects", most)

    def _listed(self) -> tuple[pd.DataFrame, list[str]]:
        """The rows that get a sentence on the first screen, and what introduces them."""
        ranked = strongest_first(self.rows)
        if len(ranked) <= _LISTED_IF_NONE:
            return ranked, []
        if ranked["q_value"].isna().all():
            return ranked.head(LISTED), ["The largest estimates:"]
        if len(found := ranked[ranked["found"]]):
            return found.head(LISTED), ["The strongest:"] * (len(found) > LISTED)
        return ranked.head(_LISTED_IF_NONE), ["The strongest estimates, which may well be chance:"]

    def _in_words(self, row: Any) -> str:
        return f"{findings.sentence(row, self.description)} {row.note}".strip()

    def _steps(self) -> list[str]:
        """What each effect does, beside the name that the files know it by."""
        lines = []
        for effect in self.rows["effect"].unique():
            if phrase := self.description.steps.get(effect):
                lines.append(f"{effect} is for {phrase.replace('{part}', 'the part')}.")
            elif entry := registered("effect", effect):
                lines.append(f"{effect}: {entry.summary}")
        return lines

    def _details(self) -> dict[int, dict[str, Any]]:
        details = {row.Index: {"sentence": self._in_words(row)} for row in self.rows.itertuples()}
        ranked = strongest_first(self.rows).index
        if "cohorts" in self.tables:
            more = self._cohorts(ranked[: diagnostics.MOST_DETAILED])
        else:
            more = diagnostics.of_rows(self.result, ranked)
        return {row: detail | more.get(row, {}) for row, detail in details.items()}

    def _cohorts(self, chosen: pd.Index) -> dict[int, dict[str, Any]]:
        """For pooled rows, a forest of each cohort's own value above the pooled one."""
        cohorts, pooled = measured(self.tables["cohorts"], self.description), self.rows.loc[chosen]
        both = pd.concat(
            [
                cohorts.assign(name=cohorts.get("cohort", cohorts["where"]), group=1),
                pooled.assign(name="Pooled", group=0),
            ]
        )
        both = both[both["status"] == "ok"]
        keys = [key for key in ("part", "dose", *panels.KEYS) if key in pooled]
        ends = (diagnostics.rounded(both[column]) for column in ("value", "low", "high"))
        points = defaultdict(list)
        for key, *cells in zip(_keys(both, keys), both["name"], both["group"], *ends, strict=True):
            points[key].append(dict(zip(("name", "group", "x", "low", "high"), cells, strict=True)))
        return {
            row.Index: {
                "cohorts": points[key],
                "axis": attrs.asdict(panels.Axis(row.measure, row.is_ratio, float(row.is_ratio))),
            }
            for row, key in zip(pooled.itertuples(), _keys(pooled, keys), strict=True)
        }


def _keys(rows: pd.DataFrame, keys: list[str]) -> list[tuple[str, ...]]:
    return list(rows[keys].astype(str).itertuples(index=False, name=None))
