"""The result of `differential`, in words and a short table."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from perturbkit.errors import listing
from perturbkit.report import text
from perturbkit.report.rows import FOUND, part_labels, percent, varying
from perturbkit.report.text import Block, TextTable

_YARDSTICKS = {
    "typical": "Fold changes assume that the typical part is unchanged.",
    "total": "Fold changes are those of the shares.",
}


def blocks(result: Any, most: int = 10) -> Iterator[Block]:
    """What was compared, how many parts differ, and the `most` with the strongest evidence."""
    frame, description = result.to_frame(), result.description
    yield from analysed(description)
    yield ""
    yield from verdicts(frame)
    rows = frame[frame["status"] == "ok"].sort_values("p_value", kind="stable").head(most)
    if len(rows):
        labels = {"part": part_labels(frame)[rows.index]}
        labels |= {key: rows[key] for key in varying(frame, "exposure", "level", "subgroup")}
        yield TextTable.of(labels, _numbers(rows, description.settings["level"]))
        sides = "reference → level" if (frame["reference"] != "").all() else "lower → upper half"
        yield f"Pairs read {sides}."
    yield from cautions(frame, description.settings["relative_to"])


def analysed(description: Any) -> list[str]:
    return text.samples_used(description) + text.remarks(description)


def _numbers(rows: pd.DataFrame, level: float) -> dict[str, Any]:
    ends = rows["ci_low"], rows["ci_high"]
    return {
        "log2 fold": rows["log2_fold_change"].map("{:+#.3g}".format),
        f"{percent(level)} interval": _pairs(*ends, "{:#.3g}".format, "to"),
        "q": rows["q_value"].map("{:.2g}".format),
        "present": _pairs(rows["prevalence_reference"], rows["prevalence_level"], "{:.0%}".format),
        "share if present": _pairs(rows["share_reference"], rows["share_level"], _share),
    }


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
        yield f"{rare:,} row(s) are too rare to test; they stay in the composition."


def _pairs(left: pd.Series, right: pd.Series, write: Any, between: str = "→") -> list[str]:
    return [f"{write(a)} {between} {write(b)}" for a, b in zip(left, right, strict=True)]


def _share(share: float) -> str:
    """To two digits. A part that one side lacks has no share there."""
    return "none" if pd.isna(share) else f"{float(f'{100 * share:.2g}'):g}%"
