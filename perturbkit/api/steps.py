"""The step that a row's change is stated for, such as "doubling the amount of Dietzia"."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from perturbkit.perturbations import BinaryPerturbation, Perturbation

_REST = "the rest"


@attrs.frozen
class Step:
    """One step of a perturbation.

    Attributes:
        phrase: The step in words, with `{part}` where the part's name goes.
        size: Its length in ℓ; None if the estimate is already the change for this step.
    """

    phrase: str
    size: float | None

    def naming(self, part: str) -> "Step":
        part = part.removeprefix(f"{_REST} → ").removesuffix(f" → {_REST}")
        return Step(self.phrase.replace("{part}", part), self.size)


#: For a row that is no perturbation's own effect: a contrast, or another method's estimate.
NO_STEP = Step("", None)


def step_of(effect: Perturbation | None, labels: Mapping[str, Any]) -> Step:
    """The step that the effect declares, or else a unit step."""
    if effect is None:
        return NO_STEP
    subject = labels["effect"] + (" for {part}" if labels["name"] else "")
    if "dose" in labels:
        dose = f"{labels['dose']:+g}".replace("-", "−", int(labels["dose"] < 0))
        return Step(f"a step of {dose} along {subject}", None)
    if "wording" in vars(type(effect)):  # a subclass may move differently from its parent
        return Step(*effect.wording())
    verb = "applying" if isinstance(effect, BinaryPerturbation) else "a unit step along"
    return Step(f"{verb} {subject}", 1.0)


def phrases_by_effect(labels: Sequence[Mapping[str, Any]], steps: Sequence[Step]) -> dict[str, str]:
    """The phrase of each effect whose rows all have the same one."""
    phrases: dict[str, set[str]] = {}
    for own, step in zip(labels, steps, strict=True):
        phrases.setdefault(own["effect"], set()).add(step.phrase)
    return {effect: min(own) for effect, own in phrases.items() if len(own) == 1 and min(own)}
