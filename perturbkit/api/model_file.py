"""The file of a saved model: a skops archive of dictionaries, lists, text and arrays.

No class is stored. Each of our objects is a dictionary of its fields and its `type`, so a file
outlives any release of scikit-learn, and loading it needs to trust nothing.
"""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import attrs
from scipy import sparse

from perturbkit.errors import InputError
from perturbkit.files import atomic
from perturbkit.learn.blend import ClassBlend, NumberBlend
from perturbkit.learn.covariates import Covariate
from perturbkit.learn.ensemble import Ensemble
from perturbkit.learn.familiar import Familiar
from perturbkit.learn.features import Features
from perturbkit.learn.forest import Forest
from perturbkit.learn.parts import KnownParts
from perturbkit.learn.ridge import CovariateFit, LogContrast, Ridge

SUFFIX = ".skops"
FORMAT = "perturbkit model"
FORMAT_VERSION = 1
#: These names, and the fields of their classes, are the format. A new field needs a default.
_TYPES: dict[str, type] = {
    "parts": KnownParts,
    "covariate": Covariate,
    "familiar": Familiar,
    "ensemble": Ensemble,
    "class blend": ClassBlend,
    "number blend": NumberBlend,
    "ridge": Ridge,
    "features": Features,
    "log-contrast": LogContrast,
    "covariate fit": CovariateFit,
    "forest": Forest,
}
_NAMES = {cls: name for name, cls in _TYPES.items()}
_SPARSE = "sparse rows"
#: A file that unpacks to more is refused unread.
_MOST_BYTES = 2**31


def write(fields: dict[str, Any], path: str | PathLike[str]) -> None:
    """Write a model's fields, whole or not at all."""
    import skops.io

    model = {name: _plain(value) for name, value in fields.items()}
    with atomic(path) as temporary:
        document = {"format": FORMAT, "format_version": FORMAT_VERSION, "model": model}
        skops.io.dump(document, temporary, compression=zipfile.ZIP_DEFLATED, compresslevel=1)


def read(path: str | PathLike[str]) -> dict[str, Any]:
    """A model's fields."""
    import skops.io

    file = Path(path).expanduser()
    with zipfile.ZipFile(file) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > _MOST_BYTES:
            raise InputError(
                f"{path} unpacks to more than {_MOST_BYTES >> 30} GB, as no model does."
            )
    document = skops.io.load(file, trusted=[])
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path} is a skops file, but not a model from `perturbkit train`.")
    if document["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {document['format_version']}, and this release reads up "
            f"to {FORMAT_VERSION}. Upgrade perturbkit."
        )
    return {name: _built(value) for name, value in document["model"].items()}


@contextmanager
def refusing_damage(path: str | PathLike[str]) -> Iterator[None]:
    """Turn whatever a foreign or damaged file raises into a message."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except Exception as error:
        raise InputError(
            f"{path} is not a model from `perturbkit train`, or it is damaged. Nothing in it was "
            f"run. ({type(error).__name__})"
        ) from error


def _plain(value: Any) -> Any:
    """Each object, and each of the user's dictionaries, as a `type` and its `fields`."""
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {"type": "dict", "fields": value}
    if sparse.issparse(value):
        cells = {"data": value.data, "indices": value.indices, "indptr": value.indptr}
        return {"type": _SPARSE, "fields": {**cells, "shape": list(value.shape)}}
    if attrs.has(type(value)):
        fields = attrs.asdict(value, recurse=False).items()
        return {"type": _NAMES[type(value)], "fields": {k: _plain(item) for k, item in fields}}
    return value


def _built(value: Any) -> Any:
    if isinstance(value, list):
        return [_built(item) for item in value]
    if not isinstance(value, dict):
        return value
    kind, fields = value["type"], value["fields"]
    if kind == "dict":
        return fields
    if kind == _SPARSE:
        cells = fields["data"], fields["indices"], fields["indptr"]
        matrix = sparse.csr_array(cells, shape=tuple(fields["shape"]))
        matrix.check_format(full_check=True)  # SciPy would follow a bad index out of bounds
        return matrix
    return _TYPES[kind](**{name: _built(item) for name, item in fields.items()})
