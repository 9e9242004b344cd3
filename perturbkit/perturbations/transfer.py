"""Moving mass from one block of parts to another."""

from abc import abstractmethod
from typing import Any

import attrs
import numpy as np

from perturbkit.errors import InputError, NotEstimableError, listing
from perturbkit.perturbations.base import Perturbation, as_list
from perturbkit.perturbations.endpoint import EndpointPerturbation
from perturbkit.perturbations.shares import reads_only_share
from perturbkit.simplex import Array, closure


class Transfer(Perturbation):
    """Empty a source block into a target block, in the target's own proportions.

    Mix it with a binary or an endpoint perturbation, and declare `blocks`.
    """

    def check_parameters(self) -> None:
        super().check_parameters()
        source, target = map(as_list, self.blocks())
        if shared := [part for part in source if part in target]:
            raise InputError(
                f"Source and target must not overlap, but both hold {listing(shared)}."
            )

    @abstractmethod
    def blocks(self) -> tuple[Any, Any]:
        """The source and the target. None stands for all the other parts."""

    @property
    def keeps_rest(self) -> bool:
        return any(block is None for block in self.blocks())

    @property
    def share_only(self) -> bool:
        """True if the speed reads nothing but `z[:, self.part]` or `self.totals(z)`."""
        if not self.keeps_rest or self.reads_samples:
            return False
        # Parts that are named outside the parameters would not be renumbered.
        fields = {name: value for name, value in self.named_parts().items() if value is not None}
        return [*map(as_list, fields.values())] == [self.focus()] and reads_only_share(self)

    def focus(self) -> list[Any]:
        source, target = self.blocks()
        if self.keeps_rest:
            return as_list(source if target is None else target)
        return super().focus()

    def totals(self, z: Array) -> tuple[Array, Array]:
        """The total share of the source, and of the target."""
        source, target = self.masks(z.shape[1])
        return z @ source.astype(float), z @ target.astype(float)

    def defined(self, z: Array) -> Array:
        # An empty target of several parts gives no proportions to share the mass in.
        if self.masks(z.shape[1])[1].sum() == 1:
            return np.ones(len(z), dtype=bool)
        source, target = self.totals(z)
        return (target > 0) | (source == 0)

    def endpoint(self, z: Array) -> Array:
        source, target = self.masks(z.shape[1])
        end, moved = np.multiply(z, ~source, dtype=float), self.totals(z)[0][:, None]
        if target.sum() == 1:
            end[:, target] += moved
        else:
            end += moved * closure(z * target)
        stays = ~self.defined(z)
        end[stays] = z[stays]
        return end

    def masks(self, n_parts: int) -> tuple[Array, Array]:
        """Which columns belong to the source, and which to the target."""
        blocks = self.blocks()
        masks = np.zeros((2, n_parts), dtype=bool)
        for mask, block in zip(masks, blocks, strict=True):
            mask[as_list(block)] = True
        source = ~masks[1] if blocks[0] is None else masks[0]
        target = ~masks[0] if blocks[1] is None else masks[1]
        if not source.any() or not target.any():
            note = "Name a source or a target, and leave at least one part for the other."
            raise NotEstimableError("no_overlap", note)
        return source, target


@attrs.define(eq=False, repr=False, slots=False)
class TowardPart(Transfer, EndpointPerturbation):
    """Grow one part at the expense of all the others. Declare a `speed` or a `statistic`."""

    part: Any = None

    def blocks(self) -> tuple[Any, Any]:
        return None, self.part

    def endpoint(self, z: Array) -> Array:
        # Exactly the vertex, so that rounding in the sum of the shares cannot reach w.
        return np.broadcast_to(self.masks(z.shape[1])[1].astype(float), z.shape)


@attrs.define(eq=False, repr=False, slots=False)
class TowardSet(Transfer, EndpointPerturbation):
    """Grow the `target` parts at the expense of the `source`. Either defaults to all the rest."""

    source: Any = None
    target: Any = None

    @property
    def screened(self) -> str:
        return "source" if self.source is None and self.target is not None else "target"

    def blocks(self) -> tuple[Any, Any]:
        return self.source, self.target
