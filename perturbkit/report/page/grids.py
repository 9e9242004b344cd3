"""The page's tables. Every cell is worded here, so the script only sorts, filters and shows."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from perturbkit.io.output import inert
from perturbkit.report import findings
from perturbkit.report.diagnostics import rounded
from perturbkit.report.findings import probability, signed
from perturbkit.report.measures import WHOLE, is_fold_change, subgroup_words
from perturbkit.report.panels import KEYS
from perturbkit.report.rows import (
    ABOUT,
    FOUND,
    capitalised,
    part_labels,
    percent,
    strongest_first,
    varying,
)
from perturbkit.report.text import STATUS_WORDS, number, ratio_name

_TESTS = {
    "p_value": "p",
    "q_value": "q",
    "p_adjusted": "Adjusted p",
    "q_joint": "q, all levels",
    "p_any_difference": "p, all subgroups",
}
#: The digits of a downloaded number. All seventeen would double the size of the page.
_DIGITS = 6
#: So many rows take about 4 MB, and two seconds to open.
MOST_ROWS = 50_000


@attrs.frozen(eq=False)
class Column:
    """Text for each row, and for a column of numbers, the `numbers` that it sorts by.

    On a phone, a column that has a `host` is written under that one's cells, and one that
    `is_minor` is left to the details.
    """

    title: str
    text: pd.Series
    numbers: pd.Series | None = None
    host: int | None = None
    is_minor: bool = False

    @classmethod
    def of(cls, title: str, numbers: pd.Series, write: Any = number, **options: Any) -> "Column":
        text = numbers.map(lambda value: "" if pd.isna(value) else write(value))
        return cls(title, text, numbers, **options)


@attrs.frozen(eq=False)
class Grid:
    """A table. All its pieces are indexed alike, and `about` is in the order to show.

    Attributes:
        about: What the filters go by: `part`, `kinds`, and the labels that set panels apart.
        saved: The rows as the result's file has them, for the download.
        details: What is said of each row when it is selected.
    """

    name: str
    columns: Sequence[Column]
    about: pd.DataFrame
    saved: pd.DataFrame
    details: Mapping[int, dict[str, Any]] | None = None

    def packed(self) -> dict[str, Any]:
        """For the script: one array for each column."""
        order, scope = self.about.index, self.about.filter(KEYS)
        columns = [
            {
                "title": column.title,
                "host": column.host,
                "isMinor": column.is_minor,
                "text": column.text[order].astype(str).tolist(),
                "numbers": None if column.numbers is None else rounded(column.numbers[order], 4),
            }
            for column in self.columns
        ]
        return {
            "name": self.name,
            "ids": order.tolist(),
            "columns": columns,
            "parts": self.about["part"].astype(str).tolist(),
            "kinds": self.about["kinds"].tolist(),
            "scope": {key: scope[key].fillna("").astype(str).tolist() for key in scope},
            "saved": [[inert(name), _cells(cells[order])] for name, cells in self.saved.items()],
            "details": self.details and [self.details[row] for row in order],
        }


def within_limit(rows: pd.DataFrame) -> pd.DataFrame:
    """As many rows as a page can hold, the strongest, in their own order."""
    return rows.sort_values("p_value", kind="stable").head(MOST_ROWS).sort_index()


def effects(name: str, rows: pd.DataFrame, saved: pd.DataFrame, description: Any) -> Grid:
    """The table of the rows of `measured`, the strongest first."""
    is_ok = rows["status"] == "ok"
    is_cautioned = is_ok & (rows["note"] != "")
    subject = "Move" if "source" in rows else "Part"
    columns = [Column(subject, rows["label"].where(rows["label"] != "", WHOLE))]
    if is_fold_change(rows):
        columns += [Column("Comparison", rows["doing"], host=0)]
        columns += _about(rows.drop(columns=["outcome", "level"]), description)
    else:
        columns += [Column("Effect", rows["doing"], host=0), *_about(rows, description)]
    if "dose" in rows:
        columns.append(Column.of("Dose", rows["dose"], lambda dose: f"dose {signed(dose)}", host=0))
    words = pd.DataFrame(map(findings.value_words, rows.itertuples()), rows.index)
    value, interval = words[0].where(is_ok, "No estimate"), words[1]
    level = percent(description.settings["level"])
    columns += [
        Column(_value_title(rows, description), value, rows["value"]),
        Column(f"{level} interval", interval, rows["low"], host=len(columns)),
    ]
    columns += [
        Column.of(title, rows[key], probability, is_minor=key != "q_value")
        for key, title in _TESTS.items()
        if key in rows and rows[key].notna().any()
    ]
    if "log_ratio_estimate" in rows:
        columns.append(_by_log_ratios(rows))
    columns += _counts(rows)
    remarks = pd.DataFrame(
        {
            "reason": rows["status"].map(reason).mask(is_ok, ""),
            "caution": is_cautioned.map({True: "⚠ caution", False: ""}),
            "average": rows["is_weighted"].map({True: "weighted average", False: ""}),
        }
    )
    if (remarks != "").any(axis=None):
        said = ["; ".join(filter(None, row)) for row in remarks.to_numpy()]
        columns.append(Column("Remarks", pd.Series(said, rows.index), host=0))
    kinds = _kinds(found=rows["found"], caution=is_cautioned, estimate=is_ok, refused=~is_ok)
    ranked = rows.index if "dose" in rows else strongest_first(rows).index
    about = rows.assign(kinds=kinds).loc[ranked.append(rows.index.difference(ranked))]
    return Grid(name, columns, about, saved)


def parts(table: pd.DataFrame, description: Any) -> Grid:
    """Each part's difference and verdict: the drivers first, and then by evidence."""
    differs, is_tested = table["q_differs"] <= FOUND, table["q_differs"].notna()
    drives, level = table["set"].fillna("") != "", percent(description.settings["level"])
    interval = table["ci_low"].map(signed) + " to " + table["ci_high"].map(signed)
    columns = [Column("Part", part_labels(table)), *_about(table, description)]
    columns += [
        Column.of("log2 fold change", table["log2_fold_change"], signed),
        Column(f"{level} interval", interval.where(is_tested, ""), table["ci_low"], len(columns)),
        Column.of("q", table["q_differs"], probability),
        Column("Verdict", table["verdict"], host=0),
    ]
    kinds = _kinds(found=differs | drives, estimate=is_tested, refused=~is_tested)
    about = table.assign(kinds=kinds, later=~drives).sort_values(["later", "p_differs"])
    about = about.head(MOST_ROWS)
    return Grid("parts", columns, about, table)


