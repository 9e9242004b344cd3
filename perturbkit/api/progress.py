"""A progress bar for people, and silence for logs and pipes."""

import contextlib
import sys
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def progress_bar(label: str, total: int, wanted: bool) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the number of steps just finished."""
    in_notebook = "ipykernel" in sys.modules
    if not (wanted and total > 1 and (in_notebook or (sys.stderr and sys.stderr.isatty()))):
        yield lambda steps: None
        return
    # tqdm's text bar redraws one line of standard error, which notebooks honour with no widgets.
    from tqdm import tqdm

    with tqdm(desc=label, total=total, leave=False, unit="", file=sys.stderr) as bar:
        yield bar.update
