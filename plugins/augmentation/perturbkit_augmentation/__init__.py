"""The built-in augmenters, registered as any third party's are."""

import perturbkit as pk


@pk.hookimpl
def perturbkit_augmenters() -> dict[str, type]:
    from perturbkit_augmentation.masks import CutMix, FeatureDropout
    from perturbkit_augmentation.mixup import AitchisonMixup

    return {"aitchison_mixup": AitchisonMixup, "feature_dropout": FeatureDropout, "cutmix": CutMix}
