"""Checkpoints, threads, memory and a real Dask cluster on loopback."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_info

import perturbkit as pk
from perturbkit.execution import engine, memory
from perturbkit.execution.checkpoint import Checkpoint


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_checkpoint_resumes_and_redoes_only_what_is_missing(study, tmp_path, monkeypatch):
    arguments = study.counts, study.metadata["outcome"]
    expected = pk.screen(*arguments, checkpoint=tmp_path)
    saved = sorted(tmp_path.glob("*.npz"))
    assert len(saved) == 2
    saved[0].write_bytes(saved[0].read_bytes()[:500])
    untouched = saved[1].stat().st_mtime_ns
    pd.testing.assert_frame_equal(
        pk.screen(*arguments, checkpoint=tmp_path).to_frame(), expected.to_frame(), check_exact=True
    )
    assert saved[1].stat().st_mtime_ns == untouched
    monkeypatch.setattr(engine, "SharedFits", None)
    resumed = pk.screen(*arguments, checkpoint=tmp_path)
    assert resumed.influence.equals(expected.influence)
    assert resumed.residuals(3).equals(expected.residuals(3))


@pytest.mark.parametrize("change", ["cell", "outcome", "seed", "learner", "parts", "groups"])
def test_a_checkpoint_from_another_run_is_refused(narrow, tmp_path, change):
    arguments = {
        "table": narrow.z,
        "outcome": narrow.y,
        "learner": Ridge(1.0),
        "checkpoint": tmp_path,
    }
    pk.screen(**arguments)
    changes = {
        "cell": {"table": narrow.z.replace(narrow.z.iloc[77, 1], 0.5)},
        "outcome": {"outcome": -narrow.y},
        "seed": {"seed": 1},
        "learner": {"learner": Ridge(2.0)},
        "parts": {"parts": ["a"]},
        "groups": {"groups": np.arange(500) // 2},
    }
    with pytest.raises(pk.InputError, match="other data or options"):
        pk.screen(**arguments | changes[change])


def test_checkpoint_format_1_opens(tmp_path):
    """The files are written here by hand, so that a change to the format cannot pass unseen."""
    digest = "cf36f13c8362f8ea"
    assert Checkpoint(tmp_path, ["run", np.arange(3), {"a": 0.5}]).digest.startswith(digest)
    rows = [[{"numbers": {"estimate": 1.5}, "status": "ok", "note": ""}]]
    np.savez(
        tmp_path / f"{digest[:12]}-0-0.npz",
        rows=json.dumps(rows).encode(),
        **{"contributions-0-0": [1.0]},
    )
    ((estimate,),) = Checkpoint(tmp_path, ["run", np.arange(3), {"a": 0.5}]).load("0-0")
    assert (estimate.numbers, estimate.contributions.tolist()) == ({"estimate": 1.5}, [1.0])
    (tmp_path / "checkpoint.json").write_text('{"format_version": 99}')
    with pytest.raises(pk.InputError, match="format"):
        Checkpoint(tmp_path, [])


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


def test_two_screens_at_once_agree_and_restore_the_thread_limits(study):
    def run(name):
        return pk.screen(study.counts, study.metadata[name]).to_frame()

    alone, before = [run("outcome"), run("age")], threadpool_info()
    with ThreadPoolExecutor(2) as pool:
        for together, expected in zip(pool.map(run, ["outcome", "age"]), alone, strict=True):
            pd.testing.assert_frame_equal(together, expected, check_exact=True)
    assert threadpool_info() == before


@pytest.mark.parametrize("limit", ["_FEW_SAMPLES", "_MANY_FITS"])
def test_threads_and_processes_give_the_serial_screen(study, monkeypatch, limit):
    arguments = study.counts, study.metadata["outcome"]
    expected = pk.screen(*arguments, workers=1).to_frame()
    monkeypatch.setattr(engine, limit, 0)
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

    arguments = study.counts, study.metadata["outcome"], "cfi_mult"
    expected = pk.screen(*arguments, learner=Ridge()).to_frame()
    with distributed.Client(cluster):
        remote = pk.screen(*arguments, learner=DiesOnce()).to_frame()
    assert (tmp_path / "killed").exists()
    assert not list(tmp_path.glob(f"fit-{os.getpid()}-*"))
    pd.testing.assert_frame_equal(remote, expected, check_exact=True)
