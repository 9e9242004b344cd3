"""The parts that a model was trained on, and how a new table's are matched to them."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self

import attrs
import numpy as np
from scipy import sparse

from perturbkit.errors import InputError, listing
from perturbkit.simplex import Array, closure
from perturbkit.study.cells import folded, text_of
from perturbkit.study.lineage import PREFIXES, is_named, short_name, taxa

#: A table is refused if the model knows less of it than this, or it has less of the model.
LEAST_MATCH = 0.5
#: A missing part is named if it is among this many most important ones.
N_IMPORTANT = 20
#: A part is due in a table if the chance that none of its samples has it is less than this.
_UNLIKELY = 0.01


@attrs.frozen(eq=False)
class KnownParts:
    """The columns of a training table, and what was seen of each."""

    labels: list[str]
    #: "" for a part that has none.
    lineages: list[str]
    prevalence: Array
    mean_share: Array
    #: Each part's share in the model. Where a model does not say, its mean share stands in.
    importance: Array

    @classmethod
    def of(cls, labels: Sequence[Any], lineages: list[str], table: Array) -> Self:
        z = closure(table)
        n = max(int(z.any(axis=1).sum()), 1)
        mean = z.sum(axis=0) / n
        return cls([*map(text_of, labels)], lineages, (z > 0).sum(axis=0) / n, mean, mean)

    @property
    def names(self) -> list[str]:
        """Each part's lowest named taxon, or else its label."""
        return [_name(*part) for part in zip(self.labels, self.lineages, strict=True)]

    def match(self, labels: Sequence[Any], lineages: list[str], table: Array) -> "Match":
        """Find a new table's columns among these parts, or refuse it if too little matches."""
        texts = [*map(text_of, labels)]
        match = Match(self, texts, lineages, table, self._positions(texts, lineages))
        match.check()
        return match

    def _positions(self, labels: list[str], lineages: list[str]) -> Array:
        """Each new column's position here, or −1: by label, else by lineage, else by name."""
        if labels == self.labels and lineages == self.lineages:
            return np.arange(len(labels))
        ours = list(zip(self.labels, self.lineages, strict=True))
        # Species can be added up for a model of genera.
        depth = max(len(taxa(lineage)) for lineage in set(self.lineages)) or None
        theirs = [(label, _cut(one, depth)) for label, one in zip(labels, lineages, strict=True)]
        positions = _look_up(theirs, ours, lambda label, _: label)
        trust_labels = not _numbered_apart(positions, theirs, ours)
        positions = positions if trust_labels else np.full(len(labels), -1)
        keys: list[Callable[[str, str], Hashable]] = [
            lambda _, lineage: taxa(lineage),
            lambda _, lineage: tuple(_named_taxa(lineage)),
            lambda label, lineage: _letters(_name(label, lineage)),
        ]
        if trust_labels:
            keys.append(lambda label, _: _letters(label))
        for key in keys:
            rest = np.flatnonzero(positions < 0)
            positions[rest] = _look_up([theirs[k] for k in rest], ours, key)
        return positions


