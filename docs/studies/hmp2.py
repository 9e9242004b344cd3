"""Repeated visits in the HMP2 study. Give the folder of HMP2_taxonomy.tsv and HMP2_metadata.tsv."""

from pathlib import Path

from study_tools import Tables

import perturbkit as pk


def study(folder: Path, quick: bool = False, figures: Path | None = None) -> Tables:
    visits = pk.read_metadata(folder / "HMP2_metadata.tsv")
    shares = pk.read_table(folder / "HMP2_taxonomy.tsv")
    person = visits["subject"]
    designs = {"none": {}, "groups": {"groups": person}, "within": {"within": person}}
    frames = {
        name: pk.screen(shares, visits["antibiotics"], **design).to_frame()
        for name, design in designs.items()
    }
    return frames
