"""What each figure shows, apart from how it is drawn: the page and Matplotlib both draw these.

Only numbers in the same unit, for the same step, share a panel.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from perturbkit.report import answers
from perturbkit.report.measures import WHOLE, subgroup_words
from perturbkit.report.rows import (
    ABOUT,
    FOUND,
    capitalised,
    outcome_words,
    percent,
    strongest_first,
    with_labels,
)
from perturbkit.simplex import REST

# Okabe and Ito's colours. Series differ in their markers too, so colour is never the only cue.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
#: The columns whose values set panels apart.
KEYS = (*ABOUT, "effect", "amount", "learner")
FINDINGS = [f"q ≤ {FOUND}", f"q > {FOUND}"]
VERDICTS = ["Drives it", "In a set that drives it", "May drive it", "Only differs", "No evidence"]
_VERDICT_OF = {
    "drives": 0,
    "opposite": 0,
    "in_set": 1,
    "unconfirmed": 2,
    "accounted_for": 3,
    "differs": 3,
}
#: A group of more points than this is drawn small.
CROWD = 100
_SMALLEST_P = 1e-300


@attrs.frozen
class Axis:
    """`reference` is the value of no effect, where a line is drawn."""

    label: str
    is_log: bool = False
    reference: float | None = 0.0


@attrs.frozen(eq=False)
class Panel:
    """One pair of axes.

    Attributes:
        scope: The labels that all its rows share.
        points: Indexed as the rows that they show, the most telling first. The columns are `x`,
            `y`, `low`, `high`, `name`, `group` (a position in `groups`) and `is_notable`, or those
            that the figure needs.
        groups: The entries of its legend. In a scatter or a forest, the last is the background.
        threshold: The height from which a point is a finding.
    """

    title: str
    scope: dict[str, Any]
    x: Axis
    y: Axis | None
    points: pd.DataFrame
    groups: Sequence[str] = ()
    threshold: float | None = None


def forests(rows: pd.DataFrame, description: Any) -> list[Panel]:
    """Values with their intervals, the strongest first. Subgroups share an axis."""
    panels, level = [], percent(description.settings["level"])
    for scope, own in by_panel(strongest_first(rows), rows, without="subgroup"):
        names = _names(own)
        if "subgroup" in own:
            names += " · " + own["where"]
        if "dose" in own:
            names += own["dose"].map(" · dose {:g}".format)
        groups = FINDINGS if own["q_value"].notna().any() else []
        group = 1 - own["found"] if groups else 0
        points = own[["low", "high"]].assign(x=own["value"], name=names, group=group)
        axis = value_axis(own, f", with {level} interval" if own["low"].notna().any() else "")
        panels.append(Panel(title(own, with_subgroup=False), scope, axis, None, points, groups))
    return panels


def volcanoes(rows: pd.DataFrame, everything: pd.DataFrame) -> list[Panel]:
    """Evidence against size. `everything` is the whole result, which sets the threshold."""
    p, found = everything["p_value"], everything["found"]
    # Benjamini and Hochberg's cut for the findings made, or else for the first one to be.
    cut = np.fmax(FOUND * max(found.sum(), 1) / max(p.count(), 1), p[found].max())
    up, panels = Axis("Evidence, −log₁₀ p", reference=None), []
    for scope, own in by_panel(strongest_first(rows).dropna(subset="p_value"), rows):
        points = pd.DataFrame({"x": own["value"], "y": height(own["p_value"])}).assign(
            name=_names(own), group=1 - own["found"], is_notable=True
        )
        panels.append(Panel(title(own), scope, value_axis(own), up, points, FINDINGS, height(cut)))
    return panels


def differences_against_effects(
    parts: pd.DataFrame, rows: pd.DataFrame, description: Any
) -> list[Panel]:
    """Each part's fold change against its own effect, indexed as `parts`.

    The effect is in standard errors, or the noise of the rare parts would dwarf the drivers. Up is
    always "more of the part goes with more of the outcome", for a removal too.
    """
    keys = ["part", *(key for key in ABOUT if key in parts)]
    parts = parts.assign(position=parts.index, **parts[keys[1:]].fillna("")).astype({"part": str})
    known = parts.dropna(subset="log2_fold_change").drop(columns=["name", "ci_low", "ci_high"])
    both = strongest_first(rows).astype({"part": str}).merge(known, on=keys).set_index("position")
    panels = []
    for scope, own in by_panel(both, rows):
        if (more := own.get(f"more_by_{scope['effect']}")) is None:
            continue
        [higher] = answers.goes_with(own.head(1).assign(direction=1), description)
        up = Axis(f"Own effect, in standard errors\nUp: more goes with {higher}")
        evidence = np.sign(more) * (own["estimate"] / own["std_error"]).abs()
        group = own["code"].map(_VERDICT_OF).fillna(len(VERDICTS) - 1).astype(int)
        points = pd.DataFrame({"x": own["log2_fold_change"], "y": evidence}).assign(
            name=own["label"], group=group, is_notable=group < len(VERDICTS) - 1
        )
        # Each kind of verdict takes its turn, so that a large set does not get all the names.
        points = points.iloc[np.lexsort([own["p_differs"], group])]
        turn = points.groupby("group").cumcount()
        points = points.iloc[np.lexsort([turn, ~points["is_notable"]])]
        across = Axis(f"log2 fold change, {_contrast(own, scope, description)}")
        panels.append(Panel(title(own), scope, across, up, points, VERDICTS))
    return sorted(panels, key=lambda panel: panel.points["group"].min())


def pairs(rows: pd.DataFrame, x: str, y: str) -> list[Panel]:
    """The value of one effect against that of another, part by part."""
    panels = []
    for scope, own in by_panel(strongest_first(rows), rows, without="effect"):
        first, second = (own[own["effect"] == effect] for effect in (x, y))
        both = first.merge(second, on="label", suffixes=("", "_y"))
        if both.empty:
            continue
        both = both.iloc[np.argsort(np.fmin(both["p_value"], both["p_value_y"]), kind="stable")]
        names = [side["doing"].iloc[0] for side in (first, second)]
        across, up = (
            attrs.evolve(axis, label=f"{name}\n{axis.label}")
            for name, axis in zip(names, map(value_axis, (first, second)), strict=True)
        )
        group = 3 - 2 * both["found"] - both["found_y"]
        marked = _names(both.assign(is_weighted=both["is_weighted"] | both["is_weighted_y"]))
        points = pd.DataFrame({"x": both["value"], "y": both["value_y"], "name": marked})
        groups = [*(f"{FINDINGS[0]} {side}" for side in ("both ways", "across", "up")), FINDINGS[1]]
        points = points.assign(group=group, is_notable=group < 3)
        panels.append(Panel(first["where"].iloc[0], scope, across, up, points, groups))
    return panels


def _contrast(own: pd.DataFrame, scope: Mapping[str, Any], description: Any) -> str:
    name = scope["outcome"]
    if scope["level"]:
        return f"where {name} is {scope['level']}"
    alone = attrs.evolve(description, outcomes={name: description.outcomes[name]})
    return answers.contrast(own.drop(columns="level"), alone)


def explained(overall: pd.DataFrame, description: Any) -> list[Panel]:
    """What the composition predicts out of sample, on the whole range of each measure."""
    tested = overall[overall["status"] == "ok"].sort_values("p_value", kind="stable")
    panels, level = [], percent(description.settings["level"])
    for measure, own in tested.groupby("measure", sort=False):
        names = own["outcome"]
        if "subgroup" in own:
            names = names + " · " + subgroup_words(own, description)
        points = pd.DataFrame({"x": own["explained"], "low": own["ci_low"], "high": own["ci_high"]})
        points = points.assign(name=names, group=1 - (own["q_value"] <= FOUND))
        chance = 0.5 if measure == "AUC" else 0.0
        label = f"{measure} out of sample, {level} interval ({chance:g}: chance; 1: perfect)"
        panels.append(Panel("", {}, Axis(label, reference=chance), None, points, FINDINGS))
    return panels


def dose_curves(rows: pd.DataFrame, description: Any, heading: str) -> list[Panel]:
    """The mean outcome by dose, or the ratio where there is no mean, with the band over all doses.

    Doses that have no estimate stay, with no `y`.
    """
    panels, level = [], percent(description.settings["level"])
    for scope, own in by_panel(rows, rows, without="subgroup"):
        first = own.iloc[0]
        if "mean_outcome" in own:
            points = own[["mean_outcome", "mean_low", "mean_high"]]
            words = outcome_words(description, first["outcome"], first["level"])
            is_plain = words == first["outcome"]
            up = Axis(f"Mean {words}" if is_plain else capitalised(words), reference=None)
        else:
            points, up = _banded(own), value_axis(own)
        group, groups = pd.factorize(own["where"].where(own["where"] != "", "Estimate"))
        points = points.set_axis(["y", "low", "high"], axis=1).assign(x=own["dose"], group=group)
        # Where the effect has words of its own, they say what a dose means.
        along = "" if first["effect"] in description.steps else f" of {first['effect']}"
        part = f" for {first['label']}" if first["label"] else ""
        across = Axis(f"Dose{along}{part} (0: as observed)")
        spread = "interval" if "n_cohorts" in own else "simultaneous band"
        up = attrs.evolve(up, label=f"{up.label}\nwith {level} {spread}")
        panels.append(Panel(heading, scope, across, up, points, list(groups)))
    return panels


def heat_maps(rows: pd.DataFrame) -> list[Panel]:
    """A reallocation's sources against its targets, at one amount."""
    panels, across, down = [], Axis("To", reference=None), Axis("From", reference=None)
    for scope, own in by_panel(rows, rows):
        points = pd.DataFrame({"x": own["target"].astype(str), "y": own["source"].astype(str)})
        points = points.assign(value=own["value"], shade=own["estimate"], is_notable=own["found"])
        heading = f"{title(own)}: {own['measure'].iloc[0]}"
        panels.append(Panel(heading, scope, across, down, points))
    return panels


