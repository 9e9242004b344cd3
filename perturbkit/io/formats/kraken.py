"""The reports of Kraken and Bracken, for one sample or combined."""

import re
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

from perturbkit.errors import InputError
from perturbkit.io.formats.folder import sample_names
from perturbkit.io.layouts import Layout, sheet_amounts
from perturbkit.io.limits import decoding
from perturbkit.io.reader import Reader, SheetReader
from perturbkit.io.source import Source
from perturbkit.study.amounts import Amounts
from perturbkit.study.lineage import DOMAINS
from perturbkit.study.orientation import IN_COLUMNS

_MAIN_RANKS = tuple("DKPCOFGS")
# A share, the reads in the clade and at its top, any counts of minimizers, rank, taxid and name.
_REPORT_LINE = re.compile(
    r"(?m)^ *[\d.]+\t(?P<reads>\d+)\t\d+\t(?:\d+\t\d+\t)?"
    r"(?P<rank>[-URDKPCOFGS]\d*)\t\d+\t(?P<name>[^\t\n]+)\t*$"
)
_COMBINED_HEADER = re.compile(r"(?m)^(#?perc\ttot_all\t.*\tlvl_type\ttaxid\tname)\s*$")
_HEAD_BYTES = 2**20  # the combined report first lists its files


def _head(source: Source, size: int) -> str:
    """Enough of a file to know it by. The marks of these formats are ASCII."""
    return source.data[:size].replace(b"\0", b"").decode("ascii", "ignore").replace("\r", "\n")


class Kraken(Reader):
    """The report that Kraken or Bracken writes for one sample, at one rank."""

    def recognises(self, source: Source) -> bool:
        return _REPORT_LINE.search(_head(source, 500)) is not None

    def read(self, source: Source) -> Amounts:
        rows = []
        for number, line in enumerate(source.text.split("\n"), 1):
            if found := _REPORT_LINE.match(line):
                rows.append(found.group("reads", "rank", "name"))
            elif line.strip():
                raise InputError(
                    f"Line {number} of {source.name} is not a line of a Kraken report: "
                    f"{line[:60]!r}. If it ends the file, that may be truncated."
                )
        reads, ranks, names = zip(*rows, strict=True)
        return _clades(np.array([reads], dtype=float), [source.sample_name], ranks, names)


class CombinedKraken(Reader):
    """Kraken reports that KrakenTools has combined, at one rank."""

    def recognises(self, source: Source) -> bool:
        head = _head(source, _HEAD_BYTES)
        return "tot_all" in head and _COMBINED_HEADER.search(head) is not None

    def read(self, source: Source) -> Amounts:
        with decoding(source.name, "a combined Kraken report"):
            preamble, header, body = _COMBINED_HEADER.split(source.text)
            headings = header.split("\t")
            columns = [k for k, name in enumerate(headings) if name.endswith("_all") and k > 1]
            lines = [line for line in body.split("\n") if line.strip()]
            reads = np.loadtxt(lines, delimiter="\t", usecols=columns, comments=None, ndmin=2)
            _, ranks, _, names = zip(*(line.rsplit("\t", 3) for line in lines), strict=True)
        samples = [headings[k].removesuffix("_all") for k in columns]
        # Unless the samples were named, the columns are numbered, and comments give their files.
        listed = re.findall(r"(?m)^#(\S+)\t(.+)", preamble)
        if len(listed) == len(samples):
            samples = [name for name, _ in listed]
            if samples == [f"S{k + 1}" for k in range(len(samples))]:
                samples = sample_names([PurePath(file.strip()).name for _, file in listed])
        return _clades(reads.T, samples, ranks, names)


def _clades(
    reads: np.ndarray, samples: list[str], ranks: Sequence[str], names: Sequence[str]
) -> Amounts:
    """The rows at the main ranks. A row's ancestors are the less indented rows above it."""
    kept, lineages = [], []
    ancestors: list[tuple[int, str]] = []
    for row, (rank, indented) in enumerate(zip(ranks, names, strict=True)):
        name, indent = indented.strip(), len(indented) - len(indented.lstrip())
        while ancestors and ancestors[-1][0] >= indent:
            ancestors.pop()
        if name in DOMAINS and not ancestors:  # since 2025, NCBI's domains have no code D
            rank = "D"
        if rank in _MAIN_RANKS:
            ancestors.append((indent, f"{rank.lower()}__{re.sub('[;|]', ' ', name)}"))
            lineages.append(";".join(taxon for _, taxon in ancestors))
        elif name.casefold() in ("root", "unclassified"):
            lineages.append(name)
        else:
            continue
        kept.append(row)
    return Amounts(
        values=reads[:, kept],
        samples=samples,
        parts=[names[row].strip() for row in kept],
        lineages=lineages,
        format="Kraken report",
        orientation=IN_COLUMNS,
        is_profile=True,
    )


class Bracken(SheetReader):
    """Bracken's estimated reads, for one sample or combined."""

    def recognises(self, source: Source) -> bool:
        return source.has_columns("name", "taxonomylvl")

    def read(self, source: Source) -> Amounts:
        sheet, bare = source.sheet, source.sheet.bare_header
        names = enumerate(sheet.header)
        counts = {k: name[:-4] for k, name in names if name[-4:].casefold() in ("_num", " num")}
        if "newestreads" in bare:
            counts = {bare.index("newestreads"): source.sample_name}
        if not counts:
            raise InputError(
                f"{sheet.name} has Bracken's columns, but neither new_est_reads nor a sample's "
                "_num column."
            )
        position = bare.index("name")
        parts = list(sheet.text(position))
        amounts = sheet_amounts(
            Layout(sheet, position, parts, counts, "Bracken", IN_COLUMNS), source
        )
        amounts.format += f", at the level {sheet.text(bare.index('taxonomylvl'))[0]}"
        return amounts
