"""mothur's tables."""

import numpy as np
import pandas as pd

from perturbkit.errors import listing
from perturbkit.io.layouts import Layout, sheet_amounts
from perturbkit.io.reader import SheetReader
from perturbkit.io.source import Source
from perturbkit.study.amounts import Amounts
from perturbkit.study.orientation import IN_COLUMNS, IN_ROWS

_SHARED = ("", "label", "group", "numotus", "numasvs")
_SUMMARY = ("", "taxlevel", "rankid", "taxon", "daughterlevels", "total")


class MothurShared(SheetReader):
    """mothur's .shared file, at its first label."""

    def recognises(self, source: Source) -> bool:
        return any(source.has_columns("label", "group", count) for count in ("numotus", "numasvs"))

    def read(self, source: Source) -> Amounts:
        sheet, bare = source.sheet, source.sheet.bare_header
        labels, position = sheet.text(bare.index("label")), bare.index("group")
        if len(set(labels)) > 1 and len(set(sheet.text(position))) <= sheet.n_rows / 2:
            sheet.notes.append(
                f"{sheet.name} repeats its samples for the labels {listing(pd.unique(labels))}; "
                f"the first, {labels[0]!r}, is read."
            )
            sheet = sheet.among(np.flatnonzero(labels == labels[0]).tolist())
        columns = {k: name for k, name in enumerate(sheet.header) if bare[k] not in _SHARED}
        samples = list(sheet.text(position))
        layout = Layout(sheet, position, samples, columns, "mothur shared", IN_ROWS)
        return sheet_amounts(layout, source)


class MothurSummary(SheetReader):
    """mothur's .tax.summary, at one rank."""

    def recognises(self, source: Source) -> bool:
        return source.has_columns("taxlevel", "rankid", "taxon")

    def read(self, source: Source) -> Amounts:
        sheet, bare = source.sheet, source.sheet.bare_header
        position = bare.index("taxon")
        names, places = list(sheet.text(position)), sheet.text(bare.index("rankid"))
        # The clade 0.1.2 lies in 0.1, which comes before it.
        lineages: dict[str, str] = {}
        for place, name in zip(places, names, strict=True):
            lineages[place] = lineages.get(place.rpartition(".")[0], "") + f"{name};"
        # With one sample, the total is the only column of counts.
        columns = {k: name for k, name in enumerate(sheet.header) if bare[k] not in _SUMMARY}
        columns = columns or {bare.index("total"): source.sample_name}
        paths = [lineages[place] for place in places]
        layout = Layout(sheet, position, names, columns, "mothur summary", IN_COLUMNS, paths)
        return sheet_amounts(layout, source)
