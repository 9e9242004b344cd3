"""Columns of dates, in the ways that people write them."""

import re

import pandas as pd

from perturbkit.errors import InputError
from perturbkit.study.cells import gaps, texts_of

DAY_FIRST, MONTH_FIRST = "day-first", "month-first"
_TIME = r"(?:[ T,]+\d\d?:\d\d.*)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
# With the year first or the month in words, there is one reading.
_CLEAR = re.compile(
    rf"(?i)(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ]+{_MONTH}[-/, ]+\d\d(?:\d\d)?"
    rf"|{_MONTH} \d\d?,? \d{{4}}){_TIME}"
)
_YEAR_LAST = re.compile(
    rf"(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.](?P<year>\d{{4}}|\d\d)(?P<time>{_TIME})"
)
_FEW_DAYS = 10  # as levels, so few are adjusted for rightly whichever way they are read


def as_dates(column: pd.Series, role: str, order: str | None = None) -> pd.Series | None:
    """A column as times in UTC, or None if it does not hold dates.

    The order of day and month is the one stated, or else the one that some cell proves.
    """
    if column.dtype.kind == "M":
        return pd.to_datetime(column, utc=True)
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
        return None
    texts = pd.Series(texts_of(column), index=column.index, dtype=object)
    given = texts.where(~gaps(texts.to_numpy()), "")
    distinct = sorted(set(given) - {""})
    written = {text: text for text in distinct if _CLEAR.fullmatch(text)}
    unordered = [found for text in distinct if (found := _YEAR_LAST.fullmatch(text))]
    if len(written) + len(unordered) <= len(distinct) / 2:
        return None
    where = f"The {role} {str(column.name)!r}"
    order = order or _proved_order(unordered)
    if unordered and order is None:
        if len(distinct) <= _FEW_DAYS:
            return None
        raise InputError(
            f"{where} has dates such as {unordered[-1][0]!r}, which could have the day or the "
            f"month first. Give --dates {DAY_FIRST} or --dates {MONTH_FIRST} (in Python, dates= "
            "to read_metadata)."
        )
    written |= {found[0]: _year_first(found, order) for found in unordered}
    dates = pd.to_datetime(given.map(written), format="mixed", errors="coerce", utc=True)
    if (bad := dates.isna() & (given != "")).any():
        sample, text = next(given[bad].items())
        in_order = f" with the {order.replace('-', ' ')}" if order else ""
        raise InputError(
            f"{where} holds dates{in_order}, but "
            f"sample {str(sample)!r} has {text!r}. Correct or empty such cells. If the values "
            "are categories, say so with --categorical (in Python, astype('category'))."
        )
    return dates.rename(column.name)


def _proved_order(dates: list[re.Match[str]]) -> str | None:
    first, second = (sum(int(date[place]) > 12 for date in dates) for place in ("first", "second"))
    if first or second:
        return DAY_FIRST if first >= second else MONTH_FIRST
    # Where dates are written with dots, the day comes first.
    return DAY_FIRST if any("." in date[0][:3] for date in dates) else None


def _year_first(date: re.Match[str], order: str | None) -> str:
    first, second = date.group("first", "second")
    day, month = (first, second) if order == DAY_FIRST else (second, first)
    year = int(date["year"])
    if year < 100:  # what was recorded lies in the past
        year += 2000 if 2000 + year <= pd.Timestamp.now().year else 1900
    return f"{year}-{month:0>2}-{day:0>2}{date['time']}" if int(month) <= 12 else ""