@attrs.frozen(eq=False)
class Match:
    """A new table, and the position among the `known` parts of each column, or −1."""

    known: KnownParts
    labels: list[str]
    lineages: list[str]
    given: Array
    positions: Array

    @property
    def known_shares(self) -> Array:
        """The share of each sample that is in parts that the model knows."""
        return closure(self.given) @ (self.positions >= 0)

    @property
    def known_share(self) -> float:
        """The mean of `known_shares` over the samples that are not empty."""
        filled = self.given.any(axis=1)
        return float(self.known_shares[filled].mean()) if filled.any() else 1.0

    @property
    def missing(self) -> Array:
        """Which of the model's parts have no column."""
        return ~np.isin(np.arange(len(self.known.labels)), self.positions)

    @property
    def unmeasured(self) -> Array:
        """The missing parts that no training sample lacked, and so cannot be taken for absent."""
        return self.missing & (self.known.prevalence == 1)

    def important_missing(self) -> list[str]:
        """The missing ones among the model's most important parts, the foremost first."""
        importance, missing, names = self.known.importance, self.missing, self.known.names
        top = np.argsort(-importance, kind="stable")[:N_IMPORTANT]
        return [names[part] for part in top if missing[part] and importance[part] > 0]

    def arrange(self, table: Array) -> Array:
        """From the new columns to the model's parts. An `unmeasured` one gets its usual share."""
        found = np.flatnonzero(self.positions >= 0)
        shape = len(self.positions), len(self.known.labels)
        sums = sparse.csr_array((np.ones(len(found)), (found, self.positions[found])), shape=shape)
        table, unmeasured = np.ascontiguousarray(table @ sums), self.unmeasured
        usual = self.known.mean_share[unmeasured]
        table[:, unmeasured] = np.outer(table.sum(axis=1), usual / (1 - usual.sum()))
        return table

    def notes(self) -> list[str]:
        """What was not matched. Nothing, if the two have the same parts."""
        missing, notes = self.missing, []
        if (new := self.positions < 0).any():
            largest = np.argsort(-closure(self.given).sum(axis=0), kind="stable")
            names = [_name(self.labels[k], self.lineages[k]) for k in largest[new[largest]][:3]]
            notes.append(
                f"The model knows {self.known_share:.1%} of the average sample. It ignores "
                f"{new.sum():,} of the {len(new):,} parts, of which the largest are "
                f"{listing(names)}."
            )
        if missing.any():
            important = self.important_missing()
            notes.append(
                f"The table lacks {missing.sum():,} of the model's {len(missing):,} parts, with "
                f"{self.known.importance @ missing:.1%} of its importance. Of its most important "
                f"parts it lacks {listing(important, N_IMPORTANT) or 'none'}."
            )
        if self.unmeasured.any():
            filled = np.array(self.known.names)[self.unmeasured]
            notes.append(
                f"Every training sample had {listing(filled)}, so with no column they are taken "
                "as not measured, and given their mean share. Write zeros if they are absent."
            )
        return notes

    def check(self) -> None:
        """Refuse a table that the model mostly does not know, or that lacks most of the model."""
        known = self.known
        # A table of a few samples lists few parts, so only those that it should show are counted.
        due = (1 - known.prevalence) ** len(self.given) < _UNLIKELY
        if self.known_share < LEAST_MATCH or self.missing.all():
            fault = f"the model knows only {self.known_share:.0%} of the average sample"
        elif known.importance @ (self.missing & due) > 1 - LEAST_MATCH:
            fault = (
                f"the table lacks parts that have {known.importance @ self.missing:.0%} of the "
                f"model's importance, such as {listing(self.important_missing(), 3)}"
            )
        else:
            return
        raise InputError(
            f"Too little matches to predict: {fault}. The model's parts are like "
            f"{listing(known.labels[:2])}, and the table's like {listing(self.labels[:2])}. "
            "If the two were profiled apart, give both their taxonomy and train at a rank that "
            "they share (--taxonomy and --rank)."
        )


# A part's label and lineage.
_Part = tuple[str, str]


def _look_up(theirs: list[_Part], ours: list[_Part], key: Callable[[str, str], Hashable]) -> Array:
    """The position of the one part of ours with the same key, or −1."""
    if not theirs:
        return np.empty(0, dtype=int)
    keys = [key(*part) for part in ours]
    counts = Counter(keys)
    position = {one: k for k, one in enumerate(keys) if one and counts[one] == 1}
    return np.array([position.get(key(*part), -1) for part in theirs])


def _numbered_apart(positions: Array, theirs: list[_Part], ours: list[_Part]) -> bool:
    """Whether equal labels mostly stand for other taxa, as when each study counts from ASV1."""
    pairs = [(theirs[k][1], ours[positions[k]][1]) for k in np.flatnonzero(positions >= 0)]
    paths = [(_named_taxa(one), _named_taxa(other)) for one, other in pairs]
    agree = [one[-1] in other or other[-1] in one for one, other in paths if one and other]
    return sum(agree) < len(agree) / 2


def _named_taxa(lineage: str) -> list[str]:
    return [_letters(taxon) for taxon in taxa(lineage) if is_named(taxon)]


def _cut(lineage: str, depth: int | None) -> str:
    path = taxa(lineage)
    if depth is None or len(path) <= depth:
        return lineage
    return ";".join(f"{p}__{taxon}" for p, taxon in zip(PREFIXES, path[:depth], strict=False))


def _name(label: str, lineage: str) -> str:
    return short_name(lineage) or label


def _letters(text: str) -> str:
    """What is left of a name whether R, QIIME or MetaPhlAn wrote it."""
    return re.sub(r"[\W_]+|^x(?=\d)", " ", folded(text)).strip()
