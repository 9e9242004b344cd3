"""The built-in estimators and outcome families, registered as any third party's are."""

import perturbkit as pk
from perturbkit_estimators import adaptive, families, nonparametric, partially_linear


@pk.hookimpl
def perturbkit_estimators() -> dict[str, type]:
    return {
        "adaptive": adaptive.Adaptive,
        "partially_linear": partially_linear.PartiallyLinear,
        "nonparametric": nonparametric.Nonparametric,
    }


@pk.hookimpl
def perturbkit_families() -> dict[str, type]:
    return {cls.scale: cls for cls in (pk.Outcome, families.LogOdds, families.LogHazard)}
