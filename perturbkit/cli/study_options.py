"""The table argument and the options for reading it, shared by every command that has one."""

import dataclasses
import functools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from perturbkit.cli.bundles import option

if TYPE_CHECKING:
    from perturbkit.io import Study
    from perturbkit.perturbations import Perturbation


_option = functools.partial(option, panel="Reading the files")


@dataclasses.dataclass(frozen=True)
class StudyOptions:
    """Where a study's files are, and how to read them."""

    table: Annotated[
        Path,
        typer.Argument(
            metavar="TABLE", help="Counts, shares or percentages: a file, or a folder of reports."
        ),
    ]
    metadata: Annotated[
        Path | None, _option("--metadata", "FILE", "Sample metadata, matched by sample ID.")
    ] = None
    parts_columns: Annotated[
        list[str] | None,
        _option(
            "--parts-columns",
            "COLUMNS",
            "The parts, where TABLE has other columns too: a,b,c or 'votes_*' or FIRST:LAST.",
        ),
    ] = None
    exclude_columns: Annotated[
        list[str] | None, _option("--exclude-column", "COLUMNS", "Columns that are not parts.")
    ] = None
    categorical: Annotated[
        list[str] | None,
        _option("--categorical", "COLUMN", "A column of levels, taken as written."),
    ] = None
    id_column: Annotated[
        str | None, _option("--id-column", "COLUMN", "The sample IDs; 'none' numbers the rows.")
    ] = None
    orientation: Annotated[
        str | None, _option("--orientation", "WAY", "samples-in-rows or samples-in-columns.")
    ] = None
    rank: Annotated[
        str | None,
        _option("--rank", "RANK", "Sum the parts to a rank, such as genus, or to level N."),
    ] = None
    taxonomy: Annotated[
        Path | None, _option("--taxonomy", "FILE", "The parts' lineages, as .qza or a table.")
    ] = None
    keep_unclassified: Annotated[
        bool, _option("--keep-unclassified", None, "Keep unassigned reads as parts.")
    ] = False
    below_limit: Annotated[
        str | None, _option("--below-limit", "RULE", "Read <0.01 or bdl as zero (default) or half.")
    ] = None
    empty_cells: Annotated[
        str, _option("--empty-cells", "RULE", "error, zero, or leave-out their samples.")
    ] = "error"
    sheet: Annotated[
        str | None, _option("--sheet", "NAME", "The table's sheet, R object, assay or layer.")
    ] = None
    metadata_sheet: Annotated[
        str | None, _option("--metadata-sheet", "NAME", "The metadata's sheet.")
    ] = None
    decimal: Annotated[
        str | None, _option("--decimal", "MARK", "point or comma, if the numbers do not show it.")
    ] = None
    encoding: Annotated[
        str | None, _option("--encoding", "NAME", "If neither Unicode nor Windows-1252.")
    ] = None
    delimiter: Annotated[
        str | None, _option("--delimiter", "NAME", "tab, comma, semicolon, bar or space.")
    ] = None
    file_format: Annotated[
        str | None, _option("--format", "NAME", "A reader from `perturbkit list`.")
    ] = None
    long: Annotated[
        str | None, _option("--long", "SAMPLE,PART,AMOUNT", "The columns of a long table.")
    ] = None
    missing: Annotated[
        list[str] | None,
        _option("--missing", "CODE", "A gap in the metadata: -999 anywhere, or 'smoker=9'."),
    ] = None
    dates: Annotated[
        str | None, _option("--dates", "ORDER", "day-first or month-first, if it is not plain.")
    ] = None
    as_is: Annotated[
        bool, _option("--as-is", None, "Skip the guards against totals, transforms and codes.")
    ] = False
    where: Annotated[
        str | None,
        _option("--where", "CONDITION", "Keep only these samples: \"site == 'gut' and age < 18\"."),
    ] = None
    min_depth: Annotated[
        float | None, _option("--min-depth", "N", "Leave out samples with a smaller total.")
    ] = None

    @property
    def paths(self) -> list[Path]:
        """The input files."""
        from perturbkit.io.options import files_in

        given = filter(None, (self.table, self.metadata, self.taxonomy))
        return [file for path in given for file in files_in(path)]

    @property
    def keywords(self) -> dict[str, Any]:
        """The options under the names that `load_study` has for them."""
        names = {"parts_columns": "parts", "exclude_columns": "exclude", "file_format": "format"}
        return {names.get(key, key): value for key, value in dataclasses.asdict(self).items()}

    def load(self, effects: "list[Perturbation] | None" = None) -> "Study":
        """Read the files. Negative numbers are accepted if every effect's domain has them."""
        from perturbkit.io import load_study

        signed = bool(effects) and all(effect.domain.signed for effect in effects or [])
        return load_study(**self.keywords, signed=signed)
