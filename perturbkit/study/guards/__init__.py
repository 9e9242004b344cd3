"""The guards that every table passes, from a file or from memory, so that it holds only parts.

What is certainly not a part is left out with a note. What could be read two ways is refused.
"""

from perturbkit.study.amounts import Amounts
from perturbkit.study.guards import foreign_columns, profiles, totals, transforms, units
from perturbkit.study.guards.evidence import glimpse

__all__ = ["check_amounts", "profiles"]


def check_amounts(amounts: Amounts, *, named: bool) -> None:
    """Make the parts comparable amounts, each counted once, or refuse the table.

    `named` means that the user picked the parts one by one, so none is dropped for them.
    """
    totals.drop_total_sample(amounts)
    totals.drop_labelled_totals(amounts, named=named)
    units.convert(amounts)
    rows = glimpse(amounts)
    if not rows.size:
        return
    rows = rows[:, totals.drop_total_parts(amounts, rows, named=named)]
    transforms.refuse_transformed(rows)
    if not named:
        foreign_columns.refuse_variables(amounts, rows)
    totals.refuse_subtotals(rows, amounts.parts)
    totals.refuse_near_totals(rows, amounts.parts)
    totals.refuse_total_iron(rows, amounts.parts)
    foreign_columns.refuse_beside_closed_block(rows, amounts.parts)
