"""How each feature's CPU time and peak memory grow with ten times the samples, or the parts.

python benchmarks/growth.py [--times K] [FEATURE]...

`--times` multiplies the samples of every study. Memory is the peak that `tracemalloc` sees in a
second run: Python's objects and NumPy's arrays, beyond the table itself.
"""

import argparse
import os
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

# One core, so that all the work is in this process. It must be said before NumPy loads.
os.environ |= {"LOKY_MAX_CPU_COUNT": "1", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
sys.path.append(str(Path(__file__).parent / "timing"))

from features import FEATURES
from studies import days, microbes

#: The study that grows, as samples and parts.
START = {microbes: (400, 40), days: (5000, 5)}
MOST_GROWTH = 12
#: The table of all pairs has the square of the parts as rows, and the laws draw their own samples.
FIXED = {("reallocate", "parts"), ("check", "samples")}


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


def main(names, times, scratch):
    studies = {}
    for simulate, (n, d) in START.items():
        n *= times
        for grown, size in {"": (n, d), "samples": (10 * n, d), "parts": (n, 10 * d)}.items():
            studies[simulate, grown] = simulate(*size, Path(tempfile.mkdtemp(dir=scratch)))
    print("| Feature | From | To | Time | Growth | Memory | Growth |\n|---|" + "--:|" * 6)
    for name in names:
        feature = FEATURES[name]
        small = studies[feature.simulate, ""]
        feature.call(small)  # loads what it imports
        seconds, memory = cost(feature, small)
        for grown in "samples", "parts":
            if (name, grown) not in FIXED:
                large = studies[feature.simulate, grown]
                more_seconds, more_memory = cost(feature, large)
                cells = growth(seconds, more_seconds, "s"), growth(memory, more_memory, "MB")
                print(f"| {name} | {small} | {large} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("features", nargs="*", help=", ".join(FEATURES))
    parser.add_argument("--times", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments.features or FEATURES, arguments.times, scratch)
