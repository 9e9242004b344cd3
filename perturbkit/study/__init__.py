"""From in-memory tables and variables to validated arrays, matched by sample ID."""

from perturbkit.study.orientation import oriented
from perturbkit.study.samples import Samples, prepare
from perturbkit.study.table import Table, as_table

__all__ = ["Samples", "Table", "as_table", "oriented", "prepare"]
