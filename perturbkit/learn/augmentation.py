"""An augmented table, for training a model elsewhere."""

from typing import Any

import attrs
import numpy as np
import pandas as pd

from perturbkit import defaults
from perturbkit.errors import listing
from perturbkit.learn.labelled import label, remarks
from perturbkit.learn.synthesis import Method, as_augmenter, check_amounts, generator, synthesise
from perturbkit.simplex import Array

#: A row's IDs and details take about as much memory as this many shares.
_CELLS_OF_DETAILS = 40


@attrs.frozen(eq=False)
class Augmentation:
    """Real samples and then synthetic ones.

    Attributes:
        table: Their shares.
        outcome: Their classes, as text, or their numbers.
        details: Their `sample_weight`, whether they are `synthetic`, and the IDs `parent_1` and
            `parent_2` that they were made from.
        classes: The classes, or None for a numeric outcome.
        left_out: The IDs of the samples not used, by reason.
        notes: What was left out of the input, or assumed about it.
    """

    table: pd.DataFrame
    outcome: pd.Series
    details: pd.DataFrame
    classes: list[str] | None
    left_out: dict[str, list[Any]]
    notes: list[str]

    def to_frame(self) -> pd.DataFrame:
        """Outcome, details and shares side by side. A name that is taken gets an underscore."""
        taken, names = set(map(str, self.table.columns)), []
        for name in map(str, [self.outcome.name, *self.details, self.table.index.name or "sample"]):
            while name in taken:
                name += "_"
            taken.add(name)
            names.append(name)
        front = pd.concat([self.outcome, self.details], axis=1).set_axis(names[:-1], axis=1)
        return pd.concat([front, self.table], axis=1).rename_axis(names[-1])


def augment(
    table: Any,
    outcome: Any,
    method: Method = defaults.AUGMENTER,
    *,
    factor: int = defaults.WRITTEN_FACTOR,
    synthetic_share: float = defaults.SYNTHETIC_SHARE,
    numeric: bool | None = None,
    seed: int = defaults.SEED,
) -> Augmentation:
    """Add synthetic samples to a table. Set any test samples aside first.

    Args:
        table: Counts, shares or percentages, with samples in rows.
        outcome: Classes or numbers, matched to the table by sample ID.
        method: The name of an augmenter or an effect, or an instance of either.
        factor: Synthetic samples for each real one.
        synthetic_share: Their share of the total weight. A real sample weighs 1.
        numeric: Whether the outcome is a quantity. By default numbers are, unless they take two
            values, or at most ten whole ones. More whole ones that repeat are never averaged.
        seed: The same seed gives the same samples.
    """
    real = label(table, outcome, numeric=numeric)
    n, d = real.table.shape
    check_amounts(factor, (n, d + _CELLS_OF_DETAILS), synthetic_share)
    augmenter, rng = as_augmenter(method, real.parts), generator(seed)
    z, first = np.empty((n * (factor + 1), d)), np.tile(np.arange(n), factor)
    np.divide(real.table, real.table.sum(axis=1, keepdims=True), out=z[:n])
    classes = real.classes
    alike = bool(classes) or (numeric is None and _may_be_codes(real.y))
    new = synthesise(augmenter, real.table, real.y, first, rng, classes=alike, out=z[n:])

    # These IDs are how an analysis knows to refuse the table.
    real_ids, prefix = real.ids.to_numpy(dtype=object), "synthetic_"
    while any(str(name).startswith(prefix) for name in real_ids):
        prefix = f"_{prefix}"
    ids = pd.Index([*real_ids, *(f"{prefix}{k}" for k in range(1, len(first) + 1))], dtype=object)
    ids.name = real.ids.name
    synthetic, nobody = np.arange(len(z)) >= n, np.full(n, None)
    weight = synthetic_share / (1 - synthetic_share) / max(factor, 1)
    details = {
        "sample_weight": np.where(synthetic, weight, 1.0),
        "synthetic": synthetic,
        "parent_1": np.concatenate([nobody, real_ids[first]]),
        "parent_2": np.concatenate([nobody, real_ids[new.second]]) if augmenter.mixes else None,
    }
    y, notes = np.concatenate([real.y, new.y]), remarks(real)
    if classes:
        alone = [c for c, size in zip(classes, np.bincount(real.y), strict=True) if size == 1]
        if alone and augmenter.mixes:
            notes.append(f"A class of one sample has nothing to mix with: {listing(alone)}.")
        y = np.array(classes, dtype=object)[y]
    elif alike:
        y = y.astype(int)
        notes.append(
            f"The whole numbers of {real.outcome_name!r} may be codes, so only samples with the "
            "same one were mixed. To mix neighbouring values too, give --numeric (numeric=True)."
        )
    return Augmentation(
        table=pd.DataFrame(z, ids, real.parts, copy=False),
        outcome=pd.Series(y, ids, name=real.outcome_name),
        details=pd.DataFrame(details, ids),
        classes=classes,
        left_out=real.left_out,
        notes=notes,
    )


def _may_be_codes(y: Array) -> bool:
    """Whole numbers, of which most recur. Mixing within a value suits codes and counts alike."""
    sizes = np.unique(y, return_counts=True)[1]
    return not (y % 1).any() and 2 * sizes[sizes > 1].sum() >= len(y)
