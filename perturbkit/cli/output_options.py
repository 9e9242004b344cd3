"""The options for where results go, and for what is shown of them."""

import dataclasses
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from perturbkit.cli.bundles import option
from perturbkit.cli.printing import show_blocks, show_pooled
from perturbkit.cli.terminal import say

if TYPE_CHECKING:
    import pandas as pd

    from perturbkit.api import Result

PAGE_SUFFIXES = (".html", ".htm")


@dataclasses.dataclass(frozen=True)
class TableOutput:
    """A file for the full table."""

    output: Annotated[
        Path | None,
        option(
            "--output", "FILE", "The full table: .csv, .tsv, .parquet, .xlsx or .json.", "Output"
        ),
    ] = None

    def check(self, inputs: Iterable[Path]) -> None:
        """Refuse a path that cannot be written, before any computing."""
        from perturbkit.io import check_output

        if self.output:
            check_output(self.output, inputs)

    def write(
        self,
        frame: "pd.DataFrame",
        settings: dict[str, Any],
        inputs: Iterable[Path],
        tables: "dict[str, pd.DataFrame] | None" = None,
    ) -> None:
        from perturbkit.io import write_table
        from perturbkit.report.text import counted

        if self.output:
            write_table(frame, self.output, record(settings, inputs), tables)
            say(f"Wrote {counted(len(frame), 'row')} to {self.output}.")


@dataclasses.dataclass(frozen=True)
class ReportOutput(TableOutput):
    """Files for a result's table and its report."""

    report: Annotated[
        Path | None, option("--report", "FILE", "A self-contained HTML report.", "Output")
    ] = None

    def check(self, inputs: Iterable[Path]) -> None:
        from perturbkit.io import check_output

        super().check(inputs)
        if self.report:
            check_output(self.report, inputs, PAGE_SUFFIXES)

    def save(self, result: Any, inputs: Iterable[Path]) -> None:
        written = record(result.description.settings, inputs)
        if self.output:
            result.save(self.output, written)
        if self.report:
            result.to_html(self.report, record=written)

    def announce(self, is_all_shown: bool = False) -> None:
        for path in filter(None, (self.output, self.report)):
            say(f"Wrote {path}.")
        if not (self.output or is_all_shown):
            say("Add --output FILE.csv for the full table.")


@dataclasses.dataclass(frozen=True)
class ResultOutput(ReportOutput):
    """The table, the report and the summary of a result."""

    top: Annotated[
        int | None, option("--top", "N", "How many rows of each table to print.", "Output", least=0)
    ] = None
    simultaneous: Annotated[
        bool,
        option(
            "--simultaneous", None, "Add simultaneous intervals and Romano-Wolf p-values.", "Output"
        ),
    ] = False
    contrast: Annotated[
        tuple[str, str] | None,
        option(
            "--contrast",
            "A B",
            "Also show A minus B; each is PART, EFFECT or EFFECT:PART.",
            "Output",
        ),
    ] = None
    pool: Annotated[
        bool, option("--pool", None, "Pool the subgroups as cohorts, in --output too.", "Output")
    ] = False

    def deliver(self, result: "Result", inputs: Iterable[Path], answers: bool = False) -> None:
        """Write the files first, so that a closed pipe or a mistyped contrast loses nothing."""
        from perturbkit.report import summary

        result = result.simultaneous() if self.simultaneous else result
        if answers:
            result.answers()
        most = summary.ROWS if self.top is None else self.top
        pooled = None
        if self.pool:
            from perturbkit.api.cohorts import pool_subgroups

            pooled = pool_subgroups(result)
        self.save(result if pooled is None else pooled, inputs)
        show_blocks(summary.blocks(result, self.top))
        if pooled is not None:
            say("\nPooled over the cohorts", "bold")
            show_pooled(pooled, most)
        elif len({row.labels.get("subgroup") for row in result.rows}) > 1:
            say("\nDifferences between subgroups", "bold")
            self._show(result.subgroup_differences())
        if self.contrast:
            contrast = result.contrast(*(_selector(result, name) for name in self.contrast))
            if self.report:
                written = record(result.description.settings, inputs)
                result.to_html(self.report, record=written, contrast=contrast, pooled=self.pool)
            say("\nContrast", "bold")
            self._show(contrast)
        self.announce(is_all_shown=len(result) <= most)

    def _show(self, result: "Result") -> None:
        from perturbkit.report.summary import effects

        show_blocks(effects(result.to_frame(), result.description, self.top))


def _selector(result: "Result", name: str) -> dict[str, str]:
    effect, colon, part = name.partition(":")
    if effect not in {row.labels["effect"] for row in result.rows}:
        return {"part": name}
    return {"effect": effect, "part": part} if colon else {"effect": effect}


def record(settings: dict[str, Any], inputs: Iterable[Path]) -> dict[str, Any]:
    """The record of this run, with the command as typed."""
    from perturbkit.io import run_record

    return run_record(settings, inputs) | {"command": shlex.join(["perturbkit", *sys.argv[1:]])}
