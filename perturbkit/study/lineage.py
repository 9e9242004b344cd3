"""Taxonomic lineages: their ranks, and the short names that results show."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from perturbkit.errors import InputError
from perturbkit.study.vocabulary import PART_LABEL

RANKS = ("domain", "kingdom", "phylum", "class", "order", "family", "genus", "species", "strain")
DOMAIN, KINGDOM, PHYLUM, GENUS, SPECIES = map(
    RANKS.index, ("domain", "kingdom", "phylum", "genus", "species")
)
PREFIXES = "dkpcofgst"
# MGnify writes sk__ for the domain, and KrakenTools x__ for a clade between two ranks.
_RANK_OF_PREFIX = {prefix: rank for rank, prefix in enumerate(PREFIXES)} | {"sk": DOMAIN}
_PREFIX = re.compile(r"(?:(sk|[dkpcofgstx])__|D_(\d+)__|([dkpcofgs]):)(.*)", re.DOTALL)
# Greengenes and MetaPhlAn call these kingdoms.
DOMAINS = frozenset({"Bacteria", "Archaea", "Eukaryota", "Viruses"})
# R turns ";" and "|" into dots, which only a following rank prefix tells from a dot in a name.
_SEPARATOR = re.compile(r"[;|]|[.,]+\s*(?=[kpcofgst]__)|,(?=[dkpcofgs]:)")
_CONFIDENCE = re.compile(r"\(\d+(\.\d+)?\)$")
_PLACEHOLDER = re.compile(
    r"(|_+|na|nan|none|other|sp\.?|metagenome|.*[ _]metagenome|incertae[ _]sedis|ambiguous[ _]taxa"
    r"|(uncultured|unclassified|unidentified|unassigned|unknown|unnamed).*|.*_unclassified)",
    re.IGNORECASE,
)

Clades = dict[tuple[str, ...], list[int]]


class Taxonomy(dict[Any, str]):
    """Part label to lineage, in `frame.attrs["taxonomy"]`.

    pandas deep-copies `attrs` at every operation, so all copies share this one mapping.
    """

    def __deepcopy__(self, memo: object) -> Self:
        return self


def is_lineage(label: str) -> bool:
    """Whether a label is itself a lineage."""
    return _PREFIX.match(label) is not None or label.count(";") >= 2


def lineages_of(parts: Iterable[Any], taxonomy: Mapping[Any, str]) -> list[str]:
    """Each part's lineage: from the taxonomy, or its own label, or else ""."""
    return [taxonomy.get(part) or (str(part) if is_lineage(str(part)) else "") for part in parts]


def is_named(taxon: str) -> bool:
    """Whether a taxon has a name of its own, as "uncultured" has not."""
    return _PLACEHOLDER.fullmatch(taxon) is None


def is_part_label(label: str) -> bool:
    """Whether a label is a lineage, a sequence, its hash or an OTU's name."""
    return is_lineage(label) or PART_LABEL.fullmatch(label) is not None


def levels(lineage: str) -> list[str]:
    """A lineage's pieces as written, without the root and the classifier's confidence."""
    pieces = [_CONFIDENCE.sub("", piece.strip()).strip('"') for piece in _SEPARATOR.split(lineage)]
    while pieces and not pieces[-1].strip("_"):
        pieces.pop()
    return pieces[1:] if pieces and pieces[0].casefold() == "root" else pieces


@functools.lru_cache(maxsize=32_768)
def taxa(lineage: str) -> tuple[str, ...]:
    """The taxon at each of `RANKS`, down to the last that is given.

    Pieces with no prefix are taken as kingdom, phylum and so on.

    >>> taxa("k__Bacteria; p__Firmicutes; o__Bacillales; f__")
    ('Bacteria', '', 'Firmicutes', '', 'Bacillales')
    """
    found: list[str] = []
    for name in levels(lineage):
        rank = max(len(found), PHYLUM) if found else KINGDOM
        if prefixed := _PREFIX.fullmatch(name):
            letter, depth, sintax_letter, name = prefixed.groups()
            if letter == "x" or (sintax_letter == "d" and found):  # there, d: is a supergroup
                continue
            if depth:
                rank = min(KINGDOM + int(depth), len(RANKS))
            else:
                rank = _RANK_OF_PREFIX[letter or sintax_letter]
        if rank == KINGDOM and not found and name in DOMAINS:
            rank = DOMAIN
        found = [*found[:rank], *[""] * (rank - len(found)), name.strip()]
    while found and not found[-1].strip("_"):
        found.pop()
    return tuple(found)


def clades_of(lineages: Sequence[str]) -> Clades:
    """The parts under each taxon, by its path from the root."""
    clades: Clades = defaultdict(list)
    for part, path in enumerate(map(taxa, lineages)):
        for depth in range(len(path)):
            clades[tuple(path[: depth + 1])].append(part)
    return dict(clades)


def refuse_unranked(lineages: Iterable[str], rank: str) -> None:
    """Refuse to count ranks along lineages that have more levels than kingdom to species."""
    bare = (levels(lineage) for lineage in lineages if not _PREFIX.match(lineage))
    unranked = (path for path in bare if path and not _PREFIX.match(path[-1]))
    longest = max(unranked, key=len, default=[])
    if len(longest) > SPECIES - KINGDOM + 1 and RANKS.index(rank) > KINGDOM:
        numbered = ", ".join(f"{level} {name!r}" for level, name in enumerate(longest, 1))
        raise InputError(
            f"The lineages have up to {len(longest)} levels and no rank prefixes, so the {rank} "
            f"could be any of several: {numbered}. Give --rank the number of the level."
        )


@functools.lru_cache(maxsize=8192)  # thousands of OTUs share a few hundred lineages
def short_name(lineage: str) -> str:
    """The lowest named taxon of a lineage.

    >>> short_name("k__Bacteria;g__Staphylococcus;s__aureus")
    'Staphylococcus aureus'
    >>> short_name("k__Bacteria;f__Lachnospiraceae;g__uncultured")
    'Lachnospiraceae (uncultured)'
    """
    spaces = r"[._ ]+" if re.search(r"\.[pcofgs]__", lineage) else r"[_ ]+"
    path = [re.sub(spaces, " ", taxon).strip() for taxon in taxa(lineage)]
    named = [rank for rank, taxon in enumerate(path) if is_named(taxon)]
    if not named:
        return path[-1] if path else ""
    lowest = named[-1]
    name = path[lowest]
    if lowest == SPECIES and GENUS in named and name[0].islower():
        name = f"{path[GENUS]} {name}"
    elif "t__" in lineage and SPECIES in named and name[:4] != path[SPECIES][:4]:
        name = f"{path[SPECIES]} {name}"
    return name if lowest == len(path) - 1 else f"{name} ({path[-1]})"
