"""The page of any estimates, from a result's description and tables alone."""

from typing import Any

import attrs
import pandas as pd

from perturbkit.report import diagnostics, findings, panels, text
from perturbkit.report.measures import measured, registered
from perturbkit.report.page import grids
from perturbkit.report.page.cohorts import cohort_forests
from perturbkit.report.page.sections import Figure, Item, Section, scope_of
from perturbkit.report.rows import FOUND, strongest_first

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
        self.shown = grids.within_limit(self.rows)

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
        grid = grids.effects("effects", self.shown, self.saved, self.description)
        grid = attrs.evolve(grid, details=self._details())
        title, figures = f"Every {self.noun}", self._figures()
        return [Section("effects", title, lines=self._steps(), figures=figures, grid=grid)]

    def _remarks(self) -> list[str]:
        return []

    def _picture(self) -> Figure:
        return self._forest()

    def _forest(self) -> Figure:
        caption = "The strongest of the rows that the filters leave." if len(self.rows) > 1 else ""
        forests = panels.forests(self.shown, self.description)
        return Figure("forest", "forest", forests, caption, "effects")

    def _figures(self) -> list[Figure]:
        """Those above the main table."""
        return [self._volcano(most=4)] if self.rows["label"].nunique() > _FEW_PARTS else []

    def _volcano(self, most: int) -> Figure:
        caption = f"Each point is a row of the table. Above the dashed line, q ≤ {FOUND}."
        volcanoes = panels.volcanoes(self.shown, self.rows)
        return Figure("volcano", "scatter", volcanoes, caption, "effects", most)

    def _listed(self) -> tuple[pd.DataFrame, list[str]]:
        """The rows that get a sentence on the first screen, and what introduces them."""
        ranked = strongest_first(self.rows)
        if len(ranked) <= _LISTED_IF_NONE:
            return ranked, []
        if ranked["q_value"].isna().all():
            return ranked.head(LISTED), ["The largest estimates:"]
        if len(found := ranked[ranked["found"] | findings.is_found_by_band(ranked)]):
            return found.head(LISTED), ["The strongest:"] if len(found) > LISTED else []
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
        ranked = strongest_first(self.shown)
        if "cohorts" in self.tables:
            cohorts = measured(self.tables["cohorts"], self.description)
            plots = cohort_forests(ranked.head(diagnostics.MOST_DETAILED), cohorts)
        else:
            plots = diagnostics.of_rows(self.result, ranked.index)
        return {
            row.Index: {"sentence": self._in_words(row), **plots.get(row.Index, {})}
            for row in self.shown.itertuples()
        }