def gain_curves(rows: pd.DataFrame, **sides: Any) -> list[Panel]:
    """For each target of a reallocation, the change as it gains from each source or loses to it.

    `sides` may name the `target` and `source` parts to keep.
    """
    panels = []
    for scope, same in by_panel(rows, rows, without="amount"):
        up = value_axis(same)
        gains = _banded(same).set_axis(["y", "low", "high"], axis=1)
        gains = _with_losses(gains.join(same[["amount", "source", "target"]]))
        start = gains.assign(amount=0.0, y=up.reference, low=up.reference, high=up.reference)
        every = pd.concat([gains, start]).drop_duplicates(["source", "target", "amount"])
        targets = sides.get("target", list(set(same["target"]) - {REST}) or REST)
        every = with_labels(every, {**sides, "target": targets})
        group, sources = pd.factorize(every["source"])
        every = every.assign(group=group).rename(columns={"amount": "x"})
        for target in in_table_order(same, every["target"]):
            heading = " · ".join(filter(None, [same["where"].iloc[0], f"{target} in exchange for"]))
            points = every[every["target"] == target].drop(columns=["source", "target"])
            points, across = points.sort_values("x"), Axis(f"Amount added to {target}")
            panels.append(Panel(heading, scope, across, up, points, list(map(str, sources))))
    return panels


