"""What the study scripts share: their command line, and tables as Markdown."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from perturbkit.report.text import number

Tables = dict[str, pd.DataFrame]


def with_interval(frame: pd.DataFrame) -> pd.Series:
    """Each row as "estimate (low, high)", or as its status if it has no estimate."""
    texts = [
        f"{row.estimate:.3f} ({row.ci_low:.3f}, {row.ci_high:.3f})"
        if pd.notna(row.estimate)
        else str(row.status).replace("_", " ")
        for row in frame.itertuples()
    ]
    return pd.Series(texts, frame.index)


def markdown(frame: pd.DataFrame) -> str:
    """A table in which `estimate`, `ci_low` and `ci_high` make one column."""
    if "ci_low" in frame:
        frame = frame.assign(estimate=with_interval(frame))
        frame = frame.drop(columns=["ci_low", "ci_high", "status"], errors="ignore")
        frame = frame.rename(columns={"estimate": "estimate (95% interval)"})
    cells = frame.map(lambda cell: number(cell) if isinstance(cell, float) else str(cell))
    rows = [[str(name).replace("_", " ") for name in frame], ["---"] * frame.shape[1]]
    rows += cells.to_numpy().tolist()
    return "".join(
        f"| {' | '.join(cell.replace('|', '&#124;') for cell in row)} |\n" for row in rows
    )


def save(axes: Any, path: Path) -> None:
    axes.figure.savefig(path, dpi=110)


def main(study: Callable[[Path, bool, Path | None], Tables], about: str | None) -> None:
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("data", type=Path, help="where the data are")
    parser.add_argument("--quick", action="store_true", help="smaller models and fewer parts")
    parser.add_argument("--output", type=Path, help="a folder for the tables and figures")
    given = parser.parse_args()
    if not given.data.exists():
        parser.error(f"{given.data} does not exist")
    if given.output:
        given.output.mkdir(parents=True, exist_ok=True)
    for name, frame in study(given.data, given.quick, given.output).items():
        print(name, markdown(frame), sep="\n")
        if given.output:
            (given.output / f"{name}.txt").write_text(markdown(frame), encoding="utf-8")
