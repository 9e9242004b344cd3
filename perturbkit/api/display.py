"""Plots, the report and notebook displays, as methods on results.

`perturbkit.report` loads Matplotlib and Jinja2 only when one of these is called.
"""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

from perturbkit import report
from perturbkit.report import summary, text

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class ResultDisplay:
    """Each plot is the function of the same name in `perturbkit.report`, and takes `ax=`."""

    def to_html(
        self: Any,
        path: str | PathLike[str] | None = None,
        *,
        record: Mapping[str, Any] | None = None,
    ) -> str:
        """The report: one page that needs no network. It is also written to `path`, if given."""
        return report.to_html(self, path, record=record)

    def plot_forest(self: Any, **options: Any) -> "Axes":
        """The `top` effects with the strongest evidence, and their intervals."""
        return report.plot_forest(self, **options)

    def plot_volcano(self: Any, **options: Any) -> "Axes":
        """Each effect's evidence against its size."""
        return report.plot_volcano(self, **options)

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
        return _blocks_html(summary.blocks(self))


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


def _blocks_html(blocks: Iterable[text.Block]) -> str:
    from perturbkit.report.page import notebook_html

    pieces, lines = [], list[str]()
    for block in [*blocks, text.TextTable.of({}, {})]:
        if isinstance(block, text.TextTable):
            pieces.append(notebook_html(*block, lines, []))
            lines = []
        else:
            lines.append(str(block))
    return "".join(pieces)


def _table_html(frame: "pd.DataFrame", n_labels: int, after: list[str]) -> str:
    from perturbkit.report.page import notebook_html

    shown = frame.assign(
        **{name: frame[name].map(text.number) for name in frame.columns[n_labels:]}
    )
    return notebook_html(shown.rename(columns=lambda c: c.replace("_", " ")), n_labels, [], after)
