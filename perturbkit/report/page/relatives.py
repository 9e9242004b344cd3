"""The pages of `differential`, `dose_response` and `reallocate`."""

import attrs
import pandas as pd

from perturbkit.report import findings, fold_changes, panels
from perturbkit.report.measures import measured
from perturbkit.report.page import grids
from perturbkit.report.page.effects import LISTED, Effects
from perturbkit.report.page.sections import Figure, Section
from perturbkit.report.reallocation_text import HOW_TO_READ_BEST
from perturbkit.report.rows import ABOUT, FOUND, varying


class FoldChanges(Effects):
    """The result of `differential`."""

    noun = "difference"

    def heading(self, outcomes: str) -> str:
        return f"Which parts differ with {outcomes}"

    def analysed(self) -> list[str]:
        return fold_changes.analysed(self.description)

    def _remarks(self) -> list[str]:
        if "n_cohorts" in self.saved:
            return []
        yardstick = self.description.settings["relative_to"]
        return [*fold_changes.verdicts(self.saved), *fold_changes.cautions(self.saved, yardstick)]

    def _picture(self) -> Figure:
        return self._volcano(most=1)

    def _figures(self) -> list[Figure]:
        return [attrs.evolve(self._forest(), most=4)]


class Doses(Effects):
    """The result of `dose_response`."""

    noun = "change"

    def _picture(self) -> Figure:
        curves = panels.dose_curves(self.rows, self.description, findings.dose_scale(self.result))
        is_complete = (self.rows["status"] == "ok").all()
        caption = "" if is_complete else "A cross marks a dose with no estimate."
        return Figure("doses", "curve", curves, caption)

    def _figures(self) -> list[Figure]:
        return []

    def _listed(self) -> tuple[pd.DataFrame, list[str]]:
        rows = self.rows[(self.rows["status"] == "ok") & (self.rows["dose"] != 0)]
        return rows[rows["dose"].isin([rows["dose"].min(), rows["dose"].max()])].head(LISTED), []


class Reallocations(Effects):
    """The result of `reallocate`."""

    noun = "change"

    def heading(self, outcomes: str) -> str:
        return f"How {outcomes} would change if an amount moved between parts"

    def body(self) -> list[Section]:
        if "best" not in self.tables:
            return super().body()
        about, steps = varying(self.rows, *ABOUT), self.tables["best"]
        composition = self.tables["composition"][["part", *about, "mean", "best"]]
        goal = (
            f"Within the data, the outcome is predicted to be {steps['goal'].iloc[0]} here than at "
            "any other composition."
        )
        name = "the best composition"
        toward = measured(steps.assign(effect="best", part="", name=name), self.description)
        toward["doing"] = toward["amount"].map("Moving {:g} toward it".format)
        return [
            *super().body(),
            Section(
                "best", "The best composition", "", [goal], grid=grids.plain("best", composition)
            ),
            Section(
                "toward",
                "Moving toward it",
                "",
                [HOW_TO_READ_BEST],
                grid=grids.effects("toward", toward, steps, self.description),
            ),
        ]

    def _picture(self) -> Figure:
        caption = f"Bold: q ≤ {FOUND}. Amounts are in the table's own units."
        return Figure("pairs", "heat", panels.heat_maps(self.rows), caption, "effects")

    def _figures(self) -> list[Figure]:
        spread = "interval" if "n_cohorts" in self.rows else "band that covers all rows at once"
        caption = f"Left of zero, the part loses that amount. Shaded: the {spread}."
        return [Figure("gains", "curve", panels.gain_curves(self.rows), caption, most=6)]
