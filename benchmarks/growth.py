"""How each feature's CPU time and peak memory grow with ten times the samples, or the parts.

python benchmarks/growth.py [--times K] [FEATURE]...

`--times` multiplies the samples of every study. Memory is the peak that `tracemalloc` sees in a
second run: Python's objects and NumPy's arrays, beyond the table itself.
"""

import argparse
import functools
import os
import sys
import tempfile
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

# One core for each feature, so that its process has all its work. NumPy reads this as it loads.
os.environ |= {"LOKY_MAX_CPU_COUNT": "1", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
sys.path.append(str(Path(__file__).parent / "timing"))

from features import FEATURES
from studies import days, microbes

#: The study that grows, as samples and parts.
START = {microbes: (400, 40), days: (5000, 5)}
MOST_GROWTH = 12
#: This many features are measured at once.
PROCESSES = 2
#: The table of all pairs has the square of the parts as rows, and the laws draw their own samples.
SKIPPED = {("reallocate", "parts"), ("check", "samples")}


def cost(feature, study):
    """CPU seconds, and peak megabytes."""
    feature.prepare(study)
    start = time.process_time()
    feature.call(study)
    seconds = time.process_time() - start
    tracemalloc.start()
    feature.call(study)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6


def growth(before, after, unit):
    factor = after / before
    return f"{after:.3g} {unit} | {factor:.1f}×" + " (missed)" * (factor > MOST_GROWTH)


def rows_of(name, times):
    feature, rows = FEATURES[name], []
    n, d = START[feature.simulate]
    n *= times
    with tempfile.TemporaryDirectory() as scratch:

        def study_of(*size):
            return feature.simulate(*size, Path(tempfile.mkdtemp(dir=scratch)))

        small = study_of(n, d)
        feature.call(small)  # loads what it imports
        seconds, memory = cost(feature, small)
        for grown, size in {"samples": (10 * n, d), "parts": (n, 10 * d)}.items():
            if (name, grown) not in SKIPPED:
                large = study_of(*size)
                more_seconds, more_memory = cost(feature, large)
                cells = growth(seconds, more_seconds, "s"), growth(memory, more_memory, "MB")
                rows.append(f"| {name} | {small} | {large} | {' | '.join(cells)} |")
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("features", nargs="*", help=", ".join(FEATURES))
    parser.add_argument("--times", type=int, default=1)
    arguments = parser.parse_args()
    print("| Feature | From | To | CPU time | Growth | Memory | Growth |\n|---|" + "--:|" * 6)
    measure = functools.partial(rows_of, times=arguments.times)
    with ProcessPoolExecutor(PROCESSES) as pool:
        for rows in pool.map(measure, arguments.features or FEATURES):
            print(*rows, sep="\n", flush=True)
