"""A hash of data and code that is the same in every process, which that of a pickle is not.

The user's own code counts by what it says and by the values that it reads. An installed library
counts by its version and its source file, and perturbkit's core by name alone.
"""

import functools
import hashlib
import inspect
import sys
import types
from collections.abc import Iterator, Mapping, Set
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

_CORE = Path(__file__).parent.parent
_INSTALLED = {"site-packages", "dist-packages"}


def fingerprint(value: Any) -> str:
    """The SHA-256 of everything that the value holds."""
    return _digest(value, {})


def _digest(value: Any, seen: dict[int, tuple[Any, str]]) -> str:
    if id(value) not in seen:
        seen[id(value)] = value, "a cycle"  # the value is kept, so that its id is not used again
        if isinstance(value, Set):
            content = " ".join(sorted(_digest(item, seen) for item in value)).encode()
        elif isinstance(inner := _content(value), bytes):
            content = inner
        else:
            content = " ".join(_digest(item, seen) for item in inner).encode()
        seen[id(value)] = value, hashlib.sha256(content).hexdigest()
    return seen[id(value)][1]


@functools.singledispatch
def _content(value: Any) -> bytes | list[Any]:
    """The bytes that stand for a value, or the values that it is made of."""
    if hasattr(value, "__wrapped__"):  # a static, class or cached method
        return [value.__wrapped__]
    try:
        recipe = value.__reduce_ex__(4)
    except TypeError:  # a lock or an open file, which has no bearing on a number
        return [type(value)]
    if isinstance(recipe, str):
        return recipe.encode()
    return [list(step) if isinstance(step, Iterator) else step for step in recipe]


@_content.register
def _plain(value: str | bytes | int | float | complex | None) -> bytes:
    return repr(value).encode()


@_content.register
def _sequence(value: list | tuple) -> list[Any]:
    return list(value)


@_content.register
def _mapping(value: dict) -> list[Any]:
    return list(value.items())


@_content.register
def _array(value: np.ndarray) -> list[Any]:
    if value.dtype == object:
        return [value.tolist()]
    # Whole numbers have one width here, whatever the platform or the reader gave them.
    cells = np.ascontiguousarray(value, np.int64 if value.dtype.kind in "iu" else None)
    return [value.shape, cells.dtype.str, hashlib.sha256(cells.tobytes()).hexdigest()]


@_content.register
def _sparse(value: sparse.csr_array) -> list[Any]:
    return [value.shape, value.data, value.indices, value.indptr]


@_content.register
def _property(value: property) -> list[Any]:
    return [value.fget]


@_content.register
def _module(value: types.ModuleType) -> list[Any]:
    return [value.__name__, _release(value)]


@_content.register
def _code(value: types.CodeType) -> list[Any]:
    return [value.co_code, value.co_consts, value.co_names]


@_content.register
def _class(value: type) -> list[Any]:
    if release := _release(sys.modules.get(value.__module__)):
        return [value.__qualname__, release]
    # Python and its libraries keep caches and addresses under double underscores.
    members = {
        name: member
        for name, member in vars(value).items()
        if name == "__call__" or not name.startswith("__")
    }
    return [value.__qualname__, value.__bases__, members]


@_content.register
def _function(value: types.FunctionType) -> list[Any]:
    bound = [value.__defaults__, value.__kwdefaults__, [*map(_held, value.__closure__ or ())]]
    if release := _release(sys.modules.get(value.__globals__.get("__name__", ""))):
        return [value.__qualname__, release, bound]
    names = sorted(set(_names(value.__code__)))
    read = _among(value.__globals__, names)
    own_modules = [item for item in read.values() if inspect.ismodule(item) and not _release(item)]
    return [value.__code__, bound, read, [_among(vars(module), names) for module in own_modules]]


def _held(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # not assigned yet
        return None


def _names(code: types.CodeType) -> Iterator[str]:
    """The globals and attributes that the code mentions, with those of the functions inside it."""
    yield from code.co_names
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _names(inner)


def _among(namespace: Mapping[str, Any], names: list[str]) -> dict[str, Any]:
    return {name: namespace[name] for name in names if name in namespace}


@functools.cache
def _release(module: types.ModuleType | None) -> str | None:
    """What stands for the code of an installed module; None for the user's own."""
    if module is None or module.__name__ == "__main__":
        return None
    package = module.__name__.partition(".")[0]
    file = Path(getattr(module, "__file__", None) or "")
    if package in sys.stdlib_module_names or file.is_relative_to(_CORE):
        return package
    if _INSTALLED.isdisjoint(file.parts) or not file.is_file():
        return None
    version = getattr(sys.modules[package], "__version__", "")
    return f"{package} {version} {hashlib.sha256(file.read_bytes()).hexdigest()}"
