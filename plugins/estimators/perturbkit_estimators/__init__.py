"""The built-in estimators and outcome families, registered as any third party's are."""

import perturbkit as pk
from perturbkit_estimators import families


@pk.hookimpl
def perturbkit_families() -> dict[str, type]:
    return {cls.scale: cls for cls in (pk.Outcome, families.LogOdds, families.LogHazard)}
