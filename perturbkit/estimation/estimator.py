"""The protocol that every estimator follows, built in or a third party's."""

from abc import ABC, abstractmethod
from typing import ClassVar

from perturbkit.estimation.coordinates import Coordinates
from perturbkit.estimation.nuisances import Nuisances
from perturbkit.inference.influence import Score
from perturbkit.simplex import Array


class Estimator(ABC):
    """From fitted nuisances to a score. Declare `score`, and a `sentence` for the methods.

    It then works with every perturbation, design, family and learner. The engine turns the score
    into a standard error, corrects it for small samples, and scales it up to all the samples.
    """

    #: How a paper's methods would describe it.
    sentence: ClassVar[str] = ""
    #: If so, a row whose score `is_weighted` gets a note that says why.
    aims_at_plain_average: ClassVar[bool] = True

    def check(self, coordinates: Coordinates) -> None:  # noqa: B027
        """Before anything is fitted: raise `NotEstimableError` if it does not apply here.

        The coordinates are those of the samples that would be fitted.
        """

    @abstractmethod
    def score(self, nuisances: Nuisances) -> Score:
        """The effect among the samples that move, or `NotEstimableError`."""

    def shortcut(self, stack: Nuisances) -> tuple[Score, Array] | None:
        """For a fast screen: the scores of many effects at once, and a mask of those that stand.

        The other effects go through `score`, one by one. By default they all do.
        """
        return None

    @property
    def has_shortcut(self) -> bool:
        return type(self).shortcut is not Estimator.shortcut
