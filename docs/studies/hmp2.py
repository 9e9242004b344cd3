"""Repeated visits in HMP2. Give the folder of HMP2_taxonomy.tsv and HMP2_metadata.tsv."""

from pathlib import Path

import pandas as pd
from study_tools import Tables, main

import perturbkit as pk


def study(folder: Path, quick: bool = False, figures: Path | None = None) -> Tables:
    visits = pk.read_metadata(folder / "HMP2_metadata.tsv")
    shares = pk.read_table(folder / "HMP2_taxonomy.tsv", metadata=visits)
    crohns = {"outcome": visits["diagnosis"], "compare": ["nonIBD", "CD"]}
    antibiotics, person = {"outcome": visits["antibiotics"]}, visits["subject"]
    analyses = {
        ("Crohn's disease", "visits as if independent"): crohns,
        ("Crohn's disease", "`groups`"): crohns | {"groups": person},
        ("antibiotics", "visits as if independent"): antibiotics,
        ("antibiotics", "`groups`"): antibiotics | {"groups": person},
        ("antibiotics", "`within`"): antibiotics | {"within": person},
    }
    rows = []
    for (outcome, design), keywords in list(analyses.items())[: 2 if quick else None]:
        result = pk.screen(shares, **keywords)
        rows.append(
            {
                "outcome": outcome,
                "design": design,
                "overall_p": result.overall()["p_value"].item(),
                "species_that_differ": (result.parts()["q_differs"] <= 0.05).sum(),
                "drivers": len(result.drivers()),
                "own_effects": (result.to_frame()["q_value"] <= 0.05).sum(),
            }
        )
    paired = pk.differential(shares, visits["antibiotics"], within=person).to_frame()
    paired = paired.nsmallest(3, "p_value").rename(columns={"log2_fold_change": "estimate"})
    columns = ["part", "estimate", "ci_low", "ci_high", "q_value"]
    return {"hmp2-designs": pd.DataFrame(rows), "hmp2-paired": paired[columns]}


if __name__ == "__main__":
    main(study, __doc__)
