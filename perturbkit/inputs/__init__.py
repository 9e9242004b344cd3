"""From in-memory tables and variables to validated arrays, matched by sample ID."""

from perturbkit.inputs.orientation import oriented
from perturbkit.inputs.samples import Samples, prepare
from perturbkit.inputs.table import Table, as_table

__all__ = ["Samples", "Table", "as_table", "oriented", "prepare"]
