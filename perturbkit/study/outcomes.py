"""An outcome's values, and the family that says how a linear predictor explains them."""

from typing import Any, ClassVar, Self

import attrs
import numpy as np

from perturbkit.errors import InputError
from perturbkit.simplex import Array
from perturbkit.study.design import Design

#: Learners get their target rounded to this many decimals of its spread. Other units of the outcome
#: then give the same bits, where a last digit could otherwise change the split of a tree.
TARGET_DECIMALS = 9


@attrs.frozen(eq=False)
class Survival:
    """Time to an event, as an outcome. The effect is a log hazard ratio.

    Attributes:
        time: How long each sample was followed, in any unit.
        event: 1 or True where the event happened at that time, 0 or False where it was censored.
    """

    time: Any
    event: Any


@attrs.frozen(eq=False)
class Outcome:
    """One outcome, whose effects are differences in its mean.

    A family with another scale is a subclass that declares `scale`, `check` and `working`.

    Attributes:
        name: The column's name.
        values: Numbers, times, or each sample's position in `levels`. NaN marks a gap.
        levels: The levels in order, if it has any.
        events: For times, whether each one ended in the event.
        level: For one of several unordered levels, the level that is coded 1.
    """

    #: The name that `scale=` takes.
    scale: ClassVar[str] = "difference"
    #: Whether `working` is a plain residual, so that one regression is the whole fit.
    is_linear: ClassVar[bool] = True

    name: str
    values: Array
    levels: tuple[str, ...] | None = None
    events: Array | None = None
    level: str | None = None

    def check(self) -> None:
        """Raise `InputError` if this scale has no meaning for the values."""
        if self.events is not None:
            raise InputError(
                f"{self.name!r} holds censored times, whose mean is unknown, so it has no "
                f"{self.scale}. Leave `scale` out to get hazard ratios."
            )
        if self.levels and len(self.levels) > 2:
            raise InputError(
                f"The levels of {self.name!r} have an order but no distances, so they have no "
                f"{self.scale}. Leave `scale` out to get odds ratios, or give numbers."
            )

    def working(self, predictor: Array, design: Design) -> tuple[Array, Array]:
        """Each sample's score residual and weight: the first derivative of its log likelihood in
        the predictor, and minus the second.

        The family fits its own baseline (an intercept, thresholds or a baseline hazard) with the
        design's weights, and leaves each person a baseline of their own under `design.within`.
        Neither array is multiplied by the sampling weights.
        """
        return design.absorb(self.values - predictor), np.ones(len(predictor))

    @property
    def observations(self) -> Array:
        """The values, moved apart where only the event differs: constant if nothing varies."""
        return self.values if self.events is None else self.values + 0.5 * self.events

    def n_events(self) -> int | None:
        """The samples that carry the information: the events, or all but the commonest level."""
        if self.events is not None:
            return int(self.events.sum())
        if self.levels is None:
            return None
        return len(self.values) - int(np.bincount(self.values.astype(int)).max())

    def target(self, design: Design) -> tuple[Array, float]:
        """What a learner should predict, as 0 and 1 or else standardised, and its unit."""
        values = self.values
        if self.levels and len(self.levels) == 2:
            return values, 1.0
        if not self.is_linear:
            values = self.working(np.zeros(len(values)), design)[0]
        unit = float(values.std()) or 1.0
        return ((values - values.mean()) / unit).round(TARGET_DECIMALS), unit

    def among(self, rows: Array) -> Self:
        """The outcome of some of the samples."""
        events = None if self.events is None else self.events[rows]
        return attrs.evolve(self, values=self.values[rows], events=events)

    @property
    def natural_scale(self) -> str:
        """The scale that is used unless another is asked for."""
        if self.events is not None:
            return "log_hazard"
        return "log_odds" if self.levels and len(self.levels) > 2 else Outcome.scale

    @property
    def labels(self) -> dict[str, str]:
        """How a result's rows name it."""
        return {"outcome": self.name} | ({} if self.level is None else {"level": self.level})

    def in_family(self, family: type["Outcome"]) -> "Outcome":
        """The same values under this family, which may refuse them."""
        outcome = family(**attrs.asdict(self, recurse=False))
        outcome.check()
        return outcome
