"""A simulated microbiome study whose effects are known."""

import attrs
import numpy as np
import pandas as pd

from perturbkit.estimation import simulation
from perturbkit.simplex import clr_inverse


@attrs.frozen(eq=False)
class SimulatedStudy:
    """Read counts, metadata with the column `outcome`, and the true effects that are known."""

    counts: pd.DataFrame
    metadata: pd.DataFrame
    truth: pd.DataFrame


def simulate_study(n_samples: int = 800, n_parts: int = 150, seed: int = 0) -> SimulatedStudy:
    """Sparse counts of correlated taxa at uneven depth, and an outcome that few of them affect.

    The outcome follows age and the ratios among the six commonest taxa, so most taxa correlate
    with it. Three have a `cfi_mult` effect and two a `cke` effect. The rest have none.
    """
    generator = np.random.default_rng(seed)
    age = generator.integers(20, 80, n_samples)
    habitat = np.c_[generator.normal(size=(n_samples, 3)), simulation.standardised(age)]
    typical = -1.5 * np.log(np.arange(1, n_parts + 1))
    logs = (
        typical
        + habitat @ generator.normal(0, 0.6, (4, n_parts))
        + generator.normal(0, 1.1, (n_samples, n_parts))
    )
    colonised = generator.random(logs.shape) < np.geomspace(0.9, 0.2, n_parts)
    colonised[:, :6] = True
    depth = generator.lognormal(np.log(12_000), 0.6, n_samples).astype(int)
    counts = generator.multinomial(depth, clr_inverse(np.where(colonised, logs, -np.inf)))

    core = counts[:, :6].sum(axis=1)
    outcome = 6 + 0.02 * age + 0.8 * simulation.background(counts[:, :6] / core[:, None], generator)
    outcome += generator.normal(0, 0.8, n_samples)
    names = [f"taxon_{k + 1:03d}" for k in range(n_parts)]
    planted = np.linspace(6, 6 + (n_parts - 6) // 3, 5).astype(int)
    truth = []
    for part, slope in zip(planted[:3], [0.2, -0.25, 0.3], strict=True):
        has = counts[:, part] > 0
        ratio = np.log(counts[has, part] / core[has])
        outcome[has] += slope * (ratio - ratio.mean())
        truth.append(("cfi_mult", names[part], slope * has.mean()))
    for part, change in zip(planted[3:], [0.5, -0.5], strict=True):
        outcome += change * (counts[:, part] == 0)
        truth.append(("cke", names[part], change))
    truth += [
        (e, names[k], 0.0)
        for e in ("cfi_mult", "cke")
        for k in range(6, n_parts)
        if k not in planted
    ]

    ids = pd.Index([f"S{k + 1:04d}" for k in range(n_samples)], name="sample")
    metadata = {
        "outcome": outcome.round(3),
        "status": np.where(outcome > np.median(outcome), "case", "control"),
        "age": age,
        "sex": generator.choice(["female", "male"], n_samples),
        "household": [f"H{k // 2 + 1:04d}" for k in range(n_samples)],
    }
    frames = pd.DataFrame(counts, ids, names), pd.DataFrame(metadata, ids)
    return SimulatedStudy(*frames, pd.DataFrame(truth, columns=["effect", "part", "truth"]))
