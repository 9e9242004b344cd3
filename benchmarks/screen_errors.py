"""Error rates of the default screen on the HMP table, and its dependence on the seed.

PERTURBKIT_DATA=DIR python benchmarks/screen_errors.py [people] [family] [seeds]
"""

import itertools
import sys

import numpy as np
import pandas as pd
from timing.harness import data_dir

import perturbkit as pk


def hmp():
    metadata = pk.read_metadata(data_dir() / "hmp/metadata.tsv")
    return pk.read_table(data_dir() / "hmp/counts.tsv.gz", metadata=metadata), metadata


def noise_per_person(subjects, count):
    codes, people = pd.factorize(subjects)
    return pd.DataFrame(
        np.random.default_rng(0).normal(size=(len(people), count))[codes], subjects.index
    )


def people():
    """Outcomes that are pure noise, one value for each person."""
    counts, metadata = hmp()
    subjects = metadata["subject"]
    for label, covariates in [("none", None), ("age, sex, site", metadata[["age", "sex", "site"]])]:
        found = pk.screen(
            counts, noise_per_person(subjects, 12), groups=subjects, covariates=covariates
        )
        frame = found.to_frame().dropna(subset="p_value")
        rates = (frame["p_value"] < 0.05).groupby(frame["effect"]).mean().round(4).to_dict()
        print(f"share of p < 0.05, covariates {label}: {rates}", flush=True)


def family():
    """Romano-Wolf over the 50 most prevalent parts, for 300 such outcomes."""
    counts, metadata = hmp()
    counts, subjects = counts[(counts > 0).sum().nlargest(50).index], metadata["subject"]
    smallest = [
        pk.screen(counts, y, groups=subjects).simultaneous(2000).to_frame()["p_adjusted"].min()
        for _, y in noise_per_person(subjects, 300).items()
    ]
    print(f"family-wise error at 0.05: {np.mean(np.less_equal(smallest, 0.05)):.3f}", flush=True)


def seeds():
    """The overlap between the lists of discoveries that two seeds give."""
    counts, metadata = hmp()
    gevers = pk.read_metadata(data_dir() / "gevers/mapping.txt")
    ravel = pk.read_metadata(data_dir() / "ravel/mapping.txt")
    studies = {
        "HMP, sex": (counts, metadata["sex"], {"groups": metadata["subject"]}),
        "Gevers, Crohn's disease": (
            pk.read_table(data_dir() / "gevers/taxatable.txt", metadata=gevers),
            gevers["DIAGNOSIS"] == "CD",
            {"groups": gevers["HOST_SUBJECT_ID"]},
        ),
        "Ravel, Nugent score": (
            pk.read_table(data_dir() / "ravel/taxatable.txt", metadata=ravel),
            ravel["Nugent_score"],
            {},
        ),
    }
    simulated = pk.simulate_study(n_samples=300)
    studies["simulated"] = (simulated.counts, simulated.metadata["outcome"], {})
    for (name, (table, y, options)), repeats in itertools.product(studies.items(), [1, 3]):
        frames = [
            pk.screen(table, y, seed=seed, repeats=repeats, **options).to_frame()
            for seed in range(4)
        ]
        lists = [set(frame.index[frame["q_value"] <= 0.05]) for frame in frames]
        overlap = [len(a & b) / len(a | b) for a, b in itertools.combinations(lists, 2) if a | b]
        t = pd.concat([frame["estimate"] / frame["std_error"] for frame in frames], axis=1)
        print(
            f"{name}, repeats={repeats}: discoveries {[len(found) for found in lists]}, "
            f"Jaccard overlap {np.mean(overlap or np.nan):.2f}, "
            f"SD of t between seeds {np.sqrt(t.var(axis=1).mean()):.2f}",
            flush=True,
        )


if __name__ == "__main__":
    studies = {study.__name__: study for study in (people, family, seeds)}
    for name in sys.argv[1:] or studies:
        studies[name]()
