import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from perturbkit.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets that PERTURBKIT_DATA names."""
    folder = os.environ.get("PERTURBKIT_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set PERTURBKIT_DATA to the folder of public data sets")
    return Path(folder).resolve()


@pytest.fixture
def command(monkeypatch, capsys):
    """Run `perturbkit ...` in this process; gives its status, out and err."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["perturbkit", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code or 0, out=out, err=err)

    return run
