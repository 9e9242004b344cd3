"""The errors that users see, and the wording that they share."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the offenders."""


class LawError(InputError):
    """A perturbation whose declarations contradict each other."""


class NotEstimableError(InputError):
    """Valid input on which one effect has no honest estimate. It becomes a status row."""

    def __init__(self, status: str, note: str, code: str = "") -> None:
        """`status` is the kind of reason, `note` the reason in words, and `code` its short name."""
        super().__init__(status, note, code)
        self.status = str(status)
        self.note = note
        self.code = code or self.status

    def __str__(self) -> str:
        return self.note


@contextlib.contextmanager
def explaining_memory_errors() -> Iterator[None]:
    """For the jobs that outgrow the memory although no estimate foresaw it."""
    try:
        yield
    except MemoryError as error:
        detail = f" ({error})" if str(error) else ""
        raise InputError(
            f"This job needs more memory than the process may use{detail}. Use fewer parts, "
            "outcomes or workers, look for a covariate with very many levels, or raise the limit."
        ) from error


def listing(items: Iterable[object], most: int = 5) -> str:
    """Quote the first few offenders and count the others.

    >>> listing("abcd", most=2)
    "'a', 'b' and 2 more"
    """
    names = [repr(str(item)) for item in items]
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def unknown(kind: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a name that does not exist, with the nearest names that do."""
    choices = [str(choice) for choice in known]
    typed = str(name).casefold()
    folded = {choice.casefold(): choice for choice in choices}
    # A species is often the tail of a long name, and likelier meant than a distant spelling.
    near = (
        difflib.get_close_matches(typed, folded, cutoff=0.8)
        or [choice for choice in folded if typed and typed in choice]
        or difflib.get_close_matches(typed, folded)
    )
    hint = f"Did you mean {listing((folded[c] for c in near), 3)}?" if near else ""
    hint = hint or (f"Choose from {listing(choices, 12)}." if choices else "There are none.")
    return InputError(f"Unknown {kind} {str(name)!r}. {hint}")
