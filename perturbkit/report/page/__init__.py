"""The HTML report, and the short display for notebooks."""

import base64
import functools
import gzip
import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import attrs
import jinja2
import pandas as pd
from markupsafe import Markup

from perturbkit.errors import InputError
from perturbkit.io import atomic, run_record
from perturbkit.report import diagnostics
from perturbkit.report.page import grids
from perturbkit.report.page.comparisons import comparisons
from perturbkit.report.page.effects import Effects
from perturbkit.report.page.methods import Methods
from perturbkit.report.page.relatives import Doses, FoldChanges, Reallocations
from perturbkit.report.page.screen import Screen
from perturbkit.report.page.sections import Figure, Section, scope_of
from perturbkit.report.panels import COLOURS, CROWD, KEYS, Panel
from perturbkit.report.rows import FOUND, named_outcomes, varying
from perturbkit.report.text import Block, TextTable

__all__ = ["to_html"]

_ASSETS = Path(__file__).with_name("assets")
_MOST_IDS, _MOST_OUTCOMES_NAMED = 200, 3


def to_html(
    result: Any,
    path: str | PathLike[str] | None = None,
    *,
    record: Mapping[str, Any] | None = None,
    subgroups: Any = None,
    contrast: Any = None,
) -> str:
    """The report: one page that needs no network. It is also written to `path`, if given.

    Args:
        result: Any result that can be saved, or that `load` has opened.
        path: The file to write.
        record: The `command`, `versions`, `inputs` and `options` to show. By default, the
            installed versions and the result's settings.
        subgroups: The result of `subgroup_differences`, to show beside it. By default, those
            that were saved with it.
        contrast: The same for the result of `contrast`.
    """
    if result.to_frame().empty:
        raise InputError("This result has no rows yet, so there is nothing to report.")
    description, contents = result.description, _contents_of(result)
    record = {**run_record(description.settings), **(record or {})}
    if contents is None:
        about = _about_tables({"table": result.to_frame(), **result.tables()})
    else:
        about = _about(contents, record["versions"]["perturbkit"])
        about["body"] += comparisons(contents, subgroups, contrast)
    page = _template("report.html").render(
        about,
        description=description,
        record=record,
        found=FOUND,
        most_ids=_MOST_IDS,
        data=_data([*about["lead"], *about["body"]]),
    )
    if path is not None:
        with atomic(path) as temporary:
            # A file name that is not valid Unicode may be part of the command.
            temporary.write_text(page, encoding="utf-8", errors="backslashreplace")
    return page


def notebook_html(blocks: Iterable[Block]) -> str:
    """Lines of text and tables, with no script or style sheet to disturb a notebook."""
    runs = itertools.groupby(blocks, key=lambda block: isinstance(block, TextTable))
    return _template("notebook.html").render(runs=[(is_table, [*run]) for is_table, run in runs])


def _contents_of(result: Any) -> Effects | None:
    """The page that suits a result, or None for a table that holds no estimates of parts."""
    columns = set(result.to_frame())
    if not (
        {"status", "p_value", "ci_low"} <= columns and columns & {"effect", "exposure", "source"}
    ):
        return None
    if "relative_to" in result.description.settings:
        return FoldChanges(result)
    if "source" in columns:
        return Reallocations(result)
    if "dose" in columns:
        return Doses(result)
    # The answers that come with pooled rows are the cohorts' own.
    is_screen = "overall" in result.tables() and "n_cohorts" not in columns
    return Screen(result) if is_screen else Effects(result)


def _about(contents: Effects, version: str) -> dict[str, Any]:
    description, rows = contents.description, contents.rows
    outcomes = [
        f"time to the event ({name})" if name in description.events else name
        for name in description.outcomes
    ]
    return {
        "heading": contents.heading(named_outcomes(outcomes, _MOST_OUTCOMES_NAMED)),
        "analysed": contents.analysed(),
        "lead": contents.lead(),
        "body": contents.body(),
        "filters": list(_filters(rows, description)),
        "rows": rows,
        "refused": [
            (grids.reason(str(status)), own)
            for status, own in rows[rows["status"] != "ok"].groupby("status")
        ],
        "methods": Methods(description, rows, contents.tables, version),
    }


def _about_tables(tables: Mapping[str, pd.DataFrame]) -> dict[str, Any]:
    body = [
        Section(f"{name}-rows", name.title(), grid=grids.plain(name, table))
        for name, table in tables.items()
    ]
    return {"heading": "A saved table", "lead": [], "body": body, "filters": []}


def _filters(rows: pd.DataFrame, description: Any) -> Iterator[tuple[str, str, dict[str, str]]]:
    """Each menu's key, its title, and the words for each of its values."""
    for key in varying(rows, *KEYS):
        values = rows[key].astype(str)
        words = rows["doing"] if key in ("effect", "amount") else values
        options = {value: word for value, word in zip(values, words, strict=True) if value}
        yield key, grids.key_title(key, description), options


def _data(sections: Sequence[Section]) -> str:
    """What the script shows. Compressed, it takes a tenth of the room, and can hold no markup."""
    data = {
        "grids": [section.grid.packed() for section in sections if section.grid],
        "figures": [_figure(figure) for s in sections for figure in s.figures if figure.panels],
        "colours": COLOURS,
        "crowd": CROWD,
        "overlap": diagnostics.WORDS,
    }
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()


def _figure(figure: Figure) -> dict[str, Any]:
    return attrs.asdict(figure, recurse=False) | {"panels": list(map(_panel, figure.panels))}


def _panel(panel: Panel) -> dict[str, Any]:
    points = {
        name: diagnostics.rounded(cells, 5) if cells.dtype.kind == "f" else cells.tolist()
        for name, cells in panel.points.reset_index(names="id").items()
    }
    return attrs.asdict(panel) | {"scope": scope_of(panel.scope), "points": points}


@functools.cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["asset"] = lambda name: Markup((_ASSETS / name).read_text("utf-8"))
    environment.filters["count"] = lambda value: f"{value:,}"
    return environment.get_template(name)
