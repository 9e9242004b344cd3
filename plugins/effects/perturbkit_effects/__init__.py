"""The built-in effects and named learners, registered as any third party's are."""

from collections.abc import Callable
from typing import Any

import perturbkit as pk
from perturbkit_effects import diversity, learners, log_ratios, mixing, transfers


@pk.hookimpl
def perturbkit_perturbations() -> dict[str, type]:
    return {
        "cfi_unit": transfers.UnitInfluence,
        "cfi_mult": transfers.MultiplicativeInfluence,
        "cke": transfers.KnockOut,
        "cai_unit": transfers.UnitAmalgamation,
        "cai_mult": transfers.MultiplicativeAmalgamation,
        "cae": transfers.Amalgamation,
        "cdi_unit": diversity.UnitDiversity,
        "cdi_gini": diversity.GiniDiversity,
        "cdi_shannon": diversity.ShannonDiversity,
        "cdi_within": diversity.DiversityWithin,
        "log_ratio": log_ratios.LogRatio,
        "aitchison_mixup": log_ratios.AitchisonMixup,
        "scale": log_ratios.Scale,
        "balance": log_ratios.Balance,
        "mix": mixing.Mix,
    }


@pk.hookimpl
def perturbkit_learners() -> dict[str, Callable[..., Any]]:
    return {
        "ridge": learners.ridge,
        "lasso": learners.lasso,
        "forest": learners.forest,
        "boosting": learners.boosting,
    }
