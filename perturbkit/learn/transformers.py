"""Closure, zero replacement and log-ratios as scikit-learn transformers."""

from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, OneToOneFeatureMixin, TransformerMixin

from perturbkit import simplex
from perturbkit.errors import InputError, unknown
from perturbkit.learn.base import CompositionEstimator
from perturbkit.learn.synthesis import parts_of
from perturbkit.perturbations.augmenter import usual_detection_limit
from perturbkit.simplex import Array


class Closure(OneToOneFeatureMixin, TransformerMixin, CompositionEstimator):
    """Divide each sample by its total. An empty sample stays zero."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Record the parts."""
        self._fit_table(X)
        return self

    def transform(self, X: Any) -> Array:
        """The shares."""
        return simplex.closure(self._new_table(X))


class _WithoutZeros(TransformerMixin, CompositionEstimator):
    def __init__(self, *, delta: float | None = None) -> None:
        self.delta = delta

    def fit(self, X: Any, y: Any = None) -> Self:
        """Record the parts, and the share `delta_` that will stand in for a zero."""
        z = simplex.closure(self._fit_table(X))
        if self.delta is None:
            self.delta_ = usual_detection_limit(z) / 2
        elif isinstance(self.delta, Real) and 0 < self.delta < 1:
            self.delta_ = float(self.delta)
        else:
            raise InputError(f"`delta` must be a share between 0 and 1, not {self.delta!r}.")
        return self

    def _positive(self, X: Any) -> Array:
        z = simplex.closure(self._new_table(X))
        # The usual rule subtracts, which turns negative when there are many zeros.
        return simplex.closure(np.where(z > 0, z, self.delta_))


class ZeroReplacement(OneToOneFeatureMixin, _WithoutZeros):
    """Close each sample, put the share `delta` for each zero, and close it again.

    The other parts keep their ratios, and an empty sample gets equal shares. By default `delta`
    is half the median of the training samples' smallest shares.
    """

    def transform(self, X: Any) -> Array:
        """Positive shares."""
        return self._positive(X)


class CLR(OneToOneFeatureMixin, _WithoutZeros):
    """Centred log-ratios, log z − mean(log z). Zeros are treated as by `ZeroReplacement`."""

    def transform(self, X: Any) -> Array:
        """One column for each part."""
        return simplex.clr(self._positive(X))


class ILR(ClassNamePrefixFeaturesOutMixin, _WithoutZeros):
    """Isometric log-ratios in the Helmert basis. Zeros are treated as by `ZeroReplacement`."""

    @property
    def _n_features_out(self) -> int:
        return self.n_features_in_ - 1

    def transform(self, X: Any) -> Array:
        """Column k sets the first k + 1 parts against the next one."""
        return simplex.ilr(self._positive(X))


class ALR(OneToOneFeatureMixin, _WithoutZeros):
    """The log of each part over a reference part. Zeros are treated as by `ZeroReplacement`.

    `reference` is a column label, or a position in an array. By default it is the last part.
    """

    def __init__(self, reference: Any = None, *, delta: float | None = None) -> None:
        self.reference = reference
        self.delta = delta

    def fit(self, X: Any, y: Any = None) -> Self:
        """Record the parts, `delta_`, and the position `reference_`."""
        super().fit(X)
        parts = list(parts_of(X, self.n_features_in_))
        if self.reference is not None and self.reference not in parts:
            raise unknown("reference part", self.reference, parts)
        self.reference_ = len(parts) - 1 if self.reference is None else parts.index(self.reference)
        return self

    def transform(self, X: Any) -> Array:
        """One column for each part but the reference."""
        return simplex.alr(self._positive(X), self.reference_)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Names of the form part/reference."""
        parts = super().get_feature_names_out(input_features)
        others = np.delete(parts, self.reference_)
        return np.array([f"{part}/{parts[self.reference_]}" for part in others], dtype=object)
