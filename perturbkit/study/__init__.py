"""A table and its variables: matched by sample ID, then encoded as outcomes and a design."""

from perturbkit.study.cohort import Cohort, encode
from perturbkit.study.design import Design
from perturbkit.study.orientation import oriented
from perturbkit.study.outcomes import Outcome, Survival
from perturbkit.study.samples import Samples, align
from perturbkit.study.table import Table, as_table

__all__ = [
    "Cohort",
    "Design",
    "Outcome",
    "Samples",
    "Survival",
    "Table",
    "align",
    "as_table",
    "encode",
    "oriented",
]
