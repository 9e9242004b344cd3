"""What the plots and the page need of a result, and how they name and order its rows."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import pandas as pd

from perturbkit.errors import unknown
from perturbkit.study import Outcome

#: A row counts as a finding up to this false discovery rate.
FOUND = 0.05
#: The columns that say which outcome a row is about, and in which samples.
ABOUT = ("outcome", "level", "subgroup")


class ResultLike(Protocol):
    """The part of `perturbkit.Result` that is shown."""

    @property
    def description(self) -> Any: ...

    @property
    def rows(self) -> list[Any]: ...

    def to_frame(self) -> pd.DataFrame: ...

    def tables(self) -> dict[str, pd.DataFrame]: ...

    def find(self, selector: Any = None, **labels: Any) -> int: ...

    def residuals(self, selector: Any = None, **labels: Any) -> pd.DataFrame: ...


def part_labels(frame: pd.DataFrame) -> pd.Series:
    """Each row's short name, with the part's own label where several parts share that name."""
    names, parts = frame["name"].astype(str), frame["part"].astype(str)
    shared = parts.groupby(names.to_numpy()).transform("nunique") > 1
    return pd.Series(
        [
            name if not clash else part if name in part else f"{name} ({part})"
            for name, part, clash in zip(names, parts, shared, strict=True)
        ],
        frame.index,
        dtype=object,
    )


def varying(frame: pd.DataFrame, *keys: str) -> list[str]:
    """Those of the columns that tell rows apart."""
    return [key for key in keys if key in frame and frame[key].nunique() > 1]


def select(frame: pd.DataFrame, labels: Mapping[str, Any]) -> pd.DataFrame:
    """`with_labels`, and a column `label` that names each row's part."""
    if "label" not in frame:
        frame = frame.assign(label=part_labels(frame))
    return with_labels(frame, labels)


def with_labels(frame: pd.DataFrame, labels: Mapping[str, Any]) -> pd.DataFrame:
    """The rows that have these labels, each one value or a list."""
    for key, wanted in labels.items():
        if key not in frame:
            raise unknown("column", key, frame.columns)
        columns = frame[["part", "name"] if key == "part" else [key]].astype(str)
        values = [str(v) for v in (wanted if pd.api.types.is_list_like(wanted) else [wanted])]
        for value in values:
            if not (columns == value).any(axis=None):
                raise unknown(key, value, dict.fromkeys(columns.to_numpy().ravel()))
        frame = frame[columns.isin(values).any(axis=1)]
    return frame


def strongest_first(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows that have an estimate, by p-value, or by size where a method gives none."""
    rows = frame[(frame["status"] == "ok") & frame["estimate"].notna()]
    ordered = rows.assign(smallness=-rows["estimate"].abs())
    return ordered.sort_values(["p_value", "smallness"], kind="stable").drop(columns="smallness")


def with_tests_of_changes(frame: pd.DataFrame) -> pd.DataFrame:
    """Differences as they are shown: by their changes, which have tests of their own."""
    tests = {"p_value": "p_change", "q_value": "q_change", "p_any_difference": "p_any_change"}
    return frame.assign(**{name: frame[own] for name, own in tests.items() if own in frame})


def scale_of(description: Any, outcome: str) -> str:
    """The scale in words, such as "log odds"; blank for a plain difference."""
    scale = description.scales.get(outcome, Outcome.scale)
    return "" if scale == Outcome.scale else scale.replace("_", " ")


def event_words(description: Any, outcome: str, level: str | None = None) -> str:
    """What a probability, odds or a hazard is of, as in "that status is case"."""
    levels = description.outcomes.get(outcome)
    if outcome in description.events:
        return f"of the event ({outcome})"
    if level or (levels and len(levels) == 2):
        return f"that {outcome} is {level or levels[1]}"
    return f"of a higher {outcome}"


def outcome_words(description: Any, outcome: str, level: str | None = None) -> str:
    """What an effect on this outcome is measured in."""
    scale = scale_of(description, outcome)
    if not (scale or description.outcomes.get(outcome)):
        return outcome
    return f"the {scale or 'probability'} {event_words(description, outcome, level)}"


def capitalised(words: str) -> str:
    return words[:1].upper() + words[1:]


def joined(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def named_outcomes(names: Sequence[str], most: int) -> str:
    """The names, or beyond `most` of them, their number."""
    return joined(names) if len(names) <= most else f"{len(names):,} outcomes"


def percent(level: float) -> str:
    return f"{100 * level:g}%"
