"""Plugins found through real entry points, and the commands for their authors."""

import os
import subprocess
import sys
import tomllib

import attrs
import numpy as np
import pandas as pd
import pytest
from joblib.externals.loky import ProcessPoolExecutor

import perturbkit as pk
from perturbkit import registry
from perturbkit.registry.discovery import HOOKS

GOOD = '''
import perturbkit as pk

class Scaled(pk.TowardPart):
    """A multiple of the multiplicative speed."""
    rate: float = 1.0

    def speed(self, z):
        return 2 * self.rate * z[:, self.part] * (1 - z[:, self.part])

@pk.hookimpl
def perturbkit_perturbations():
    return {"scaled": Scaled}
'''
LEARNERS = "\n@pk.hookimpl\ndef perturbkit_learners():\n    "


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a distribution on the path, as pip would leave it."""
    modules = []

    def install(name, source):
        module = name.replace("-", "_")
        info = tmp_path / f"{module}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[perturbkit]\nmain = {module}\n")
        (tmp_path / f"{module}.py").write_text(source)
        modules.append(module)
        monkeypatch.syspath_prepend(tmp_path)
        registry.current.cache_clear()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield install
    for module in modules:
        sys.modules.pop(module, None)
    registry.current.cache_clear()


@pytest.fixture
def study():
    rng = np.random.default_rng(0)
    shares = pd.DataFrame(rng.dirichlet(np.ones(12), 150)).add_prefix("p").add_prefix("S", axis=0)
    return shares, (np.log(shares.p0 / (1 - shares.p0)) + rng.normal(0, 0.3, 150)).rename("y")


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("import absent_library", "ModuleNotFoundError"),
        ("def (", "SyntaxError"),
        ("raise SystemExit(1)", "SystemExit"),
        (GOOD.replace("perturbations", "perturbation"), "Did you mean 'perturbkit_perturbations'"),
        (GOOD.replace("@pk.hookimpl", ""), "does not mark perturbkit_perturbations"),
        (GOOD.replace('"scaled"', '"cke"'), "'cke' is already taken by perturbkit"),
        (GOOD.replace('{"scaled": Scaled}', "[Scaled]"), "must return a mapping"),
        (GOOD.replace('{"scaled": Scaled}', '{"one": Scaled()}'), "must be a subclass"),
        (GOOD.replace('"scaled"', '"two"') + LEARNERS + "1 / 0", "failed in perturbkit_learners"),
    ],
    ids=lambda text: text[:20],
)
def test_a_faulty_plugin_is_named_and_the_rest_work(install, source, problem):
    install("a-faulty", source)
    install("lab-good", GOOD)
    with pytest.warns(registry.PluginWarning, match=f"The plugin a-faulty .*{problem}"):
        effects, *_ = [registry.current().entries[kind] for kind in HOOKS]
    assert (effects["scaled"].origin, effects["cke"].origin) == ("lab-good", "perturbkit")


def test_commands_show_origins_and_problems_plainly(install, command):
    install("a-faulty", "import absent_library")
    install("lab-good", GOOD)
    checked, listed = command("check", "cke", "--examples", 2), command("list")
    assert checked.status == listed.status == 0
    assert checked.err.startswith("Warning: The plugin a-faulty could not be loaded")
    assert "PluginWarning" not in checked.err
    for text in ["rate=1.0", "lab-good", "forest", "cutmix", "The plugin a-faulty"]:
        assert text in listed.out


def test_parameters_on_the_command_line(install, command, study):
    install("lab-good", GOOD)
    pd.concat(study, axis=1).to_csv("study.csv", index_label="sample")
    line = "screen study.csv --parts-columns p* --outcome y --part p0 --effect scaled"
    line = [*line.split(), "--effect", "cfi_mult", "--output", "out.csv", "--param"]
    assert command(*line, "rate=3").status == 0
    found = pd.read_csv("out.csv").set_index("effect")["estimate"]
    assert found["scaled"] == pytest.approx(3 * found["cfi_mult"], rel=1e-3)
    assert "takes a number" in command(*line, "rate=fast").err
    assert "Did you mean 'rate'" in command(*line, "rat=3").err


def test_a_notebook_class_gets_the_fast_screen_here_and_in_a_worker(install, study):
    for _ in range(2):  # a cell that is run again
        cell = {"__name__": "__main__"}
        exec(GOOD, cell)
        pk.register("mine", cell["Scaled"])
    with pytest.raises(pk.InputError, match="already taken"):
        pk.register("cke", cell["Scaled"])
    effect = pk.perturbation("mine", rate=2.0)

    def screened(effect):
        result = pk.screen(*study, effect, workers=1)
        return result.description.settings["part_by_part"], result.to_frame()["estimate"].tolist()

    with ProcessPoolExecutor(1) as pool:
        remote = pool.submit(screened, effect)
        due = pytest.approx(2 * np.array(screened("cfi_mult")[1]), abs=1e-3)
        assert screened(effect) == (False, due)
        assert remote.result() == (False, due)


def test_check_takes_a_file_and_exits_with_one_on_a_broken_law(install, command, tmp_path):
    (tmp_path / "idea.py").write_text(GOOD)
    assert command("check", "idea.py", "--examples", 2).status == 0
    broken = command("check", "idea.py:Scaled", "--param", "rate=-1", "--n-parts", 2)
    assert broken.status == 1
    assert "positive_speed" in broken.out
    (tmp_path / "bad.py").write_text("\n1 / 0")
    for target, cause in [
        ("idea.py:Scald", "Did you mean 'Scaled'"),
        ("absent.py", "no file"),
        ("bad.py", "line 2: ZeroDivisionError"),
    ]:
        refused = command("check", target)
        assert refused.status == 2
        assert cause in refused.err


def test_a_new_plugin_passes_its_own_tests(install, command, tmp_path):
    assert command("new-plugin", "my-idea").status == 0
    project = tomllib.loads((tmp_path / "my-idea/pyproject.toml").read_text())["project"]
    assert project["dependencies"] == []
    install(
        "generated",
        f"from {project['entry-points']['perturbkit']['my_idea']} import *\n"
        "from perturbkit_my_idea import perturbkit_perturbations",
    )
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-k", "installed or velocity"],
        cwd="my-idea",
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("name", ["cke", "effects", "2fast", "../up", "occupied"])
def test_a_new_plugin_overwrites_nothing(install, command, tmp_path, name):
    (tmp_path / "occupied").mkdir()
    (tmp_path / "occupied/notes.txt").write_text("mine")
    assert command("new-plugin", name).status == 2
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["notes.txt", "occupied"]


def test_an_unknown_hook_is_met_with_those_that_exist(install):
    install("a-faulty", GOOD.replace("perturbkit_perturbations", "perturbkit_plots"))
    with pytest.warns(registry.PluginWarning) as caught:
        registry.current()
    assert all(hook in str(caught[0].message) for hook in HOOKS.values())


def test_a_new_plugin_of_every_kind_registers_each(install, command, tmp_path, monkeypatch):
    assert command("new-plugin", "every", *(f"--kind={kind}" for kind in HOOKS)).status == 0
    monkeypatch.syspath_prepend(tmp_path / "every")
    install("generated", "from perturbkit_every import *")
    assert all("every" in registry.current().entries[kind] for kind in HOOKS)


def test_an_overconfident_estimator_fails_its_check():
    class Overconfident(registry.current().find("estimator", "partially_linear").factory):
        shortcut = pk.Estimator.shortcut

        def score(self, nuisances):
            honest = super().score(nuisances)
            return attrs.evolve(honest, errors=honest.errors / 5)

    with pytest.raises(AssertionError, match=r"'no_effect', .* of 20 intervals cover"):
        pk.testing.check_estimator(Overconfident, studies=["no_effect"], draws=20)
