"""Printing. Users' text is never read as markup, and control characters are shown, not sent."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text


def plain(value: object, style: str = "") -> Text:
    """A value as literal text."""
    shown = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(value))
    return Text(shown, style=style)


def say(message: object = "", style: str = "", *, error: bool = False) -> None:
    """Print a message on standard output, or on standard error."""
    Console(stderr=error, soft_wrap=True).print(plain(message, style))


def show_notes(notes: Iterable[str]) -> None:
    for note in notes:
        say(f"Note: {note}", "yellow")


def show_table(
    columns: Sequence[str],
    rows: Iterable[Sequence[object]],
    *,
    text_columns: int = 1,
    tight: bool = False,
) -> None:
    """Print a table. The first `text_columns` may wrap; the rest are numbers, never cut."""
    table = Table(
        box=None if tight else box.SIMPLE_HEAD, pad_edge=tight, collapse_padding=not tight
    )
    for position, column in enumerate(columns):
        if position < text_columns:
            table.add_column(plain(column), overflow="fold")
        else:
            table.add_column(plain(column), justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*map(plain, row))
    console = Console()
    if not console.is_terminal:
        console.width = max(console.width, 140)
    console.print(table)