def in_table_order(moves: pd.DataFrame, parts: pd.Series) -> list[Any]:
    """The distinct `parts` in the order that a reallocation's rows have them, the rest last."""
    everyone = pd.concat([moves["source"], moves["target"]]).drop_duplicates()
    return sorted(everyone[everyone.isin(parts)], key=lambda part: part == REST)


def _with_losses(gains: pd.DataFrame) -> pd.DataFrame:
    """Each move from its other side too: a gain from a part is that part's loss."""
    losses = gains.assign(source=gains["target"], target=gains["source"], amount=-gains["amount"])
    return pd.concat([gains, losses])


def _banded(rows: pd.DataFrame) -> pd.DataFrame:
    """The value with its simultaneous band, or with its interval where pooling has left none."""
    if "band_low" not in rows:
        return rows[["value", "low", "high"]]
    band = rows[["estimate", "band_low", "band_high"]]
    return np.exp(band) if rows["is_ratio"].any() else band


def by_panel(
    rows: pd.DataFrame, in_order: pd.DataFrame, without: str = ""
) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """The labels and the rows of each panel, in the order that `in_order` first has them."""
    keys = [key for key in KEYS if key in rows and key != without]
    groups = dict(iter(rows.groupby(keys, sort=False)))
    for values in in_order[keys].drop_duplicates().itertuples(index=False, name=None):
        if values in groups:
            yield dict(zip(keys, values, strict=True)), groups[values]


def title(rows: pd.DataFrame, with_subgroup: bool = True) -> str:
    first = rows.iloc[0]
    words = [first["doing"], first["where"] if with_subgroup else "", first.get("learner", "")]
    return " · ".join(filter(None, words))


def value_axis(rows: pd.DataFrame, more: str = "") -> Axis:
    is_ratio, weighted = bool(rows["is_ratio"].iloc[0]), rows["is_weighted"]
    label = rows["measure"].iloc[0] + more
    if weighted.any():
        label += "\nWeighted average" if weighted.all() else "\n† weighted average"
    return Axis(label, is_ratio, float(is_ratio))


def _names(rows: pd.DataFrame) -> pd.Series:
    """Where only some rows are weighted averages, they get the mark that `value_axis` explains."""
    names = rows["label"].where(rows["label"] != "", WHOLE)
    return names.mask(rows["is_weighted"] & ~rows["is_weighted"].all(), names + " †")


def height(p: Any) -> Any:
    return -np.log10(np.maximum(p, _SMALLEST_P))
