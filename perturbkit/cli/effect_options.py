"""The options that choose effects, their parts and their parameters."""

import ast
import dataclasses
from typing import TYPE_CHECKING, Annotated, Any

from perturbkit.cli.bundles import option
from perturbkit.errors import InputError, unknown

if TYPE_CHECKING:
    from perturbkit.perturbations import Perturbation
    from perturbkit.registry.discovery import Entry


@dataclasses.dataclass(frozen=True)
class EffectOptions:
    """Which perturbations, with which parameters."""

    effect: Annotated[
        list[str] | None,
        option("--effect", "NAME", "One from `perturbkit list`. Repeat for several."),
    ] = None
    part: Annotated[
        list[str] | None, option("--part", "PART", "A part to change. Repeat for several.")
    ] = None
    source: Annotated[
        list[str] | None, option("--source", "PART", "A part that loses mass. Repeat for several.")
    ] = None
    target: Annotated[
        list[str] | None, option("--target", "PART", "A part that gains it. Repeat for several.")
    ] = None
    param: Annotated[
        list[str] | None, option("--param", "KEY=VALUE", "Another parameter of the effect.")
    ] = None

    def perturbations(self, *, aimed: bool) -> "list[Perturbation] | None":
        """The effects. If `aimed`, each goes to the parts named; else a screen fills them in."""
        from perturbkit import registry

        given = self._parameters()
        if not self.effect:
            if aimed or given:
                raise InputError("Name an effect with --effect. `perturbkit list` shows them.")
            return None
        entries = [registry.current().find("effect", name) for name in dict.fromkeys(self.effect)]
        known = {key for entry in entries for key in entry.parameters}
        for key in given.keys() - known:
            raise unknown("parameter", key, sorted(known))
        effects = []
        for entry in entries:
            effect = registry.perturbation(entry.name, **_values_for(entry, given))
            if not (aimed and self.part):
                effects.append(effect)
            elif effect.screened in effect.part_fields:
                effects += [effect.aimed_at([part]) for part in self.part]
            else:
                effects.append(effect.aimed_at(self.part))
        return effects

    def _parameters(self) -> dict[str, list[str]]:
        given = {
            key: list(parts)
            for key, parts in [("source", self.source), ("target", self.target)]
            if parts
        }
        for setting in self.param or []:
            key, equals, value = setting.partition("=")
            if not equals:
                raise InputError(f"--param takes KEY=VALUE, not {setting!r}.")
            given.setdefault(key.strip(), []).append(value)
        return given


def _values_for(entry: "Entry", given: dict[str, list[str]]) -> dict[str, Any]:
    """The parameters that one effect takes. Labels stay text: the part 001 is not the number 1."""
    kind: Any = entry.factory
    values: dict[str, Any] = {}
    for key in given.keys() & entry.parameters:
        texts = given[key]
        if key in kind.set_fields:
            values[key] = texts
        elif len(texts) > 1:
            raise InputError(f"{entry.name} takes one value of {key}, not {texts}.")
        else:
            values[key] = texts[0] if key in kind.part_fields else _literal(texts[0])
    return values


def _literal(text: str) -> Any:
    """A number, list or mapping as Python writes it; anything else is text."""
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, TypeError, SyntaxError) as error:
        if text.lstrip().startswith("{"):
            raise InputError(
                f"--param cannot read the mapping {text}. Put its labels in quotes: {{'iron': 2}}."
            ) from error
        return text


Sets = Annotated[
    str | None,
    option(
        "--sets",
        "RANK|FILE",
        "Screen the clades of a rank, or the sets in a file with columns part and set.",
    ),
]
