"""Profiles that list an amount more than once: MetaPhlAn's by rank, HUMAnN's by species."""

import numpy as np

from perturbkit.errors import InputError, listing
from perturbkit.io import vocabulary as words
from perturbkit.io.amounts import Amounts
from perturbkit.io.options import Reading
from perturbkit.study.lineage import RANKS, is_lineage, taxa


def drop_strata(amounts: Amounts) -> None:
    """Keep each function's total, and not also its breakdown by species."""
    totals = {part for part in amounts.parts if "|" not in part and not is_lineage(part)}
    pieces = (part.partition("|") for part in amounts.parts)
    strata = np.array([a in totals and b.startswith(("g__", "unclassified")) for a, _, b in pieces])
    if strata.any():
        amounts.notes.append(f"{strata.sum():,} parts that split others by species are left out.")
        amounts.keep_parts(~strata)


def unstack(amounts: Amounts, reading: Reading) -> bool:
    """Keep one rank of a table that stacks them, and say whether it did stack them."""
    paths = [tuple(taxa(part)) if is_lineage(part) else () for part in amounts.parts]
    stacked = _is_stacked(amounts, paths)
    if not stacked and "MetaPhlAn" not in amounts.format:
        return False
    unclassified = np.array([bool(words.UNCLASSIFIED.fullmatch(part)) for part in amounts.parts])
    depths = np.array([len(path) for path in paths])
    keep = ~unclassified
    if stacked:
        species = RANKS.index("species") + 1
        depth = RANKS.index(reading.rank) + 1 if reading.rank else min(species, depths.max())
        keep = depths == depth
        if not keep.any():
            ranks = listing((RANKS[k - 1] for k in np.unique(depths[depths > 0])), 8)
            raise InputError(f"The table has no parts at the rank of {reading.rank}, only {ranks}.")
        amounts.notes.append(
            f"The table lists each microbe at several ranks; only the {keep.sum():,} parts at the "
            f"rank of {RANKS[depth - 1]} are read."
        )
    if unclassified.any() and not reading.keep_unclassified:
        unknown = amounts.columns(np.flatnonzero(unclassified)).sum(axis=1)
        top = depths == depths[~unclassified].min() if stacked else keep
        total = unknown + amounts.columns(np.flatnonzero(top & ~unclassified)).sum(axis=1)
        share = np.divide(unknown, total, out=np.zeros(len(total)), where=total > 0)
        amounts.notes.append(
            f"{amounts.parts[unclassified.argmax()]} is left out: {share.mean():.1%} of a sample "
            f"on average, and at most {share.max():.1%}. --keep-unclassified makes it a part."
        )
    amounts.keep_parts(keep | (unclassified & reading.keep_unclassified))
    return stacked


def _is_stacked(amounts: Amounts, paths: list[tuple[str, ...]]) -> bool:
    """Whether parents include their children. In a ragged table they hold only the remainder."""
    position = {path: k for k, path in enumerate(paths) if path}
    pairs = [(position[path[:-1]], k) for k, path in enumerate(paths) if path[:-1] in position]
    if not pairs:
        return False
    parents, children = (amounts.columns(side[:2000]) for side in np.transpose(pairs))
    has_bars = "|" in amounts.parts[pairs[0][1]]
    if not has_bars and len(pairs) < max(3, len(position) / 2):
        return False
    present = children > 0
    return bool(present.any() and np.mean(parents[present] >= 0.99 * children[present]) > 0.98)
