"""Parts in different units, brought to one."""

import re
from itertools import compress

import numpy as np
from scipy import sparse

from perturbkit.errors import InputError, listing
from perturbkit.study.amounts import Amounts
from perturbkit.study.cells import folded
from perturbkit.study.guards.evidence import AS_IS

_CONCENTRATION = {
    **dict.fromkeys(["wt%", "%", "pct", "wtpct", "mass%", "g/100g"], 1e-2),
    **dict.fromkeys(["g/kg", "mg/g", "‰"], 1e-3),
    **dict.fromkeys(["ppm", "mg/kg", "ug/g", "g/t"], 1e-6),
    **dict.fromkeys(["ppb", "ug/kg", "ng/g", "mg/t"], 1e-9),
}
_IN_SOLUTION = {"g/l": 1e-3, "mg/l": 1e-6, "ppm": 1e-6, "ug/l": 1e-9, "ppb": 1e-9, "ng/l": 1e-12}
_MOLAR = {"mol/l": 1.0, "mmol/l": 1e-3, "umol/l": 1e-6, "nmol/l": 1e-9}
_TIME = {
    **dict.fromkeys(["h", "hr", "hrs", "hours", "h/day", "hours/day"], 60.0),
    **dict.fromkeys(["min", "mins", "minutes", "min/day", "minutes/day"], 1.0),
}
_FAMILIES = (_CONCENTRATION, _IN_SOLUTION, _MOLAR, _TIME)
_TRACE_UNITS = {unit for unit, size in (_CONCENTRATION | _IN_SOLUTION).items() if size < 1e-2}
_ANY_UNIT = "|".join(unit for family in _FAMILIES for unit in family)
_ENDS_IN_UNIT = re.compile(rf"(?:[\s_.(\[]|(?=%|pp[mb]))(wt\.? ?%|{_ANY_UNIT})[\s.)\]]*$")
_LONGEST_ENDING = 16


def unit_named(text: str) -> str:
    """The known unit that a cell holds, or "".

    >>> unit_named("(wt. %)"), unit_named("µg/g"), unit_named("XRF")
    ('wt%', 'ug/g', '')
    """
    unit = re.sub(r"[\s.()\[\]]", "", folded(text)).replace("μ", "u")
    return unit if any(unit in family for family in _FAMILIES) else ""


def _unit_in(label: str) -> str:
    """The unit at the end of a heading such as Sr (ppm), Sr_ppm or SiO2%."""
    if label[-1:].isdigit():  # as thousands of OTUs do, and no unit
        return ""
    found = _ENDS_IN_UNIT.search(folded(label[-_LONGEST_ENDING:]).replace("μ", "u"))
    return unit_named(found[1]) if found else ""


def convert(amounts: Amounts) -> None:
    """Express every part in the largest unit that the headings or a row of units name."""
    if amounts.common_unit:  # the headings still name the units that the file had
        return
    known = {cell: unit_named(cell) for cell in set(amounts.units)}
    stated = zip(amounts.parts, amounts.units, strict=True)
    units = [known[unit] or _unit_in(part) for part, unit in stated]
    used = set(units) - {""}
    in_row = set(map(folded, known)) - {"", "-"}
    if "" in units and (used & _TRACE_UNITS or len(in_row) > 1):
        raise InputError(
            f"Some parts are in {listing(sorted(used or in_row))}, but no known unit is given for "
            f"{listing(compress(amounts.parts, [not unit for unit in units]))}. Add it to their "
            f"headings, as in 'SiO2 (wt%)', or leave them out with --exclude-column. {AS_IS}"
        )
    if "" in units:
        return
    sizes = next((family for family in _FAMILIES if used <= family.keys()), None)
    if sizes is None:
        raise InputError(
            f"The parts are in units that do not convert: {listing(sorted(used))}. Name those of "
            f"one kind with --parts-columns. {AS_IS}"
        )
    amounts.common_unit = largest = max(sorted(used), key=sizes.__getitem__)
    factors = np.array([sizes[unit] / sizes[largest] for unit in units])
    if (factors != 1).any():
        amounts.values = amounts.values @ sparse.diags_array(factors)
        converted = listing(compress(amounts.parts, factors != 1))
        amounts.notes.append(f"{converted} are converted to {largest}, and keep their headings.")
