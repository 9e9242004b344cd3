"""Each feature in Python on a small and a large study, beside its peer in the same process."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path

from features import FEATURES, at_both_sizes
from harness import Case
from studies import Study


@functools.cache
def _call(name: str, study: Study) -> Callable[[], object]:
    return functools.partial(FEATURES[name].call, study)


def cases(scratch: Path, *names: str) -> Iterator[Case]:
    for name, feature, study in at_both_sizes(scratch, names):
        feature.prepare(study)
        job, ours, peer = f"{name}, {study}", _call(name, study), feature.peer
        if isinstance(peer, str):
            yield Case(job, ours, f"our {peer}", _call(peer, study), feature.target, runs=2)
        else:
            theirs = functools.partial(peer.run, study.table, study.metadata, study.folder)
            yield Case(
                job, ours, peer.name, theirs, feature.target, peer.scale(study.table), runs=2
            )
