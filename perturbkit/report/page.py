"""The HTML report."""

import html
from collections.abc import Mapping
from os import PathLike
from typing import Any

from perturbkit.io import atomic
from perturbkit.report.text import summary


def to_html(
    result: Any, path: str | PathLike[str] | None = None, *, record: Mapping[str, Any] | None = None
) -> str:
    page = f'<!doctype html><meta charset="utf-8"><pre>{html.escape(summary(result))}</pre>'
    if path is not None:
        with atomic(path) as temporary:
            temporary.write_text(page, encoding="utf-8")
    return page
