"""MetaPhlAn's profiles."""

import re

import attrs

from perturbkit.io.layouts import plain_layout, sheet_amounts
from perturbkit.io.reader import Reader, SheetReader
from perturbkit.io.source import Source
from perturbkit.study.amounts import Amounts
from perturbkit.study.orientation import IN_COLUMNS

# The heading of the one sample's shares, in versions 3 and 4, and in version 2.
_SHARES = ("relativeabundance", "metaphlan2analysis", "metaphlananalysis")
_BARE_LINE = re.compile(rb"([dkx]__[^\t\n]+|unclassified|UNCLASSIFIED)\t[\d.]+\r?\n[dkx]__")


class MetaPhlAn(SheetReader):
    """A MetaPhlAn profile of one sample, or merged profiles, at one rank."""

    def recognises(self, source: Source) -> bool:
        return any(map(source.has_columns, ("cladename", *_SHARES[1:])))

    def read(self, source: Source) -> Amounts:
        layout = plain_layout(source.sheet, source.options)
        layout.tool = "MetaPhlAn"
        # Beside one sample's shares stand its coverage and reads, which are not samples.
        if (shares := source.sheet.first_of(_SHARES)) is not None:
            layout.columns, layout.orientation = {shares: source.sample_name}, IN_COLUMNS
        amounts = sheet_amounts(layout, source)
        amounts.is_profile = True
        return amounts


class BareProfile(Reader):
    """One sample's lineages and amounts with no header: Kraken's reports in MetaPhlAn's style."""

    def recognises(self, source: Source) -> bool:
        return _BARE_LINE.match(source.data) is not None

    def read(self, source: Source) -> Amounts:
        header = b"clade_name\trelative_abundance\n"
        return MetaPhlAn().read(attrs.evolve(source, data=header + source.data))
