"""A result in words and a short table."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from perturbkit.errors import listing
from perturbkit.report.rows import FOUND, part_labels, percent, varying

STATUS_WORDS = {
    "too_rare": "too few samples would change",
    "no_overlap": "no comparable samples on the other side",
    "not_identified": "the data cannot identify it",
    "constant_outcome": "the outcome does not vary where it would change",
    "unsupported": "beyond the range of the data",
    "not_estimated": "no standard error",
    "too_few_cohorts": "fewer than two cohorts have one",
    "failed": "the fit failed",
}

_WIDEST_CELL = 72
_OUTCOMES_NAMED = 8
#: This few rows are each spelled out, and shown as estimated rather than for a stated step.
_FEW_ROWS = 3


class Heading(NamedTuple):
    """A line whose first words stand out."""

    title: str
    rest: str

    def __str__(self) -> str:
        return f"{self.title} {self.rest}".strip()


class TextTable(NamedTuple):
    """Cells as text. The first `n_labels` columns are words, and the rest numbers."""

    cells: pd.DataFrame
    n_labels: int

    @classmethod
    def of(cls, labels: Mapping[str, Any], numbers: Mapping[str, Any]) -> "TextTable":
        """Columns that are blank throughout are left out."""
        cells = pd.DataFrame({**labels, **numbers}).astype(str)
        cells = cells.loc[:, (cells != "").any()]
        return cls(cells, len(cells.columns.intersection(list(labels))))

    def __str__(self) -> str:
        columns = []
        for position, (name, cells) in enumerate(self.cells.items()):
            texts = [str(name), *cells]
            texts = [t if len(t) <= _WIDEST_CELL else t[: _WIDEST_CELL - 1] + "…" for t in texts]
            pad = str.ljust if position < self.n_labels else str.rjust
            columns.append([pad(text, max(map(len, texts))) for text in texts])
        return "\n".join("   " + "  ".join(row) for row in zip(*columns, strict=True))


Block = str | Heading | TextTable


def number(value: float) -> str:
    """Three significant digits, and a blank for a gap."""
    if pd.isna(value):
        return ""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.3g}"


def spans(lows: Iterable[float], highs: Iterable[float]) -> list[str]:
    """Intervals as text, and a blank where there is none."""
    pairs = zip(lows, highs, strict=True)
    return ["" if pd.isna(low) else f"{number(low)} to {number(high)}" for low, high in pairs]


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def ratio_name(description: Any) -> str:
    """What the exponential of an effect is called, such as "odds ratio"; blank if none is a log."""
    scales = dict.fromkeys(s for s in description.scales.values() if s.startswith("log_"))
    names = " or ".join(scale.removeprefix("log_").replace("_", " ") for scale in scales)
    return names and f"{names} ratio"


def _outcome(name: str, description: Any) -> str:
    levels = description.outcomes[name]
    if name in description.events:
        return f"{name} (time to an event; {counted(description.events[name], 'event')})"
    if levels is None:
        return name
    coding = f"1 = {levels[1]}, 0 = {levels[0]}" if len(levels) == 2 else ", ".join(levels)
    return f"{name} ({coding})"


def _design(d: Any) -> str:
    clauses = [f"{d.n_parts:,} parts, {d.n_samples:,} samples"]
    if d.n_groups is not None:
        clauses[0] += f" in {d.n_groups:,} groups ({d.group})"
        clauses.append("errors go by group")
    if d.within:
        clauses.append(f"only differences within each {d.within} count")
    if d.weight:
        clauses.append(f"weighted by {d.weight}")
    if d.subgroup:
        clauses.append(f"each {d.subgroup} on its own")
    return "; ".join(clauses) + "."


def analysed(description: Any) -> list[str]:
    """Sentences on what went in, and on what was left out."""
    d, ratio = description, ratio_name(description)
    outcomes = ", ".join(_outcome(name, d) for name in list(d.outcomes)[:_OUTCOMES_NAMED])
    if len(d.outcomes) > _OUTCOMES_NAMED:
        outcomes += " …"
    if ratio:
        outcomes += f"; each estimate is a log {ratio}"
    lines = [f"Outcome: {outcomes}", *samples_used(d)]
    if "method" not in d.settings:
        lines.append(
            f"Estimator: {d.settings['estimator'].replace('_', ' ')}; "
            f"learner: {d.settings['learner']}."
        )
    return lines + remarks(d)


def samples_used(description: Any) -> list[str]:
    """Sentences on the samples, their design, and what was adjusted for."""
    adjusted = list(description.covariates)
    if description.depth_adjusted:
        adjusted.append("the log of each sample's total count (depth)")
    lines = [_design(description)]
    return [*lines, f"Adjusted for {', '.join(adjusted)}."] if adjusted else lines


def remarks(description: Any) -> list[str]:
    """Sentences on what was left out or assumed."""
    return [
        f"Left out {len(ids):,} sample(s), {reason}: {listing(ids, 3)}."
        for reason, ids in description.left_out.items()
    ] + description.notes


def tally(frame: pd.DataFrame, brief: bool = False) -> list[str]:
    """Sentences on how many rows have an estimate, and why the others have none."""
    answered, lines = frame["status"] == "ok", []
    if len(frame) > 1:
        count, found = (frame["q_value"] <= FOUND).sum(), ""
        if frame["q_value"].notna().any():
            found = f"; {count:,} {'has' if count == 1 else 'have'} q ≤ {FOUND}"
        lines.append(f"{answered.sum():,} of {len(frame):,} effects were estimated{found}.")
    if "q_joint" in frame:
        joint = frame.drop_duplicates(["effect", "part", *varying(frame, "outcome", "subgroup")])
        lines.append(f"Over all levels together: {(joint['q_joint'] <= FOUND).sum():,}.")
    if len(frame) <= _FEW_ROWS:
        return lines + [
            f"{row.effect} {row.name}: {row.note}".replace(" : ", ": ")
            for row in frame.itertuples()
            if row.note
        ]
    if brief:
        if missing := int((~answered).sum()):
            lines.append(f"No estimate for {missing:,}: `note` says why.")
        return lines
    for status, rows in frame[~answered].groupby("status"):
        words = STATUS_WORDS.get(str(status), status)
        lines.append(
            f"No estimate for {len(rows):,} ({words}), "
            f"such as {rows['name'].iloc[0]}: {rows['note'].iloc[0]}"
        )
    if cautioned := int((answered & (frame["note"] != "")).sum()):
        lines.append(f"{cautioned:,} estimate(s) carry a caution in the column `note`.")
    return lines


def top_rows(frame: pd.DataFrame, level: float, most: int = 10, ratio: str = "") -> TextTable:
    """The strongest rows. `ratio` names the ratios, if the frame has any."""
    rows = frame[frame["status"] == "ok"]
    if len(rows) > most and "dose" not in frame:
        rows = (
            rows.assign(size=-rows["estimate"].abs())
            .sort_values(["p_value", "size"], kind="stable")
            .head(most)
        )
    labels = {"effect": rows["effect"], "part": part_labels(frame)[rows.index]}
    labels |= {key: rows[key].fillna("") for key in varying(frame, "outcome", "level")}
    labels |= {"subgroup": rows["subgroup"]} if "subgroup" in frame else {}

    name, values = "estimate", rows[["estimate", "ci_low", "ci_high"]].to_numpy()
    if _by_step(frame):
        name, values = "change", _with_interval(rows, "change")
        if "ratio" in frame and (is_ratio := rows["ratio"].notna()).any():
            ratio = f"ratio of {ratio}s" if ratio and "p_change" in frame else ratio
            name = (ratio or "ratio") + ("" if is_ratio.all() else " or change")
            values[is_ratio] = _with_interval(rows[is_ratio], "ratio")
    shown: dict[str, Any] = {"dose": rows["dose"].map(number)} if "dose" in frame else {}
    shown[name] = list(map(number, values[:, 0]))
    shown[f"{percent(level)} interval"] = spans(values[:, 1], values[:, 2])
    p_values = {"p": "p_value"} | ({"q": "q_value"} if len(frame) > 1 else {})
    p_values |= {"joint p": "p_joint"} if "p_joint" in frame else {}
    shown |= {title: rows[column].map(number) for title, column in p_values.items()}
    if "p_adjusted" in frame:
        shown["simultaneous"] = spans(rows["band_low"], rows["band_high"])
        shown["adjusted p"] = rows["p_adjusted"].map(number)
    if "n_moving" in frame:
        shown["moving"] = rows["n_moving"].map(lambda n: "" if pd.isna(n) else f"{n:,.0f}")
    return TextTable.of(labels, shown)


def steps(frame: pd.DataFrame, shown: TextTable, description: Any) -> list[str]:
    """Sentences on the step that each of the effects shown is stated for."""
    rows = frame.loc[shown.cells.index]
    if "step" not in frame or "dose" in frame:
        return []
    weighted = _weighted_averages(rows)
    if _by_step(frame):
        phrases = {effect: description.steps.get(effect) for effect in rows["effect"]}
        return [
            f"{effect} is for {phrase.replace('{part}', 'the part')}."
            for effect, phrase in phrases.items()
            if phrase
        ] + weighted
    lines = []
    for _, row in rows[rows["step"] != ""].head(_FEW_ROWS).iterrows():
        column = "ratio" if pd.notna(row.get("ratio")) else "change"
        name = ratio_name(description) if column == "ratio" else column
        [span] = spans([row[f"{column}_low"]], [row[f"{column}_high"]])
        value = f"{number(row[column])} ({span})" if span else number(row[column])
        lines.append(f"For {row['step']}, the {name} is {value} among the samples that move.")
    return lines + weighted


def _weighted_averages(rows: pd.DataFrame) -> list[str]:
    count = int((rows["average"] == "weighted").sum()) if "average" in rows else 0
    if not count:
        return []
    verb = "is an average that weights" if count == 1 else "are averages that weight"
    return [f"{count} of these {verb} samples by how freely they vary."]


def _by_step(frame: pd.DataFrame) -> bool:
    """Whether to show the change for a stated step. Bands and doses are on the estimate's scale."""
    if "change" not in frame or "p_adjusted" in frame:
        return False
    has_steps = "step" in frame and "dose" not in frame and (frame["step"] != "").any()
    return "ratio" in frame or "p_change" in frame or (has_steps and len(frame) > _FEW_ROWS)


def _with_interval(rows: pd.DataFrame, column: str) -> Any:
    return rows[[column, f"{column}_low", f"{column}_high"]].to_numpy(float, copy=True)
