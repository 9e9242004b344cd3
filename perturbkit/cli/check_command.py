import textwrap
from typing import Annotated

import typer

from perturbkit import defaults
from perturbkit.cli.bundles import option
from perturbkit.cli.effect_options import EffectOptions
from perturbkit.cli.terminal import say


def run(
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME", help="An effect from `perturbkit list`, FILE.py or FILE.py:CLASS."
        ),
    ],
    param: Annotated[
        list[str] | None, option("--param", "KEY=VALUE", "A parameter. Repeat for several.")
    ] = None,
    n_parts: Annotated[
        list[int] | None, option("--n-parts", "N", "Parts in a sample; 5 by default. Repeatable.")
    ] = None,
    examples: Annotated[
        int, option("--examples", "N", "Batches of eight samples to try.")
    ] = defaults.CHECKED_EXAMPLES,
    seed: Annotated[
        int, option("--seed", "N", "Another seed tries other samples.")
    ] = defaults.SEED,
) -> None:
    """Check a perturbation's mathematics. The exit status is 1 if it breaks a law."""
    from perturbkit import registry
    from perturbkit.testing import check_perturbation, laws_of

    names, sizes, broken = registry.names_in(name), n_parts or [defaults.CHECKED_PARTS], False
    effects = EffectOptions(effect=names, param=param).perturbations(aimed=False) or []
    for label, effect in zip(names, effects, strict=True):
        try:
            for size in sizes:
                check_perturbation(effect, size, examples=examples, seed=seed)
        except AssertionError as report:
            say(report, "red")
            broken = True
            continue
        laws = [law.name for law in laws_of(effect)]
        say(f"{label} keeps all {len(laws)} laws on {', '.join(map(str, sizes))} parts.", "green")
        say(textwrap.indent(textwrap.fill(", ".join(laws), 76), "  "), "dim")
    raise typer.Exit(int(broken))
