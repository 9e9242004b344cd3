"""A folder with a report for each sample."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import sparse

from perturbkit.errors import InputError, listing
from perturbkit.io.options import Reading
from perturbkit.io.reader import Reader, reader_for
from perturbkit.io.source import Source, without_extensions
from perturbkit.study.amounts import Amounts
from perturbkit.study.matching import shared_ending
from perturbkit.study.orientation import IN_COLUMNS


class Folder(Reader):
    """A folder of Kraken, Bracken or MetaPhlAn reports, each named for its sample."""

    def recognises(self, source: Source) -> bool:
        return bool(source.files)

    def read(self, source: Source) -> Amounts:
        options = source.options
        shared = Reading(
            encoding=options.encoding, decimal=options.decimal, empty_cells=options.empty_cells
        )
        # Each report is reduced to its numbers at once, so that thousands fit in memory.
        position: dict[tuple[str, str, int], int] = {}
        notes: dict[str, None] = {}
        files, formats, skipped, columns, values = [], {}, [], [], []
        for file in source.files:
            report = _report(file, shared)
            if report is None:
                skipped.append(file)
                continue
            files.append(file)
            formats[report.format] = file.name
            notes |= dict.fromkeys(report.notes)
            columns.append([position.setdefault(key, len(position)) for key in _keys(report)])
            values.append(report.rows([0])[0])
            is_profile = report.is_profile
        _check_files(source.name, files, skipped, formats)
        if skipped:
            notes[f"These files are not reports: {listing(file.name for file in skipped)}."] = None
        starts = np.cumsum([0, *map(len, columns)])
        return Amounts(
            values=sparse.csr_array((np.concatenate(values), np.concatenate(columns), starts)),
            samples=sample_names([file.name for file in files]),
            parts=[part for part, _, _ in position],
            lineages=[lineage for _, lineage, _ in position],
            notes=list(notes),
            format=f"a folder of {len(files):,} files, each a {next(iter(formats))}",
            orientation=IN_COLUMNS,
            is_profile=is_profile,
        )


def _report(file: Path, options: Reading) -> Amounts | None:
    """A file's table, if a tool wrote it for one sample."""
    if not file.stat().st_size:
        return None
    source = Source.open(file, options)
    reader = reader_for(source)
    report = None if reader.generic else reader.read(source)
    return report if report and len(report.samples) == 1 else None


def _keys(report: Amounts) -> list[tuple[str, str, int]]:
    """What makes a part the same in every report. Namesakes within one stay apart."""
    seen: Counter[tuple[str, str]] = Counter()
    keys = []
    for key in zip(report.parts, report.lineages, strict=True):
        seen[key] += 1
        keys.append((*key, seen[key]))
    return keys


def _check_files(
    folder: str, files: list[Path], skipped: list[Path], formats: dict[str, str]
) -> None:
    """Refuse a folder in which a sample would be lost, or read twice."""
    if not files:
        raise InputError(
            f"The folder {folder} has no Kraken, Bracken or MetaPhlAn report of one sample. "
            "Name the file to read."
        )
    # Bracken also writes its estimates in Kraken's format, beside Kraken's own report.
    origins = {"bracken" in file.name.casefold(): file.name for file in files}
    if mixed := next((kinds for kinds in (formats, origins) if len(kinds) > 1), None):
        raise InputError(
            f"The folder {folder} has reports of different kinds, such as "
            f"{listing(mixed.values())}. Give each kind a folder of its own."
        )
    ending = _tool_ending([file.name for file in files])
    named_alike = [file.name for file in skipped if ending and file.name.endswith(ending)]
    if broken := [
        name for name in named_alike if not re.match("(?i)readme|.*meta(data)?\\b", name)
    ]:
        raise InputError(
            f"In {folder}, {listing(broken)} are named as the reports are, but are empty or hold "
            "something else. Replace them, or move them away."
        )


def sample_names(files: Sequence[str]) -> list[str]:
    """The files' names, without the ending that they share."""
    ending = _tool_ending(files) if len(files) > 1 else ""
    return [name.removesuffix(ending) if ending else without_extensions(name) for name in files]


def _tool_ending(names: Sequence[str]) -> str:
    """The extensions and tools' words that end every name, as in _profile.txt."""
    shared = shared_ending(names)
    found = re.search(
        r"(?i)(\.[a-z]\w*|[_-](k?report|kraken2?|bracken|profile|metaphlan\d?)\w*)+$", shared
    )
    return found[0] if found else ""
