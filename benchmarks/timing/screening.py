"""The screen, single effects and the bootstrap, beside DoubleML."""

import functools
from collections.abc import Iterator
from pathlib import Path

import doubleml
import numpy as np
import pandas as pd
from harness import Case, command, data_dir, python
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge

import perturbkit as pk
from perturbkit.simplex import closure, gini

TIMED_PARTS = 8


class RootSpeed(pk.TowardPart):
    """A third party's speed, with no closed form."""

    def speed(self, z):
        return 4 * np.sqrt(z[:, self.part])


def peer_fit(w, y, ell, learner, **options):
    data = doubleml.DoubleMLData.from_arrays(w, y, ell)
    return doubleml.DoubleMLPLR(data, learner, learner, n_folds=5).fit(**options)


def peer_screen(counts, y):
    """DoubleML with ridge on a few parts across the range of prevalence, and how to scale it up."""
    z, y = closure(counts.to_numpy(float)), np.asarray(y, float)
    prevalence = (z > 0).sum(axis=0)
    testable = [
        j for j in np.argsort(prevalence) if min(prevalence[j], len(z) - prevalence[j]) >= 30
    ]

    def run():
        for block in np.array_split(testable, TIMED_PARTS):
            j = block[len(block) // 2]
            w, has = closure(np.delete(z, j, axis=1)), (z[:, j] > 0) & (z[:, j] < 1)
            peer_fit(w, y, 1.0 * (z[:, j] == 0), Ridge())
            peer_fit(w[has], y[has], np.log(z[has, j] / (1 - z[has, j])), Ridge())

    return {"peer_name": "DoubleML, ridge", "peer": run, "peer_scale": len(testable) / TIMED_PARTS}


def cases(scratch: Path) -> Iterator[Case]:
    files = data_dir() / "hmp/counts.tsv.gz", data_dir() / "hmp/metadata.tsv"
    metadata = pk.read_metadata(files[1]).dropna(subset="bmi")
    counts = pk.read_table(files[0], metadata=metadata).loc[metadata.index]
    bmi, plain = metadata["bmi"], functools.partial(pk.screen, counts, metadata["bmi"])
    peer = peer_screen(counts, bmi)
    yield Case("screen HMP for BMI, 4,436 × 561", plain, target=400, runs=2, **peer)
    line = command(
        "screen",
        files[0],
        "--metadata",
        files[1],
        "--outcome",
        "bmi",
        "--group",
        "none",
        "--output",
        scratch / "out.csv",
    )
    yield Case("the same, as a command with all three answers", line, runs=1, **peer)
    study = pk.simulate_study(400, 100, seed=7)
    small = study.counts, study.metadata["outcome"]
    yield Case(
        "screen a simulated study, 400 × 100",
        lambda: pk.screen(*small),
        target=20,
        **peer_screen(*small),
    )

    adjusted = {"covariates": metadata[["age", "sex", "site"]], "groups": metadata["subject"]}
    sets = {k: counts.columns[k::100] for k in range(100)}
    for job, ours, most in [
        ("with covariates and groups", lambda: plain(**adjusted), 1.5),
        ("with a two-level outcome", lambda: pk.screen(counts, metadata["sex"]), 1.5),
        ("with a third party's speed", lambda: plain([RootSpeed(), "cke"]), 1.5),
        ("with 100 sets of parts", lambda: plain(sets=sets), 1.5),
        ("nonparametric", lambda: plain(estimator="nonparametric"), 4),
    ]:
        yield Case(f"screen HMP {job}", ours, "the plain screen", plain, 1 / most, runs=2)

    yield Case("screen HMP on two cores", plain, "one core", lambda: plain(workers=1), 1.6, runs=2)
    yield Case(
        "screen HMP, with all three answers",
        lambda: plain().tables(),
        "the plain screen",
        plain,
        1 / 2,
        runs=2,
    )
    yield from many_outcomes()

    result = plain()
    scores = result.influence.dropna(axis=1).to_numpy(float)[:, :, None]
    thetas = result.to_frame().dropna(subset="p_value")[["estimate", "std_error"]].to_numpy()
    core = doubleml.DoubleMLCore(
        all_thetas=thetas[:, :1],
        all_ses=thetas[:, 1:],
        var_scaling_factors=np.full(len(thetas), len(scores)),
        scaled_psi=scores,
    )

    def peer_bootstrap():
        framework = doubleml.DoubleMLFramework(core).bootstrap(n_rep_boot=10_000)
        return framework.confint(joint=True), framework.p_adjust("romano-wolf")

    yield Case(
        "bootstrap that screen, 10,000 draws",
        result.simultaneous,
        "DoubleML",
        peer_bootstrap,
        2,
        runs=1,
    )
    yield from single_effects()
    libraries = python("-c", "import pandas, sklearn")
    ravel = data_dir() / "ravel"
    line = [
        "screen",
        ravel / "taxatable.txt",
        "--metadata",
        ravel / "mapping.txt",
        "--outcome",
        "pH",
    ]
    job = "the screen command on Ravel, with all three answers"
    yield Case(job, command(*line), "import pandas, sklearn", libraries, 1 / 2)
    yield Case("perturbkit --help", command("--help"), "import pandas, sklearn", libraries, 1)
    yield Case(
        "import perturbkit",
        python("-c", "import perturbkit"),
        "import pandas, sklearn",
        libraries,
        1 / 1.2,
    )


def many_outcomes() -> Iterator[Case]:
    study = pk.simulate_study(1000, 400, seed=7)
    noise = np.random.default_rng(0).normal(size=(1000, 100))
    outcomes = pd.DataFrame(noise + study.metadata[["outcome"]].to_numpy(), study.counts.index)
    yield Case(
        "screen 100 outcomes, 1,000 × 400",
        lambda: pk.screen(study.counts, outcomes),
        "one outcome",
        lambda: pk.screen(study.counts, outcomes[0]),
        1 / 15,
        runs=1,
    )


def single_effects() -> Iterator[Case]:
    generator = np.random.default_rng(3)
    for n, d in [(500, 4), (5000, 8)]:
        z = generator.dirichlet(np.full(d, 2.0), n)
        effect = pk.perturbation("cdi_gini")
        ell, w = -gini(z), effect.direction(z)
        y = 2 * ell + np.sin(6 * w[:, 0]) + 4 * w[:, 1] * w[:, 2] + generator.normal(0, 0.5, n)
        for learner in (Ridge(), RandomForestRegressor()):
            ours = functools.partial(pk.estimate, z, y, effect, learner=learner)
            peer = functools.partial(peer_fit, w, y, ell, learner, n_jobs_cv=-1)
            yield Case(
                f"one effect, {n:,} × {d}, {type(learner).__name__}",
                ours,
                "DoubleML, all cores",
                peer,
                1,
                runs=3 if isinstance(learner, Ridge) else 1,
            )
        default = functools.partial(pk.estimate, z, y, effect)
        errors = pd.Series([default().to_frame()["std_error"][0], peer().se[0]])
        job = f"one effect, {n:,} × {d}, default learner"
        job += f" (standard error {errors[0]:.3f} against {errors[1]:.3f})"
        yield Case(job, default, "DoubleML, forest, all cores", peer, 5, runs=1)
