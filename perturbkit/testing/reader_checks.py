"""Checks for a reader of a file format."""

import gzip
import tempfile
from collections.abc import Iterator
from pathlib import Path

import attrs
import numpy as np
import pandas as pd

from perturbkit.errors import InputError
from perturbkit.io import Amounts, Reader, Source
from perturbkit.io.options import Reading, StrPath

_OTHER_FILES = {
    "a plain CSV table": b"sample,a,b\ns1,1,2\ns2,3,4\n",
    "a table of OTUs": b"#OTU ID\ts1\ts2\nOTU1\t1\t2\nOTU2\t3\t4\n",
    "another program's JSON": b'{"unrelated": [1, 2, 3]}',
    "binary data": bytes(range(255, -1, -1)),
}
_CUTS = 20


def check_reader(reader: type[Reader], path: StrPath, expected: pd.DataFrame) -> None:
    """Check a reader on a file of its format, and raise an `AssertionError` that names any fault.

    The reader must recognise the file and read `expected` from it, also when it is compressed
    and renamed. It must leave other formats alone, and answer a file that was cut short with an
    `InputError` or a well-formed table, never with another exception.

    Args:
        reader: The class.
        path: A small file in its format.
        expected: The file's amounts, with samples in rows.
    """
    source = Source.open(path, Reading())
    _check_reads(reader(), source, expected, "the file")
    if source.files:
        return
    with tempfile.TemporaryDirectory() as folder:
        packed = Path(folder, f"{source.name}.gz")
        packed.write_bytes(gzip.compress(source.data))
        _check_reads(reader(), Source.open(packed, Reading()), expected, "the file, compressed")
    for kind, data in _OTHER_FILES.items():
        try:
            claimed = reader().recognises(attrs.evolve(source, name="other", data=data))
        except Exception as error:
            raise AssertionError(f"`recognises` raises {error!r} on {kind}.") from error
        _require(reader.generic or not claimed, f"`recognises` claims {kind}.")
    for cut in _cut_short(source):
        _check_survives(reader(), cut)


def _check_reads(reader: Reader, source: Source, expected: pd.DataFrame, what: str) -> None:
    _require(reader.recognises(source), f"`recognises` does not know {what}.")
    amounts = reader.read(source)
    _check_well_formed(amounts)
    wanted = Amounts.from_frame(expected)
    for kind in ("samples", "parts"):
        ours, theirs = getattr(amounts, kind), getattr(wanted, kind)
        _require(ours == theirs, f"In {what}, the {kind} are {ours[:5]}, not {theirs[:5]}.")
    found = amounts.rows(np.arange(len(amounts.samples)))
    for i, j in np.argwhere(~np.isclose(found, wanted.values, atol=0, equal_nan=True))[:1]:
        raise AssertionError(
            f"In {what}, sample {wanted.samples[i]!r} has {found[i, j]:g} of "
            f"{wanted.parts[j]!r}, not {wanted.values[i, j]:g}."
        )


def _check_well_formed(amounts: Amounts) -> None:
    _require(isinstance(amounts, Amounts), f"`read` returns {type(amounts)}, not `Amounts`.")
    shape = len(amounts.samples), len(amounts.parts)
    _require(
        amounts.values.shape == shape,
        f"The values have the shape {amounts.values.shape}, but the labels {shape}. Samples "
        "belong in rows.",
    )
    labels = [*amounts.samples, *amounts.parts]
    _require(all(isinstance(label, str) for label in labels), "IDs and labels must be text.")
    one_each = len(amounts.lineages) == len(amounts.units) == shape[1]
    _require(one_each, "There must be one lineage and one unit for each part.")


def _cut_short(source: Source) -> Iterator[Source]:
    for size in np.unique(np.linspace(1, len(source.data) - 1, _CUTS, dtype=int)):
        yield attrs.evolve(source, data=source.data[:size])


def _check_survives(reader: Reader, cut: Source) -> None:
    try:
        amounts = reader.read(cut) if reader.recognises(cut) else None
    except InputError:
        return
    except Exception as error:
        raise AssertionError(
            f"Cut to {len(cut.data)} bytes, the file raises {error!r}. Raise `InputError`, and "
            "name the cause."
        ) from error
    if amounts is not None:
        _check_well_formed(amounts)


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise AssertionError(fault)
