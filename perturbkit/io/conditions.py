"""Conditions on the metadata, such as "site == 'ileum' and age < 18".

The text is parsed with Python's grammar and never run: only comparisons, `and`, `or` and `not`
have a meaning. A comparison with a gap is neither true nor false, and so is its negation.
"""

import ast
import operator
import re
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from perturbkit.errors import InputError, unknown
from perturbkit.study.cells import folded, number, text_of, texts_of
from perturbkit.study.dates import as_dates
from perturbkit.study.variables import as_levels, as_numbers, missing

Columns = Callable[[str], pd.Series]
_COMPARISONS = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_QUOTED = re.compile(r"""('[^']*'|"[^"]*")|`([^`]*)`""")
_GRAMMAR = (
    "Compare columns with numbers or 'quoted text' by ==, !=, <, <=, >, >=, in or not in, and "
    "join comparisons by and, or and not. A name with spaces or signs goes in `backticks`."
)


def holds(condition: str, columns: Columns) -> np.ndarray:
    """For each sample, whether the condition is known to be true."""
    names: dict[str, str] = {}

    def plain_name(found: re.Match[str]) -> str:
        if found[1]:
            return found[1]
        names[f"_{len(names)}"] = found[2]
        return f" _{len(names) - 1} "

    try:
        tree = ast.parse(_QUOTED.sub(plain_name, condition).strip(), mode="eval")
        truth = _truth(tree.body, lambda name: columns(names.get(name, name)))
    except (SyntaxError, RecursionError) as error:
        raise InputError(
            f"The condition {condition[:200]!r} is not understood. {_GRAMMAR}"
        ) from error
    return truth.to_numpy(dtype=bool, na_value=False)


def _truth(node: ast.expr, columns: Columns) -> pd.arrays.BooleanArray:
    match node:
        case ast.BoolOp(op, terms):
            join = operator.and_ if isinstance(op, ast.And) else operator.or_
            return reduce(join, (_truth(term, columns) for term in terms))
        case ast.UnaryOp(ast.Not(), term):
            return ~_truth(term, columns)
        case ast.Compare(left, ops, rights):
            links = zip([left, *rights], ops, rights, strict=False)
            return reduce(operator.and_, (_compare(*link, columns) for link in links))
    raise SyntaxError


def _compare(left: ast.expr, op: ast.cmpop, right: ast.expr, columns: Columns) -> Any:
    if isinstance(op, ast.In | ast.NotIn) and isinstance(right, ast.List | ast.Tuple | ast.Set):
        equal = [_compare(left, ast.Eq(), choice, columns) for choice in right.elts]
        if equal:
            among = reduce(operator.or_, equal)
            return among if isinstance(op, ast.In) else ~among
    compare = _COMPARISONS.get(type(op))
    match left, right:
        case ast.Name(name), ast.Name(other) if compare:
            return _between_columns(columns(name), compare, other, columns)
        case ast.Name(name), _ if compare:
            return _with_value(columns(name), compare, _literal(right))
        case _, ast.Name(name) if compare:
            return _with_value(columns(name), lambda a, b: compare(b, a), _literal(left))
    raise SyntaxError


def _literal(node: ast.expr) -> str:
    match node:
        case ast.Constant(str() | int() | float() as value):
            return text_of(value)
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as value)):
            return text_of(-value)
    raise SyntaxError


def _between_columns(column: pd.Series, compare: Any, other: str, columns: Columns) -> Any:
    try:
        ours, theirs = (as_numbers(c, "column") for c in (column, columns(other)))
    except InputError as error:
        raise InputError(f"{error} If {other} is a value, put it in quotes.") from error
    if ours is None or theirs is None:
        raise InputError(f"{column.name!r} and {other!r} can be compared only if both are numbers.")
    return pd.arrays.BooleanArray(compare(ours, theirs), np.isnan(ours + theirs))


def _with_value(column: pd.Series, compare: Any, value: str) -> Any:
    """A comparison of dates, numbers or levels, as the column has them."""
    name = str(column.name)
    if (dates := as_dates(column, "column")) is not None:
        day = pd.to_datetime(value, format="ISO8601", errors="coerce", utc=True)
        if pd.isna(day):
            raise InputError(f"{name!r} holds dates: write {value!r} as 'YYYY-MM-DD'.")
        return pd.arrays.BooleanArray(compare(dates, day).to_numpy(), dates.isna().to_numpy())
    is_ordering = compare(0, 1) != compare(1, 0)
    if is_ordering and getattr(column.dtype, "ordered", False):
        order = list(texts_of(column.cat.categories))
        if value not in order:
            raise unknown(f"level of {name!r}:", value, order)
        codes = column.cat.codes.to_numpy()
        return pd.arrays.BooleanArray(compare(codes, order.index(value)), codes < 0)
    # Codes such as −999 are how a user leaves those samples out, so they are not refused here.
    plain = column.astype(object) if is_ordering else column.copy()
    plain.attrs = {"as_is": True}
    values = as_numbers(plain, "column")
    if values is not None and not np.isnan(number(value)):
        return pd.arrays.BooleanArray(compare(values, number(value)), np.isnan(values))
    if is_ordering:
        raise InputError(f"{name!r} and {value!r} have no order, as they are not both numbers.")
    levels = as_levels(column, [])
    alike = {level for level in levels if folded(level) == folded(value)}
    if len(alike) != 1 and value not in alike:
        raise unknown(f"level of {name!r}:", value, sorted(set(levels) - {""}))
    level = value if value in alike else alike.pop()
    return pd.arrays.BooleanArray(compare(levels, level), missing(column) & (levels != level))
