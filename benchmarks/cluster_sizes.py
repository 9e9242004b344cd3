"""The sizes that decide how a screen of the HMP table with a forest scales on a cluster.

PERTURBKIT_DATA=DIR python benchmarks/cluster_sizes.py
"""

import pickle
import time

from timing.harness import data_dir

import perturbkit as pk
from perturbkit.api.jobs import resolve_all, screen_jobs
from perturbkit.api.plan import make_plan
from perturbkit.estimation.per_part.source import estimate_job
from perturbkit.execution import workers
from perturbkit.study import as_table

if __name__ == "__main__":
    metadata = pk.read_metadata(data_dir() / "hmp/metadata.tsv")
    table = as_table(pk.read_table(data_dir() / "hmp/counts.tsv.gz", metadata=metadata))
    # A tenth of the trees of `--learner forest`, whose time is in proportion to their number.
    options = pk.Options(learner=pk.registry.learner("forest").set_params(n_estimators=20))
    (problem,) = make_plan(table, metadata["bmi"], options, keep_details=True).problems
    jobs = screen_jobs(table, resolve_all(["cfi_mult", "cke"]), None, None)
    print(f"{len(jobs)} tasks; {len(pickle.dumps((problem, jobs))) / 1e6:.1f} MB for each worker")
    for job in jobs[len(jobs) // 4 :: len(jobs) // 2]:
        start = time.perf_counter()
        with workers.using(1):
            answer = estimate_job(problem, job)
        seconds, size = 10 * (time.perf_counter() - start), len(pickle.dumps(answer)) / 1e3
        print(f"{job.name} of the middle part: {seconds:.0f} s, {size:.0f} kB back")
