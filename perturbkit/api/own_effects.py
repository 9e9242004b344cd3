"""What a screen's rows say of each part's own effect, with one sign for "more of it"."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from perturbkit.api.effect_rows import EffectRow
from perturbkit.findings.drivers.selection import Candidate
from perturbkit.perturbations import BinaryPerturbation, Perturbation

#: A row with a q-value this small is a driver too. The rows add what a search for a few parts
#: cannot hold, at little cost in false sets.
SURE_Q = 0.01


def own_effects(rows: Sequence[EffectRow], frame: pd.DataFrame, n_parts: int) -> pd.DataFrame:
    """The rows that move some `parts` against the rest, with the change for `more` of them."""
    signs: dict[str, float] = {}
    parts, oriented = {}, []
    for position, row in enumerate(rows):
        effect, name = row.effect, row.labels["effect"]
        if effect is None or not effect.keeps_rest or not 0 < len(effect.focus()) < n_parts:
            continue
        if name not in signs:
            signs[name] = _toward(effect, n_parts)
        parts[position] = tuple(effect.focus())
        oriented.append(signs[name])
    own = frame.iloc[list(parts)]
    return own[["effect", "p_value", "q_value"]].assign(
        parts=pd.Series(parts, dtype=object), more=own["change"] * np.array(oriented)
    )


def as_candidates(own: pd.DataFrame) -> list[Candidate]:
    """The surest rows, as sets that may be reported."""
    weight = 1 / max(own["p_value"].count(), 1)
    found = own[(own["q_value"] <= SURE_Q) & (own["more"] != 0)]
    return [
        Candidate(parts, int(np.sign(more)), p, weight)
        for parts, more, p in zip(found["parts"], found["more"], found["p_value"], strict=True)
    ]


def _toward(effect: Perturbation, n_parts: int) -> float:
    """+1 if the effect raises the share of its parts, and -1 if it lowers it."""
    inside = np.isin(np.arange(n_parts), effect.focus())
    shares = np.array([[0.01], [0.3], [0.9]])
    z = np.where(inside, shares / inside.sum(), (1 - shares) / (~inside).sum())
    step = 1.0 if isinstance(effect, BinaryPerturbation) else 1e-3
    moved = effect.among(np.zeros(len(z), dtype=int)).psi(z, step)
    return float(np.sign((moved - z)[:, inside].sum()))
