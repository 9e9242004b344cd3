import os
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

import perturbkit as pk
from perturbkit.cli import main
from perturbkit.simplex import closure
from perturbkit.study import align, encode

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets that PERTURBKIT_DATA names."""
    folder = os.environ.get("PERTURBKIT_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set PERTURBKIT_DATA to the folder of public data sets")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def prepare():
    """Match and encode as an analysis does, and give the first outcome's arrays."""

    def run(table, outcome, reference=None, compare=None, **variables):
        cohort = encode(align(table, outcome, **variables), reference, compare)
        everyone, first = np.arange(cohort.design.n_samples), cohort.outcomes[0]
        _, adjusted = next(cohort.adjustments(everyone, [first]))
        return SimpleNamespace(
            values=cohort.samples.values,
            ids=cohort.samples.ids,
            parts=cohort.samples.table.parts,
            y=first.values,
            levels=first.levels,
            outcomes=cohort.outcomes,
            raw_covariates=np.array([covariate.values for covariate in cohort.covariates]).T,
            covariate_names=[covariate.name for covariate in cohort.covariates],
            covariates=np.hstack([adjusted.features, adjusted.shifts]),
            design=adjusted.design,
            subgroups=cohort.subgroups,
            left_out=cohort.left_out,
            notes=list(dict.fromkeys(cohort.notes)),
        )

    return run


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


@pytest.fixture(scope="session")
def study():
    """A small sparse study with known effects, wide enough for the fast screen."""
    return pk.simulate_study(n_samples=400, n_parts=40, seed=1)


@pytest.fixture(scope="session")
def narrow():
    """Four parts with no zeros, and an outcome on which `cfi_mult` has the given `slopes`."""
    generator = np.random.default_rng(0)
    logs = 0.6 * generator.normal(size=(500, 4)) + np.outer(
        generator.normal(size=500), [0.5, 0.5, 0, 0]
    )
    z = pd.DataFrame(closure(np.exp(logs)), [f"s{k}" for k in range(500)], list("abcd"))
    slopes = pd.Series([1.0, -1.0, 0.0, 0.0], z.columns)
    y = (np.log(z) @ slopes + 0.5 * generator.normal(size=500)).rename("y")
    return SimpleNamespace(z=z, y=y, slopes=slopes)
