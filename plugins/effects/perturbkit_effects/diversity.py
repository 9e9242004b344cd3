"""Effects that make a composition more even."""

from typing import Any

import numpy as np

import perturbkit as pk
from perturbkit.simplex import Array, closure, entropy, gini


class _TowardCentre(pk.EndpointPerturbation):
    def endpoint(self, z: Array) -> Array:
        return np.full(z.shape, 1 / z.shape[1])


class UnitDiversity(_TowardCentre):
    """Move toward equal shares at a constant rate."""

    laws_tested = True

    def wording(self) -> tuple[str, float]:
        return "moving one percentage point of the total toward equal shares", 0.02


class GiniDiversity(_TowardCentre):
    """Move toward equal shares, so that the Gini coefficient falls at unit rate."""

    laws_tested = True

    def wording(self) -> tuple[str, float]:
        return "evening out the shares until the Gini coefficient falls by 0.01", 0.01

    def statistic(self, z: Array) -> Array:
        return -gini(z)

    def speed(self, z: Array) -> Array:
        gap = z - self.endpoint(z)
        spread = gini(gap)
        return np.abs(gap).sum(axis=1) / np.where(spread > 0, spread, np.inf)


class ShannonDiversity(_TowardCentre):
    """Move toward equal shares, so that Shannon's entropy rises at unit rate."""

    laws_tested = True

    def wording(self) -> tuple[str, float]:
        return "evening out the shares until Shannon's entropy rises by 0.01", 0.01

    def statistic(self, z: Array) -> Array:
        return entropy(z)

    def speed(self, z: Array) -> Array:
        # At a zero the entropy's slope is infinite, so the sample does not move.
        gap = z - self.endpoint(z)
        with np.errstate(divide="ignore"):
            slope = (gap * np.log(z * z.shape[1])).sum(axis=1)
        return np.abs(gap).sum(axis=1) / np.where(slope > 0, slope, np.inf)


class DiversityWithin(pk.EndpointPerturbation):
    """Even out the named parts, so that their own Gini coefficient falls at unit rate."""

    parts: Any = None
    laws_tested = True

    def wording(self) -> tuple[str, float]:
        return "evening out {part} until the Gini coefficient among them falls by 0.01", 0.01

    def endpoint(self, z: Array) -> Array:
        end = np.array(z)
        end[:, self.parts] = z[:, self.parts].mean(axis=1, keepdims=True)
        return end

    def statistic(self, z: Array) -> Array:
        return -gini(closure(z[:, self.parts]))

    def speed(self, z: Array) -> Array:
        within = z[:, self.parts]
        return within.sum(axis=1) * GiniDiversity().speed(closure(within))
