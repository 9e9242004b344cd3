"""Directional data: unit vectors, moved along great circles."""

import perturbkit as pk
from perturbkit_sphere.domain import GreatCircles, Sphere
from perturbkit_sphere.effects import PullToPole, TowardAxis, TowardPole

__all__ = ["GreatCircles", "PullToPole", "Sphere", "TowardAxis", "TowardPole"]


@pk.hookimpl
def perturbkit_perturbations() -> dict[str, type]:
    return {"sphere_pole": TowardPole, "sphere_pull": PullToPole, "sphere_axis": TowardAxis}
