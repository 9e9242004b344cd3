"""What a law is, and how a broken one is reported."""

import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from perturbkit.errors import InputError, LawError
from perturbkit.perturbations.base import Perturbation
from perturbkit.perturbations.laws.probe import Probe


@attrs.frozen
class Law:
    """A named check, what it demands, and the mistake that usually breaks it."""

    name: str
    statement: str
    usual_cause: str
    broken: Callable[[Probe], Any]
    kind: type
    moving_only: bool

    def applies_to(self, effect: Perturbation) -> bool:
        return isinstance(effect, self.kind)

    def violation(self, probe: Probe) -> str | None:
        """A report on the first sample that breaks the law, if any does."""
        name = type(probe.effect).__name__
        verdict = f"{name} breaks the law {self.name}: {self.statement}"
        details = [f"Usual cause: {self.usual_cause}"]
        try:
            with np.errstate(all="ignore"):
                probe = probe.moving if self.moving_only else probe
                broken = np.broadcast_to(len(probe.z) and self.broken(probe), len(probe.z))
            if not broken.any():
                return None
            shown = probe.z[np.argmax(broken)]
        except LawError as error:
            shown, details = probe.z.squeeze(), [f"Found: {error}", *details]
        except InputError:
            raise  # a bad parameter, which says so itself
        except Exception as error:
            verdict = f"{name} raised an error while the law {self.name} was checked."
            shown = probe.z.squeeze()
            details = [f"{type(error).__name__}: {error}", *_authors_line(error)]
        sample = np.array2string(shown, precision=6, separator=", ", threshold=24, prefix=" " * 22)
        return "\n  ".join([verdict, f"Counterexample: z = {sample}", *details])


def _authors_line(error: Exception) -> list[str]:
    """The deepest line that belongs to neither perturbkit nor the numerical libraries."""
    libraries = ("perturbkit", "numpy", "scipy")
    return [
        f"In {frame.f_code.co_name}, line {line} of {Path(frame.f_code.co_filename).name}."
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] not in libraries
    ][-1:]
