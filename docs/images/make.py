"""Draw the README's figure, by running the demo: python docs/images/make.py"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

with tempfile.TemporaryDirectory() as folder:
    subprocess.run([sys.executable, "-m", "perturbkit", "demo", "--folder", folder], check=True)
    shutil.copyfile(Path(folder, "truth.png"), Path(__file__).with_name("demo.png"))
