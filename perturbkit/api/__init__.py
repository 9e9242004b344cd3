"""`estimate`, `screen` and their relatives, and the result that users hold."""

from typing import TYPE_CHECKING

from perturbkit import lazy

if TYPE_CHECKING:
    from perturbkit.api.analysis import estimate as estimate
    from perturbkit.api.analysis import screen as screen
    from perturbkit.api.baselines import baseline as baseline
    from perturbkit.api.baselines import pseudocount_path as pseudocount_path
    from perturbkit.api.calibration import Calibration as Calibration
    from perturbkit.api.calibration import calibrate as calibrate
    from perturbkit.api.cohorts import pool as pool
    from perturbkit.api.demo import simulate_study as simulate_study
    from perturbkit.api.differential_abundance import differential as differential
    from perturbkit.api.differential_result import Differential as Differential
    from perturbkit.api.dose import dose_response as dose_response
    from perturbkit.api.learner_stability import Stability as Stability
    from perturbkit.api.learner_stability import stability as stability
    from perturbkit.api.loading import SavedResult as SavedResult
    from perturbkit.api.loading import load as load
    from perturbkit.api.options import Options as Options
    from perturbkit.api.reallocation import reallocate as reallocate
    from perturbkit.api.reallocation_result import Reallocation as Reallocation
    from perturbkit.api.result import Result as Result

_HOMES = {
    "analysis": "estimate screen",
    "baselines": "baseline pseudocount_path",
    "calibration": "Calibration calibrate",
    "cohorts": "pool",
    "demo": "simulate_study",
    "differential_abundance": "differential",
    "differential_result": "Differential",
    "dose": "dose_response",
    "learner_stability": "Stability stability",
    "loading": "SavedResult load",
    "options": "Options",
    "reallocation": "reallocate",
    "reallocation_result": "Reallocation",
    "result": "Result",
}
_names, __getattr__ = lazy.exports(__name__, _HOMES)
