"""Lineages from files, and parts gathered by rank."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from perturbkit.errors import InputError, listing
from perturbkit.io import vocabulary as words
from perturbkit.io.options import as_rank
from perturbkit.io.sheet import Sheet, TypedSheet
from perturbkit.study import as_table
from perturbkit.study.amounts import Amounts
from perturbkit.study.cells import is_gap
from perturbkit.study.foreign import biom_lineages
from perturbkit.study.lineage import (
    KINGDOM,
    PHYLUM,
    PREFIXES,
    RANKS,
    is_lineage,
    is_named,
    levels,
    lineages_of,
    refuse_unranked,
    short_name,
    taxa,
)
from perturbkit.study.matching import match_ids

PREFIX_OF_RANK = dict(zip(RANKS, PREFIXES, strict=True)) | {"superkingdom": "d"}


def lineage_columns(sheet: Sheet, positions: Sequence[int]) -> list[int]:
    """The column of lineages, or the columns with one rank each."""
    header = sheet.header
    whole = [k for k in positions if words.LINEAGE_COLUMN.fullmatch(header[k])]
    ranks = [k for k in positions if header[k].casefold() in PREFIX_OF_RANK]
    last = [k for k in positions[-1:] if all(map(is_lineage, sheet.sample[:, k]))]
    return whole + ranks or last


def lineages_in(sheet: Sheet, positions: Sequence[int]) -> list[str]:
    """Each row's lineage; none if the sheet has no taxonomy."""
    found = lineage_columns(sheet, positions)
    if not found or sheet.header[found[0]].casefold() not in PREFIX_OF_RANK:
        return list(sheet.text(found[0])) if found else []
    prefixes = {k: PREFIX_OF_RANK[sheet.header[k].casefold()] for k in found}
    pieces = [
        [f"{prefixes[k]}__{'' if is_gap(name) else name.split('__')[-1]}" for name in sheet.text(k)]
        for k in sorted(found, key=lambda k: PREFIXES.index(prefixes[k]))
    ]
    return [";".join(row) for row in zip(*pieces, strict=True)]


def lineages_in_frame(frame: pd.DataFrame) -> list[str]:
    """Each row's lineage, in a frame that describes parts. Its ranks may be only numbered."""
    if frame.empty:
        return [""] * len(frame)
    sheet = TypedSheet.of_frame(frame.reset_index(drop=True), "the taxonomy", "", None)
    if all(map(words.NUMBERED_RANK.fullmatch, sheet.header)):
        return [";".join(row) for row in sheet.block(range(len(frame)), range(frame.shape[1]))]
    return lineages_in(sheet, range(frame.shape[1])) or [""] * len(frame)


def attach_taxonomy(amounts: Amounts, sheet: Sheet | pd.DataFrame) -> None:
    """Give the parts the lineages in a taxonomy file, whose first column has their IDs."""
    if isinstance(sheet, pd.DataFrame):
        raise InputError("The taxonomy must be a table of parts, and not of samples.")
    lineages = lineages_in(sheet, range(1, len(sheet.header)))
    if not lineages:
        raise InputError(
            f"{sheet.name} has no column of lineages (Taxon or taxonomy) and none named for a "
            f"rank; it has {listing(sheet.header)}."
        )
    ids = list(sheet.text(0))
    if is_lineage(sheet.header[-1]):  # the file has no header
        ids, lineages = [sheet.header[0], *ids], [sheet.header[-1], *lineages]
    rows = match_ids(amounts.parts, ids, sheet.name).rows
    missing = [part for part, row in zip(amounts.parts, rows, strict=True) if row < 0]
    if len(missing) == len(rows):
        raise InputError(
            f"No part is in the taxonomy: the table has {listing(missing, 3)}, and {sheet.name} "
            f"has {listing(ids, 3)}."
        )
    if missing:
        amounts.notes.append(f"{len(missing)} parts are not in {sheet.name}: {listing(missing)}.")
    found = zip(amounts.lineages, rows, strict=True)
    amounts.lineages = [lineages[row] if row >= 0 else own for own, row in found]


