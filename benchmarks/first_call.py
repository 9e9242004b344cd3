"""A process's first screen and its second, beside DoubleML. Each table gets several processes.

PERTURBKIT_DATA=DIR python benchmarks/first_call.py
"""

import sys
import timeit
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import doubleml  # noqa: F401  (it loads the libraries that both sides need)
import numpy as np
import pandas as pd
from design_errors import signal_of
from real_tables import commonest
from timing.harness import data_dir

import perturbkit as pk

sys.path.append(str(Path(__file__).parent / "timing"))

#: Each file, and how many of its commonest parts are screened.
TABLES = {"hmp/counts.tsv.gz": 561, "gevers/taxatable.txt": 250, "ravel/taxatable.txt": 80}
PROCESSES = 7


def seconds(file):
    """Of our first call, our second, and DoubleML's second."""
    counts = pd.read_csv(data_dir() / file, sep="\t", index_col=0, dtype={0: str}).T
    counts = commonest(counts.set_axis(range(counts.shape[1]), axis=1), TABLES[file])
    generator = np.random.default_rng(0)
    y = signal_of(counts, generator)[0] + generator.normal(size=len(counts))
    ours = timeit.repeat(lambda: pk.screen(counts, y).to_frame(), "gc.enable()", number=1, repeat=2)
    from screening import peer_screen  # only now, as it loads some of perturbkit

    peer = peer_screen(counts, y)
    return *ours, peer["peer_scale"] * timeit.repeat(peer["peer"], number=1, repeat=2)[-1], len(y)


if __name__ == "__main__":
    print("| Table | First call | Second | DoubleML | Ratio, first | Ratio, second |")
    for file, n_parts in TABLES.items():
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            first, second, peer, n = np.transpose(list(pool.map(seconds, [file] * PROCESSES)))
        times = [f"{np.median(own):.3g} s" for own in (first, second, peer)]
        ratios = [
            "{:.0f}× ({:.0f} to {:.0f})".format(*np.quantile(peer / own, [0.5, 0, 1]))
            for own in (first, second)
        ]
        print(f"| {file}, {n[0]:,.0f} × {n_parts} | {' | '.join(times + ratios)} |", flush=True)
