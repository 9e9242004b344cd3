"""Which parts differ with an exposure: the perturbation z ↦ C(z · 2^β) that it applies."""

from perturbkit.findings.differential.comparison import Comparison, compare

__all__ = ["Comparison", "compare"]
