"""Base classes for estimators of compositions, and the checks that they run on their input."""

import warnings
from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from perturbkit.errors import InputError, listing
from perturbkit.learn.labels import class_codes, clean_labels, unlabelled
from perturbkit.learn.parts import KnownParts
from perturbkit.simplex import Array
from perturbkit.study.lineage import Taxonomy, lineages_of

_AS_FLOATS: dict[str, Any] = {
    "dtype": np.float64,
    "order": "C",
    "accept_sparse": "csr",
    "ensure_all_finite": False,  # our own message names the samples
}


class AssumptionWarning(UserWarning):
    """Something that an estimator assumed about its input, such as that two labels are one."""


@attrs.frozen(eq=False)
class Examples:
    """The rows of the `X` given to `fit` that have an outcome."""

    X: Any
    #: Which of its rows are used.
    used: Array
    table: Array
    y: Array

    def beside(self, values: Any, what: str) -> Any:
        """Values given for each row of `X`, for the rows used."""
        if values is None:
            return None
        values = by_sample(self.X, values, what)
        values = values if isinstance(values, pd.Series | pd.DataFrame) else np.asarray(values)
        if values.shape[:1] != self.used.shape:
            raise InputError(f"Each of the {len(self.used)} samples needs its {what}.")
        return values[self.used]

    def weights(self, sample_weight: Any) -> Array:
        """One non-negative weight for each row used, not all zero."""
        if sample_weight is None or np.isscalar(sample_weight):
            sample_weight = np.full(len(self.used), 1 if sample_weight is None else sample_weight)
        weight = np.array(self.beside(sample_weight, "weight"), dtype=float)
        if weight.ndim != 1 or not (np.isfinite(weight) & (weight >= 0)).all():
            raise InputError("`sample_weight` takes one number, 0 or more, for each sample.")
        if not weight.any():
            raise InputError("Sample weights must not all be zero.")
        return weight

    def renumbered(self, cv: Any) -> Any:
        """A `cv` parameter. If it lists rows of `X`, it then lists positions among those used."""
        if isinstance(cv, str) or not isinstance(cv, Iterable):
            return cv
        rows = np.flatnonzero(self.used)
        return [tuple(np.flatnonzero(np.isin(rows, side)) for side in split) for split in cv]


class CompositionEstimator(BaseEstimator):
    """Base of estimators whose X has samples in rows and non-negative parts in columns."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        tags.input_tags.sparse = True
        return tags

    def _fit_table(self, X: Any) -> Array:
        """X as a dense float array. Its parts are recorded for `_new_table`."""
        table = self._amounts(X, validate_data(self, X, ensure_min_features=2, **_AS_FLOATS))
        self._parts = X.columns if isinstance(X, pd.DataFrame) else None
        labels = range(table.shape[1]) if self._parts is None else self._parts
        self.known_parts_ = KnownParts.of(labels, lineages_of(labels, taxonomy_of(X)), table)
        return table

    def _new_table(self, X: Any) -> Array:
        """X as a dense float array of the parts seen at `fit`, matched to them if it has labels."""
        check_is_fitted(self)
        if self._parts is None or not isinstance(X, pd.DataFrame):
            return self._amounts(X, validate_data(self, X, reset=False, **_AS_FLOATS))
        given = self._amounts(X, check_array(X, **_AS_FLOATS))
        match = self.known_parts_.match(X.columns, lineages_of(X.columns, taxonomy_of(X)), given)
        warn(match.notes())
        return match.arrange(given)

    def _fit_examples(self, X: Any, y: Any, *, classes: bool) -> Examples:
        """The table and its outcome: class labels, or else numbers."""
        y = by_sample(X, y, "outcome")
        if y is not None and (gaps := np.flatnonzero(pd.isna(np.asarray(y, object)))).size:
            raise InputError(
                f"Input y contains NaN: the outcome is missing for samples "
                f"{listing(_labels(X, 'index', gaps))}. Drop them or fill it in."
            )
        checked = validate_data(self, y=y, y_numeric=not classes)
        table = self._fit_table(X)
        if len(checked) != len(table):
            raise InputError(
                f"The table has {len(table)} samples but the outcome has {len(checked)}."
            )
        used = np.ones(len(table), dtype=bool)
        if classes:
            check_classification_targets(checked)
            checked, used, notes = clean_labels(checked, y)
            warn(notes)
        return Examples(X, used, table if used.all() else table[used], checked[used])

    def _amounts(self, X: Any, table: Any) -> Array:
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

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the labelled samples that are classed right. Labels are read as at `fit`."""
        predicted = class_codes(self.predict(X), self.classes_)
        labels = pd.Series(np.ravel(by_sample(X, y, "outcome")))
        codes = class_codes(labels, self.classes_)
        counted = (codes >= 0) | ~unlabelled(labels)
        weight = counted if sample_weight is None else counted * np.array(sample_weight)
        return float(np.average(codes == predicted, weights=weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # scikit-learn's toy problems are told apart by row totals, which closure discards.
        tags.classifier_tags.poor_score = True
        return tags


class BaseRegressor(RegressorMixin, CompositionEstimator):
    """Base of regressors on compositions. Declare `fit` and `predict`."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # for the same reason as in `BaseClassifier`
        return tags


def warn(notes: Iterable[str]) -> None:
    """A scikit-learn method returns only numbers, so its notes become warnings."""
    for note in notes:
        warnings.warn(note, AssumptionWarning, stacklevel=4)


def taxonomy_of(X: Any) -> dict[Any, str]:
    """The lineages that `read_table` attached to a table."""
    return X.attrs.get("taxonomy", {}) if isinstance(X, pd.DataFrame) else {}


def labelled_frame(table: Array, parts: pd.Index, lineages: list[str]) -> pd.DataFrame:
    """A table whose lineages `taxonomy_of` finds again."""
    frame = pd.DataFrame(table, columns=parts, copy=False)
    frame.attrs["taxonomy"] = Taxonomy(zip(parts, lineages, strict=True))
    return frame


def by_sample(X: Any, values: Any, what: str) -> Any:
    """One value per row of X: matched by sample ID when both carry IDs, else by position."""
    if not (isinstance(X, pd.DataFrame) and isinstance(values, pd.Series | pd.DataFrame)):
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


def _labels(X: Any, axis: str, positions: Array) -> Any:
    return getattr(X, axis)[positions] if isinstance(X, pd.DataFrame) else positions
