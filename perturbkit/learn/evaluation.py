"""Does augmentation help on this table? Cross-validated scores, and their differences."""

from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any

import attrs
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats
from sklearn.ensemble import RandomForestClassifier

from perturbkit.errors import InputError, listing, unknown
from perturbkit.learn import _metrics
from perturbkit.learn._folds import make_splits
from perturbkit.learn._labelled import Labelled, label
from perturbkit.learn.augmented import AugmentedClassifier
from perturbkit.learn.classifier import CompositionClassifier
from perturbkit.learn.maml import MAMLClassifier
from perturbkit.learn.synthesis import Method, as_augmenter, check_amounts, generator
from perturbkit.simplex import Array

BASELINE = "none"
METHODS = ("aitchison_mixup", "feature_dropout", "cutmix")
_MODELS = {
    # Its own augmented member is off, or the baseline would not be free of augmentation.
    "default": lambda: CompositionClassifier(augmentation=None, random_state=None),
    "forest": lambda: RandomForestClassifier(200),
    "maml": lambda: MAMLClassifier(random_state=None),
}


@attrs.frozen(eq=False)
class Evaluation:
    """Held-out scores of one classifier without augmentation (method "none") and with each method.

    Attributes:
        scores: One row per `method`: `auc` and `brier` (means over folds), `auc_sd` (between
            folds) and `calibration_error` (the mean gap in `reliability`).
        differences: One row per augmenting `method` and `metric` ("auc" or "brier"): the
            `difference` from "none", its 95% interval `ci_low` to `ci_high`, and a `p_value`.
        reliability: The points of the reliability curves: `method`, the class `label`, the mean
            `predicted` probability, the `observed` frequency, and `n` samples. Of two classes,
            only the second has a curve.
        folds: `auc` and `brier` for each `method`, `repeat` and `fold`.
        outcome_name: The outcome.
        classes: The number of samples in each class.
        n_groups: The number of groups, or None.
        left_out: The IDs of the samples not used, by reason.
        notes: What was left out of the input, or assumed about it.
    """

    scores: pd.DataFrame
    differences: pd.DataFrame
    reliability: pd.DataFrame
    folds: pd.DataFrame
    outcome_name: str
    classes: dict[str, int]
    n_groups: int | None
    left_out: dict[str, list[Any]]
    notes: list[str]

    def to_frame(self) -> pd.DataFrame:
        """`scores`, with each method's differences beside them."""
        frame = self.scores
        for metric, rows in self.differences.groupby("metric"):
            rows = rows.drop(columns="metric").set_index("method")
            rows.columns = [f"{metric}_difference{end}" for end in ("", "_low", "_high", "_p")]
            frame = frame.join(rows, on="method")
        return frame


def evaluate(
    table: Any,
    outcome: Any,
    methods: str | Sequence[Method] | Mapping[str, Method] = METHODS,
    *,
    model: Any = "default",
    groups: Any = None,
    compare: Sequence[object] | None = None,
    folds: int = 5,
    repeats: int = 3,
    factor: int = 3,
    seed: int = 0,
    n_jobs: int = -1,
) -> Evaluation:
    """Cross-validate a classifier without and with each augmentation, on the same folds.

    Args:
        table: Counts, shares or percentages, with samples in rows.
        outcome: Two or more classes, matched to the table by sample ID.
        methods: Augmenters or effects, by name or as instances. A mapping names them.
        model: "default", "forest", "maml", or a classifier with `predict_proba`.
        groups: Subjects, or other sets of samples that no fold may split.
        compare: Two classes to pick out of more, the reference first.
        folds: The number of folds; fewer are used if the classes are too small.
        repeats: How often the folds are drawn again.
        factor: Synthetic samples for each real one, for a model that takes weights.
        seed: The same seed gives the same result.
        n_jobs: The number of processes, or -1 for one per core.
    """
    for name, value, least in [("folds", folds, 2), ("repeats", repeats, 1)]:
        if not isinstance(value, Integral) or value < least:
            raise InputError(f"`{name}` must be a whole number, {least} or more, not {value!r}.")
    if n_jobs == 0:
        raise InputError("The number of jobs must be positive, or -1 for one per core.")
    data, most_folds = _testable(label(table, outcome, groups, compare))
    check_amounts(factor, data.table.shape)
    named, notes = _by_name(methods), data.remarks()
    if most_folds < folds:
        notes.append(f"The classes are too small for {folds} folds, so there are {most_folds}.")
    if isinstance(model, str) and all(isinstance(method, str) for method in named.values()):
        # Nothing refers to a column by position, so their order can be made not to matter.
        order = np.argsort(data.parts.map(str), kind="stable")
        data = attrs.evolve(data, table=data.table[:, order], parts=data.parts[order])
    augmenters = {BASELINE: None} | {k: as_augmenter(m, data.parts) for k, m in named.items()}
    model, rng = _classifier(model), generator(seed)
    splits = [
        (repeat, fold, *split, int(rng.integers(2**31 - 1)))
        for repeat in range(repeats)
        for fold, split in enumerate(make_splits(min(folds, most_folds), data.y, data.groups, rng))
    ]
    tasks = [(name, *split) for name in augmenters for split in splits]
    predictions = Parallel(n_jobs)(
        delayed(_held_out)(
            AugmentedClassifier(model, augmenters[name], factor=factor, random_state=state),
            data,
            train,
            test,
        )
        for name, _, _, train, test, state in tasks
    )

    rows, pooled = [], {name: list[tuple[Array, Array]]() for name in augmenters}
    for (name, repeat, fold, _, test, _), p in zip(tasks, predictions, strict=True):
        y = data.y[test]
        rows.append((name, repeat, fold, _metrics.auc(y, p), _metrics.brier(y, p)))
        pooled[name].append((y, p))
    by_fold = pd.DataFrame(rows, columns=["method", "repeat", "fold", "auc", "brier"])
    if lopsided := int(by_fold["auc"][: len(splits)].isna().sum()):
        if lopsided > len(splits) - 2:
            raise InputError("The groups leave too few folds with two classes to measure an AUC.")
        notes.append(f"{lopsided} of the {len(splits)} folds hold one class, and have no AUC.")
    classes = data.classes or []
    curves = pd.concat([_curves(k, held, classes, repeats) for k, held in pooled.items()])
    gap = (curves["predicted"] - curves["observed"]).abs() * curves["n"]
    scores = by_fold.groupby("method", sort=False).agg(
        auc=("auc", "mean"), auc_sd=("auc", "std"), brier=("brier", "mean")
    )
    scores["calibration_error"] = (
        gap.groupby(curves["method"]).sum() / curves.groupby("method")["n"].sum()
    )
    return Evaluation(
        scores=scores.reset_index(),
        differences=pd.DataFrame(
            _differences(by_fold),
            columns=["method", "metric", "difference", "ci_low", "ci_high", "p_value"],
        ),
        reliability=curves.reset_index(drop=True),
        folds=by_fold,
        outcome_name=data.outcome_name,
        classes=dict(zip(classes, np.bincount(data.y).tolist(), strict=True)),
        n_groups=None if data.groups is None else len(set(data.groups)),
        left_out=data.left_out,
        notes=notes,
    )


