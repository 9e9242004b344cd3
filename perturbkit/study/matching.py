"""Matching two lists of sample IDs, also after a tool has rewritten one of them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile

import attrs
import numpy as np

from perturbkit.errors import InputError, listing

_SEQUENCER_SUFFIX = re.compile(r"_S\d+(_L\d{3})?(_R[12](_001)?([._].*)?)?$")
_STARTS_R_NAME, _NOT_IN_R_NAME = re.compile(r"[^\W\d_]|\.(?!\d)"), re.compile(r"[^\w.]")
_PADDED_NUMBER = re.compile(r"0*(\d+)(?:\.(\d*?)0*)?")


@attrs.frozen(eq=False)
class Match:
    """For each of the table's IDs, its row in the other list, or -1."""

    rows: np.ndarray
    renamed: list[tuple[str, str]]

    @property
    def count(self) -> int:
        return int((self.rows >= 0).sum())


class AmbiguousIdsError(InputError):
    """IDs that would match after renaming, but not one to one."""


def match_ids(table: Sequence[str], other: Sequence[str], where: str = "the metadata") -> Match:
    """Match IDs as text. Those left over match by one renaming rule, if it is one to one.

    >>> match_ids(["X12.a", "b"], ["b", "12-a"]).rows
    array([1, 0])
    """
    row_of = {name: row for row, name in enumerate(other)}
    exact = np.array([row_of.get(name, -1) for name in table], dtype=int)
    loose = np.flatnonzero(exact < 0).tolist()
    spare = np.flatnonzero(~np.isin(np.arange(len(other)), exact)).tolist()
    best: dict[int, int] = {}
    clash: set[str] = set()
    clashing: tuple[list[str], list[str]] = [], []
    rules = _renamings(table, other, len(loose) == len(table)) if loose and spare else ()
    for ours, theirs in rules:
        spare_row = {theirs[row]: row for row in spare}
        pairs = {i: spare_row[ours[i]] for i in loose if ours[i] in spare_row}
        if not pairs:
            continue
        our_count, their_count = Counter(ours), Counter(theirs)
        keys = spare_row.keys() & our_count.keys()
        repeated = {key for key in keys if our_count[key] > 1 or their_count[key] > 1}
        if not repeated and len(pairs) > len(best):
            best = pairs
            if len(best) == min(len(loose), len(spare)):
                break
        elif repeated and len(keys) > len(clash):
            clash = keys
            clashing = (
                [name for name, key in zip(table, ours, strict=True) if key in repeated],
                [name for name, key in zip(other, theirs, strict=True) if key in repeated],
            )
    if clash and not best:
        raise AmbiguousIdsError(
            f"Sample IDs cannot be matched one to one: the table has {listing(clashing[0])} "
            f"where {where} has {listing(clashing[1])}. Spell them the same way in both."
        )
    exact[list(best)] = list(best.values())
    return Match(exact, [(table[i], other[row]) for i, row in best.items()])


def no_ids_in_common(table: Sequence[str], other: Sequence[str], where: str) -> InputError:
    """The error that shows both sides."""
    return InputError(
        f"No sample IDs in common: the table has {listing(table, 3)}, "
        f"and {where} has {listing(other, 3)}."
    )


def _renamings(
    table: Sequence[str], other: Sequence[str], none_match: bool
) -> Iterator[tuple[Sequence[str], Sequence[str]]]:
    """Both lists as keys under each rule, the most literal rule first."""
    sides: list[tuple[Sequence[str], Sequence[str]]] = [(table, other)]
    if none_match:
        sides += [(stems, other) for stems in _without_suffix(table)]
        sides += [(table, stems) for stems in _without_suffix(other)]
    for ours, theirs in sides:
        yield ours, theirs
        r_ours, r_theirs = [*map(_r_name, ours)], [*map(_r_name, theirs)]
        yield r_ours, r_theirs
        yield [*map(_plain, r_ours)], [*map(_plain, r_theirs)]
        # A spreadsheet makes numbers of a whole column. If both sides have 01, it is not 1.
        as_numbers = [*map(_as_number, ours)], [*map(_as_number, theirs)]
        if (as_numbers[0] == list(ours)) != (as_numbers[1] == list(theirs)):
            yield as_numbers


def shared_ending(names: Sequence[str]) -> str:
    """The longest text that all the names end in."""
    from_end = zip(*map(reversed, names), strict=False)
    return "".join(same[0] for same in takewhile(lambda c: len(set(c)) == 1, from_end))[::-1]


def _without_suffix(ids: Sequence[str]) -> Iterator[list[str]]:
    """The IDs less an ending that all of them have, as file names leave behind."""
    shared = shared_ending(ids) if len(ids) > 1 else ""
    for separator in re.finditer(r"[\W_]", shared):
        yield [name[: separator.start() - len(shared)] for name in ids]
    if all(_SEQUENCER_SUFFIX.search(name) for name in ids):
        yield [_SEQUENCER_SUFFIX.sub("", name) for name in ids]


def _r_name(name: str) -> str:
    """What R's make.names makes of a column name."""
    return ("" if _STARTS_R_NAME.match(name) else "X") + _NOT_IN_R_NAME.sub(".", name)


def _plain(r_name: str) -> str:
    return r_name.replace("_", ".").casefold()


def _as_number(name: str) -> str:
    """What is left of an ID that was read as a number."""
    found = _PADDED_NUMBER.fullmatch(name)
    return name if found is None else f"{found[1]}.{found[2] or ''}".removesuffix(".")