def overall(table: pd.DataFrame, description: Any) -> Grid:
    """The overall test of each outcome and subgroup."""
    is_ok, level = table["status"] == "ok", percent(description.settings["level"])
    value = table["measure"].fillna("") + table["explained"].map(" {:z.2f}".format)
    interval = table["ci_low"].map("{:z.2f} to ".format) + table["ci_high"].map("{:z.2f}".format)
    columns = [
        Column("Outcome", table["outcome"]),
        *_about(table.filter(["subgroup"]), description),
    ]
    columns += [
        Column("Out of sample", value.where(is_ok, "No estimate"), table["explained"]),
        Column(f"{level} interval", interval.where(is_ok, ""), table["ci_low"], len(columns)),
        Column.of("p", table["p_value"], probability, is_minor=True),
        Column.of("q", table["q_value"], probability),
    ]
    if (notes := table["note"].fillna("")).any():
        columns.append(Column("Remarks", notes, host=0))
    kinds = _kinds(found=table["q_value"] <= FOUND, estimate=is_ok, refused=~is_ok)
    return Grid(
        "overall", columns, table.assign(part="", kinds=kinds).sort_values("p_value"), table
    )


def plain(name: str, table: pd.DataFrame) -> Grid:
    """Any table, as it is."""
    columns = [
        Column.of(str(title), cells)
        if cells.dtype.kind in "fiu"
        else Column(str(title), cells.astype(object).fillna(""))
        for title, cells in table.items()
    ]
    return Grid(name, columns, table.filter(ABOUT).assign(part="", kinds="").head(MOST_ROWS), table)


def reason(status: str) -> str:
    return STATUS_WORDS.get(status, status.replace("_", " "))


def key_title(key: str, description: Any) -> str:
    """A subgroup goes by the name of its column."""
    return description.subgroup if key == "subgroup" and description.subgroup else key.title()


def _about(rows: pd.DataFrame, description: Any) -> list[Column]:
    keys = varying(rows, "outcome", "level", "learner")
    columns = [Column(key.title(), rows[key].fillna(""), host=0) for key in keys]
    if "subgroup" in rows:
        columns.append(Column("Subgroup", subgroup_words(rows, description), host=0))
    return columns


def _value_title(rows: pd.DataFrame, description: Any) -> str:
    if is_fold_change(rows):
        return rows["measure"].iloc[0]
    if rows["is_ratio"].any():
        ratio = capitalised(ratio_name(description))
        return ratio if rows["is_ratio"].all() else f"{ratio} or change"
    return "Change" if "p_change" in rows or (rows["step"] != "").any() else "Estimate"


def _by_log_ratios(rows: pd.DataFrame) -> Column:
    """The usual regression's estimate, as a ratio where the row's own value is one."""
    usual, is_ratio = rows["log_ratio_estimate"], rows["is_ratio"]
    values = usual.mask(is_ratio, np.exp(usual[is_ratio]))
    text = values.map(signed).mask(is_ratio, values.map(number))
    return Column("By log-ratios", text, values, is_minor=True)


def _counts(rows: pd.DataFrame) -> list[Column]:
    shown = {
        "prevalence_reference": ("Present in reference", "{:.0%}"),
        "prevalence_level": ("Present in level", "{:.0%}"),
        "n_cohorts": ("Cohorts", "{:,.0f}"),
        "i_squared": ("I²", "{:.0%}"),
        "n_moving": ("Samples", "{:,.0f}"),
    }
    return [
        Column.of(title, rows[key], style.format, is_minor=True)
        for key, (title, style) in shown.items()
        if key in rows and rows[key].notna().any()
    ]


def _kinds(**masks: pd.Series) -> list[str]:
    return [
        " ".join(kind for kind, applies in zip(masks, row, strict=True) if applies)
        for row in zip(*masks.values(), strict=True)
    ]


def _cells(column: pd.Series) -> list[str]:
    write = f"{{:.{_DIGITS}g}}".format if column.dtype.kind == "f" else inert
    return ["" if gap else write(cell) for cell, gap in zip(column, column.isna(), strict=True)]
