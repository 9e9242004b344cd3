"""Plots, the report and notebook displays, as methods on results."""

from collections.abc import Mapping
from os import PathLike
from typing import Any


class ResultDisplay:
    def to_html(
        self, path: str | PathLike[str] | None = None, *, record: Mapping[str, Any] | None = None
    ) -> str:
        from perturbkit.report.page import to_html

        return to_html(self, path, record=record)
