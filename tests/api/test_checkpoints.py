"""A checkpoint resumes its own run and no other, and its rows can always be read."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import perturbkit as pk
from perturbkit.execution import checkpoint
from perturbkit.execution.fingerprint import fingerprint

RELEASED = Path(__file__).with_name("released")


def written(folder):
    return {file: file.stat().st_mtime_ns for file in folder.glob("*.npz")}


def test_a_checkpoint_resumes_and_redoes_only_what_is_missing(study, tmp_path):
    arguments = study.counts, study.metadata[["outcome", "age"]]
    expected = pk.screen(*arguments, checkpoint=tmp_path)
    pd.testing.assert_frame_equal(pk.load(tmp_path).to_frame(), expected.to_frame())
    damaged = min(written(tmp_path))
    damaged.write_bytes(damaged.read_bytes()[:500])
    untouched = written(tmp_path).items() - {(damaged, damaged.stat().st_mtime_ns)}
    partial = pk.load(tmp_path)
    assert f"{len(partial)} of 160 rows are finished.\n1 damaged" in repr(partial)

    manifest = tmp_path / "checkpoint.json"
    manifest.write_text(manifest.read_text()[:40])
    with pytest.raises(pk.InputError, match="is damaged"):
        pk.load(tmp_path)
    with pytest.raises(pk.InputError, match="has a damaged"):
        pk.screen(*arguments, seed=1, checkpoint=tmp_path)

    resumed = pk.screen(*arguments, checkpoint=tmp_path)
    assert untouched < written(tmp_path).items()
    pd.testing.assert_frame_equal(resumed.to_frame(), expected.to_frame(), check_exact=True)
    assert resumed.influence.equals(expected.influence)
    assert resumed.residuals(3).equals(expected.residuals(3))


@pytest.mark.parametrize(
    "change", ["cell", "outcome", "seed", "learner", "parts", "groups", "weights"]
)
def test_a_checkpoint_from_another_run_is_refused(narrow, tmp_path, change):
    def learner(alpha, features):
        return make_pipeline(FunctionTransformer(features), Ridge(alpha))

    arguments = {"table": narrow.z, "outcome": narrow.y, "effects": "cfi_mult", "parts": ["b"]}
    arguments |= {"learner": learner(1.0, lambda x: np.sin(x)), "checkpoint": tmp_path}
    pk.screen(**arguments)
    changes = {
        "cell": {"table": narrow.z.replace(narrow.z.iloc[77, 1], 0.5)},
        "outcome": {"outcome": -narrow.y},
        "seed": {"seed": 1},
        "learner": {"learner": learner(1.0, lambda x: np.cos(x))},
        "parts": {"parts": ["a"]},
        "groups": {"groups": np.arange(500) // 2},
        "weights": {"weights": np.arange(500) + 500},
    }
    with pytest.raises(pk.InputError, match="other data or options"):
        pk.screen(**arguments | changes[change])


@pytest.mark.parametrize(
    "source",
    [
        "made = lambda x: x ** {}",
        "made = (lambda k: lambda x: x**k)({})",
        "made = lambda x, *, k={}: x**k",
        "K = np.array([{}]); made = lambda x: [v * K for v in x]",
        "helper = functools.cache(lambda: {}); made = lambda x: x * helper()",
        "made = functools.partial(np.power, {})",
        "own = types.ModuleType('own'); own.k = {}; made = lambda x: x * own.k",
        "class Mine(Ridge):\n def predict(self, x): return super().predict(x) * {}\nmade = Mine()",
        "class Base:\n k = property(lambda self: {})\nclass Mine(Base): pass\nmade = Mine()",
        "class Mine(pk.TowardPart):\n def speed(self, z): return {} + 0 * z[:, 0]\nmade = Mine()",
        "def made(x): return made(x - 1) if x else {}",
    ],
)
def test_code_counts_by_what_it_says_and_reads(source):
    def digest(number, above=""):
        namespace = {"__name__": "__main__", "np": np, "pk": pk, "Ridge": Ridge}
        exec(f"import functools, types\n{above}{source.format(number)}", namespace)
        return fingerprint(namespace["made"])

    assert digest(2) == digest(2, above="unrelated = 1\n") != digest(3)


def test_a_fingerprint_is_the_same_in_every_process():
    code = (
        "import attrs; from perturbkit.execution.fingerprint import fingerprint\n"
        "@attrs.frozen\nclass Mine:\n x: int\n def f(self): return self.x in {'a', 'b', 'c'}\n"
        "print(fingerprint([Mine(1), object(), lambda: Mine]))"
    )
    assert len({subprocess.check_output([sys.executable, "-c", code]) for _ in range(2)}) == 1


def test_format_1_opens_whole():
    found, expected = (
        pk.load(RELEASED / name).to_frame() for name in ("checkpoint", "result.json")
    )
    columns = expected.columns.drop(["effect", "part", "name", "outcome"])
    pd.testing.assert_frame_equal(found[columns], expected[columns])


@pytest.mark.parametrize("older", ["format 1", "method"])
def test_an_older_methods_rows_are_neither_used_nor_lost(narrow, tmp_path, monkeypatch, older):
    def run(**options):
        return pk.estimate(
            narrow.z, narrow.y, "cfi_mult", part="a", learner="ridge", folds=2, **options
        )

    if older == "method":
        run(checkpoint=tmp_path)
        monkeypatch.setattr(checkpoint, "METHOD_VERSION", checkpoint.METHOD_VERSION + 1)
    else:
        shutil.copytree(RELEASED / "checkpoint", tmp_path, dirs_exist_ok=True)
    before, rows = written(tmp_path), pk.load(tmp_path).to_frame()
    result = run(checkpoint=tmp_path)
    assert "neither used nor changed" in result.description.notes[-1]
    assert written(tmp_path) == before
    assert pk.load(tmp_path).to_frame().equals(rows)
    inside = tmp_path / f"method-{checkpoint.METHOD_VERSION}"
    pd.testing.assert_frame_equal(pk.load(inside).to_frame(), run().to_frame())


def test_a_later_format_is_refused(narrow, tmp_path):
    (tmp_path / "checkpoint.json").write_text('{"format_version": 99}')
    with pytest.raises(pk.InputError, match="does not know"):
        pk.screen(narrow.z, narrow.y, checkpoint=tmp_path)


@pytest.mark.parametrize("doses", [None, [-0.2, 0.3]])
def test_a_dose_response_resumes_without_fitting(narrow, tmp_path, monkeypatch, doses):
    def run(doses):
        options = {"learner": "ridge", "folds": 2, "checkpoint": tmp_path}
        return pk.dose_response(narrow.z, narrow.y, "cfi_mult", part="a", doses=doses, **options)

    expected = run(doses).to_frame()
    monkeypatch.setattr("perturbkit.api.dose.DoseResponse", None)
    pd.testing.assert_frame_equal(run(doses).to_frame(), expected, check_exact=True)
    kept = pk.load(tmp_path).to_frame()
    pd.testing.assert_frame_equal(kept, expected[kept.columns])
    with pytest.raises(pk.InputError, match="other data or options"):
        run([0.1])


def test_a_checkpoint_with_no_finished_row_opens(narrow, tmp_path):
    pk.estimate(narrow.z, narrow.y, "cfi_mult", part="a", learner=Ridge(), checkpoint=tmp_path)
    next(tmp_path.glob("*.npz")).unlink()
    found = pk.load(tmp_path)
    assert found.to_frame()[["part", "estimate"]].empty
    assert "0 of 1 rows are finished" in repr(found)
    with pytest.raises(pk.InputError, match="no rows yet"):
        found.to_html()
