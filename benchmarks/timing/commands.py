"""Each command on a small and a large study, beside a peer's script that reads the same files."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path

import peers
from features import FEATURES, at_both_sizes
from harness import Case, command, python
from studies import Study


@functools.cache
def _command(name: str, study: Study) -> Callable[[], object]:
    return command(*FEATURES[name].prepare(study), folder=study.folder)


@functools.cache
def _importing(library: str) -> Callable[[], object]:
    return python("-c", f"import pandas, {library}", folder=Path(peers.__file__).parent)


def cases(scratch: Path, *names: str) -> Iterator[Case]:
    for name, feature, study in at_both_sizes(scratch, names):
        job, ours, peer = f"`{name}`, {study}", _command(name, study), feature.peer
        if isinstance(peer, str):
            yield Case(job, ours, f"our `{peer}`", _command(peer, study), feature.target, runs=1)
            continue
        files = study.table_file, "metadata.csv"
        script = python(peers.__file__, peer.run.__name__, *files, folder=study.folder)
        start = _importing(peer.imports) if peer.imports else None
        yield Case(job, ours, peer.name, script, feature.target, peer.scale(study.table), 1, start)
