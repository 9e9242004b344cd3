"""Plots, the report and notebook displays, as methods on results.

`perturbkit.report` loads Matplotlib and Jinja2 only when one of these is called.
"""

from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

from perturbkit import report
from perturbkit.api.saving import subgroup_differences

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class PageDisplay:
    """For any result that can be saved."""

    def to_html(
        self: Any,
        path: str | PathLike[str] | None = None,
        *,
        record: Mapping[str, Any] | None = None,
        contrast: Any = None,
        pooled: bool = False,
    ) -> str:
        """The report: one page that needs no network. It is also written to `path`, if given.

        Args:
            path: The file to write.
            record: The `command`, `versions`, `inputs` and `options` to show.
            contrast: The result of `contrast`, to show as well.
            pooled: Whether to show the subgroups pooled as cohorts.
        """
        from perturbkit.api.cohorts import pool_subgroups

        record = record or getattr(self, "record", None)
        if pooled:
            return report.to_html(pool_subgroups(self), path, record=record, contrast=contrast)
        compared = subgroup_differences(self)
        return report.to_html(self, path, record=record, subgroups=compared, contrast=contrast)


class RowsDisplay(PageDisplay):
    """Each plot is the function of the same name in `perturbkit.report`, and takes `ax=`."""

    def plot_forest(self: Any, **options: Any) -> "Axes":
        """The `top` rows with the strongest evidence, and their intervals."""
        return report.plot_forest(self, **options)

    def plot_volcano(self: Any, **options: Any) -> "Axes":
        """Each row's evidence against its size."""
        return report.plot_volcano(self, **options)


class ResultDisplay(RowsDisplay):
    """The further plots of effects, and their display in a notebook."""

    def plot_parts(self: Any, **options: Any) -> "Axes":
        """How much each part differs, against its own effect."""
        return report.plot_parts(self, **options)

    def plot_pairs(self: Any, x: str | None = None, y: str | None = None, **options: Any) -> "Axes":
        """One effect against another for every part, such as knock-out against influence."""
        return report.plot_pairs(self, x, y, **options)

    def plot_qq(self: Any, **options: Any) -> "Axes":
        """The p-values against those expected if no part had any effect."""
        return report.plot_qq(self, **options)

    def plot_residuals(self: Any, selector: Any = None, **options: Any) -> Any:
        """For one row, the naive picture beside the residuals and their slope."""
        return report.plot_residuals(self, selector, **options)

    def plot_naive(self: Any, selector: Any = None, **options: Any) -> "Axes":
        """For one row, the outcome against L with no adjustment."""
        return report.plot_naive(self, selector, **options)

    def plot_overlap(self: Any, selector: Any = None, **options: Any) -> "Axes":
        """For one row, how much of L is left to learn from."""
        return report.plot_overlap(self, selector, **options)

    def plot_dose(self: Any, **options: Any) -> "Axes":
        """The mean outcome at each dose of `dose_response`."""
        return report.plot_dose(self, **options)

    def _repr_html_(self: Any) -> str:
        from perturbkit.report.page import notebook_html
        from perturbkit.report.summary import blocks

        return notebook_html(blocks(self))


class StabilityDisplay:
    def plot(self, **options: Any) -> "Axes":
        """The strongest effects under each learner. See `perturbkit.report.plot_stability`."""
        return report.plot_stability(self, **options)

    def _repr_html_(self: Any) -> str:
        return _table_html(self.agreement(), 3, [])


class CalibrationDisplay:
    def plot(self, **options: Any) -> "Axes":
        """The p-values of the true zeros. See `perturbkit.report.plot_calibration`."""
        return report.plot_calibration(self, **options)

    def _repr_html_(self: Any) -> str:
        return _table_html(self.to_frame(), 1, [self.verdict()])


def _table_html(frame: "pd.DataFrame", n_labels: int, after: list[str]) -> str:
    from perturbkit.report.page import notebook_html
    from perturbkit.report.text import TextTable, number

    shown = frame.assign(**{name: frame[name].map(number) for name in frame.columns[n_labels:]})
    table = TextTable(shown.rename(columns=lambda name: name.replace("_", " ")), n_labels)
    return notebook_html([table, *after])
