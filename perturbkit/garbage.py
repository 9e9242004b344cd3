"""Searching for garbage less often while there is work to do."""

import contextlib
import gc
from collections.abc import Iterator

#: New objects between searches. At Python's default, a tenth of a screen's time goes on searching
#: its rows and the loaded libraries. With far more, a learner's discarded fits could pile up.
_OBJECTS_PER_COLLECTION = 20_000


@contextlib.contextmanager
def collected_seldom() -> Iterator[None]:
    """The setting is the whole process's, so only the caller that raised it puts it back."""
    usual = gc.get_threshold()
    with contextlib.ExitStack() as afterwards:
        if 0 < usual[0] < _OBJECTS_PER_COLLECTION:  # 0 turns the searches off
            gc.set_threshold(_OBJECTS_PER_COLLECTION)
            afterwards.callback(gc.set_threshold, *usual)
        yield
