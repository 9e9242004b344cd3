"""`stability`: does the answer depend on the learner?"""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

import attrs
import numpy as np
import pandas as pd

from perturbkit.api.analysis import screen
from perturbkit.api.display import StabilityDisplay
from perturbkit.api.keywords import EffectKeywords, takes_options
from perturbkit.api.options import Options
from perturbkit.api.result import Result
from perturbkit.errors import InputError

_TOP = 10


@attrs.frozen(eq=False, repr=False)
class Stability(StabilityDisplay):
    """The same analysis under several learners. `results` maps their names to results."""

    results: Mapping[str, Result]

    def to_frame(self) -> pd.DataFrame:
        """All the rows, with `learner`, and `rank` within that learner, effect and outcome."""
        frames = []
        for learner, result in self.results.items():
            frame = result.to_frame()
            strength = _evidence(frame).abs().groupby([frame["effect"], frame["outcome"]])
            frames.append(frame.assign(rank=strength.rank(ascending=False)))
            frames[-1].insert(0, "learner", learner)
        return pd.concat(frames)

    def agreement(self) -> pd.DataFrame:
        """A row for each effect and pair of learners, over the parts that both estimated.

        `estimate_correlation` is Pearson's, and `rank_correlation` Spearman's of the t statistics.
        `top_overlap` is the share of the ten strongest parts that they have in common, and
        `largest_gap` the largest difference between two estimates, in standard errors.
        """
        frame, rows = self.to_frame(), []
        for effect, own in frame[frame["status"] == "ok"].groupby("effect", sort=False):
            for first, second in itertools.combinations(self.results, 2):
                a, b = (own[own["learner"] == name] for name in (first, second))
                names = {"effect": effect, "first": first, "second": second}
                rows.append(names | _agreement(*a.align(b, "inner", axis=0)))
        return pd.DataFrame(rows)

    def __repr__(self) -> str:
        return self.agreement().round(2).to_string(index=False)


def _agreement(a: pd.DataFrame, b: pd.DataFrame) -> dict[str, Any]:
    """Of two learners' rows for the same parts."""
    pearson = spearman = overlap = np.nan
    if len(a) > 2:
        pearson = a["estimate"].corr(b["estimate"])
        spearman = _evidence(a).corr(_evidence(b), "spearman")
    if len(a) > _TOP:
        top_a, top_b = (set(rows.nsmallest(_TOP, "rank").index) for rows in (a, b))
        overlap = len(top_a & top_b) / _TOP
    gaps = (a["estimate"] - b["estimate"]).abs() / np.maximum(a["std_error"], b["std_error"])
    found_a, found_b = a["q_value"] <= 0.05, b["q_value"] <= 0.05
    return {
        "parts": len(a),
        "estimate_correlation": pearson,
        "rank_correlation": spearman,
        "top_overlap": overlap,
        "largest_gap": gaps.max(),
        "found_by_both": (found_a & found_b).sum(),
        "found_by_one": (found_a ^ found_b).sum(),
    }


def _evidence(frame: pd.DataFrame) -> pd.Series:
    """The t statistic, or the estimate itself for a method that has no standard errors."""
    return (frame["estimate"] / frame["std_error"]).where(
        frame["std_error"].notna(), frame["estimate"]
    )


@takes_options(without=["learner", "part"])
def stability(
    table: Any,
    outcome: Any,
    effects: Any = None,
    *,
    learners: Sequence[Any] | Mapping[str, Any] = ("default", "ridge", "boosting"),
    parts: Any = None,
    sets: Any = None,
    **options: Unpack[EffectKeywords],
) -> Stability:
    """Run `screen` with each learner, on the same folds.

    Args:
        table: Counts, shares or percentages, with samples in rows.
        outcome: As in `screen`.
        effects: As in `screen`.
        learners: Registered names or estimators, or a mapping from labels to them.
        parts: As in `screen`.
        sets: As in `screen`.
    """
    if not isinstance(learners, Mapping):
        learners = {
            learner if isinstance(learner, str) else repr(learner): learner for learner in learners
        }
    if len(learners) < 2 or options.pop("learner", None) is not None:
        raise InputError("Stability needs two or more `learners`, and no single `learner`.")
    made = {name: Options(learner=learner).learner for name, learner in learners.items()}
    folder, results = options.pop("checkpoint", None), {}
    for number, (name, learner) in enumerate(made.items()):
        own = options.copy()
        own["learner"], own["checkpoint"] = learner, folder and Path(folder, f"learner-{number}")
        results[name] = screen(table, outcome, effects, parts=parts, sets=sets, **own)
    return Stability(results)
