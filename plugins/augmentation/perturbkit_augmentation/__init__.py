"""The built-in augmenters, registered as any third party's are."""

import perturbkit as pk
from perturbkit_augmentation.masks import CutMix, FeatureDropout
from perturbkit_augmentation.mixup import AitchisonMixup


@pk.hookimpl
def perturbkit_augmenters() -> dict[str, type]:
    return {"aitchison_mixup": AitchisonMixup, "feature_dropout": FeatureDropout, "cutmix": CutMix}
