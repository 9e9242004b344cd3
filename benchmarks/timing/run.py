"""Time every feature beside its peer, and print a Markdown table.

PERTURBKIT_DATA=DIR python benchmarks/timing/run.py [AREA]...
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

AREAS = sorted({path.stem for path in Path(__file__).parent.glob("*.py")} - {"run", "harness"})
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
    for area in sys.argv[1:] or AREAS:
        with tempfile.TemporaryDirectory() as scratch:
            for case in importlib.import_module(area).cases(Path(scratch)):
                ours, peer = (
                    best_seconds(case.ours, case.runs),
                    case.peer_scale * best_seconds(case.peer, case.runs),
                )
                target = (
                    ""
                    if case.target is None
                    else f"{case.target:.3g}×" + " (missed)" * (peer / ours < case.target)
                )
                ratio = f"{peer / ours:,.0f}×" if peer / ours >= 100 else f"{peer / ours:.3g}×"
                print(
                    f"| {case.job} | {seconds(ours)} | {case.peer_name} | "
                    f"{seconds(peer)} | {ratio} | {target} |",
                    flush=True,
                )
