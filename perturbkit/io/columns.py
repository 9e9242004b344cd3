"""Which of a sheet's columns hold amounts."""

import fnmatch
import re
from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from perturbkit.errors import listing, unknown
from perturbkit.io import vocabulary as words
from perturbkit.io.sheet import Sheet, find_name
from perturbkit.study import cells
from perturbkit.study.guards.evidence import NAME_THE_PARTS, PartsNotNamedError
from perturbkit.study.guards.foreign_columns import beside_lineages
from perturbkit.study.lineage import is_named, is_part_label
from perturbkit.study.vocabulary import DOMAIN, VARIABLE


def select(header: Sequence[str], specs: Sequence[str], file: str) -> list[int]:
    """The columns that names, comma-separated lists, patterns and ranges stand for."""
    chosen: list[int] = []
    for spec in specs:
        ends = [find_name(header, end) for end in spec.split(":")]
        if (position := find_name(header, spec)) is not None:
            chosen += [k for k, name in enumerate(header) if name == header[position]]
        elif "," in spec:
            chosen += select(header, [s.strip() for s in spec.split(",") if s.strip()], file)
        elif len(ends) == 2 and ends[0] is not None and ends[1] is not None:
            chosen += range(min(ends[0], ends[1]), max(ends[0], ends[1]) + 1)
        else:
            pattern = re.compile(fnmatch.translate(spec.replace("[", "[[]")), re.IGNORECASE)
            found = [k for k, name in enumerate(header) if pattern.match(name)]
            if not found:
                missing = spec.split(":")[ends.index(None)] if len(ends) == 2 else spec
                raise unknown(f"column of {file}:", missing, filter(None, header))
            chosen += found
    return list(dict.fromkeys(chosen))


def text_columns(sheet: Sheet, positions: Sequence[int]) -> list[int]:
    """The columns of words. One of numbers with some words in it is an error, found later."""
    codes, distinct = pd.factorize(sheet.sample[:, positions].ravel())
    has_amount = np.array([is_amount(text) for text in distinct])[codes]
    doubtful = has_amount.reshape(len(sheet.sample), -1).mean(axis=0) < 0.5
    found = []
    for k in np.flatnonzero(doubtful)[:200]:
        codes, distinct = sheet.coded(positions[k])
        counts = np.where(cells.gaps(distinct), 0, np.bincount(codes))
        is_spacer = not counts.any() and not sheet.header[positions[k]]
        if is_spacer or counts @ [is_amount(text) for text in distinct] < counts.sum() / 2:
            found.append(positions[k])
    return found


def is_amount(text: str) -> bool:
    """Whether a cell holds a number, or a reading below a detection limit."""
    return cells.is_number(text) or words.BELOW_LIMIT.fullmatch(text) is not None


def unnamed_parts(sheet: Sheet, free: list[int], *, alone: bool) -> list[int]:
    """The parts of a table with samples in rows, where the user has not named them.

    `alone` means that neither a metadata file nor a list of exclusions came with it.
    """
    header = sheet.header
    if header[0] == "index":  # QIIME 2's bar plots export the metadata after the taxa
        free = list(compress(free, ~beside_lineages([header[k] for k in free])))
    text = set(text_columns(sheet, free))
    described = [k for k in free if k in text or VARIABLE.fullmatch(header[k])]
    numeric = sorted(set(free) - set(described))
    names = [header[k] for k in described if header[k]]
    if not numeric:
        raise PartsNotNamedError(f"{sheet.name} has no columns of amounts, only {listing(names)}.")
    if not names:
        return numeric
    # Beside such columns, only an unbroken run of taxa is safely a composition.
    taxa = [k for k in numeric if is_part_label(header[k]) or header[k].isdigit()]
    outside = [header[k] for k in numeric if not taxa or not taxa[0] <= k <= taxa[-1]]
    if all(not is_named(name) or DOMAIN.fullmatch(name) for name in outside):
        return numeric
    if not alone and len(taxa) < len(numeric) / 2:
        return numeric
    raise PartsNotNamedError(
        f"{sheet.name} has columns that describe the samples ({listing(names)}), so its other "
        f"columns ({listing(outside)}) may not all be parts. {NAME_THE_PARTS}"
    )
