"""Base classes for estimators of compositions, and the checks that they run on their input."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from perturbkit.errors import InputError, listing
from perturbkit.simplex import Array


class CompositionEstimator(BaseEstimator):
    """Base of estimators whose X has samples in rows and non-negative parts in columns."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        tags.input_tags.sparse = True
        return tags

    def _fit_table(self, X: Any) -> Array:
        """X as a dense float array. Its parts are recorded for `_new_table`."""
        self._parts = X.columns if isinstance(X, pd.DataFrame) else None
        return self._table(X, reset=True, ensure_min_features=2)

    def _new_table(self, X: Any) -> Array:
        """X as a dense float array, which must have the parts seen at `fit`, in that order."""
        check_is_fitted(self)
        # scikit-learn compares only text labels, and OTU IDs are often numbers.
        if self._parts is not None and isinstance(X, pd.DataFrame):
            _refuse_other_parts(X.columns, self._parts)
        return self._table(X, reset=False)

    def _fit_table_and_outcome(self, X: Any, y: Any, *, classes: bool) -> tuple[Array, Array]:
        """The table and its outcome: class labels, or else numbers."""
        y = by_sample(X, y, "outcome")
        if y is not None and (missing := np.flatnonzero(pd.isna(np.asarray(y, object)))).size:
            raise InputError(
                f"Input y contains NaN: the outcome is missing for samples "
                f"{listing(_labels(X, 'index', missing))}. Drop them or fill it in."
            )
        y = validate_data(self, y=y, y_numeric=not classes)
        table = self._fit_table(X)
        if len(y) != len(table):
            raise InputError(f"The table has {len(table)} samples but the outcome has {len(y)}.")
        if classes:
            check_classification_targets(y)
        return table, y

    def _table(self, X: Any, **checks: Any) -> Array:
        checks |= {"dtype": np.float64, "order": "C", "ensure_all_finite": False}
        table = validate_data(self, X, accept_sparse="csr", **checks)
        table = table.toarray() if sparse.issparse(table) else table
        for fault, bad, fix in [
            ("NaN or inf", ~np.isfinite(table), "Write 0 where a part is absent."),
            ("Negative values", table < 0, "Give counts or shares, not log-ratios."),
        ]:
            if bad.any():
                parts = _labels(X, "columns", np.flatnonzero(bad.any(axis=0)))
                samples = _labels(X, "index", np.flatnonzero(bad.any(axis=1)))
                raise InputError(
                    f"{fault} in data passed to {type(self).__name__}: "
                    f"parts {listing(parts)} of samples {listing(samples)}. {fix}"
                )
        return table


class BaseClassifier(ClassifierMixin, CompositionEstimator):
    """Base of classifiers of compositions. Declare `fit` and `predict_proba`."""

    def predict(self, X: Any) -> Array:
        """The most probable class of each sample."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # scikit-learn's toy problems are told apart by row totals, which closure discards.
        tags.classifier_tags.poor_score = True
        return tags


def by_sample(X: Any, values: Any, what: str) -> Any:
    """One value per row of X: matched by sample ID when both carry IDs, else by position."""
    if not (isinstance(X, pd.DataFrame) and isinstance(values, pd.Series)):
        return values
    # A side that pandas merely numbered has no IDs, also after a splitter took some rows.
    numbered = any(pd.api.types.is_integer_dtype(side.index) for side in (X, values))
    if X.index.equals(values.index):
        return values
    absent = X.index.difference(values.index)
    if values.index.is_unique and absent.empty:
        return values.loc[X.index]
    if numbered:
        return values
    if absent.empty:
        repeated = values.index[values.index.duplicated()].unique()
        raise InputError(f"The {what} repeats sample IDs {listing(repeated)}.")
    raise InputError(
        f"The {what} has no value for samples {listing(absent)}. Before cross-validating, put "
        "it in the order of the table: y = y.loc[X.index]."
    )


def sample_weights(X: Any, sample_weight: Any, table: Array) -> Array:
    """One non-negative weight for each row of X, not all zero."""
    given = by_sample(X, sample_weight, "weight")
    weight = _check_sample_weight(given, table, ensure_non_negative=True)
    if not weight.any():
        raise InputError("Sample weights must not all be zero.")
    return weight


def content_keys(z: Array, y: Array) -> Array:
    """One sortable key for each row, from its outcome and its shares."""
    keyed = np.column_stack([np.unique(y, return_inverse=True)[1], z])
    # Single precision, so that counts and percentages of one table sort alike.
    return keyed.astype(">f4", order="C").view(f"V{4 * keyed.shape[1]}").ravel()


def distinct_rows(z: Array, y: Array, weight: Array) -> tuple[Array, Array]:
    """The distinct rows that carry weight, and the total weight of each.

    They come in an order set by their content, so that shuffling the rows, or repeating a row in
    place of weighting it, leaves random draws from them as they were.
    """
    rows = np.flatnonzero(weight > 0)
    keys = content_keys(z[rows], y[rows])
    _, distinct, which = np.unique(keys, return_index=True, return_inverse=True)
    return rows[distinct], np.bincount(which, weight[rows])


def encode_classes(y: Array) -> tuple[Array, Array]:
    """The sorted classes, and each sample's position among them."""
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise InputError(f"The outcome has one class, {listing(classes)}; at least two are needed.")
    return classes, codes


def _refuse_other_parts(given: pd.Index, fitted: pd.Index) -> None:
    if given.equals(fitted):
        return
    differences = {
        "Missing": fitted.difference(given, sort=False),
        "New": given.difference(fitted, sort=False),
    }
    found = [f"{kind}: {listing(parts)}." for kind, parts in differences.items() if len(parts)]
    raise InputError(
        f"The parts differ from those seen at fit. {' '.join(found) or 'Their order differs.'} "
        "If an absent part means zero, use X.reindex(columns=training.columns, fill_value=0)."
    )


def _labels(X: Any, axis: str, positions: Array) -> Any:
    return getattr(X, axis)[positions] if isinstance(X, pd.DataFrame) else positions
