"""The result of `differential`, in words and a short table."""

from collections.abc import Iterator
from typing import Any

import attrs
import pandas as pd

from perturbkit.errors import listing
from perturbkit.report.rows import FOUND, part_labels, percent, varying
from perturbkit.report.text import number

_YARDSTICKS = {
    "typical": "Fold changes assume that the typical part is unchanged.",
    "total": "Fold changes are those of the shares.",
}


@attrs.frozen(eq=False)
class Summary:
    """A table of text whose first `n_labels` columns are labels, between lines of text."""

    table: pd.DataFrame
    n_labels: int
    before: list[str]
    after: list[str]

    def text(self) -> str:
        table = self.table.to_string(index=False, max_colwidth=40)
        return "\n".join([*self.before, "", table, "", *self.after])


def summarise(result: Any, top: int = 10) -> Summary:
    """What was compared, how many parts differ, and the `top` with the strongest evidence."""
    frame, description = result.to_frame(), result.description
    frame["name"] = part_labels(frame)
    before = [*analysed(description), "", *verdicts(frame)]
    rows = frame[frame["status"] == "ok"].sort_values("p_value", kind="stable").head(top)
    labels = rows[["name", *varying(frame, "exposure", "level", "subgroup")]]
    shown = fold_change_columns(rows, description.settings["level"]) | {
        "present": _pairs(rows["prevalence_reference"], rows["prevalence_level"], "{:.0%}".format),
        "share if present": _pairs(rows["share_reference"], rows["share_level"], _share),
    }
    table = labels.rename(columns={"name": "part"}).assign(**shown)
    sides = "reference → level" if (frame["reference"] != "").all() else "lower → upper half"
    after = [f"Pairs read {sides}.", *cautions(frame, description.settings["relative_to"])]
    return Summary(table, labels.shape[1], before, after)


def fold_change_columns(rows: pd.DataFrame, level: float) -> dict[str, Any]:
    """The estimates, intervals and q-values as text."""
    ends = rows["ci_low"], rows["ci_high"]
    return {
        "log2 fold": rows["log2_fold_change"].map(lambda change: f"{change:+#.3g}"),
        f"{percent(level)} interval": _pairs(*ends, "{:#.3g}".format, "to"),
        "q": rows["q_value"].map("{:.2g}".format),
    }


def analysed(description: Any) -> Iterator[str]:
    d = description
    groups = "" if d.n_groups is None else f" in {d.n_groups:,} groups ({d.group})"
    yield f"{d.n_parts:,} parts, {d.n_samples:,} samples{groups}."
    if d.within:
        yield f"Only differences within each {d.within} count."
    if d.weight:
        yield f"Weighted by {d.weight}."
    if d.covariates:
        yield f"Adjusted for {', '.join(d.covariates)}."
    for reason, ids in d.left_out.items():
        yield f"Left out {len(ids):,} sample(s), {reason}: {listing(ids, 3)}."
    yield from d.notes


def _comparisons(frame: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each comparison's title and rows."""
    for _, rows in frame.groupby(list(frame.filter(["exposure", "subgroup", "level"])), sort=False):
        first = rows.iloc[0]
        against = f" against {first['reference']}" if first["reference"] else ""
        where = f", in {first['subgroup']}" if "subgroup" in frame else ""
        yield f"{first['exposure']}, {first['level']}{against}{where}", rows


def verdicts(frame: pd.DataFrame) -> Iterator[str]:
    for title, rows in _comparisons(frame):
        tested = rows[rows["status"] == "ok"]
        found = tested.loc[tested["q_value"] <= FOUND, "log2_fold_change"]
        if tested.empty:
            yield f"{title}: no answer. {rows['note'].iloc[0]}"
        elif found.empty:
            yield f"{title}: none of {len(tested):,} parts differs at q ≤ {FOUND}."
        else:
            yield (
                f"{title}: {(found > 0).sum():,} of {len(tested):,} parts are higher and "
                f"{(found < 0).sum():,} lower (q ≤ {FOUND})."
            )
    if "q_joint" in frame:
        for exposure, rows in frame.dropna(subset="q_joint").groupby("exposure", sort=False):
            count = rows.loc[rows["q_joint"] <= FOUND, "part"].nunique()
            yield f"{exposure}, all levels together: {count:,} part(s) differ."


def cautions(frame: pd.DataFrame, relative_to: str) -> Iterator[str]:
    yield _YARDSTICKS[relative_to]
    firsts = {title: rows.iloc[0] for title, rows in _comparisons(frame[frame["status"] == "ok"])}
    if replaced := [title for title, row in firsts.items() if row["relative_to"] != relative_to]:
        yield (
            f"For {listing(replaced, 2)}, no part can be taken as typical. The fold changes are "
            "those of the shares."
        )
    if shifted := [title for title, row in firsts.items() if abs(row["yardstick_change"]) >= 1]:
        yield (
            f"For {listing(shifted, 2)}, the typical part's own share more than doubles or halves, "
            "so the directions rest on that assumption. For the shares themselves, give "
            '--relative-to total (in Python, relative_to="total").'
        )
    if rare := int((frame["status"] == "too_rare").sum()):
        yield f"{number(rare)} row(s) are too rare to test; they stay in the composition."


def _pairs(left: pd.Series, right: pd.Series, write: Any, between: str = "→") -> list[str]:
    return [f"{write(a)} {between} {write(b)}" for a, b in zip(left, right, strict=True)]


def _share(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g}%"
