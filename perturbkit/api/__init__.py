"""`estimate`, `screen` and their relatives, and the result that users hold."""

from perturbkit.api.analysis import estimate, screen
from perturbkit.api.baselines import baseline, pseudocount_path
from perturbkit.api.calibration import Calibration, calibrate
from perturbkit.api.cohorts import pool
from perturbkit.api.demo import simulate_study
from perturbkit.api.differential_abundance import differential
from perturbkit.api.differential_result import Differential
from perturbkit.api.dose import dose_response
from perturbkit.api.learner_stability import Stability, stability
from perturbkit.api.loading import SavedResult, load
from perturbkit.api.options import Options
from perturbkit.api.reallocation import reallocate
from perturbkit.api.reallocation_result import Reallocation
from perturbkit.api.result import Result

__all__ = [
    "Calibration",
    "Differential",
    "Options",
    "Reallocation",
    "Result",
    "SavedResult",
    "Stability",
    "baseline",
    "calibrate",
    "differential",
    "dose_response",
    "estimate",
    "load",
    "pool",
    "pseudocount_path",
    "reallocate",
    "screen",
    "simulate_study",
    "stability",
]
