"""The sizes that decide how a screen of the HMP table with a forest scales on a cluster.

PERTURBKIT_DATA=DIR python benchmarks/cluster_sizes.py
"""

import pickle
import time

import cloudpickle
from timing.harness import data_dir

import perturbkit as pk
from perturbkit.api.jobs import resolve_all, screen_jobs
from perturbkit.api.plan import make_plan
from perturbkit.estimation.whole_table.shared_fits import SharedFits
from perturbkit.estimation.whole_table.source import estimate_jobs
from perturbkit.execution import engine, workers
from perturbkit.study import as_table


def measured(task, function, *arguments):
    start = time.process_time()
    result = workers.on_one_core(function, *arguments)
    seconds, size = time.process_time() - start, len(cloudpickle.dumps(result)) / 1e6
    print(f"  {task}: {seconds:.2f} s, {size:.1f} MB")
    return result


if __name__ == "__main__":
    metadata = pk.read_metadata(data_dir() / "hmp/metadata.tsv")
    table = as_table(pk.read_table(data_dir() / "hmp/counts.tsv.gz", metadata=metadata))
    jobs = screen_jobs(table, resolve_all(["cfi_mult", "cke"]), None, None)
    for name, learner in {"the default learner": None, "a forest": "forest"}.items():
        (problem,) = make_plan(table, metadata["bmi"], pk.Options(learner=learner)).problems
        batches, _ = engine.batches_of(problem, jobs)
        size = len(pickle.dumps((problem, jobs))) / 1e6
        print(f"With {name}: {len(batches)} batches, and {size:.1f} MB for each worker")
        fits = measured("the shared fits", SharedFits, problem)
        for which, batch in {"slowest": batches[0], "middle": batches[len(batches) // 2]}.items():
            measured(f"the {which} batch", estimate_jobs, fits, [jobs[k] for k in batch])
