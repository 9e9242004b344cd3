"""scikit-learn estimators for augmentation and prediction."""

from perturbkit.learn.augmentation import Augmentation, augment
from perturbkit.learn.augmented import AugmentedClassifier, AugmentedRegressor
from perturbkit.learn.default import CompositionClassifier, CompositionRegressor
from perturbkit.learn.evaluation import Evaluation, evaluate
from perturbkit.learn.maml import MAMLClassifier
from perturbkit.learn.sampler import AugmentationSampler
from perturbkit.learn.transformers import ALR, CLR, ILR, Closure, ZeroReplacement
from perturbkit.perturbations.augmenter import RandomPerturbation

__all__ = [
    "ALR",
    "CLR",
    "ILR",
    "Augmentation",
    "AugmentationSampler",
    "AugmentedClassifier",
    "AugmentedRegressor",
    "Closure",
    "CompositionClassifier",
    "CompositionRegressor",
    "Evaluation",
    "MAMLClassifier",
    "RandomPerturbation",
    "ZeroReplacement",
    "augment",
    "evaluate",
]
