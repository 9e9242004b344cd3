"""Every example in the README, the docs and the docstrings runs."""

import copy
import doctest
import importlib
import re
import shlex
from pathlib import Path

import pytest

from perturbkit import registry

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(python|bash)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if BLOCK.search(page.read_text("utf-8"))
]
WITH_EXAMPLES = [
    path for path in sorted(ROOT.glob("perturbkit/**/*.py")) if ">>> " in path.read_text("utf-8")
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_examples_run(page, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setattr(
        registry.current(),
        "entries",
        {kind: copy.copy(registry.current().entries[kind]) for kind in registry.HOOKS},
    )
    namespace = {"__name__": "example"}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, str(page), "exec"), namespace)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            if line.startswith("perturbkit "):
                done = command(*shlex.split(line, comments=True)[1:])
                assert done.status == 0, f"{line}\n{done.err}"


@pytest.mark.parametrize("path", WITH_EXAMPLES, ids=lambda path: path.stem)
def test_a_modules_examples_run(path):
    name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    failed, attempted = doctest.testmod(importlib.import_module(name))
    assert attempted
    assert not failed
