"""The laws that make a perturbation's estimates mean what they say."""

from perturbkit.errors import LawError
from perturbkit.perturbations.base import Perturbation
from perturbkit.perturbations.laws.catalogue import LAWS
from perturbkit.perturbations.laws.probe import Probe
from perturbkit.perturbations.laws.verdict import Law
from perturbkit.simplex import Array

__all__ = ["LAWS", "Law", "Probe", "spot_check"]


def spot_check(effect: Perturbation, z: Array) -> None:
    """Raise `LawError` if the perturbation breaks a law on these few samples."""
    # A subclass may move differently, so it does not inherit the claim.
    if vars(type(effect)).get("laws_tested"):
        effect.moving(z)  # a parameter that does not suit the table says so here
        return
    probe = Probe(effect, z, steps=(0.01,))
    for law in LAWS:
        # Pickling matters only to a cluster, which reports its own failure.
        if law.name != "pickles" and law.applies_to(effect) and (report := law.violation(probe)):
            raise LawError(report)
