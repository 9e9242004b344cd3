"""Profiles that list a read more than once: at each taxonomic rank, or by function and species."""

from itertools import compress

import numpy as np

from perturbkit.errors import InputError, listing
from perturbkit.study import vocabulary as words
from perturbkit.study.amounts import Amounts
from perturbkit.study.guards.evidence import glimpse
from perturbkit.study.lineage import (
    DOMAIN,
    KINGDOM,
    RANKS,
    SPECIES,
    is_lineage,
    levels,
    refuse_unranked,
    taxa,
)

Path = tuple[str, ...]
_ROOT, _NO_RANK = -1, -2
_NEARLY = 0.99  # a printed share may be rounded below the sum of its children


def count_once(amounts: Amounts, rank: str | None = None, keep_unclassified: bool = False) -> bool:
    """Keep each read in one part. Says whether that meant picking one of several ranks."""
    _drop_strata(amounts)
    unassigned = words.which_are(words.UNMAPPED, amounts.parts)
    paths = _paths(amounts)
    is_stacked = bool(paths) and _is_stacked(amounts, paths)
    if is_stacked or amounts.is_profile:
        unassigned |= words.which_are(words.UNCLASSIFIED, amounts.parts)
    if not is_stacked and not unassigned.any():
        return False
    kept = ~unassigned
    assigned = amounts.totals(kept)
    if is_stacked:
        ranks = np.where(unassigned, _NO_RANK, _ranks(amounts, paths))
        assigned = np.max([amounts.totals(ranks == r) for r in {*ranks} - {_NO_RANK}], axis=0)
        assigned = np.maximum(assigned, amounts.totals(_at_rank(DOMAIN, ranks, paths)))
        rank = _chosen_rank(amounts, rank, ranks)
        kept = _at_rank(RANKS.index(rank), ranks, paths)
        amounts.notes.append(
            f"The table lists each microbe at several ranks; only the {kept.sum():,} parts at the "
            f"rank of {rank} are read."
        )
    whole, above = assigned + amounts.totals(unassigned), assigned - amounts.totals(kept)
    above[above < 1e-4 * whole] = 0  # rounding
    if keep_unclassified:
        amounts.keep_parts(kept | unassigned)
        if above.any():
            amounts.add_part(f"unclassified {rank}", above)
        return is_stacked
    if unassigned.any():
        names = listing(compress(amounts.parts, unassigned)).replace("'", "")
        verb = "are" if unassigned.sum() > 1 else "is"
        _note_share(amounts, f"{names} {verb}", amounts.totals(unassigned), whole)
    if above.any():
        _note_share(amounts, f"What is assigned only above the rank of {rank} is", above, whole)
    amounts.keep_parts(kept)
    return is_stacked


def _note_share(amounts: Amounts, what: str, amount: np.ndarray, whole: np.ndarray) -> None:
    share = np.divide(amount, whole, out=np.zeros(len(whole)), where=whole > 0)
    amounts.notes.append(
        f"{what} left out: {share.mean():.1%} of a sample on average, and at most "
        f"{share.max():.1%}. --keep-unclassified keeps it."
    )


def _drop_strata(amounts: Amounts) -> None:
    """Keep each function's total, and not also its breakdown by species."""
    functions = set(amounts.parts)

    def is_stratum(part: str) -> bool:
        function, _, species = part.partition("|")
        names_species = species.startswith(("g__", "s__", "t__", "unclassified"))
        return names_species and function in functions and not is_lineage(function)

    strata = np.array([is_stratum(part) for part in amounts.parts])
    if strata.any():
        amounts.notes.append(f"{strata.sum():,} parts that split others by species are left out.")
        amounts.keep_parts(~strata)


def _lineages(amounts: Amounts) -> list[str]:
    """An OTU's lineage says where it belongs. Only a profile's says what the part is."""
    return amounts.lineages if amounts.is_profile and any(amounts.lineages) else amounts.parts


def _paths(amounts: Amounts) -> list[Path]:
    """Each part's taxa; nothing if the parts are not clades."""
    lineages = _lineages(amounts)
    are_clades = any("|" in text or ";" in text or is_lineage(text) for text in lineages)
    return [taxa(text) for text in lineages] if are_clades else []


def _ranks(amounts: Amounts, paths: list[Path]) -> np.ndarray:
    """Each part's position in `RANKS`."""
    ranks = np.array([len(path) - 1 for path in paths])
    for position, lineage in enumerate(_lineages(amounts)):
        if "x__" in lineage and levels(lineage)[-1].startswith("x__"):
            ranks[position] = _NO_RANK
    return ranks


def _is_stacked(amounts: Amounts, paths: list[Path]) -> bool:
    """Whether parents include their children. In a ragged table they hold only the remainder."""
    position = {path: k for k, path in reversed(list(enumerate(paths)))}
    pairs = []
    for path, child in position.items():
        ancestors = (path[:length] for length in reversed(range(len(path))))
        if (parent := next(filter(position.__contains__, ancestors), None)) is not None:
            pairs.append((position[parent], child))
    if not pairs:
        return _are_ranks_nested(amounts, paths)
    is_known_layout = amounts.is_profile or "|" in amounts.parts[pairs[0][1]]
    if not is_known_layout and len(pairs) < max(3, len(position) / 2):
        return False
    rows = glimpse(amounts)
    parents, children = (rows[:, side] for side in np.transpose(pairs))
    present = children > 0
    return bool(present.any() and np.mean(parents[present] >= _NEARLY * children[present]) > 0.98)


def _are_ranks_nested(amounts: Amounts, paths: list[Path]) -> bool:
    """With no lineages to follow: whether each rank holds the same reads, or most of them."""
    ranks = np.array([len(path) - 1 for path in paths])
    used = [rank for rank in np.unique(ranks) if rank > KINGDOM]
    if len(used) < 2 or any(any(path[:-1]) for path in paths):
        return False
    totals = np.array([amounts.totals(ranks == rank) for rank in used])
    if not totals[0].any() or np.mean(totals[0] >= _NEARLY * totals[1:]) < 0.98:
        return False
    # Where the top rank merely outweighs the next, their totals are not nearly equal.
    return bool(np.mean(totals[1] >= (0.9 if len(used) == 2 else 0.5) * totals[0]) > 0.5)


def _chosen_rank(amounts: Amounts, wanted: str | None, ranks: np.ndarray) -> str:
    given = [RANKS[rank] for rank in np.unique(ranks) if _ROOT < rank < len(RANKS)]
    if wanted is None:
        return RANKS[min(SPECIES, ranks.max())]
    if wanted not in given and not {wanted, given[0]} <= {RANKS[DOMAIN], RANKS[KINGDOM]}:
        raise InputError(f"The table has no parts at the rank {wanted}, only {listing(given, 9)}.")
    refuse_unranked(_lineages(amounts), wanted)
    return wanted


def _at_rank(rank: int, ranks: np.ndarray, paths: list[Path]) -> np.ndarray:
    """The clades of a rank. A domain with no kingdoms stands in for one, and the other way."""
    chosen = ranks == rank
    if rank == DOMAIN:
        chosen |= (ranks == KINGDOM) & [not any(path[:1]) for path in paths]
    if rank == KINGDOM:
        divided = {path[:1] for path in compress(paths, chosen)}
        chosen |= (ranks == DOMAIN) & [path not in divided for path in paths]
    return chosen
