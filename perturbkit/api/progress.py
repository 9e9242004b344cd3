"""A progress bar for people, and silence for logs and pipes."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def progress_bar(label: str, total: int, wanted: bool) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the number of steps just finished."""
    in_notebook = "ipykernel" in sys.modules
    if not (wanted and total > 1 and (in_notebook or (sys.stderr and sys.stderr.isatty()))):
        yield lambda steps: None
        return
    from rich.console import Console
    from rich.progress import Progress

    # As text, the bar redraws one line of standard error, which notebooks honour with no widgets.
    console = Console(stderr=True, force_terminal=True, force_jupyter=False)
    with Progress(console=console, transient=True, redirect_stdout=False) as bar:
        yield functools.partial(bar.advance, bar.add_task(label, total=total))
