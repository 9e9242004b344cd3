"""Taxonomic lineages: their ranks, and the short names that results show."""

import functools
import re
from typing import Any, Self

RANKS = ("kingdom", "phylum", "class", "order", "family", "genus", "species", "strain")
_RANK_OF_PREFIX = dict(zip("dkpcofgst", [0, *range(8)], strict=True))
_PREFIX = re.compile(r"(?:([dkpcofgst])__|D_(\d+)__|([dkpcofgs]):)(.*)", re.DOTALL)
# R turns ";" and "|" into dots, which only a following rank prefix tells from a dot in a name.
_SEPARATOR = re.compile(r"[;|]|[.,]+\s*(?=[kpcofgst]__)|,(?=[kpcofgs]:)")
_CONFIDENCE = re.compile(r"\(\d+(\.\d+)?\)$")
_PLACEHOLDER = re.compile(
    r"(|_+|na|nan|none|other|sp\.?|metagenome|.*[ _]metagenome|incertae[ _]sedis|ambiguous[ _]taxa"
    r"|(uncultured|unclassified|unidentified|unassigned|unknown).*|.*_unclassified)",
    re.IGNORECASE,
)


class Taxonomy(dict[Any, str]):
    """Part label to lineage, in `frame.attrs["taxonomy"]`.

    pandas deep-copies `attrs` at every operation, so all copies share this one mapping.
    """

    def __deepcopy__(self, memo: object) -> Self:
        return self


def is_lineage(label: str) -> bool:
    """Whether a label is itself a lineage."""
    return _PREFIX.match(label) is not None or label.count(";") >= 2


def is_named(taxon: str) -> bool:
    """Whether a taxon has a name of its own, as "uncultured" has not."""
    return _PLACEHOLDER.fullmatch(taxon) is None


def taxa(lineage: str) -> list[str]:
    """The taxon at each of `RANKS`, down to the last that is given.

    >>> taxa("k__Bacteria; p__Firmicutes; o__Bacillales; f__")
    ['Bacteria', 'Firmicutes', '', 'Bacillales']
    """
    found: list[str] = []
    for piece in _SEPARATOR.split(lineage):
        name = _CONFIDENCE.sub("", piece.strip()).strip('"')
        if not found and name.casefold() == "root":
            continue
        rank = len(found)
        if prefixed := _PREFIX.fullmatch(name):
            letter, depth, sintax_letter, name = prefixed.groups()
            rank = (
                min(int(depth), len(RANKS)) if depth else _RANK_OF_PREFIX[letter or sintax_letter]
            )
        found = [*found[:rank], *[""] * (rank - len(found)), name.strip()]
    while found and not found[-1].strip("_"):
        found.pop()
    return found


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
    genus, species, lowest = RANKS.index("genus"), RANKS.index("species"), named[-1]
    name = path[lowest]
    if lowest == species and genus in named and name[0].islower():
        name = f"{path[genus]} {name}"
    elif lowest > species and species in named and name[:4] != path[species][:4]:
        name = f"{path[species]} {name}"
    return name if lowest == len(path) - 1 else f"{name} ({path[-1]})"
