"""A second value of an option is refused, where it would silently replace the first."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand

from perturbkit.errors import InputError

_ADVICE = {
    "--group": "For nested groups, such as people within households, name only the outer one.",
    "--subgroup": "For combinations of levels, add a column that joins them.",
}


class OneValueEach(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and not option.multiple:
                name = "/".join([*option.opts, *option.secondary_opts])
                advice = _ADVICE.get(name, "")
                raise InputError(f"{name} takes one value, but was given {count} times. {advice}")
        return super().parse_args(ctx, args)
