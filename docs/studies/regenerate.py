"""Run every study, and rewrite the tables and figures that the pages include."""

import argparse
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
DATA = {
    "election": "formats/election_us_counties_2020.csv",
    "census": "adult",
    "schools": "schools/school-explorer-2016.csv",
    "activity": "activity/fairclough.csv",
    "microbiome": "ravel",
    "hmp2": "hmp2",
    "crohns": "gevers",
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    folder = parser.parse_args().data
    for name, path in DATA.items():
        line = [sys.executable, HERE / f"{name}.py", folder / path, "--output", HERE / "results"]
        subprocess.run(line, check=True)
