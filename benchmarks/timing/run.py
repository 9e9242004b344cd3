"""Time every feature beside its peer, and print a Markdown table.

PERTURBKIT_DATA=DIR python benchmarks/timing/run.py [AREA]...

The areas `calls` and `commands` need no data, and take features by name: `commands:screen:pool`.
"""

import functools
import importlib
import platform
import sys
import tempfile
import timeit
from importlib import metadata
from pathlib import Path

import joblib

NO_AREAS = {"run", "harness", "features", "peers", "studies"}
AREAS = sorted({path.stem for path in Path(__file__).parent.glob("*.py")} - NO_AREAS)
LIBRARIES = {
    "doubleml",
    "scikit-learn",
    "scikit-bio",
    "numpy",
    "scipy",
    "pandas",
    "c-lasso",
    "biom-format",
    "openpyxl",
}


@functools.cache
def best_seconds(job, runs):
    return min(timeit.repeat(job, number=1, repeat=runs))


def seconds(value):
    return f"{value:,.0f} s" if value >= 100 else f"{value:.3g} s"


def row(case):
    ours, peer = best_seconds(case.ours, case.runs), best_seconds(case.peer, case.runs)
    start = best_seconds(case.peer_start, case.runs) if case.peer_start else 0
    peer = start + case.peer_scale * max(peer - start, 0)
    ratio = peer / ours
    shown = f"{ratio:,.0f}×" if ratio >= 100 else f"{ratio:.3g}×"
    target = f"{case.target:.3g}×" + " (missed)" * (ratio < case.target) if case.target else ""
    cells = case.job, seconds(ours), case.peer_name, seconds(peer), shown, target
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    versions = {
        d.name: d.version
        for d in metadata.distributions()
        if d.name.lower().replace("_", "-") in LIBRARIES
    }
    print(
        f"{joblib.cpu_count()} cores, {platform.machine()}, "
        f"Python {platform.python_version()}, {versions}\n"
    )
    print("| Job | Ours | Peer | Peer's time | Ratio | Target |\n|---|--:|---|--:|--:|--:|")
    for argument in sys.argv[1:] or AREAS:
        area, *features = argument.split(":")
        with tempfile.TemporaryDirectory() as scratch:
            for case in importlib.import_module(area).cases(Path(scratch), *features):
                print(row(case), flush=True)
