"""What happens to the outcome if this composition is changed in this way?"""

import importlib
from typing import TYPE_CHECKING, Any

from perturbkit import lazy
from perturbkit.errors import InputError, LawError, NotEstimableError

if TYPE_CHECKING:
    from perturbkit.api import *  # noqa: F403
    from perturbkit.api.explanation import explain as explain
    from perturbkit.api.model import *  # noqa: F403
    from perturbkit.estimation.coordinates import Coordinates as Coordinates
    from perturbkit.estimation.estimator import Estimator as Estimator
    from perturbkit.estimation.nuisances import Nuisances as Nuisances
    from perturbkit.inference.influence import Score as Score
    from perturbkit.io import *  # noqa: F403
    from perturbkit.perturbations import *  # noqa: F403
    from perturbkit.perturbations.augmenter import Augmenter as Augmenter
    from perturbkit.registry import *  # noqa: F403
    from perturbkit.study import Design as Design
    from perturbkit.study import Outcome as Outcome
    from perturbkit.study import Survival as Survival
    from perturbkit.study.repeats import repeat_marker as repeat_marker

# Names load on first use, so that the command's help does not wait for scikit-learn.
_HOMES = {
    "perturbations": "BinaryPerturbation DirectionalPerturbation Domain EndpointPerturbation "
    "FlowPerturbation Lines OpenSimplex Perturbation Simplex TowardPart TowardSet Transfer",
    "perturbations.augmenter": "Augmenter",
    "api.model": "Model Prediction load_model train",
    "api.explanation": "explain",
    "study": "Design Outcome Survival",
    "study.repeats": "repeat_marker",
    "estimation.estimator": "Estimator",
    "estimation.coordinates": "Coordinates",
    "estimation.nuisances": "Nuisances",
    "inference.influence": "Score",
    "registry": "hookimpl perturbation register",
    "io": "Amounts Reader Source read_metadata read_table taxonomy_sets",
    "api": "Calibration Differential Options Result SavedResult Stability baseline calibrate "
    "differential dose_response estimate load pool pseudocount_path screen simulate_study "
    "stability reallocate Reallocation",
}
_NAMES, _load = lazy.exports(__name__, _HOMES)
_SUBMODULES = ("learn", "registry", "report", "simplex", "testing")

__all__ = ["InputError", "LawError", "NotEstimableError"]
__all__ += _NAMES


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    return _load(name)


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]
