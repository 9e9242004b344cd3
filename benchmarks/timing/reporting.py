"""Writing the HMP report, beside the screen that it reports."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import Case, data_dir

import perturbkit as pk


def cases(scratch: Path) -> Iterator[Case]:
    counts = pk.read_table(data_dir() / "hmp" / "counts.tsv.gz")
    metadata = pk.read_metadata(data_dir() / "hmp" / "metadata.tsv")
    screen = partial(pk.screen, counts, metadata["sex"], groups=metadata["subject"], progress=False)
    yield Case(
        "HTML report of the HMP screen",
        partial(screen().to_html, scratch / "report.html"),
        "the screen itself",
        screen,
        target=1,
    )
