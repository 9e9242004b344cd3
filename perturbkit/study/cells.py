"""What the text of a cell means: a number, a gap, or a word."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import islice

import numpy as np
import pandas as pd

_GAP = re.compile(
    r"|[-.?]+|n[./]?a|nan|nat|<na>|null|none|unknown|unspecified|no data|labcontrol test"
    r"|missing(:.*)?|not (provided|collected|applicable|available|recorded|reported|measured)"
    r"|restricted access|#(n/a|div/0!|value!|ref!|num!|null!|name\?)"
)
_TYPOGRAPHY = str.maketrans("’‘“”−–—", "''\"\"---")


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+"
    plain = rf"(?:\d+(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"
    return re.compile(rf"([-+]?)[$€£]?\s?({grouped}(?:[{decimal}]\d*)?|{plain})\s?[%$€£]?")


_ACCOUNTING = re.compile(r"\((.+)\)|(.+)-")
_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def text_of(value: object) -> str:
    """A cell or a label as trimmed text, with nothing for a gap.

    >>> text_of(3.0), text_of(" 007 "), text_of(None)
    ('3', '007', '')
    """
    if isinstance(value, str):
        return value.strip() if value.isascii() else _visible(value)
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float | np.floating) and value == value:
        return str(int(value)) if value.is_integer() else str(value)
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _visible(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip().strip("\ufeff\u200b").replace("\u00a0", " ")


def texts_of(values: Iterable[object]) -> np.ndarray:
    """`text_of` for each value."""
    if isinstance(values, pd.Index | pd.Series):
        values = values.tolist()  # far quicker than iterating over them
    return np.fromiter(map(text_of, values), dtype=object)


def folded(text: str) -> str:
    """What is left of a word when case, spacing, typography and a full stop are ignored."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    return " ".join(text.casefold().split()).removesuffix(".")


def is_gap(text: str) -> bool:
    """Whether the text is one of the ways to write "no value"."""
    return _GAP.fullmatch(folded(text.replace("_", " "))) is not None


def is_padded(text: str) -> bool:
    """Whether the text has a leading zero, which marks a code and not a quantity."""
    return len(text) > 1 and text[0] == "0" and text[1].isdigit()


def number(text: str, decimal: str = ".") -> float:
    """The number that a spreadsheet shows as this text, or NaN.

    >>> number("12%"), number("1,234.5"), number("1.234,5", ","), number("1,5")
    (12.0, 1234.5, 1234.5, nan)
    """
    if text.isdecimal():
        return float(text)
    if not text.isascii():
        # Compatibility forms are fine for wide digits and spaces, but 10² is not 102.
        text = "" if any(c.isnumeric() and not c.isdecimal() for c in text) else folded(text)
    if owed := _ACCOUNTING.fullmatch(text):
        text = f"-{owed[1] or owed[2]}"
    found = _NUMBER[decimal].fullmatch(text)
    if found is None:
        return np.nan
    digits = re.sub(rf"[^\deE+\-{decimal}]", "", found[2])
    return float(found[1] + digits.replace(",", "."))


def is_number(text: str) -> bool:
    """Whether the text is a number under either decimal mark."""
    return not (math.isnan(number(text, ".")) and math.isnan(number(text, ",")))


def numbers(texts: np.ndarray, decimal: str = ".") -> np.ndarray:
    """`number` for an array of texts, each distinct one parsed once."""
    codes, distinct = pd.factorize(texts.ravel())
    parsed = np.array([number(text, decimal) for text in distinct], dtype=float)
    return parsed[codes].reshape(texts.shape)


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The decimal mark that most cells prove, if any proves one: 1,234 proves nothing.

    >>> decimal_mark(["1,234", "0,5"]), decimal_mark(["1,234", "7"])
    (',', None)
    """
    marked = (text for text in texts if "." in text or "," in text)
    readable = ([m for m in ".," if not np.isnan(number(text, m))] for text in marked)
    votes = Counter(islice((marks[0] for marks in readable if len(marks) == 1), 200))
    return max(".,", key=votes.__getitem__) if votes else None


def ambiguity(texts: Iterable[str], decimal: str | None) -> str | None:
    """Why these cells can be read two ways, as the predicate of a sentence; None if they cannot.

    With no known decimal mark, 1.234 is taken at face value unless it stands among whole
    numbers, as a count would.
    """
    distinct = set(texts)
    percents = sorted(text for text in distinct if text.endswith("%"))
    if decimal and not percents:
        return None
    sizes = {text: abs(number(text, decimal or ".")) for text in sorted(distinct)}
    amounts = [text for text, size in sizes.items() if size > 0]
    bare = [text for text in amounts if not text.endswith("%")]
    if 0 < len(bare) < len(amounts) and all(sizes[text] < 1 for text in bare):
        return f"has percentages ({percents[-1]!r}) and fractions ({bare[0]!r}). Use only one."
    points = [text for text in amounts if "." in text]
    doubtful = [text for text in amounts if "," in text]
    doubtful += points if len(points) <= 0.9 * len(amounts) else []
    if decimal or not doubtful:
        return None
    cell = doubtful[0]
    return (
        f"has {cell!r}, which could be {number(cell, '.'):g} or {number(cell, ','):g}. Name the "
        "decimal mark with --decimal point or --decimal comma (in Python, read the file with "
        "decimal='.' or decimal=',')."
    )


def gaps(texts: np.ndarray) -> np.ndarray:
    """`is_gap` for an array of texts."""
    codes, distinct = pd.factorize(texts)
    return np.array([is_gap(text) for text in distinct], dtype=bool)[codes]
