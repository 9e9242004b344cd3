"""Tables with no tool's mark on them: labels down the side and along the top."""

from perturbkit.io.formats.long import find_long_columns, read_long
from perturbkit.io.layouts import Layout, plain_layout, sheet_amounts
from perturbkit.io.reader import SheetReader
from perturbkit.io.sheet import Sheet
from perturbkit.io.source import Source
from perturbkit.io.taxonomy import PREFIX_OF_RANK
from perturbkit.study.amounts import Amounts
from perturbkit.study.cells import folded
from perturbkit.study.lineage import is_lineage
from perturbkit.study.orientation import IN_COLUMNS

_RANK_HEADINGS = ("rank", "taxrank", "taxonrank", "taxonomicrank", "level", "taxonomiclevel")
# A rank is written as a word, or as Kraken's letter.
_PREFIXES = PREFIX_OF_RANK | {letter: letter for letter in "dkpcofgs"}
_NAME_HEADINGS = ("name", "taxon", "taxname", "taxonname", "scientificname", "clade")


class Plain(SheetReader):
    """Rows and columns, either way round, as text, a workbook or Parquet."""

    generic = True

    def recognises(self, source: Source) -> bool:
        return True

    def read(self, source: Source) -> Amounts:
        layout = plain_layout(source.sheet, source.options)
        if layout.corner == "#OTU ID":
            layout.tool = "classic BIOM"
        return sheet_amounts(layout, source)


def read_sheet(sheet: Sheet, source: Source) -> Amounts:
    """A long or a wide table that another format holds."""
    if columns := find_long_columns(sheet, source.options):
        return read_long(sheet, columns, source.options)
    return sheet_amounts(plain_layout(sheet, source.options), source)


class Ranked(SheetReader):
    """Clades of several ranks in the rows, told apart by a column of ranks."""

    generic = True

    def recognises(self, source: Source) -> bool:
        if not source.header:
            return False
        rank, name = map(source.sheet.first_of, (_RANK_HEADINGS, _NAME_HEADINGS))
        if rank is None or name is None:
            return False
        cells = source.sheet.sample
        # Whole lineages say more than ranks do, and the plain reader follows them.
        has_lineages = any(map(is_lineage, cells[-1]))
        n_ranked = sum(folded(text) in _PREFIXES for text in cells[:, rank])
        return n_ranked > len(cells) / 3 and not has_lineages

    def read(self, source: Source) -> Amounts:
        sheet = source.sheet
        rank, name = sheet.first_of(_RANK_HEADINGS) or 0, sheet.first_of(_NAME_HEADINGS) or 0
        names, ranks = list(sheet.text(name)), sheet.text(rank)
        lineages = [
            "root" if taxon.casefold() == "root" else f"{_PREFIXES.get(folded(r), 'x')}__{taxon}"
            for taxon, r in zip(names, ranks, strict=True)
        ]
        columns = {k: label for k, label in enumerate(sheet.header) if k not in (rank, name)}
        layout = Layout(sheet, name, names, columns, "ranked", IN_COLUMNS, lineages)
        return sheet_amounts(layout, source)
