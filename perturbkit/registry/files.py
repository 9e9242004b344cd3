"""Effects from a Python file that is not packaged yet."""

import importlib.util
import inspect
import sys
import traceback
from pathlib import Path
from types import ModuleType

from perturbkit.errors import InputError, unknown
from perturbkit.perturbations import Perturbation


def names_a_file(target: str) -> bool:
    """Whether this is `FILE.py` or `FILE.py:CLASS`."""
    return target.endswith(".py") or ".py:" in target


def classes_in(target: str) -> dict[str, type]:
    """Run the file, and give the class named, or else each public perturbation that it defines."""
    file, _, name = (target, "", "") if target.endswith(".py") else target.rpartition(":")
    module = _run(Path(file).expanduser())
    found = {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, Perturbation)
    }
    if name and name not in found:
        raise unknown(f"perturbation in {file}:", name, found)
    own = {k: c for k, c in found.items() if c.__module__ == module.__name__ and k[0] != "_"}
    # An unfinished class is an error, unless others in the file build on it.
    whole = {k: c for k, c in own.items() if not (inspect.isabstract(c) and c.__subclasses__())}
    if not name and not whole:
        raise InputError(f"{file} defines no subclass of a perturbkit perturbation.")
    return {f"{file}:{key}": found[key] for key in ([name] if name else whole)}


def _run(file: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"_checked_{file.stem}", file.resolve())
    if not file.is_file() or spec is None or spec.loader is None:
        raise InputError(f"There is no file {file}.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(file.resolve().parent))  # for the modules beside it
    try:
        # Compiled afresh: cached bytecode can miss an edit made within the same second.
        exec(compile(file.read_bytes(), str(file), "exec"), vars(module))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f" on line {frame.lineno}" for frame in frames if frame.filename == str(file)]
        raise InputError(
            f"{file} fails{''.join(lines[-1:])}: {type(error).__name__}: {error}"
        ) from error
    return module
