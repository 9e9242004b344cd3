"""Checks for a plugin's author, and strategies that draw compositions for tests of your own."""

from typing import TYPE_CHECKING

from perturbkit import lazy
from perturbkit.perturbations.laws import LAWS, Law
from perturbkit.perturbations.strategies import (
    compositions,
    faces,
    interior,
    ties,
    tiny_shares,
    vertices,
)
from perturbkit.testing.checks import check_perturbation, laws_of, parametrize_with_laws

if TYPE_CHECKING:
    from perturbkit.testing.estimator_checks import check_estimator
    from perturbkit.testing.reader_checks import check_reader

# These two need pandas and scipy.stats, for which a check of the laws should not wait.
_, __getattr__ = lazy.exports(
    __name__, {"estimator_checks": "check_estimator", "reader_checks": "check_reader"}
)

__all__ = [
    "LAWS",
    "Law",
    "check_estimator",
    "check_perturbation",
    "check_reader",
    "compositions",
    "faces",
    "interior",
    "laws_of",
    "parametrize_with_laws",
    "ties",
    "tiny_shares",
    "vertices",
]
