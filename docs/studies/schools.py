"""Diversity and test scores in New York's schools. Give the School Explorer's CSV file."""

from pathlib import Path

import pandas as pd
from study_tools import Tables, main

import perturbkit as pk

GROUPS = ["Percent Asian", "Percent Black", "Percent Hispanic", "Percent White"]
SCORES = {"Average ELA Proficiency": "English", "Average Math Proficiency": "mathematics"}
CIRCUMSTANCES = ["Economic Need Index", "Percent ELL", "Community School?"]


def study(path: Path, quick: bool = False, figures: Path | None = None) -> Tables:
    pupils = pk.read_table(path, parts=GROUPS, id_column="Location Code")
    schools = pk.read_metadata(path, id_column="Location Code")
    scores, x = schools[list(SCORES)].rename(columns=SCORES), schools[CIRCUMSTANCES]
    # Schools of one district share a neighbourhood and an administration.
    options = {"groups": schools["District"], "repeats": 1 if quick else 5}
    naive = options | {"learner": "ridge" if quick else "forest"}
    results = {
        "naive": pk.baseline(pupils, scores, "naive_diversity", **naive),
        "naive | X": pk.baseline(pupils, scores, "naive_diversity", covariates=x, **naive),
        "cdi_gini": pk.estimate(pupils, scores, "cdi_gini", **options),
        "cdi_gini | X": pk.estimate(pupils, scores, "cdi_gini", covariates=x, **options),
    }
    rows = pd.concat([result.to_frame().assign(method=name) for name, result in results.items()])
    columns = ["outcome", "method", "estimate", "ci_low", "ci_high", "status"]
    return {"schools": rows.sort_values("outcome", kind="stable")[columns]}


if __name__ == "__main__":
    main(study, __doc__)
