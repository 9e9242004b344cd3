"""Lineages from files, and parts gathered by rank."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from perturbkit.errors import InputError, listing
from perturbkit.io import vocabulary as words
from perturbkit.io.amounts import Amounts
from perturbkit.io.options import as_rank
from perturbkit.io.sheet import Sheet
from perturbkit.study import as_table
from perturbkit.study.cells import is_gap
from perturbkit.study.foreign import biom_lineages
from perturbkit.study.lineage import RANKS, is_lineage, is_named, short_name, taxa
from perturbkit.study.matching import match_ids

_PREFIXES = "kpcofgst"
_RANK_COLUMNS = dict(zip(RANKS, _PREFIXES, strict=True)) | {"domain": "d"}


def lineage_columns(sheet: Sheet, positions: Sequence[int]) -> list[int]:
    """The column of lineages, or the columns with one rank each."""
    header = sheet.header
    whole = [k for k in positions if words.LINEAGE_COLUMN.fullmatch(header[k])]
    ranks = [k for k in positions if header[k].casefold() in _RANK_COLUMNS]
    last = [k for k in positions[-1:] if all(map(is_lineage, sheet.sample[:, k]))]
    return whole + ranks or last


def lineages_in(sheet: Sheet, positions: Sequence[int]) -> list[str]:
    """Each row's lineage; none if the sheet has no taxonomy."""
    found = lineage_columns(sheet, positions)
    if not found or sheet.header[found[0]].casefold() not in _RANK_COLUMNS:
        return list(sheet.text(found[0])) if found else []
    prefixes = {k: _RANK_COLUMNS[sheet.header[k].casefold()] for k in found}
    pieces = [
        [f"{prefixes[k]}__{'' if is_gap(name) else name.split('__')[-1]}" for name in sheet.text(k)]
        for k in sorted(found, key=lambda k: f"d{_PREFIXES}".index(prefixes[k]))
    ]
    return [";".join(row) for row in zip(*pieces, strict=True)]


def attach_taxonomy(amounts: Amounts, sheet: Sheet) -> None:
    """Give the parts the lineages in a taxonomy file, whose first column has their IDs."""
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
    found = zip(amounts.parts, rows, strict=True)
    amounts.lineages |= {part: lineages[row] for part, row in found if row >= 0}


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
    clades = _clades(parts, lineages, rank)
    return {name: [parts[k] for k in members] for name, (_, members) in clades.items()}


def sum_to_rank(amounts: Amounts, rank: str) -> None:
    """Add up the parts of each clade."""
    clades = _clades(amounts.parts, amounts.lineages, rank)
    members = [positions for _, positions in clades.values()]
    starts = np.cumsum([0, *map(len, members)])
    shape = len(amounts.parts), len(clades)
    membership = sparse.csc_array((np.ones(shape[0]), np.concatenate(members), starts), shape=shape)
    amounts.notes.append(f"{shape[0]:,} parts are summed to {shape[1]:,} at the rank of {rank}.")
    amounts.values = amounts.values @ membership
    amounts.parts = list(clades)
    amounts.lineages = {name: lineage for name, (lineage, _) in clades.items()}


def _clades(
    parts: Sequence[Any], lineages: Mapping[Any, str], rank: str
) -> dict[str, tuple[str, list[int]]]:
    """Each clade's name, lineage and members. Clades are told apart by their whole lineage."""
    depth = RANKS.index(as_rank(rank) or "") + 1
    given = [lineages.get(p) or (str(p) if is_lineage(str(p)) else "") for p in parts]
    if not any(given):
        raise InputError(
            f"The parts ({listing(parts, 3)}) have no lineages, so they have no {rank}. "
            "Give a taxonomy file with --taxonomy (taxonomy= in Python)."
        )
    paths = {lineage: (*taxa(lineage), *[""] * depth)[:depth] for lineage in set(given)}
    if not any(path[-1] for path in paths.values()):
        raise InputError(f"No lineage goes down to the rank of {rank}.")
    members: dict[str, list[int]] = {}
    for position, lineage in enumerate(given):
        path = list(paths[lineage])
        path[-1] = path[-1].strip("_") or "unclassified"
        clade = ";".join(f"{p}__{taxon}" for p, taxon in zip(_PREFIXES, path, strict=False))
        members.setdefault(clade, []).append(position)
    names = {clade: short_name(clade) for clade in members}
    repeats = Counter(names.values())
    return {
        names[clade] if repeats[names[clade]] == 1 else clade: (clade, members[clade])
        for clade in sorted(members, key=lambda clade: (not is_named(names[clade]), clade))
    }
