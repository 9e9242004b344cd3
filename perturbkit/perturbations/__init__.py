"""The abstract perturbations, their domains and laws, and the solvers behind them."""

from perturbkit.perturbations.base import BinaryPerturbation, DirectionalPerturbation, Perturbation
from perturbkit.perturbations.domain import Domain, OpenSimplex, Simplex
from perturbkit.perturbations.endpoint import EndpointPerturbation
from perturbkit.perturbations.flow import FlowPerturbation
from perturbkit.perturbations.lines import Lines
from perturbkit.perturbations.transfer import TowardPart, TowardSet, Transfer

__all__ = [
    "BinaryPerturbation",
    "DirectionalPerturbation",
    "Domain",
    "EndpointPerturbation",
    "FlowPerturbation",
    "Lines",
    "OpenSimplex",
    "Perturbation",
    "Simplex",
    "TowardPart",
    "TowardSet",
    "Transfer",
]
