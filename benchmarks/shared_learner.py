"""A random forest on all of HMP: its time, its false positives, and its agreement with others.

PERTURBKIT_DATA=DIR python benchmarks/shared_learner.py [nulls] [agreement]
"""

import sys
import time

import numpy as np
from design_errors import signal_of
from screen_errors import hmp

import perturbkit as pk


def nulls():
    """The outcome follows the ratios among eight common parts, so the others are exact nulls."""
    counts, generator = hmp()[0], np.random.default_rng(0)
    counts = counts[(counts > 0).sum().sort_values(ascending=False, kind="stable").index]
    signal, anchors = signal_of(counts, generator)
    start, cpu = time.perf_counter(), time.process_time()
    y = signal + generator.normal(size=len(signal))
    frame = pk.screen(counts, y, learner="forest", workers=1).to_frame()
    print(f"{time.perf_counter() - start:.0f} s, {time.process_time() - cpu:.0f} s of one core")
    p = frame.loc[~frame["part"].isin(anchors), "p_value"].dropna()
    print(f"of {len(p)} nulls, {(p < 0.05).mean():.1%} have p < 0.05 and {(p < 0.001).sum()} 0.001")


def agreement():
    counts, metadata = hmp()
    learners = ["default", "ridge", "boosting", "forest"]
    found = pk.stability(counts, metadata["bmi"], learners=learners, groups=metadata["subject"])
    print(found.agreement().round(3).to_string(index=False))


if __name__ == "__main__":
    for name in sys.argv[1:] or ["nulls", "agreement"]:
        {"nulls": nulls, "agreement": agreement}[name]()