def taxonomy_sets(table: Any, rank: str) -> dict[str, list[Any]]:
    """The parts in each clade of a rank. Every part is in exactly one.

    Parts with no name at that rank go by their lowest named taxon, as in
    "Lachnospiraceae (unclassified)".
    """
    if hasattr(table, "matrix_data"):
        lineages = biom_lineages(table)
    else:
        lineages = getattr(table, "attrs", {}).get("taxonomy", {})
    parts = list(table.columns if hasattr(table, "attrs") else as_table(table).parts)
    clades = _clades(parts, lineages_of(parts, lineages), rank)
    return {name: [parts[k] for k in members] for name, (_, members) in clades.items()}


def sum_to_rank(amounts: Amounts, rank: str) -> None:
    """Add up the parts of each clade."""
    taxonomy = dict(zip(amounts.parts, amounts.lineages, strict=True))
    clades = _clades(amounts.parts, lineages_of(amounts.parts, taxonomy), rank)
    members = [positions for _, positions in clades.values()]
    starts = np.cumsum([0, *map(len, members)])
    shape = len(amounts.parts), len(clades)
    membership = sparse.csc_array((np.ones(shape[0]), np.concatenate(members), starts), shape=shape)
    amounts.notes.append(f"{shape[0]:,} parts are summed to {shape[1]:,} at the rank of {rank}.")
    amounts.values = amounts.values @ membership
    amounts.parts = list(clades)
    amounts.lineages = [lineage for lineage, _ in clades.values()]
    amounts.units = [""] * len(clades)


def _clades(
    parts: Sequence[Any], lineages: Sequence[str], rank: str
) -> dict[str, tuple[str, list[int]]]:
    """Each clade's name, lineage and members. Clades are told apart by their whole lineage."""
    if not any(lineages):
        raise InputError(
            f"The parts ({listing(parts, 3)}) have no lineages, so they have no {rank}. "
            "Give a taxonomy file with --taxonomy (taxonomy= in Python)."
        )
    clade_of = _cut(set(lineages), as_rank(rank) or "")
    members: dict[str, list[int]] = {}
    for position, lineage in enumerate(lineages):
        members.setdefault(clade_of[lineage], []).append(position)
    names = {clade: short_name(clade) for clade in members}
    repeats = Counter(names.values())
    return {
        names[clade] if repeats[names[clade]] == 1 else clade: (clade, members[clade])
        for clade in sorted(members, key=lambda clade: (not is_named(names[clade]), clade))
    }


def _cut(lineages: set[str], rank: str) -> dict[str, str]:
    """Each lineage, down to a rank or to a numbered level."""
    if rank.isdigit():
        prefixes = [""] * int(rank)
        paths = {lineage: levels(lineage) for lineage in lineages}
    else:
        refuse_unranked(sorted(lineages), rank)
        depth = RANKS.index(rank)
        prefixes = [f"{prefix}__" for prefix in PREFIXES[KINGDOM : max(depth, KINGDOM) + 1]]
        paths = {lineage: _from_the_top(lineage, depth) for lineage in lineages}
    if all(len(path) < len(prefixes) or not path[len(prefixes) - 1] for path in paths.values()):
        raise InputError(f"No lineage goes down to the rank {rank}.")
    cut = {}
    for lineage, path in paths.items():
        *above, taxon = [*path, *[""] * len(prefixes)][: len(prefixes)]
        names = [*above, taxon.strip("_") or "unclassified"]
        cut[lineage] = ";".join(map(str.__add__, prefixes, names))
    return cut


def _from_the_top(lineage: str, depth: int) -> list[str]:
    """A lineage's taxa from the kingdom down. Domain and kingdom stand in for each other."""
    path = taxa(lineage)
    if len(path) > max(depth, PHYLUM) + 1 and not any(path[:-1]):
        raise InputError(
            f"The table does not say which {RANKS[depth]} {path[-1]!r} belongs to. Give a taxonomy "
            "file with --taxonomy (taxonomy= in Python)."
        )
    domain, kingdom, *below = [*path, "", ""]
    return [(domain or kingdom) if depth < KINGDOM else (kingdom or domain), *below]
