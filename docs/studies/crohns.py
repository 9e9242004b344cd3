"""Crohn's disease in the Gevers biopsies. Give the folder with taxatable.txt and mapping.txt."""

from pathlib import Path

import numpy as np
import pandas as pd
from study_tools import Tables, main, with_interval

import perturbkit as pk

BIOPSIES = "COLLECTION == 'RISK' and TYPE_SAMPLE == 'biopsy' and DIAGNOSIS in ['CD', 'no']"
COVARIATES = ["AGE", "SEX", "ANTIBIOTICS", "BIOPSY_LOCATION"]
PUBLISHED = {
    "Enterobacterales": "up",
    "Pasteurellaceae": "up",
    "Veillonellaceae": "up",
    "Fusobacteriaceae": "up",
    "Erysipelotrichales": "down",
    "Bacteroidales": "down",
    "Clostridiales": "down",
}
SUSPECT = "Faecalibacterium"


def study(folder: Path, quick: bool = False, figures: Path | None = None) -> Tables:
    meta = pk.read_metadata(folder / "mapping.txt")
    tables = {
        rank: pk.read_table(folder / "taxatable.txt", metadata=meta, rank=rank, where=BIOPSIES)
        for rank in ("order", "family", "genus")
    }
    genera = tables["genus"]
    meta = meta.loc[genera.index]
    ill, covariates, patient = meta["DIAGNOSIS"], meta[COVARIATES], meta["HOST_SUBJECT_ID"]
    with_run = covariates.assign(run=meta["RUN_PREFIX"].str[:5])
    depth = genera.sum(axis=1)

    def screen(covariates: pd.DataFrame, **options: bool) -> pk.Result:
        return pk.screen(genera, ill, covariates=covariates, groups=patient, **options)

    screens = {
        "all samples": screen(covariates.assign(depth=np.log(depth)), depth=False),
        "default": screen(covariates),
        "default, and the run": screen(with_run),
    }
    overall = screens["default"].overall()[["p_value", "measure", "explained", "ci_low", "ci_high"]]
    drivers = [result.drivers().assign(analysis=name) for name, result in screens.items()]
    return {
        "crohns-overall": overall.rename(columns={"explained": "estimate"}),
        "crohns-published": beside_published(tables, ill, covariates=covariates, groups=patient),
        "crohns-drivers": pd.concat(drivers[1:])[["analysis", "name", "direction", "q_value"]],
        "crohns-depth": by_depth(genera.filter(regex=f"{SUSPECT}$").sum(axis=1), depth, ill),
        "crohns-removal": pd.DataFrame(removal(name, result) for name, result in screens.items()),
    }


def beside_published(tables: Tables, ill: pd.Series, **options: object) -> pd.DataFrame:
    """The log2 fold change of each clade that the paper names, against both yardsticks."""
    columns = {"published": list(PUBLISHED.values())}
    for yardstick in ("typical", "total"):
        fits = [
            pk.differential(tables[rank], ill, relative_to=yardstick, **options).as_effects()
            for rank in ("order", "family")
        ]
        rows = pd.concat(fits).set_index("name").loc[list(PUBLISHED)]
        columns |= {yardstick: with_interval(rows), f"q, {yardstick}": rows["q_value"]}
    return pd.DataFrame(columns).reset_index()


def by_depth(reads: pd.Series, depth: pd.Series, ill: pd.Series) -> pd.DataFrame:
    """How often a part is seen in cases and controls, at each depth."""
    bands = pd.cut(depth, [0, 9, 99, np.inf], labels=["1 to 9", "10 to 99", "100 or more"])
    seen = (reads > 0).groupby([bands.rename("reads"), ill], observed=True)
    counts = seen.size().unstack().set_axis(["cases", "controls"], axis=1)
    shares = seen.mean().unstack().set_axis(["seen in cases", "seen in controls"], axis=1)
    return counts.join(shares.round(2)).reset_index()


def removal(analysis: str, result: pk.Result) -> dict[str, object]:
    row = result.to_frame().query("effect == 'cke' and name == @SUSPECT").iloc[0]
    return {"analysis": analysis, **row[["n", "estimate", "ci_low", "ci_high", "q_value"]]}


if __name__ == "__main__":
    main(study, __doc__)