def _testable(data: Labelled) -> tuple[Labelled, int]:
    """The classes that can be both trained on and tested, and the most folds that they allow."""
    if data.classes is None:
        raise InputError(
            f"The outcome {data.outcome_name!r} is a quantity, and an AUC needs classes. Cut it "
            "into classes; or, if its numbers are codes, use --categorical or a category dtype."
        )
    units = np.arange(len(data.y)) if data.groups is None else data.groups
    sizes = pd.Series(units).groupby(data.y).nunique().to_numpy()
    unit = "sample" if data.groups is None else "group"
    if (sizes > 1).sum() < 2:
        found = listing(f"{name}: {size}" for name, size in zip(data.classes, sizes, strict=True))
        raise InputError(
            f"Cross-validation needs two classes with at least two {unit}s each. "
            f"The outcome {data.outcome_name!r} has {found}."
        )
    return data.without(f"only one {unit} in its class", sizes[data.y] < 2), int(np.sort(sizes)[-2])


def _by_name(methods: str | Sequence[Method] | Mapping[str, Method]) -> dict[str, Method]:
    if isinstance(methods, Mapping):
        if BASELINE in methods:
            raise InputError(f"The name {BASELINE!r} is kept for the run without augmentation.")
        return dict(methods)
    listed: Any = methods if isinstance(methods, list | tuple) else [methods]
    return {str(method): method for method in listed if method != BASELINE}


def _classifier(model: Any) -> Any:
    if isinstance(model, str):
        if model not in _MODELS:
            raise unknown("model", model, _MODELS)
        return _MODELS[model]()
    if not hasattr(model, "predict_proba"):
        raise InputError(f"Calibration needs probabilities, and {type(model).__name__} gives none.")
    return model


def _held_out(model: Any, data: Labelled, train: Array, test: Array) -> Array:
    groups = None if data.groups is None else data.groups[train]
    # Coded afresh, because a fold may lack a class and some learners insist on 0, 1, 2, ...
    present, codes = np.unique(data.y[train], return_inverse=True)
    probabilities = np.zeros((len(test), data.y.max() + 1))
    if len(present) == 1:
        probabilities[:, present] = 1
    else:
        fitted = model.fit(data.table[train], codes, groups=groups)
        probabilities[:, present] = fitted.predict_proba(data.table[test])
    return probabilities


def _curves(
    method: str, held_out: list[tuple[Array, Array]], classes: list[str], repeats: int
) -> pd.DataFrame:
    y, p = map(np.concatenate, zip(*held_out, strict=True))
    n_bins, curves = int(np.clip(len(y) / repeats // 25, 2, 10)), []
    for k in range(len(classes) == 2, len(classes)):
        predicted, observed, sizes = _metrics.reliability(y == k, p[:, k], n_bins)
        points = {"predicted": predicted, "observed": observed, "n": sizes / repeats}
        curves.append(pd.DataFrame({"method": method, "label": classes[k], **points}))
    return pd.concat(curves)


def _differences(by_fold: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    """Paired t intervals, widened because folds share training samples (Nadeau and Bengio)."""
    n_folds = by_fold["fold"].nunique()
    for method in by_fold["method"].unique()[1:]:
        for metric in ("auc", "brier"):
            wide = by_fold.pivot(index=["repeat", "fold"], columns="method", values=metric)
            change = (wide[method] - wide[BASELINE]).dropna()
            mean, t = change.mean(), stats.t(len(change) - 1)
            error = np.sqrt(change.var() * (1 / len(change) + 1 / (n_folds - 1)))
            p_value = 2 * t.sf(abs(mean) / error) if error else float(mean == 0)
            margin = t.ppf(0.975) * error
            yield method, metric, mean, mean - margin, mean + margin, p_value
