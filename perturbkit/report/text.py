"""A result in words and a short table."""

from typing import Any

import pandas as pd

from perturbkit.errors import listing
from perturbkit.report.rows import FOUND, part_labels

STATUS_WORDS = {
    "too_rare": "too few samples would change",
    "no_overlap": "no comparable samples on the other side",
    "not_identified": "the data cannot identify it",
    "constant_outcome": "the outcome does not vary where it would change",
    "unsupported": "beyond the range of the data",
    "not_estimated": "no standard error",
    "failed": "the fit failed",
}


def number(value: float) -> str:
    """Three significant digits, and a blank for a gap."""
    return "" if pd.isna(value) else f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.3g}"


def analysed(description: Any) -> list[str]:
    """Sentences on what went in, and on what was left out."""
    d = description
    outcomes = [
        name if levels is None else f"{name} (1 = {levels[1]}, 0 = {levels[0]})"
        for name, levels in d.outcomes.items()
    ]
    groups = (
        ""
        if d.n_groups is None
        else f" in {d.n_groups:,} groups ({d.group}); folds and errors go by group"
    )
    lines = [
        f"Outcome: {', '.join(outcomes[:8])}{' …' * (len(outcomes) > 8)}",
        f"{d.n_parts:,} parts, {d.n_samples:,} samples{groups}.",
    ]
    if adjusted := [
        *d.covariates,
        *["the log of each sample's total count (depth)"] * d.depth_adjusted,
    ]:
        lines.append(f"Adjusted for {', '.join(adjusted)}.")
    if "method" not in d.settings:
        lines.append(
            f"Estimator: {d.settings['estimator'].replace('_', ' ')}; "
            f"learner: {d.settings['learner']}."
        )
    lines += [
        f"Left out {len(ids):,} sample(s), {reason}: {listing(ids, 3)}."
        for reason, ids in d.left_out.items()
    ]
    return lines + d.notes


def tally(frame: pd.DataFrame) -> list[str]:
    """Sentences on how many rows have an estimate, and why the others have none."""
    answered, lines = frame["status"] == "ok", []
    if len(frame) > 1:
        found = (
            f"; {(frame['q_value'] <= FOUND).sum():,} have q ≤ {FOUND}"
            if frame["q_value"].notna().any()
            else ""
        )
        lines.append(f"{answered.sum():,} of {len(frame):,} effects were estimated{found}.")
    if len(frame) <= 3:
        return lines + [
            f"{row.effect} {row.name}: {row.note}".replace(" : ", ": ")
            for row in frame.itertuples()
            if row.note
        ]
    for status, rows in frame[~answered].groupby("status"):
        words = STATUS_WORDS.get(str(status), status)
        lines.append(
            f"No estimate for {len(rows):,} ({words}), "
            f"such as {rows['name'].iloc[0]}: {rows['note'].iloc[0]}"
        )
    if cautioned := int((answered & (frame["note"] != "")).sum()):
        lines.append(f"{cautioned:,} estimate(s) carry a caution in the column `note`.")
    return lines


def top_rows(frame: pd.DataFrame, level: float, most: int = 10) -> tuple[pd.DataFrame, int]:
    """The strongest rows as text, and how many of the columns are labels."""
    rows = frame[frame["status"] == "ok"]
    if len(rows) > most and "dose" not in frame:
        rows = (
            rows.assign(size=-rows["estimate"].abs())
            .sort_values(["p_value", "size"], kind="stable")
            .head(most)
        )
    labels = {"effect": rows["effect"], "part": part_labels(frame)[rows.index]}
    labels |= {
        key: rows[key]
        for key in ("outcome", "subgroup")
        if key in frame and frame[key].nunique() > (key == "outcome")
    }

    def span(low: str, high: str) -> list[str]:
        return [
            "" if pd.isna(a) else f"{number(a)} to {number(b)}"
            for a, b in zip(rows[low], rows[high], strict=True)
        ]

    shown = {"dose": rows["dose"].map(number)} if "dose" in frame else {}
    shown |= {
        "estimate": rows["estimate"].map(number),
        f"{100 * level:g}% interval": span("ci_low", "ci_high"),
    }
    shown |= {"p": rows["p_value"].map(number)} | (
        {"q": rows["q_value"].map(number)} if len(frame) > 1 else {}
    )
    if "p_adjusted" in frame:
        shown |= {
            "simultaneous": span("band_low", "band_high"),
            "adjusted p": rows["p_adjusted"].map(number),
        }
    shown["moving"] = rows["n_moving"].map(lambda count: "" if pd.isna(count) else f"{count:,.0f}")
    table = pd.DataFrame(labels | shown).astype(str)
    table = table.loc[:, (table != "").any()]
    return table, len(table.columns.intersection(list(labels)))


def summary(result: Any) -> str:
    """The whole summary as plain text."""
    frame = result.to_frame()
    table, _ = top_rows(frame, result.description.settings["level"])
    body = [table.to_string(index=False, max_colwidth=48), ""] if len(table) else []
    return "\n".join([*analysed(result.description), "", *body, *tally(frame)]).strip()
