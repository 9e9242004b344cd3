"""The HTML report, and the short display for notebooks."""

import base64
import functools
import io
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup

from perturbkit.io import atomic, run_record
from perturbkit.report import diagnostics, findings, methods, text
from perturbkit.report.rows import FOUND, ResultLike, percent, strongest_first, varying

__all__ = ["to_html"]

_ASSETS = Path(__file__).with_name("assets")
_LISTED, _LISTED_IF_NONE, _MOST_IDS = 10, 3, 200
# What keeps the file small: the rows that get diagnostics, and their points, each and in all.
_MOST_DETAILED, _MOST_POINTS, _POINTS_IN_ALL = 1500, 1500, 300_000
_STATISTICS = (
    "change low high estimate std_error p_value q_value p_adjusted band_low band_high "
    "r2_outcome r2_l robustness_value n_moving dose"
)


def to_html(
    result: ResultLike,
    path: str | PathLike[str] | None = None,
    *,
    record: Mapping[str, Any] | None = None,
) -> str:
    """The report: one page that needs no network. It is also written to `path`, if given.

    Args:
        result: From `screen`, `estimate`, `dose_response` or `baseline`.
        path: The file to write.
        record: The `command`, `versions`, `inputs` and `options` to show. By default, the
            installed versions and the result's settings.
    """
    description, frame = result.description, findings.worded(result)
    record = {**run_record(description.settings), **(record or {})}
    ranked, steps = strongest_first(frame), _steps(frame, description.steps)
    listed = _listed(ranked)
    paragraph = methods.paragraph(description, frame, steps, record["versions"]["perturbkit"])
    page = _template("report.html").render(
        description=description,
        outcomes=methods.joined(list(description.outcomes)),
        analysed=text.analysed(description),
        level=percent(description.settings["level"]),
        headline=findings.headline(frame),
        found=int((frame["q_value"] <= FOUND).sum()),
        listed=[(row, findings.sentence(row, description)) for row in listed.itertuples()],
        answered=len(ranked),
        steps=steps,
        dose_scale=findings.dose_scale(result.rows[0]) if hasattr(result, "rows") else "",
        dose_figure=_dose_figure(result) if "dose" in frame and len(ranked) else None,
        refused=[
            (text.STATUS_WORDS.get(str(status), status), rows)
            for status, rows in frame[frame["status"] != "ok"].groupby("status")
        ],
        pathless=int((ranked["n_undefined"] > 0).sum()),
        most_ids=_MOST_IDS,
        paragraph=paragraph,
        references=methods.references(paragraph),
        record=record,
        data=_data(result, frame, ranked),
    )
    if path is not None:
        with atomic(path) as temporary:
            # A file name that is not valid Unicode may be part of the command.
            temporary.write_text(page, encoding="utf-8", errors="backslashreplace")
    return page


def notebook_html(table: pd.DataFrame, n_labels: int, before: list[str], after: list[str]) -> str:
    """A table between lines of text, with no script or style sheet to disturb a notebook."""
    return _template("notebook.html").render(
        table=table, n_labels=n_labels, before=before, after=after
    )


def _listed(ranked: pd.DataFrame) -> pd.DataFrame:
    """The rows that get a sentence at the top of the page."""
    if "dose" in ranked:
        return ranked[ranked["dose"] != 0].sort_index().head(_LISTED)
    found = ranked[ranked["q_value"] <= FOUND]
    if len(ranked) <= _LISTED_IF_NONE or ranked["q_value"].isna().all():
        return ranked.head(_LISTED)
    return found.head(_LISTED) if len(found) else ranked.head(_LISTED_IF_NONE)


def _steps(frame: pd.DataFrame, phrases: Mapping[str, str]) -> dict[str, str]:
    """What one step of each effect is, for the effects that have only one kind of step."""
    steps = {}
    for effect, phrase in phrases.items():
        own = frame.loc[frame["effect"] == effect, "step"].unique()
        steps[effect] = own[0] if len(own) == 1 else phrase.replace("{part}", "a part")
    return {effect: step for effect, step in steps.items() if step}


def _data(result: ResultLike, frame: pd.DataFrame, ranked: pd.DataFrame) -> dict[str, Any]:
    """What the script shows. Text is stored once, however many rows repeat it."""
    words = frame.assign(part=frame["part"].astype(str), why=frame["status"].map(_why))
    keys = ["label", "part", "effect", "outcome", "why", "note"]
    keys += [key for key in ("subgroup",) if key in frame]
    codes, strings = pd.factorize(words[keys].fillna("").astype(str).to_numpy().ravel())
    numbers = {
        key: diagnostics.rounded(frame[key], 8) for key in _STATISTICS.split() if key in frame
    }
    detailed = ranked.head(_MOST_DETAILED)
    points = min(_MOST_POINTS, _POINTS_IN_ALL // max(1, len(detailed)))
    details = {}
    for row in detailed.itertuples():
        details[row.Index] = {"sentence": findings.sentence(row, result.description)}
        source = result.rows[row.Index] if hasattr(result, "rows") else None
        if source and source.estimate.details is not None and source.step.size:
            details[row.Index] |= diagnostics.packed(source, points) | {"step": source.step.size}
    order = np.r_[ranked.index, frame.index.difference(ranked.index)]
    return {
        "strings": strings.tolist(),
        "text": dict(zip(keys, codes.reshape(len(frame), -1).T.tolist(), strict=True)),
        "numbers": {k: v for k, v in numbers.items() if any(x is not None for x in v)},
        "varying": varying(frame, "outcome", "subgroup"),
        "order": (frame.index if "dose" in frame else order).tolist(),
        "details": details,
        "overlap": diagnostics.WORDS,
        "measure": "Estimate" if (frame["step"] == "").all() else "Change",
        "found": FOUND,
        "level": percent(result.description.settings["level"]),
    }


def _why(status: str) -> str:
    return "" if status == "ok" else text.STATUS_WORDS.get(status, status)


def _dose_figure(result: ResultLike) -> str:
    from matplotlib.figure import Figure

    from perturbkit.report.effect_plots import plot_dose

    outcomes, image = list(result.description.outcomes), io.BytesIO()
    figure = Figure((7, 4 * len(outcomes)), layout="constrained")
    for ax, outcome in zip(
        figure.subplots(len(outcomes), squeeze=False).flat, outcomes, strict=True
    ):
        plot_dose(result, ax=ax, outcome=outcome)
    figure.savefig(image, format="png", dpi=160, metadata={"Software": None})
    return base64.b64encode(image.getvalue()).decode()


@functools.cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.globals["asset"] = lambda name: Markup((_ASSETS / name).read_text("utf-8"))
    environment.filters["count"] = lambda value: f"{value:,}"
    return environment.get_template(name)
