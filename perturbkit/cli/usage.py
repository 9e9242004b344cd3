"""Mistakes in a command line, refused before any file is read."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand

from perturbkit.errors import InputError

_INSTEAD_OF_TWO = {
    "--group": " For nested groups, such as people within households, name only the outer one.",
    "--subgroup": " For combinations of levels, add a column that joins them.",
}
_NEEDS = {"--pool": "--subgroup", "--time": "--event", "--event": "--time"}


class CheckedCommand(TyperCommand):
    """Refuses a second value, which would silently replace the first, and half of a pair."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        left = super().parse_args(ctx, args)
        names = {option: "/".join([*option.opts, *option.secondary_opts]) for option in given}
        offered = {name for option in self.params for name in option.opts}
        for option, count in Counter(given).items():
            name = names[option]
            if count > 1 and not option.multiple:
                advice = _INSTEAD_OF_TWO.get(name, "")
                raise InputError(f"{name} takes one value, but was given {count} times.{advice}")
            if _NEEDS.get(name) in offered - set(names.values()):
                raise InputError(f"{name} needs {_NEEDS[name]}.")
        return left
