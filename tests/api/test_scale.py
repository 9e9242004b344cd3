"""Interrupted runs, threads, memory and a real Dask cluster on loopback."""

import contextlib
import gc
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import psutil
import pytest
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_info

import perturbkit as pk
from perturbkit.execution import engine, memory
from perturbkit.findings.community import Community


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_a_stopped_command_leaves_no_worker_and_resumes(study, tmp_path, command, stop):
    study.counts.iloc[:, :10].to_csv(tmp_path / "counts.csv")
    study.metadata.to_csv(tmp_path / "metadata.csv")
    folder = tmp_path / "kept"
    plain = [
        "screen",
        tmp_path / "counts.csv",
        "--metadata",
        tmp_path / "metadata.csv",
        "--outcome",
        "outcome",
    ]
    plain += ["--effect", "cfi_mult", "--learner", "boosting", "--folds", "2"]
    line = [*plain, "--checkpoint", folder, "--output", tmp_path / "resumed.csv"]
    process = psutil.Popen(
        [sys.executable, "-m", "perturbkit", *line],
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_for(lambda: len(list(folder.glob("[!.]*.npz"))) >= 3)
    children = process.children(recursive=True)
    process.send_signal(getattr(signal, stop))
    assert process.wait(60) != 0
    wait_for(lambda: not any(map(alive, children)), 30)
    assert b"Traceback" not in process.communicate()[1]
    assert not (tmp_path / "resumed.csv").exists()
    assert command(*line).status == command(*plain, "--output", tmp_path / "whole.csv").status == 0
    assert (tmp_path / "resumed.csv").read_text() == (tmp_path / "whole.csv").read_text()


def alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_two_screens_at_once_agree_and_restore_the_process_settings(study):
    def run(name):
        return pk.screen(study.counts, study.metadata[name]).to_frame()

    gc.set_threshold(700)
    alone, before = [run("outcome"), run("age")], threadpool_info()
    with ThreadPoolExecutor(2) as pool:
        for together, expected in zip(pool.map(run, ["outcome", "age"]), alone, strict=True):
            pd.testing.assert_frame_equal(together, expected, check_exact=True)
    assert threadpool_info() == before
    assert gc.get_threshold()[0] == 700


def test_the_answers_free_their_arrays_without_a_search_for_garbage(study):
    def communities():
        return sum(type(thing) is Community for thing in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        before = communities()
        assert len(pk.screen(study.counts, study.metadata["outcome"]).answers()["drivers"])
        assert communities() == before
    finally:
        gc.enable()


@pytest.mark.parametrize("many", [0, 10**9], ids=["processes", "threads"])
def test_threads_and_processes_give_the_serial_screen(study, monkeypatch, many):
    monkeypatch.setattr(engine, "_EFFECTS_PER_BATCH", (16, 16))
    monkeypatch.setattr("perturbkit.estimation.whole_table.shared_fits.FEWEST_FOR_THREADS", 0)
    arguments = study.counts, study.metadata["outcome"]
    expected = pk.screen(*arguments, workers=1).to_frame()
    monkeypatch.setattr(engine, "_MANY_ESTIMATES", many)
    pd.testing.assert_frame_equal(pk.screen(*arguments).to_frame(), expected, check_exact=True)


def test_a_learner_runs_on_one_thread(narrow):
    class Counting(Ridge):
        def fit(self, x, y):
            assert {pool["num_threads"] for pool in threadpool_info()} == {1}
            return super().fit(x, y)

    assert (
        pk.estimate(narrow.z, narrow.y, "cfi_mult", part="a", learner=Counting()).to_frame()[
            "note"
        ][0]
        == ""
    )


def test_a_job_that_cannot_fit_is_refused_at_the_start(study, monkeypatch):
    monkeypatch.setattr(memory, "available", lambda: 1000)
    with pytest.raises(pk.InputError, match=r"needs about .* GB.*coarser rank"):
        pk.screen(study.counts, study.metadata["outcome"])


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as local:
        yield local


def test_a_cluster_gives_the_local_results(cluster, study):
    arguments = study.counts, study.metadata[["outcome", "status"]], ["cfi_mult", "cke", "cdi_gini"]
    expected = pk.screen(*arguments).to_frame()
    remote = pk.screen(*arguments, scheduler=cluster.scheduler_address).to_frame()
    pd.testing.assert_frame_equal(remote, expected, check_exact=True)
    with cluster.get_client() as client:
        assert any(client.run(lambda: "perturbkit_effects" in sys.modules).values())
        assert all(client.run(lambda: "cke" in pk.registry.current().entries["effect"]).values())


def test_one_screen_is_shared_out_between_the_workers(cluster, study, monkeypatch):
    import distributed

    monkeypatch.setattr(engine, "_EFFECTS_PER_BATCH", (8, 8))
    arguments = study.counts, study.metadata["outcome"]
    expected = pk.screen(*arguments, learner=Ridge()).to_frame()
    with distributed.Client(cluster) as client, distributed.get_task_stream(client) as stream:
        remote = pk.screen(*arguments, learner=Ridge()).to_frame()
    pd.testing.assert_frame_equal(remote, expected, check_exact=True)
    assert len(stream.data) >= 5 + 1 + 10  # the folds, the shared fits and the batches


def test_a_lost_scheduler_is_explained(narrow):
    distributed = pytest.importorskip("distributed")
    local = distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0")

    def close_once_there_is_work():
        wait_for(lambda: len(local.scheduler.tasks) > 4)
        local.close()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(close_once_there_is_work)
        with pytest.raises(pk.InputError, match="scheduler was lost"):
            pk.screen(narrow.z, narrow.y, scheduler=local.scheduler_address)


def test_memory_that_runs_out_on_the_way_is_explained(narrow):
    class Greedy(Ridge):
        def fit(self, x, y):
            raise MemoryError

    with pytest.raises(pk.InputError, match="more memory than the process may use"):
        pk.estimate(narrow.z, narrow.y, "cfi_mult", part="a", learner=Greedy())


def test_an_active_client_is_used_and_a_killed_worker_loses_nothing(cluster, study, tmp_path):
    import distributed

    class DiesOnce(Ridge):
        def fit(self, x, y):
            Path(tmp_path, f"fit-{os.getpid()}-{time.monotonic_ns()}").touch()
            if len(os.listdir(tmp_path)) > 40:
                with contextlib.suppress(FileExistsError):
                    Path(tmp_path, "killed").touch(exist_ok=False)
                    psutil.Process().kill()
            return super().fit(x, y)

    arguments = study.counts.iloc[:, :10], study.metadata["outcome"], "cfi_mult"
    expected = pk.screen(*arguments, learner=Ridge()).to_frame()
    with distributed.Client(cluster):
        remote = pk.screen(*arguments, learner=DiesOnce()).to_frame()
    assert (tmp_path / "killed").exists()
    assert not list(tmp_path.glob(f"fit-{os.getpid()}-*"))
    pd.testing.assert_frame_equal(remote, expected, check_exact=True)


def test_the_default_screen_starts_without_the_slow_libraries(tmp_path):
    code = (
        "import sys, perturbkit as pk; s = pk.simulate_study(60, 12)\n"
        "pk.screen(s.counts, s.metadata['outcome']).save('out.csv')\n"
        "print(sorted({'matplotlib', 'hypothesis', 'distributed'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).strip() == b"[]"
