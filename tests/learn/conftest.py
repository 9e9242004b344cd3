import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def cohort():
    """Sparse counts of 120 samples, and a diagnosis that follows the first three parts."""
    rng = np.random.default_rng(0)
    ill = np.arange(120) % 3 == 0
    logs = rng.normal(size=(120, 30)) + np.linspace(3, -2, 30)
    logs[:, :3] += 1.5 * ill[:, None]
    counts = pd.DataFrame(rng.poisson(np.exp(logs))).add_prefix("part").rename("s{:03}".format)
    return counts, pd.Series(np.where(ill, "case", "control"), counts.index, name="diagnosis")
