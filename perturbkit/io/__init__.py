"""Reading tables and metadata from files, and writing results."""

from typing import TYPE_CHECKING

from perturbkit import lazy
from perturbkit.files import atomic as atomic
from perturbkit.study.amounts import Amounts as Amounts

if TYPE_CHECKING:
    from perturbkit.io.output import TABLE_SUFFIXES as TABLE_SUFFIXES
    from perturbkit.io.output import check_output as check_output
    from perturbkit.io.output import run_record as run_record
    from perturbkit.io.output import write_table as write_table
    from perturbkit.io.reader import Reader as Reader
    from perturbkit.io.source import Source as Source
    from perturbkit.io.study import Study as Study
    from perturbkit.io.study import load_study as load_study
    from perturbkit.io.study import read_metadata as read_metadata
    from perturbkit.io.study import read_table as read_table
    from perturbkit.io.taxonomy import taxonomy_sets as taxonomy_sets

_HOMES = {
    "output": "TABLE_SUFFIXES check_output run_record write_table",
    "reader": "Reader",
    "source": "Source",
    "study": "Study load_study read_metadata read_table",
    "taxonomy": "taxonomy_sets",
}
_names, __getattr__ = lazy.exports(__name__, _HOMES)
