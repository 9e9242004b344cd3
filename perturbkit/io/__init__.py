"""Reading tables and metadata from files, and writing results."""

from perturbkit.files import atomic
from perturbkit.io.output import TABLE_SUFFIXES, check_output, run_record, write_table
from perturbkit.io.reader import Reader
from perturbkit.io.source import Source
from perturbkit.io.study import Study, load_study, read_metadata, read_table
from perturbkit.io.taxonomy import taxonomy_sets
from perturbkit.study.amounts import Amounts

__all__ = [
    "TABLE_SUFFIXES",
    "Amounts",
    "Reader",
    "Source",
    "Study",
    "atomic",
    "check_output",
    "load_study",
    "read_metadata",
    "read_table",
    "run_record",
    "taxonomy_sets",
    "write_table",
]
