"""Neural networks for compositions, as scikit-learn estimators."""

from perturbkit_neural.contrastive import ContrastiveClassifier, ContrastiveEncoder
from perturbkit_neural.deepcoda import DeepCoDAClassifier, Explanation
from perturbkit_neural.metann import MetaNNClassifier

__all__ = [
    "ContrastiveClassifier",
    "ContrastiveEncoder",
    "DeepCoDAClassifier",
    "Explanation",
    "MetaNNClassifier",
]
