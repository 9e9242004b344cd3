"""The step that a row's change is stated for, such as "doubling the amount of Dietzia"."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from perturbkit.perturbations import BinaryPerturbation, Perturbation
from perturbkit.simplex import REST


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
        part = part.removeprefix(f"{REST} → ").removesuffix(f" → {REST}")
        return Step(self.phrase.replace("{part}", part), self.size)


#: For a row that is no perturbation's own effect: a contrast, or another method's estimate.
NO_STEP = Step("", None)


def step_of(effect: Perturbation | None, labels: Mapping[str, Any]) -> Step:
    """The step that the effect declares, or else a unit step."""
    if effect is None:
        return NO_STEP
    subject = labels["effect"] + (" for {part}" if labels["name"] else "")
    if "dose" in labels:
        dose, scale = _signed(labels["dose"], "g"), _dose_scale(effect)
        phrase = f"a dose of {dose} ({scale})" if scale else f"a step of {dose} along {subject}"
        return Step(phrase, None)
    if _has_wording(effect):
        return Step(*effect.wording())
    verb = "applying" if isinstance(effect, BinaryPerturbation) else "a unit step along"
    return Step(f"{verb} {subject}", 1.0)


def _has_wording(effect: Perturbation) -> bool:
    return "wording" in vars(type(effect))  # a subclass may move differently from its parent


def _dose_scale(effect: Perturbation) -> str:
    """What the size of a dose means; blank if the effect does not say."""
    if not _has_wording(effect):
        return ""
    phrase, size = effect.wording()
    return f"{_signed(size, '.3g')} means {phrase}"


def _signed(value: float, digits: str) -> str:
    return f"{value:+{digits}}".replace("-", "−", int(value < 0))


def phrases_by_effect(
    labels: Sequence[Mapping[str, Any]], effects: Sequence[Perturbation | None]
) -> dict[str, str]:
    """The phrase of each effect whose rows all have the same one, or share a scale of doses."""
    phrases: dict[str, set[str]] = {}
    for own, effect in zip(labels, effects, strict=True):
        scale = _dose_scale(effect) if effect is not None and "dose" in own else ""
        phrase = f"doses, of which {scale}" if scale else step_of(effect, own).phrase
        phrases.setdefault(own["effect"], set()).add(phrase)
    return {effect: min(own) for effect, own in phrases.items() if len(own) == 1 and min(own)}
