"""Named sets of parts, from a file."""

from perturbkit.errors import InputError
from perturbkit.io.options import StrPath
from perturbkit.io.study import read_metadata


def read_sets(path: StrPath) -> dict[str, list[str]]:
    """Read a table with the columns `part` and `set`. A part with a blank set belongs to none."""
    frame = read_metadata(path, id_column="part")
    if "set" not in frame.columns:
        raise InputError(f"{path} needs the two columns part and set.")
    names = frame["set"].dropna()
    return {str(name): list(parts.index) for name, parts in names.groupby(names, observed=True)}
